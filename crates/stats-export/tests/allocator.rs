//! The aggregator under an allocator that counts, and that reports statistics itself.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;
use std::thread;

use tracewright_stats_export::{Aggregator, StatsRegistry};

static FROM_ALLOCATOR: StatsRegistry = StatsRegistry::new();

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    static REPORTS: Cell<bool> = const { Cell::new(false) };
}

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

#[allow(unsafe_code)]
// SAFETY: both calls go to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        if REPORTS.get() {
            FROM_ALLOCATOR.increment_counter("allocations", 1);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: it came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The benchmark takes this to 100M values, and watches resident memory.
#[test]
fn values_for_known_keys_allocate_nothing() {
    let (registry, aggregator) = (StatsRegistry::new(), Arc::new(Aggregator::new()));
    registry.register(aggregator.clone());
    let report = |n: i32| {
        registry.add_time_series_value("k", f64::from(n).powi(2) - 10.0);
        registry.increment_counter("k", 1);
    };
    report(0);
    let before = ALLOCATIONS.get();
    (1..1_000_000).for_each(report);
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(aggregator.time_series("k").unwrap().histogram().count(), 1_000_000);
}

#[test]
fn an_allocator_may_report_and_each_call_is_kept_or_counted() {
    let aggregator = Arc::new(Aggregator::new());
    FROM_ALLOCATOR.register(aggregator.clone());
    let allocate = || {
        let before = ALLOCATIONS.get();
        REPORTS.set(true);
        (0..100).for_each(|n| drop(std::hint::black_box(Box::new(n))));
        REPORTS.set(false);
        ALLOCATIONS.get() - before
    };
    let calls = thread::spawn(allocate).join().unwrap();
    let kept = aggregator.counter("allocations").unwrap().value() as u64;
    assert!(kept >= 100);
    assert_eq!(kept + aggregator.refused_calls() + FROM_ALLOCATOR.undelivered(), calls);
}
