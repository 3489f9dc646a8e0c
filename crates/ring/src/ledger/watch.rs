//! Notices, as a span ends, that it took too long.
//!
//! Every chunk knows the least limit of the rings that hold it, so an ordinary end costs one comparison. Only a
//! span that took longer has its name checked. If the name has a limit too, and the watch is *armed*, the ring's
//! contents are kept as an *alarm*, and a waiting thread is woken to save them.

use std::mem;
use std::sync::Arc;
use std::thread::Thread;

use tracewright_record::internal::{Address, Record};
use tracewright_traceme::internal::{ConsumerId, Reader, with_hub};

use super::{RingLedger, RingSnapshot};
use crate::limits::Limits;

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
    pub(super) reader: Arc<LimitReader>,
    /// The thread to wake at the next alarm. Each alarm takes it, and so disarms the watch.
    pub(crate) waiter: Option<Thread>,
    pub(crate) alarm: Option<RaisedAlarm>,
    passed_over: u64,
}

impl Watch {
    pub(crate) fn new(ring: ConsumerId, limits: Limits) -> Self {
        Self { reader: Arc::new(LimitReader { ring, limits }), waiter: None, alarm: None, passed_over: 0 }
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.reader.limits
    }

    /// If the watch is armed, how many causes it has passed over since the last alarm. Otherwise this cause
    /// is counted among them.
    pub(super) fn take_turn(&mut self) -> Option<u64> {
        self.passed_over += u64::from(self.waiter.is_none());
        self.waiter.as_ref().map(|_| mem::take(&mut self.passed_over))
    }

    pub(super) fn sound(&mut self, alarm: RaisedAlarm) {
        self.alarm = Some(alarm);
        if let Some(waiter) = self.waiter.take() {
            waiter.unpark();
        }
    }
}

/// Checks spans' names against a ring's limits, which never change.
#[derive(Debug)]
pub(super) struct LimitReader {
    ring: ConsumerId,
    limits: Limits,
}

impl Reader for LimitReader {
    /// An open span's mark is the index of its least limit.
    fn mark(&self, open_event: &Record<'_>) -> Option<usize> {
        self.limits.of(open_event).into_iter().min_by_key(|&limit| self.limits.ticks(limit))
    }

    fn long_ticks(&self) -> u64 {
        self.limits.least_ticks()
    }

    fn long_span_ended(&self, span: Address, record: &Record<'_>, ticks: u64) {
        if let Some(limit) = self.limits.of(record).into_iter().find(|&limit| ticks > self.limits.ticks(limit)) {
            with_hub(|hub| Some(hub.get::<RingLedger>(self.ring)?.raise(Cause::Slow(limit), Some(span))));
        }
    }
}
