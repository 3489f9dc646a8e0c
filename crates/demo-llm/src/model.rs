//! A Llama-style decoder that takes several sequences in one pass.
//!
//! The sequences' new tokens are stacked as the rows of one matrix, so each weight is read once for the whole
//! batch. Only attention is computed for each sequence apart, since each has a history of its own. The linear
//! and norm layers are candle's, with the `tracing` spans that they make when they are loaded.

use candle_core::{D, Device, Module, Result, Tensor};
use candle_nn::rotary_emb::rope;
use candle_nn::{Embedding, VarBuilder, ops};
use candle_transformers::models::with_tracing::{Linear, RmsNorm, linear_no_bias};
use serde::Deserialize;
use tracewright::trace_me;

/// The most tokens of a prompt and its answer together.
pub const MAX_POSITIONS: usize = 2048;

#[derive(Clone, Copy, Deserialize)]
pub struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    vocab_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    rms_norm_eps: f64,
    rope_theta: f32,
    pub eos_token_id: u32,
}

pub struct Model {
    pub config: Config,
    embedding: Embedding,
    layers: Vec<Layer>,
    norm: RmsNorm,
    head: Linear,
    /// The cosines and the sines of the rotary embedding, by position.
    rotation: [Tensor; 2],
}

struct Layer {
    attention_norm: RmsNorm,
    /// Queries, keys and values.
    projections: [Linear; 3],
    output: Linear,
    mlp_norm: RmsNorm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

/// One request's tokens, as far as the model is concerned.
pub struct Sequence {
    /// The tokens that the next pass takes: the prompt at first, and then the last token of the answer.
    pub input: Vec<u32>,
    position: usize,
    /// Each layer's keys and values so far.
    history: Vec<[Tensor; 2]>,
}

impl Sequence {
    pub fn new(prompt: Vec<u32>) -> Self {
        Self { input: prompt, position: 0, history: Vec::new() }
    }
}

impl Model {
    pub fn load(config: Config, weights: &VarBuilder<'_>) -> Result<Self> {
        let weights = weights.pp("model");
        let embedding = candle_nn::embedding(config.vocab_size, config.hidden_size, weights.pp("embed_tokens"))?;
        let layers = (0..config.num_hidden_layers).map(|index| Layer::load(&config, &weights.pp("layers").pp(index)));
        let pairs = config.head_size() / 2;
        let angle =
            |index: usize| (index / pairs) as f32 / config.rope_theta.powf((index % pairs) as f32 / pairs as f32);
        let angles = Tensor::from_iter((0..MAX_POSITIONS * pairs).map(angle), &Device::Cpu)?.reshape(((), pairs))?;
        Ok(Self {
            config,
            layers: layers.collect::<Result<_>>()?,
            norm: RmsNorm::new(config.hidden_size, config.rms_norm_eps, weights.pp("norm"))?,
            head: Linear::from_weights(embedding.embeddings().clone(), None),
            embedding,
            rotation: [angles.cos()?, angles.sin()?],
        })
    }

    /// Runs one pass, and replaces each sequence's input with its likeliest next token.
    pub fn advance(&self, batch: &mut [&mut Sequence]) -> Result<()> {
        let tokens = batch.iter().flat_map(|sequence| sequence.input.iter().copied());
        let mut states = self.embedding.forward(&Tensor::from_iter(tokens, &Device::Cpu)?)?;
        for (index, layer) in self.layers.iter().enumerate() {
            let _layer = trace_me!("layer");
            states = (self.attend(index, &layer.attention_norm.forward(&states)?, batch)? + states)?;
            states = (layer.feed_forward(&states)? + states)?;
        }
        let last_rows = batch.iter().scan(0, |rows, sequence| {
            *rows += sequence.input.len() as u32;
            Some(*rows - 1)
        });
        let states = states.index_select(&Tensor::from_iter(last_rows, &Device::Cpu)?, 0)?;
        let next_tokens = self.head.forward(&self.norm.forward(&states)?)?.argmax(D::Minus1)?.to_vec1()?;
        for (sequence, token) in batch.iter_mut().zip(next_tokens) {
            sequence.position += sequence.input.len();
            sequence.input = vec![token];
        }
        Ok(())
    }

    fn attend(&self, layer: usize, states: &Tensor, batch: &mut [&mut Sequence]) -> Result<Tensor> {
        let _span = trace_me!("attention");
        let [queries, keys, values] = self.layers[layer].projections.each_ref().map(|linear| linear.forward(states));
        let (projected, mut first_row, mut outputs) = ([queries?, keys?, values?], 0, Vec::new());
        for sequence in batch {
            let rows = sequence.input.len();
            let by_head = |all: &Tensor| {
                all.narrow(0, first_row, rows)?
                    .reshape((1, rows, (), self.config.head_size()))?
                    .transpose(1, 2)?
                    .contiguous()
            };
            let [queries, keys, values] = projected.each_ref().map(by_head);
            outputs.push(self.attend_within(layer, sequence, [queries?, keys?, values?])?);
            first_row += rows;
        }
        self.layers[layer].output.forward(&Tensor::cat(&outputs, 0)?)
    }

    fn attend_within(
        &self,
        layer: usize,
        sequence: &mut Sequence,
        [queries, keys, values]: [Tensor; 3],
    ) -> Result<Tensor> {
        let (rows, position, head_size) = (sequence.input.len(), sequence.position, self.config.head_size());
        let [cos, sin] = self.rotation.each_ref().map(|table| table.narrow(0, position, rows));
        let (cos, sin) = (cos?, sin?);
        let (queries, keys) = (rope(&queries, &cos, &sin)?, rope(&keys, &cos, &sin)?);
        match sequence.history.get_mut(layer) {
            Some([old_keys, old_values]) => {
                *old_keys = Tensor::cat(&[&*old_keys, &keys], 2)?;
                *old_values = Tensor::cat(&[&*old_values, &values], 2)?;
            }
            None => sequence.history.push([keys, values]),
        }
        let [keys, values] = &sequence.history[layer];

        // The query heads that share a key head are stacked, which spares copying the keys for each.
        let queries = queries.reshape((1, self.config.num_key_value_heads, (), head_size))?;
        let (stacked_rows, columns) = (queries.dim(2)?, position + rows);
        let is_later = |cell: usize| cell % columns > position + cell / columns % rows;
        let mask = (0..stacked_rows * columns).map(|cell| if is_later(cell) { f32::NEG_INFINITY } else { 0.0 });
        let mask = Tensor::from_iter(mask, &Device::Cpu)?.reshape((stacked_rows, columns))?;
        let scores = (queries.matmul(&keys.t()?)? / (head_size as f64).sqrt())?.broadcast_add(&mask)?;
        let mixed = ops::softmax_last_dim(&scores)?.matmul(values)?;
        mixed.reshape(((), rows, head_size))?.transpose(0, 1)?.reshape((rows, ()))
    }
}

impl Config {
    fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }
}

impl Layer {
    fn load(config: &Config, weights: &VarBuilder<'_>) -> Result<Self> {
        let &Config { hidden_size: hidden, intermediate_size: wide, .. } = config;
        let narrow = config.num_key_value_heads * config.head_size();
        let linear = |from, to, name| linear_no_bias(from, to, weights.pp(name));
        let norm = |name| RmsNorm::new(hidden, config.rms_norm_eps, weights.pp(name));
        Ok(Self {
            attention_norm: norm("input_layernorm")?,
            projections: [
                linear(hidden, hidden, "self_attn.q_proj")?,
                linear(hidden, narrow, "self_attn.k_proj")?,
                linear(hidden, narrow, "self_attn.v_proj")?,
            ],
            output: linear(hidden, hidden, "self_attn.o_proj")?,
            mlp_norm: norm("post_attention_layernorm")?,
            gate: linear(hidden, wide, "mlp.gate_proj")?,
            up: linear(hidden, wide, "mlp.up_proj")?,
            down: linear(wide, hidden, "mlp.down_proj")?,
        })
    }

    fn feed_forward(&self, states: &Tensor) -> Result<Tensor> {
        let _span = trace_me!("mlp");
        let states = self.mlp_norm.forward(states)?;
        self.down.forward(&(ops::silu(&self.gate.forward(&states)?)? * self.up.forward(&states)?)?)
    }
}
