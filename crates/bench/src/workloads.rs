//! Programs whose captures the command is measured on. Each runs in a process of its own.

use std::hint::black_box;
use std::path::Path;

use anyhow::{Result, ensure};
use tracewright::{Session, step, trace_me};

use crate::measure::TEXT;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Workload {
    /// Steps of 100 spans that do nothing
    Plain,
    /// The same, with three arguments on each innermost span
    Arguments,
    /// A small network that does real arithmetic
    Network,
    /// The same, with a fifth more work in one operation
    SlowerNetwork,
}

/// The operation that is slower.
pub const PLANTED: &str = "softmax";

/// In the workloads that do nothing.
pub const SPANS_A_STEP: u64 = 100;

const WIDTH: usize = 128;
const ROWS: usize = 20;

pub fn capture(workload: Workload, steps: u64, log_dir: &Path) -> Result<()> {
    let session = Session::builder().memory_budget(usize::MAX).start()?;
    for n in 0..steps {
        let _step = step!("infer", n);
        match workload {
            Workload::Plain | Workload::Arguments => empty_pass(workload == Workload::Arguments),
            Workload::Network => network_pass(ROWS),
            Workload::SlowerNetwork => network_pass(ROWS + ROWS / 5),
        }
    }
    let profile = session.stop()?;
    ensure!(profile.lost_events() == 0, "events were lost");
    profile.save(log_dir)?;
    Ok(())
}

/// 9 layers of 11 spans, which with their step make [`SPANS_A_STEP`].
fn empty_pass(has_arguments: bool) {
    for layer in 0..9 {
        let _layer = trace_me!("layer");
        for block in ["attention", "feed-forward"] {
            let _block = trace_me!(name: block);
            for name in ["matmul", "activation", "matmul", "norm"] {
                drop(if has_arguments {
                    trace_me!(name: name, m = layer, n = 512, path = TEXT)
                } else {
                    trace_me!(name: name)
                });
            }
        }
    }
}

fn network_pass(softmax_rows: usize) {
    let wave = |len: usize| (0..len).map(|index| (index as f32).sin() / 8.0).collect::<Vec<_>>();
    let (weights, mut rows) = {
        let _span = trace_me!("load");
        (wave(WIDTH * WIDTH), wave(ROWS * WIDTH))
    };
    for _ in 0..3 {
        let _layer = trace_me!("layer");
        {
            let _block = trace_me!("attention");
            rows = matmul(&rows, &weights);
            let _span = trace_me!(name: PLANTED);
            // The extra rows are the first ones again.
            for row in rows.chunks(WIDTH).cycle().take(softmax_rows) {
                for temperature in 1..=8 {
                    black_box(row.iter().map(|value| (value / temperature as f32).exp()).sum::<f32>());
                }
            }
        }
        let _block = trace_me!("feed-forward");
        rows = matmul(&rows, &weights);
        let _span = trace_me!("tanh");
        rows.iter_mut().for_each(|value| *value = value.tanh());
    }
    black_box(rows);
}

fn matmul(rows: &[f32], weights: &[f32]) -> Vec<f32> {
    let _span = trace_me!("matmul");
    let dot = |row: &[f32], column: &[f32]| row.iter().zip(column).map(|(a, b)| a * b).sum::<f32>();
    rows.chunks(WIDTH).flat_map(|row| weights.chunks(WIDTH).map(move |column| dot(row, column))).collect()
}
