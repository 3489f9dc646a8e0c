//! Fills a memory budget with one kind of content, stops and saves, and prints what that took as JSON.
//!
//! `memory-program CASE BUDGET_MIB [ADDRESS_SPACE_MIB]`. It is a process of its own, so that the peak is the case's.

use std::sync::Barrier;
use std::{env, fs, mem, thread};

use anyhow::{Context, Result, bail};
use tracewright::{DeviceTimeline, FlightRecorder, Profile, Session, activity, instant, step, trace_me};

const MIB: usize = 1 << 20;
const CROWD: usize = 2000;

fn status_mib(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let value =
        status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB")).context("no such field")?;
    Ok(value.trim().parse::<f64>()? / 1024.0)
}

fn small_thread() -> thread::Builder {
    thread::Builder::new().stack_size(64 << 10)
}

/// Emits more than `budget` bytes of records, and returns how many events that was.
fn fill(case: &str, budget: usize) -> Result<usize> {
    let times = |bytes_each: usize, events_each: usize, emit: &dyn Fn(usize)| {
        let count = budget / bytes_each + 1;
        (0..count).for_each(emit);
        count * events_each
    };
    Ok(match case {
        "plain" => times(16, 1, &|_| drop(trace_me!("plain"))),
        "text" => {
            let text = "x".repeat(5000);
            times(5000, 1, &|_| instant!("text", text = text))
        }
        "huge-text" => {
            let text = "x".repeat(budget / 32);
            times(text.len(), 1, &|_| instant!("text", text = text))
        }
        "arguments" => times(104, 1, &|_| {
            let n = -1;
            instant!("arguments", a = n, b = n, c = n, d = n, e = n, f = n, g = n, h = "", i = "");
        }),
        "later-arguments" => {
            let span = trace_me!("amended");
            times(40, 0, &|n| span.append("n", || n)) + 1
        }
        "keys" => times(56, 1, &|n| trace_me!("keyed").append(&n.to_string(), || n)),
        "names" => times(32, 1, &|n| instant!(name: n.to_string())),
        "long-names" => times(1000, 1, &|n| instant!(name: format!("{n:01000}"))),
        "lists" => times(832, 1, &|_| instant!("list", numbers = [-99_999_999_999_i64; 100])),
        "lists-of-hashes" => times(64, 1, &|_| instant!("list", few = [u64::MAX; 4])),
        "steps" => times(112, 1, &|n| drop(step!("step", n))),
        "forgotten" => times(16, 1, &|_| mem::forget(trace_me!("forgotten"))),
        "open-activities" => times(24, 1, &|_| mem::forget(activity!("open"))),
        "handed-over" => times(48_000, 2000, &|_| {
            let begin = || (0..1000).map(|_| activity!("handed over")).collect::<Vec<_>>();
            let ours = begin();
            let theirs = small_thread().spawn(begin).map(|thread| thread.join());
            drop((ours, theirs));
        }),
        "threads" => times(800, 1, &|_| _ = small_thread().spawn(|| instant!("short")).map(|thread| thread.join())),
        "busy-threads" => times(64_000, 4000, &|_| {
            _ = small_thread().spawn(|| (0..4000).for_each(|_| drop(trace_me!("work")))).map(|thread| thread.join());
        }),
        "device" => {
            let device = DeviceTimeline::new("npu", || 0);
            times(120, 2, &|_| device.launch("gemm").report("stream", 0..0))
        }
        _ => bail!("there is no case named {case}"),
    })
}

/// Has many threads record at once, and calls `while_idle` before they exit.
fn with_crowd<R>(while_idle: impl FnOnce() -> R) -> R {
    let barrier = Barrier::new(CROWD + 1);
    let work = || {
        (0..5000).for_each(|_| drop(trace_me!("work")));
        barrier.wait();
        barrier.wait();
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..CROWD).map(|_| small_thread().spawn_scoped(scope, work).expect("a thread")).collect();
        barrier.wait();
        let result = while_idle();
        barrier.wait();
        threads.into_iter().for_each(|thread| thread.join().expect("no panic"));
        result
    })
}

fn count_events(profile: &Profile) -> usize {
    profile.space().planes().iter().flat_map(|plane| plane.lines()).map(|line| line.events().count()).sum()
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn limit_address_space(bytes: usize) {
    let limit = libc::rlimit { rlim_cur: bytes as _, rlim_max: bytes as _ };
    // SAFETY: the pointer is to a live limit.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let case = arguments.first().context("name a case")?.as_str();
    let budget = arguments.get(1).context("give the budget in MiB")?.parse::<usize>()? * MIB;
    #[cfg(unix)]
    if let Some(limit) = arguments.get(2) {
        limit_address_space((status_mib("VmSize:")? as usize + limit.parse::<usize>()?) * MIB);
    }
    let resident = || status_mib("RssAnon:");
    let session = || Session::builder().memory_budget(budget).start();
    // What the crowd's own stacks take, and leave behind, is not the recorder's.
    let before_idle = if case.starts_with("crowd") { with_crowd(resident)? } else { 0.0 };
    let before = resident()?;

    let report = match case {
        "crowd-in-ring" => {
            let recorder = FlightRecorder::builder().memory_budget(budget).start()?;
            // A snapshot waits for the slow requests that are still being read, so what is left afterwards stays.
            let at_rest = || (drop(recorder.snapshot()?), resident()).1;
            let idle = with_crowd(at_rest)? - before_idle;
            serde_json::json!({ "idle_mib": idle, "after_mib": at_rest()? - before })
        }
        "crowd-in-sessions" => {
            let mut idle = 0.0_f64;
            for _ in 0..2 {
                let session = session()?;
                idle = idle.max(with_crowd(|| (drop(session.stop()), resident()).1)? - before_idle);
            }
            serde_json::json!({ "idle_mib": idle, "after_mib": resident()? - before })
        }
        _ => {
            // The high-water mark also counts the program's code as it is read in, which is 5 MiB in a debug build.
            let peak_of_data = || anyhow::Ok(status_mib("VmHWM:")? - status_mib("RssFile:")?);
            let peak_before = peak_of_data()?;
            let session = session()?;
            let emitted = fill(case, budget)?;
            let profile = session.stop()?;
            profile.space().write_to(std::io::sink())?;
            let peak = peak_of_data()? - peak_before;
            let (kept, lost, warnings) = (count_events(&profile), profile.lost_events(), profile.warnings().to_vec());
            drop(profile);
            serde_json::json!({
                "peak_mib": peak, "after_mib": resident()? - before,
                "emitted": emitted, "kept": kept, "lost": lost, "warnings": warnings,
            })
        }
    };
    println!("{report}");
    Ok(())
}
