//! What counting adds to an allocation and its release, beside the bare allocator and dhat.
//!
//! The contenders take short turns in one process, in an order that rotates. Each is called as a global allocator is,
//! through functions that are not inlined.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::ptr;

use anyhow::{Context, Result, ensure};
use tracewright::analysis::summary::SummaryOptions;
use tracewright::{CountingAllocator, Session, Summary, trace_me};

use crate::measure::{Job, Measurements, nanos_each};

const PAIRS_IN_A_TURN: u64 = 2_000_000;
/// dhat takes a backtrace for each allocation.
const PAIRS_IN_A_TURN_OF_DHAT: u64 = 5_000;
const BYTES_TO_SETTLE: u64 = 512 << 20;
/// Each allocation is released after so many later ones.
const HELD: usize = 256;

static COUNTING: CountingAllocator<System> = CountingAllocator::new(System);

#[derive(Clone, Copy)]
enum Contender {
    Bare,
    Counting,
    Recording,
    Dhat,
}

pub fn small(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, |_| 64)
}

/// From 16 to 1,024 bytes.
pub fn mixed(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, |index| 16 * (1 + index * 37 % 64))
}

/// Every one of these is a sample.
pub fn large(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, |_| 1 << 20)
}

fn in_turns(job: &Job<'_>, size: fn(usize) -> usize) -> Result<Measurements> {
    use Contender::{Bare, Counting, Dhat, Recording};
    let mut contenders = [(Bare, "bare"), (Counting, "counting"), (Recording, "recording"), (Dhat, "dhat")];
    let (mut measured, turns) = (Measurements::new(), job.spans / PAIRS_IN_A_TURN);
    let pairs = if size(0) > 1024 { PAIRS_IN_A_TURN / 100 } else { PAIRS_IN_A_TURN };
    // A session follows the heap only in a program that has used a counting allocator.
    churn(&COUNTING, 1, size);
    for _ in 0..turns {
        for (contender, name) in contenders {
            let each = match contender {
                Bare => churn(&System, pairs, size),
                Counting => churn(&COUNTING, pairs, size),
                Recording => {
                    let [at_first, later] = while_recording(pairs, size)?;
                    *measured.entry("at first, ns".into()).or_default() += at_first / turns as f64;
                    later
                }
                Dhat => {
                    let _profiler = dhat::Profiler::builder().testing().build();
                    let each = churn(&dhat::Alloc, PAIRS_IN_A_TURN_OF_DHAT, size);
                    ensure!(dhat::HeapStats::get().total_blocks == PAIRS_IN_A_TURN_OF_DHAT, "dhat missed allocations");
                    each
                }
            };
            *measured.entry(format!("{name}, ns")).or_default() += each / turns as f64;
        }
        contenders.rotate_left(1);
    }
    let bare = measured["bare, ns"];
    for name in ["counting", "at first", "recording", "dhat"] {
        measured.insert(format!("{name}, ns more"), measured[&format!("{name}, ns")] - bare);
    }
    Ok(measured)
}

/// Times a turn at a session's start, when samples are closest, and another once they are as far apart as they get.
/// It fails unless the total is exact, and the span's estimate is near it.
fn while_recording(pairs: u64, size: fn(usize) -> usize) -> Result<[f64; 2]> {
    let session = Session::start()?;
    let span = trace_me!("churn");
    let at_first = churn(&COUNTING, pairs, size);
    churn(&COUNTING, BYTES_TO_SETTLE / 4096, |_| 4096);
    let later = churn(&COUNTING, pairs, size);
    drop(span);
    let mut options = SummaryOptions::default();
    options.memory = true;
    let summary = Summary::with_options(session.stop()?.space(), &options)?;
    let allocated = BYTES_TO_SETTLE + 2 * (0..pairs as usize).map(|index| size(index % HELD) as u64).sum::<u64>();
    let estimate = summary.planes[0].rows[0].allocated_bytes.context("no estimate")?;
    ensure!(summary.memory.context("no heap")?.allocated_bytes == allocated, "the total is not exact");
    ensure!(estimate.abs_diff(allocated) < allocated / 20, "{estimate} bytes were estimated, of {allocated}");
    Ok([at_first, later])
}

#[allow(unsafe_code)]
fn churn<A: GlobalAlloc>(allocator: &A, pairs: u64, size: fn(usize) -> usize) -> f64 {
    #[inline(never)]
    fn allocate<A: GlobalAlloc>(allocator: &A, layout: Layout) -> *mut u8 {
        // SAFETY: no size is 0.
        unsafe { allocator.alloc(layout) }
    }
    #[inline(never)]
    fn release<A: GlobalAlloc>(allocator: &A, (pointer, layout): (*mut u8, Layout)) {
        if !pointer.is_null() {
            // SAFETY: it came from this allocator with this layout, and is released once.
            unsafe { allocator.dealloc(pointer, layout) };
        }
    }
    let layout = |index| Layout::from_size_align(size(index), 8).expect("a small size");
    let mut held: [_; HELD] = std::array::from_fn(|index| (ptr::null_mut(), layout(index)));
    let each = nanos_each(pairs, |index| {
        let slot = &mut held[index as usize % HELD];
        release(allocator, *slot);
        slot.0 = black_box(allocate(allocator, slot.1));
    });
    held.into_iter().for_each(|slot| release(allocator, slot));
    each
}
