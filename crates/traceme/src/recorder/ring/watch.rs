//! Notices, as a span ends, that it took too long.
//!
//! Every chunk knows the least limit of the rings that hold it, so an ordinary end costs one comparison. Only a
//! span that took longer has its name checked. If the name has a limit too, and the watch is *armed*, the ring's
//! contents are kept as an *alarm*, and a waiting thread is woken to save them.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::thread::Thread;
use std::time::Duration;

use tracewright_record::internal::{Address, Record};

use super::RingSnapshot;
use crate::recorder::chunk::Chunk;
use crate::recorder::limits::{Limit, Limits};
use crate::recorder::plan::RecordingId;
use crate::recorder::survey::limits_for;

/// Why an alarm was raised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A span took longer than the limit that has this index.
    Slow(usize),
    /// The program asked, and gave this reason.
    Call(String),
}

/// An alarm that waits to be taken.
#[derive(Debug)]
pub(crate) struct RaisedAlarm {
    pub(crate) snapshot: RingSnapshot,
    pub(crate) cause: Cause,
    /// The span that was slow.
    pub(crate) trigger: Option<Address>,
    /// Causes since the last alarm that found the watch disarmed.
    pub(crate) passed_over: u64,
}

pub(crate) struct Watch {
    pub(crate) limits: Option<Arc<Limits>>,
    /// The thread to wake at the next alarm. Each alarm takes it, and so disarms the watch.
    pub(crate) waiter: Option<Thread>,
    pub(crate) alarm: Option<RaisedAlarm>,
    passed_over: u64,
}

impl Watch {
    pub(crate) fn new(ring: RecordingId, limits: &[(String, Duration)]) -> Self {
        Self { limits: Limits::new(ring, limits).map(Arc::new), waiter: None, alarm: None, passed_over: 0 }
    }

    /// If the watch is armed, how many causes it has passed over since the last alarm. Otherwise this cause
    /// is counted among them.
    pub(super) fn take_turn(&mut self) -> Option<u64> {
        self.passed_over += u64::from(self.waiter.is_none());
        self.waiter.as_ref().map(|_| mem::take(&mut self.passed_over))
    }

    pub(super) fn sound(&mut self, alarm: RaisedAlarm) {
        self.alarm = Some(alarm);
        self.waiter.take().inspect(|waiter| waiter.unpark());
    }
}

/// For each ring, the first limit that the span at `address` has exceeded by ending at `end`.
pub(in crate::recorder) fn exceeded_limits(chunk: &Chunk, address: Address, end: u64) -> Vec<Limit> {
    let written = &chunk.words[..chunk.len.load(Acquire)];
    let Some(record) = chunk.index_of(address).and_then(|at| Record::at(written, at)) else { return Vec::new() };
    let mut limits = limits_for(chunk, &record);
    limits.retain(|limit| chunk.ticks_since_begin(record.at, end) > limit.ticks);
    limits.dedup_by_key(|limit| limit.ring);
    limits
}
