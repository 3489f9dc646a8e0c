//! A thread that takes the page faults of fresh chunks, on another core than the threads that record.
//!
//! It only keeps the pool stocked, and a recording thread that finds the pool empty faults its own chunk in. It sleeps
//! until a thread takes a full-sized chunk and leaves few behind. So it never runs for a quiet program, and stops
//! running once a ring is full or the pool has an earlier capture's memory.
//!
//! It leaves its own priority alone, since a service's filter on system calls may kill a process that changes one.

use std::thread;

use tracewright_process::internal::{Background, StopRequest, cores_allowed, is_address_space_limited};

use crate::recorder::pool;
use crate::recorder::writer::mute_thread;

/// Keeps fresh memory ready until it is dropped.
#[derive(Debug)]
pub struct Stocker {
    _thread: Background<()>,
}

impl Stocker {
    /// `None` where it would not help: on one core, outside Linux, or under a limit on address space, of which a
    /// thread takes megabytes. Also `None` if the system gives no thread.
    pub fn start() -> Option<Self> {
        cores_allowed().filter(|&cores| cores > 1 && !is_address_space_limited())?;
        Background::spawn("span-memory", stock_until_stopped).ok().map(|thread| Self { _thread: thread })
    }
}

fn stock_until_stopped(stop: &StopRequest) {
    // An allocator that records spans must not add this thread to the profile.
    mute_thread();
    // A cgroup's quota may leave one core of several. Reading it takes too long for the start of a session.
    if thread::available_parallelism().is_ok_and(|cores| cores.get() == 1) {
        return;
    }
    while !stop.is_made() {
        pool::wake_when_low(thread::current());
        thread::park();
        pool::stop_waking(thread::current().id());
        while !stop.is_made() && pool::add_to_stock().is_some() {}
    }
}
