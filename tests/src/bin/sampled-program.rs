//! Does work of a known shape under `init()`, with a counting allocator. `sampled-program CASE`.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

use std::alloc::System;
use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use anyhow::{Context, Result, bail};
use tracewright::{CountingAllocator, step, trace_me};
#[cfg(unix)]
use tracewright_tests::compute;

#[global_allocator]
static HEAP: CountingAllocator<System> = CountingAllocator::new(System);

const MIB: usize = 1 << 20;

#[cfg(not(unix))]
fn compute(_: Duration) {}

#[inline(always)]
fn count_to(end: u64) {
    let mut count = 0;
    while black_box(count) < end {
        count += 1;
    }
}

#[inline(never)]
fn three_parts(size: u64) {
    count_to(3 * size);
}

#[inline(never)]
fn one_part(size: u64) {
    count_to(size);
}

/// The size of a part that takes about 10 ms. The quickest of many tries is one that was not interrupted.
fn size_of_a_part() -> u64 {
    const SIZE: u64 = 20_000;
    let time = || {
        let start = Instant::now();
        one_part(black_box(SIZE));
        start.elapsed().as_nanos().max(1) as u64
    };
    SIZE * 10_000_000 / (0..50).map(|_| time()).min().unwrap_or(1)
}

#[inline(never)]
fn usual_work() {
    compute(black_box(Duration::from_millis(15)));
    black_box(1);
}

#[inline(never)]
fn rebuild_cache() {
    compute(black_box(Duration::from_millis(400)));
    black_box(0);
}

/// Runs `work` on two threads without spans, and waits for them.
fn on_pool(work: impl Fn() + Sync) {
    thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(&work)));
}

/// Leaks so many MiB in small pieces, beside a span that allocates five times as much and frees it.
fn leak(mebibytes: usize, between: impl Fn()) {
    const PIECE: usize = 4000;
    for _ in 0..mebibytes * MIB / PIECE {
        let _request = trace_me!("request");
        {
            let _span = trace_me!("scratch");
            (0..5).for_each(|_| drop(black_box(Vec::<u8>::with_capacity(PIECE))));
        }
        {
            let _span = trace_me!("cache");
            mem::forget(black_box(Vec::<u8>::with_capacity(PIECE)));
        }
        between();
    }
}

fn spike(mebibytes: usize) {
    let _span = trace_me!("spike");
    drop(black_box(Vec::<u8>::with_capacity(mebibytes * MIB)));
}

fn main() -> Result<()> {
    let _guard = tracewright::init()?;
    match env::args().nth(1).context("name a case")?.as_str() {
        "pool" => {
            let size = size_of_a_part();
            let _span = trace_me!("forward");
            // Rounds of one length could keep in step with the kernel's tick.
            on_pool(|| {
                (0..50).for_each(|round| [three_parts, one_part].iter().for_each(|part| part(size + size * round / 49)))
            });
        }
        "slow-step" => {
            for n in 0..12_u64 {
                let _step = step!("infer", n);
                usual_work();
                let _span = trace_me!("lookup");
                black_box(Vec::<u8>::with_capacity(if n == 7 { 64 * MIB } else { MIB }));
                if n == 7 {
                    rebuild_cache();
                }
            }
        }
        "leak" => {
            spike(1024);
            leak(400, || ());
            let _span = trace_me!("load");
            on_pool(|| mem::forget(black_box(Vec::<u8>::with_capacity(20 * MIB))));
        }
        #[cfg(unix)]
        "leak-until-killed" => {
            {
                let _span = trace_me!("load");
                on_pool(|| mem::forget(black_box(Vec::<u8>::with_capacity(20 * MIB))));
            }
            leak(400, || drop(trace_me!("noise")));
            (0..300_000).for_each(|_| drop(trace_me!("noise")));
            let _span = trace_me!("last");
            rebuild_cache();
            mem::forget(black_box(Vec::<u8>::with_capacity(100 * MIB)));
            signal_hook::low_level::raise(libc::SIGKILL)?;
        }
        #[cfg(target_os = "linux")]
        "own-handler" => {
            let (reader, writer) = std::os::unix::net::UnixStream::pair()?;
            signal_hook::low_level::pipe::register(libc::SIGURG, writer)?;
            let session = tracewright::Session::builder().sample_hz(199).start()?;
            rebuild_cache();
            signal_hook::low_level::raise(libc::SIGURG)?;
            let samples = tracewright::xplane::internal::stacks(session.stop()?.space()).context("no stacks")?.samples;
            println!("signals: {}, sampled: {}", std::io::Read::read(&mut &reader, &mut [0; 99])?, !samples.is_empty());
        }
        case => bail!("there is no case named {case}"),
    }
    Ok(())
}
