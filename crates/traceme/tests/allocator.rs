//! An allocator that records spans calls back into the recorder while it
//! allocates, lock held or not. A file of its own, since it is process-wide.

#![cfg(not(tracewright_loom))]
#![allow(unsafe_code)]

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tracewright_traceme::recording::Recording;
use tracewright_traceme::trace_me;

thread_local!(static ALLOCATIONS: Cell<Option<u64>> = const { Cell::new(None) });

struct Traced;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Traced {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let _span = ALLOCATIONS.get().map(|count| {
            ALLOCATIONS.set(Some(count + 1));
            trace_me!("allocate", bytes = layout.size())
        });
        // SAFETY: the caller's contract is `System`'s.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, in `alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Traced = Traced;

#[test]
fn spans_from_inside_the_recorder_are_kept_or_counted() {
    let recording = Recording::start();
    ALLOCATIONS.set(Some(0));
    (0..20_000).for_each(|n| drop(std::hint::black_box(Box::new(n))));
    drop(Recording::start());
    let emitted = ALLOCATIONS.take().unwrap();

    let trace = recording.stop();
    let kept = trace.visit(|_| ()).events;
    assert!(kept >= 20_000);
    assert_eq!(kept + trace.lost_events(), emitted);
}
