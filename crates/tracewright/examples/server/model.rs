//! A few dense layers. One of them loses its weights once, as to an eviction from a cache.

use std::thread;
use std::time::{Duration, Instant};

use tracewright::trace_me;

pub const WIDTH: usize = 192;
const LAYERS: [&str; 4] = ["layer 0", "layer 1", "layer 2", "layer 3"];
const EVICTED_LAYER: &str = "layer 2";
const LOAD_TIME: Duration = Duration::from_millis(600);

pub struct Model {
    weights: Vec<f32>,
    eviction: Option<Instant>,
}

impl Model {
    pub fn new(eviction: Instant) -> Self {
        let weights = (0..WIDTH * WIDTH).map(|index| (index % 13) as f32 / (6.0 * WIDTH as f32)).collect();
        Self { weights, eviction: Some(eviction) }
    }

    pub fn forward(&mut self, mut batch: Vec<&mut Vec<f32>>) {
        for layer in LAYERS {
            let _layer = trace_me!(name: layer);
            if layer == EVICTED_LAYER && self.eviction.take_if(|moment| *moment <= Instant::now()).is_some() {
                let _span = trace_me!("load weights");
                thread::sleep(LOAD_TIME);
            }
            let _span = trace_me!("matmul", rows = batch.len());
            for values in &mut batch {
                let dot = |row: &[f32]| row.iter().zip(values.iter()).map(|(weight, value)| weight * value).sum();
                **values = self.weights.chunks(WIDTH).map(dot).collect();
            }
        }
    }
}
