//! The program that the regression benchmark measures: passes of all-MiniLM-L6-v2, with extra work planted in one
//! operation. Each binary that includes this module compiles a copy of its own, as two commits would.

use std::env;
use std::hint::black_box;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{D, DType, Device, Module, Tensor};
use candle_nn::{Embedding, VarBuilder, embedding, ops};
use candle_transformers::models::with_tracing::{LayerNorm, Linear, layer_norm, linear};
use tracewright::{step, trace_me};

const LAYERS: usize = 6;
const HEADS: usize = 12;
const WIDTH: usize = 384;
const WIDE: usize = 1536;
const EPSILON: f64 = 1e-12;
/// "Where did the time go?"
const TOKENS: [u32; 8] = [101, 2073, 2106, 1996, 2051, 2175, 1029, 102];

/// Takes the file of weights and the number of passes from the command line. `gelu` does so many percent more work.
pub fn run(extra_percent: usize) -> Result<()> {
    let _guard = tracewright::init()?;
    let usage = "give the file of weights and the number of passes";
    let weights = PathBuf::from(env::args_os().nth(1).context(usage)?);
    let passes: u64 = env::args().nth(2).context(usage)?.parse()?;
    let model = Bert::load(&weights)?;
    let tokens = Tensor::new(&TOKENS, &Device::Cpu)?;
    for number in 0..passes {
        let _step = step!("embed", number, tokens = TOKENS.len());
        black_box(model.forward(&tokens, extra_percent)?);
    }
    Ok(())
}

struct Bert {
    words: Embedding,
    /// The embeddings of the positions and of the first sentence, added up.
    places: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    /// Queries, keys and values.
    projections: [Linear; 3],
    output: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    norm: LayerNorm,
}

impl Bert {
    /// The benchmark starts this program thousands of times, so it reads no more of the file than the sentence needs.
    #[allow(unsafe_code)]
    fn load(file: &Path) -> Result<Self> {
        // SAFETY: nothing writes to the model's file while the benchmark runs.
        let file = unsafe { MmapedSafetensors::new(file)? };
        let known_words = TOKENS.into_iter().max().unwrap_or(0) as usize + 1;
        let words = file.get("embeddings.word_embeddings.weight")?.data();
        let words = Tensor::from_raw_buffer(
            &words[..known_words * WIDTH * 4],
            DType::F32,
            &[known_words, WIDTH],
            &Device::Cpu,
        )?;
        let weights = VarBuilder::from_backend(Box::new(file), DType::F32, Device::Cpu);
        let table = |rows, name| embedding(rows, WIDTH, weights.pp("embeddings").pp(name));
        let positions = table(512, "position_embeddings")?.embeddings().narrow(0, 0, TOKENS.len())?;
        let layers = (0..LAYERS).map(|index| Layer::load(&weights.pp("encoder.layer").pp(index)));
        Ok(Self {
            words: Embedding::new(words, WIDTH),
            places: positions.broadcast_add(&table(2, "token_type_embeddings")?.embeddings().get(0)?)?,
            norm: layer_norm(WIDTH, EPSILON, weights.pp("embeddings.LayerNorm"))?,
            layers: layers.collect::<Result<_>>()?,
        })
    }

    fn forward(&self, tokens: &Tensor, extra_percent: usize) -> Result<Tensor> {
        let mut states = {
            let _span = trace_me!("embeddings");
            self.norm.forward(&(self.words.forward(tokens)? + &self.places)?)?
        };
        for layer in &self.layers {
            let _span = trace_me!("layer");
            states = layer.feed_forward(&layer.attend(&states)?, extra_percent)?;
        }
        Ok(states.mean(0)?)
    }
}

impl Layer {
    fn load(weights: &VarBuilder<'_>) -> Result<Self> {
        let square = |name| linear(WIDTH, WIDTH, weights.pp("attention").pp(name));
        Ok(Self {
            projections: [square("self.query")?, square("self.key")?, square("self.value")?],
            output: square("output.dense")?,
            attention_norm: layer_norm(WIDTH, EPSILON, weights.pp("attention.output.LayerNorm"))?,
            up: linear(WIDTH, WIDE, weights.pp("intermediate.dense"))?,
            down: linear(WIDE, WIDTH, weights.pp("output.dense"))?,
            norm: layer_norm(WIDTH, EPSILON, weights.pp("output.LayerNorm"))?,
        })
    }

    fn attend(&self, states: &Tensor) -> Result<Tensor> {
        let _span = trace_me!("attention");
        let by_head = |linear: &Linear| linear.forward(states)?.reshape(((), HEADS, WIDTH / HEADS))?.transpose(0, 1);
        let [queries, keys, values] = self.projections.each_ref().map(|linear| by_head(linear)?.contiguous());
        let scores = (queries?.matmul(&keys?.t()?)? / ((WIDTH / HEADS) as f64).sqrt())?;
        let shares = {
            let _span = trace_me!("softmax");
            ops::softmax(&scores, D::Minus1)?
        };
        let mixed = shares.matmul(&values?)?.transpose(0, 1)?.reshape(((), WIDTH))?;
        Ok(self.attention_norm.forward(&(self.output.forward(&mixed)? + states)?)?)
    }

    fn feed_forward(&self, states: &Tensor, extra_percent: usize) -> Result<Tensor> {
        let _span = trace_me!("feed-forward");
        let wide = gelu(&self.up.forward(states)?, extra_percent)?;
        Ok(self.norm.forward(&(self.down.forward(&wide)? + states)?)?)
    }
}

/// The extra work is the same operation once more, on an equal part of each token's values.
fn gelu(states: &Tensor, extra_percent: usize) -> Result<Tensor> {
    let extra = states.narrow(1, 0, (WIDE * extra_percent).div_ceil(100))?.contiguous()?;
    let _span = trace_me!("gelu");
    black_box(extra.gelu_erf()?);
    Ok(states.gelu_erf()?)
}
