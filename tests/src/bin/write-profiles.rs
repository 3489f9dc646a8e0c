//! Writes the profiles that tests/interop opens in JAX and XProf, one log folder each.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, mem, thread};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tracewright::{Profile, SaveError, Session, TraceMe, activity, instant, step, trace_me};
use tracewright_tests::{capture, on_thread};

fn main() -> Result<()> {
    let root = PathBuf::from(env::args_os().nth(1).context("usage: write-profiles FOLDER")?);
    save_with_summary(&capture(every_form), &root.join("forms"))?;
    save_with_summary(&capture(awkward_text), &root.join("text"))?;
    save_with_summary(&capture(operations), &root.join("operations"))?;
    capture(|| ()).save(root.join("empty"))?;
    oversized(&root.join("oversized"))
}

/// The summary goes beside the profile, to be compared with what other tools make of it.
fn save_with_summary(profile: &Profile, log_dir: &Path) -> Result<()> {
    profile.save(log_dir)?;
    let summary = profile.summary();
    let rows = summary.planes().iter().flat_map(|plane| plane.rows()).map(|row| {
        json!({"name": row.name(), "count": row.count(), "total_ns": row.total().as_nanos(), "self_ns": row.self_time().as_nanos()})
    });
    Ok(fs::write(log_dir.join("summary.json"), rows.collect::<Value>().to_string())?)
}

fn work() {
    thread::sleep(Duration::from_micros(300));
}

fn every_form() {
    drop(trace_me!("typed", int = -7, uint = u64::MAX, float = 0.25, flag = true, text = "007"));
    trace_me!(name: format!("layer {}", 3), early = 1).append("late", || "added");
    drop(TraceMe::from_text(1, || "conv#k=3,shape=[1,2]#"));
    instant!("moment", n = 1);
    let waiting = activity!("queued", request = 9);
    on_thread("worker", || drop((waiting, trace_me!("on worker"))));

    let (first, second) = (trace_me!("first"), trace_me!("second"));
    drop(first);
    work();
    drop(second);
    mem::forget(trace_me!("unfinished"));
}

fn awkward_text() {
    for text in ["say \"hi\"", "back\\slash", "nul\0inside", "🦀", "layer#3#", "my_crate::attn", "<b>\n", ""] {
        let _span = trace_me!(name: text, text = text);
    }
    drop(trace_me!("numbers", nan = f64::NAN, infinite = f64::NEG_INFINITY));
    on_thread("thread \"🦀\"", || instant!("named"));
}

fn operations() {
    for n in 0..4_u64 {
        let _step = step!("infer", n);
        let _block = trace_me!("encoder/block:Block");
        work();
        for _ in 0..3 {
            let _span = trace_me!("encoder/dense:MatMul");
            work();
        }
    }
}

/// A real profile of over 2 GiB, which must be refused and then open once trimmed.
fn oversized(log_dir: &Path) -> Result<()> {
    let session = Session::builder().memory_budget(usize::MAX).start()?;
    let (ballast, long) = ("x".repeat(1 << 20), trace_me!("long"));
    (0..2100).for_each(|_| instant!("short", ballast = ballast));
    drop(long);
    let mut profile = session.stop()?;
    let Err(SaveError::TooLarge { limit, .. }) = profile.save(log_dir) else {
        bail!("an oversized profile was not refused")
    };
    profile.drop_shortest_spans(limit);
    save_with_summary(&profile, log_dir)
}
