//! Programs whose captures the command is measured on. Each runs in a process of its own.

use std::path::Path;

use anyhow::{Result, ensure};
use tracewright::{Session, activity, step, trace_me};

use crate::measure::TEXT;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Workload {
    /// Steps of 100 spans that do nothing
    Plain,
    /// The same, with three arguments on each innermost span
    Arguments,
    /// Requests with an argument, each of which waits in a queue and is linked to such a step
    Requests,
}

pub const SPANS_A_STEP: u64 = 100;
/// Each has 11 spans, which with their step make [`SPANS_A_STEP`].
const LAYERS: u64 = 9;

pub fn capture(workload: Workload, steps: u64, log_dir: &Path) -> Result<()> {
    let session = Session::builder().memory_budget(usize::MAX).start()?;
    for n in 0..steps {
        if workload == Workload::Requests {
            request(n);
        } else {
            let _step = step!("infer", n);
            empty_pass(workload == Workload::Arguments, LAYERS);
        }
    }
    let profile = session.stop()?;
    ensure!(profile.lost_events() == 0, "events were lost");
    profile.save(log_dir)?;
    Ok(())
}

/// Its own spans take the place of one layer.
fn request(id: u64) {
    let request = activity!("request", request = id, tokens = id % 50 + 1);
    let link = request.produce();
    drop(activity!("queue", request = id));
    let step = step!("infer", id);
    step.consume(link);
    empty_pass(false, LAYERS - 1);
    (0..9).for_each(|_| trace_me!("sample").stop());
}

fn empty_pass(has_arguments: bool, layers: u64) {
    for layer in 0..layers {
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
