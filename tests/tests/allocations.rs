//! The spans that programs write most allocate nothing. A file of its own, since an allocator is process-wide.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt;
use std::panic::resume_unwind;

use tracewright::{TracingBridge, trace_me};
use tracewright_tests::{capture, names, turn};
use tracing::field::Empty;
use tracing::subscriber::with_default;
use tracing::trace_span;

const SPANS: usize = 10_000;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's contract is `System`'s.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, in `alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How many of [`SPANS`] calls allocate, after as many again have set the thread and the call sites up.
fn calls_that_allocate(span: impl Fn(usize)) -> usize {
    (0..SPANS).for_each(&span);
    let allocates = |&index: &usize| {
        let before = ALLOCATIONS.get();
        span(index);
        ALLOCATIONS.get() > before
    };
    (0..SPANS).filter(allocates).count()
}

/// Only the span that begins a new chunk allocates, for the chunk's bookkeeping.
#[track_caller]
fn assert_only_new_chunks_allocate(span: impl Fn(usize)) {
    let mut allocating = 0;
    let profile = capture(|| allocating = calls_that_allocate(span));
    assert_eq!(names(profile.space()).len(), 2 * SPANS);
    assert!(allocating <= SPANS / 500, "{allocating}");
}

fn span_with_fields(index: usize) {
    let span = trace_span!("op", index, path = "encoder.layer.3", dims = ?[index, 768], later = Empty);
    span.clone().in_scope(|| ());
}

#[test]
fn a_shape_is_recorded_in_place() {
    let (_turn, strides) = (turn(), vec![-1_i64, 1, 2, 3, 4, 5]);
    assert_only_new_chunks_allocate(|batch| drop(trace_me!("op", dims = [batch, 128, 768], strides = strides)));
}

#[test]
fn a_tracing_span_with_fields_needs_no_allocation() {
    let _turn = turn();
    with_default(TracingBridge::new().subscriber(), || {
        assert_eq!(calls_that_allocate(span_with_fields), 0);
        assert_only_new_chunks_allocate(span_with_fields);
    });
}

/// If each panic kept a slot, there would be none left, and the later spans would allocate.
#[test]
fn a_field_that_panics_reaches_no_caller_and_keeps_no_slot() {
    struct Panics;
    impl fmt::Debug for Panics {
        fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
            resume_unwind(Box::new(()))
        }
    }
    let _turn = turn();
    with_default(TracingBridge::new().subscriber(), || {
        (0..70_000).for_each(|_| drop(trace_span!("op", field = ?Panics)));
        assert_eq!(calls_that_allocate(span_with_fields), 0);
    });
}
