//! Programs that do what has harmed a profiler's host before. `fault-program CASE`. Each calls `init`, and exits with 0
//! if it has come to no harm.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod sampled;

#[cfg(target_os = "linux")]
fn main() -> anyhow::Result<()> {
    match &*std::env::args().nth(1).unwrap_or_default() {
        "holds-stderr" => process::holds_stderr(),
        "closed-stderr" => process::stderr_on_a_pipe(false),
        "full-stderr" => process::stderr_on_a_pipe(true),
        "closes-descriptors" => process::closes_descriptors(),
        "few-descriptors" => process::few_descriptors(),
        "no-descriptors" => process::no_descriptors(),
        "no-threads" => process::no_threads(),
        "leaves-a-child" => process::leaves_a_child(),
        "exits-in-a-handler" => process::exits_in_a_handler(true),
        "exits-in-a-handler-on-a-thread" => process::exits_in_a_handler(false),
        "serves" => process::serves(),
        "unmaps-beside-a-coroutine" => sampled::unmaps_beside_a_coroutine(),
        "tiny-coroutine" => sampled::tiny_coroutine(),
        "nearly-full-stacks" => sampled::nearly_full_stacks(),
        "io-uring" => sampled::waits_in_io_uring(),
        "sleeps" => sampled::computes_and_sleeps(),
        "slow-sleep" => sampled::sleeps_in_one_step(),
        other => anyhow::bail!("there is no case {other:?}"),
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {}
