//! A thread that takes the page faults of fresh buffers, on another core than the threads that record.
//!
//! The stocker only keeps the pool stocked, and a recording thread that finds the pool empty faults its own buffer in. It sleeps
//! until a thread takes a full-sized buffer and leaves few behind. So it never runs for a quiet program, and stops
//! running once buffers come back as fast as they go, or the pool has an earlier capture's memory.
//!
//! The stocker leaves its own priority alone, since a service's filter on system calls may kill a process that changes one.

use std::thread;

use super::{add_to_stock, stop_waking, wake_when_low};
use crate::background::{Background, StopRequest};
use crate::cores::cores_allowed;
use crate::pages::is_address_space_limited;

/// Keeps fresh memory ready until it is dropped.
#[derive(Debug)]
pub struct Stocker {
    _thread: Background<()>,
}

impl Stocker {
    /// `None` where it would not help: on one core, outside Linux, or under a limit on address space, of which a
    /// thread takes megabytes. Also `None` if the system gives no thread. The thread calls `first` as it starts.
    pub fn start(first: fn()) -> Option<Self> {
        if cores_allowed()? == 1 || is_address_space_limited() {
            return None;
        }
        let thread = Background::spawn("span-memory", move |stop| {
            first();
            stock_until_stopped(stop);
        });
        Some(Self { _thread: thread.ok()? })
    }
}

fn stock_until_stopped(stop: &StopRequest) {
    // A cgroup's quota may leave one core of several. Reading it takes too long for the start of a session.
    if thread::available_parallelism().is_ok_and(|cores| cores.get() == 1) {
        return;
    }
    while !stop.is_made() {
        wake_when_low(thread::current());
        thread::park();
        stop_waking(thread::current().id());
        while !stop.is_made() && add_to_stock().is_some() {}
    }
}
