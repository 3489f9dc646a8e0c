//! A thread whose first span comes from inside the allocator, while Rust is making that thread's handle. Rust 1.88
//! aborts if the recorder asks for the handle then. It has no harness, so that it runs on a main thread without one.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use tracewright_traceme::recording::Recording;
use tracewright_traceme::trace_me;

static IS_TRACING: AtomicBool = AtomicBool::new(false);
static EMITTED: AtomicU64 = AtomicU64::new(0);

struct Traced;

fn record() {
    if IS_TRACING.load(SeqCst) {
        EMITTED.fetch_add(1, SeqCst);
        drop(trace_me!("allocator"));
    }
}

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Traced {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record();
        // SAFETY: the caller's contract is `System`'s.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        record();
        // SAFETY: `pointer` came from `System`, in `alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Traced = Traced;

#[cfg(unix)]
fn ask_on_a_thread_that_rust_did_not_start() {
    extern "C" fn ask(_: *mut libc::c_void) -> *mut libc::c_void {
        drop(thread::current());
        std::ptr::null_mut()
    }
    // SAFETY: each pointer is null or to a live value, and the thread is joined once.
    unsafe {
        let mut thread = std::mem::zeroed();
        assert_eq!(libc::pthread_create(&mut thread, std::ptr::null(), ask, std::ptr::null_mut()), 0);
        libc::pthread_join(thread, std::ptr::null_mut());
    }
}

fn main() {
    let recording = Recording::start();
    IS_TRACING.store(true, SeqCst);
    drop(thread::current());
    #[cfg(unix)]
    ask_on_a_thread_that_rust_did_not_start();
    thread::Builder::new().name("a worker with a long name".into()).spawn(|| vec![0; 10]).unwrap().join().unwrap();
    IS_TRACING.store(false, SeqCst);

    let trace = recording.stop();
    let mut names = BTreeSet::new();
    let kept = trace.visit(|event| _ = names.insert(event.thread().name().to_owned())).events;
    assert_eq!(kept + trace.lost_events(), EMITTED.load(SeqCst));
    // A thread that allocates before Rust has set it up goes by the system's name for it, which is shorter.
    assert!(names.contains("main") && names.iter().any(|name| name.starts_with("a worker with a")), "{names:?}");
}
