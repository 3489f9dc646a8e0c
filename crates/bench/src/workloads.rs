//! Programs whose captures the command is measured on. Each runs in a process of its own.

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
}

pub const SPANS_A_STEP: u64 = 100;

pub fn capture(workload: Workload, steps: u64, log_dir: &Path) -> Result<()> {
    let session = Session::builder().memory_budget(usize::MAX).start()?;
    for n in 0..steps {
        let _step = step!("infer", n);
        empty_pass(workload == Workload::Arguments);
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
