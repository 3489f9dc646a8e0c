//! Finds and reads the model's files.

use std::fs;
use std::path::Path;

use anyhow::{Context, Error, Result};
use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use hf_hub::HFClientSync;
use tokenizers::Tokenizer;

use crate::model::Model;

/// From `folder`, or else from the Hugging Face hub.
pub fn load(folder: Option<&Path>) -> Result<(Tokenizer, Model)> {
    let _span = tracewright::trace_me!("load model");
    let read = |file: &str| {
        let download = || {
            HFClientSync::new()?.model("HuggingFaceTB", "SmolLM2-135M-Instruct").download_file().filename(file).send()
        };
        let path = folder.map_or_else(download, |folder| Ok(folder.join(file)));
        let path = path.with_context(|| format!("cannot download {file}; pass --model FOLDER to use a local copy"))?;
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let tokenizer = Tokenizer::from_bytes(read("tokenizer.json")?).map_err(Error::msg).context("tokenizer.json")?;
    let config = serde_json::from_slice(&read("config.json")?).context("config.json")?;
    let weights = VarBuilder::from_buffered_safetensors(read("model.safetensors")?, DType::F32, &Device::Cpu);
    Ok((tokenizer, Model::load(config, &weights.context("model.safetensors")?)?))
}
