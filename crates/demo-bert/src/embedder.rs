//! The model, with no profiling code of its own.

use std::fs;
use std::path::Path;

use anyhow::{Context, Error, Result};
use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, DTYPE};
use hf_hub::HFClientSync;
use tokenizers::Tokenizer;

pub struct Embedder {
    tokenizer: Tokenizer,
    model: BertModel,
}

impl Embedder {
    /// From `folder`, or else from the Hugging Face hub.
    pub fn load(folder: Option<&Path>) -> Result<Self> {
        let mut tokenizer =
            Tokenizer::from_bytes(read(folder, "tokenizer.json")?).map_err(Error::msg).context("tokenizer.json")?;
        // The file asks for padding to 128 tokens, which would be most of the work.
        tokenizer.with_padding(None);
        let config = serde_json::from_slice(&read(folder, "config.json")?).context("config.json")?;
        let weights = VarBuilder::from_buffered_safetensors(read(folder, "model.safetensors")?, DTYPE, &Device::Cpu);
        Ok(Self { tokenizer, model: BertModel::load(weights.context("model.safetensors")?, &config)? })
    }

    /// One pass at batch 1: the mean of the token states, scaled to length 1.
    pub fn embed(&self, sentence: &str) -> Result<Vec<f32>> {
        let tokens = self.tokenizer.encode(sentence, true).map_err(Error::msg)?;
        let ids = Tensor::new(tokens.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
        let mean = self.model.forward(&ids, &ids.zeros_like()?, None)?.mean(1)?.squeeze(0)?;
        Ok(mean.broadcast_div(&mean.sqr()?.sum_all()?.sqrt()?)?.to_vec1()?)
    }
}

fn read(folder: Option<&Path>, file: &str) -> Result<Vec<u8>> {
    let download = || {
        HFClientSync::new()?.model("sentence-transformers", "all-MiniLM-L6-v2").download_file().filename(file).send()
    };
    let path = match folder {
        Some(folder) => folder.join(file),
        None => {
            download().with_context(|| format!("cannot download {file}; pass --model FOLDER to use a local copy"))?
        }
    };
    fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
}
