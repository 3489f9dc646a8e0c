//! An allocator that enters `tracing` spans calls back into the bridge while it
//! allocates, lock held or not. A file of its own, since it is process-wide.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tracewright_traceme::recording::Recording;
use tracewright_tracing::TracingBridge;

thread_local!(static ARMED: Cell<bool> = const { Cell::new(false) });

struct Traced;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Traced {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if ARMED.replace(false) {
            tracing::trace_span!("allocate", bytes = layout.size()).in_scope(|| ());
            ARMED.set(true);
        }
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
fn spans_from_inside_the_bridge_do_not_deadlock_it() {
    TracingBridge::new().install().unwrap();
    let recording = Recording::start();
    ARMED.set(true);
    let nested: Vec<_> = (0..200).map(|depth| tracing::info_span!("nested", depth).entered()).collect();
    drop(nested);
    ARMED.set(false);

    let mut whole = 0;
    recording.stop().visit(|event| {
        whole += usize::from(event.name() == "nested" && event.arguments().count() == 1 && !event.is_clipped())
    });
    assert_eq!(whole, 200);
}
