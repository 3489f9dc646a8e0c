//! A made-up profile with stack samples on hundreds of busy threads, which no small machine can record.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use tracewright::xplane::internal::{add_stacks, set_thread_id};
use tracewright::xplane::{SpaceBuilder, Value};
use tracewright_record::internal::{StackSample, Stacks, Tree};

const MILLI: u64 = 1_000_000;
const SAMPLES_OF_A_THREAD: u64 = 2000;
const PERIOD: u64 = 5 * MILLI;
const STEPS_OF_A_THREAD: u64 = 100;

/// A quarter of the threads run steps, a quarter have spans outside any step, and the rest are a pool without spans.
pub fn save(threads: u32, log_dir: &Path) -> Result<()> {
    let (mut builder, mut stacks) = (SpaceBuilder::new(Instant::now()), Stacks::default());
    let main = stacks.frames.child(Tree::ROOT, "server::main");
    let leaves: Vec<_> = (0..20).map(|n| stacks.frames.child(main, &format!("server::kernel_{n}"))).collect();
    let lasts = SAMPLES_OF_A_THREAD * PERIOD / STEPS_OF_A_THREAD;
    for thread in 1..=threads {
        let shift = u64::from(thread) * 7919;
        for n in 0..SAMPLES_OF_A_THREAD {
            let (time, stack) = (n * PERIOD + shift % PERIOD, leaves[(n + shift) as usize % leaves.len()]);
            stacks.samples.push(StackSample { time, thread, stack, cpu_nanos: PERIOD, has_waited: n % 3 == 0 });
        }
        if thread % 4 >= 2 {
            continue;
        }
        let mut line = builder.host_plane().line(thread.into(), format!("worker {thread}"));
        set_thread_id(&mut line, Some(thread.into()));
        for n in 0..STEPS_OF_A_THREAD {
            let (start, end) = (n * lasts + shift, (n + 1) * lasts - (n * shift) % (lasts / 2));
            if thread % 4 == 0 {
                line.add_event("infer", start..end, [("_r", Value::Int(1))]);
            }
            line.add_event("forward", start + MILLI..end - MILLI, []);
        }
    }
    stacks.samples.sort_by_key(|sample| sample.time);
    add_stacks(&mut builder, &stacks, 0);
    tracewright::save_run([&builder.finish(Instant::now())], log_dir)?;
    Ok(())
}
