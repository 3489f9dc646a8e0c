//! Notices, as a span ends, that it took too long.
//!
//! Every chunk knows the least limit of the rings that hold it, so an ordinary end costs one comparison. Only a
//! span that took longer has its name checked. If the name has a limit too, and the watch is *armed*, the ring's
//! contents are kept as an *alarm*, and a waiting thread is woken to save them.
//!
//! An alarm disarms the watch. The first span over a limit is seldom the worst, so one that is much worse raises an
//! alarm all the same. Any other trigger is *passed over*, and the worst of those raises one when the watch is armed again.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::thread::Thread;

use tracewright_record::internal::{Address, Record};
use tracewright_traceme::internal::{ConsumerId, Reader, with_hub};

use super::{RingLedger, RingSnapshot};
use crate::incidents::Incident;
use crate::limits::Limits;

/// A span is much worse than the last alarm's if it is so many times as far along its limit.
const MUCH_WORSE: f64 = 2.0;
/// An alarm that has not been taken keeps a whole ring in memory. Beyond these, a new one takes the newest one's place.
pub const MAX_ALARMS: usize = 2;

/// Why an alarm was raised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A span took longer than the limit that has this index.
    Slow(usize),
    /// The program asked, and gave this reason.
    Call(String),
}

/// One reason for an alarm.
#[derive(Debug)]
pub(crate) struct Trigger {
    pub(crate) cause: Cause,
    /// The span that was slow.
    pub(crate) span: Option<Address>,
    /// That span's time over its limit, or else 0.
    severity: f64,
}

impl Trigger {
    pub(super) fn of_span(span: Address, ticks: u64, limit: usize, limits: &Limits) -> Self {
        let severity = ticks as f64 / limits.ticks(limit).max(1) as f64;
        Self { cause: Cause::Slow(limit), span: Some(span), severity }
    }

    pub(crate) fn of_call(reason: String) -> Self {
        Self { cause: Cause::Call(reason), span: None, severity: 0.0 }
    }
}

/// An alarm that waits to be taken.
#[derive(Debug)]
pub(crate) struct RaisedAlarm {
    pub(crate) snapshot: RingSnapshot,
    pub(crate) trigger: Trigger,
    /// How many triggers have been passed over since the alarm before. Its own may be one of them.
    pub(crate) passed_over: u64,
}

pub(crate) struct Watch {
    pub(super) reader: Arc<LimitReader>,
    /// The thread to wake at each alarm. Without one, there are none.
    waiter: Option<Thread>,
    /// While the watch is disarmed, the severity of the last alarm.
    disarmed_by: Option<f64>,
    /// Oldest first.
    pub(crate) alarms: VecDeque<RaisedAlarm>,
    pub(crate) passed_over: u64,
    worst_passed_over: Option<Trigger>,
}

impl Watch {
    pub(crate) fn new(ring: ConsumerId, limits: Limits) -> Self {
        let (reader, alarms) = (Arc::new(LimitReader { ring, limits }), VecDeque::new());
        Self { reader, waiter: None, disarmed_by: None, alarms, passed_over: 0, worst_passed_over: None }
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.reader.limits
    }
}

impl RingLedger {
    pub(crate) fn arm(&mut self, waiter: Thread) {
        (self.watch.waiter, self.watch.disarmed_by) = (Some(waiter), None);
        if let Some(trigger) = self.watch.worst_passed_over.take() {
            let is_call = trigger.span.is_none();
            self.sound(trigger);
            // A program may go on calling until it is told that its call has a snapshot of its own.
            if is_call {
                self.watch.disarmed_by = None;
            }
        }
    }

    /// Returns whether the trigger has an alarm of its own.
    pub(crate) fn raise(&mut self, trigger: Trigger) -> bool {
        if trigger.span.is_some() { Incident::SlowSpan } else { Incident::Call }.count();
        let watch = &mut self.watch;
        let is_due =
            watch.waiter.is_some() && watch.disarmed_by.is_none_or(|last| trigger.severity > MUCH_WORSE * last);
        if is_due {
            self.sound(trigger);
        } else {
            watch.passed_over += 1;
            if watch.worst_passed_over.as_ref().is_none_or(|worst| trigger.severity > worst.severity) {
                watch.worst_passed_over = Some(trigger);
            }
        }
        is_due
    }

    /// Keeps what the ring holds now, since a busy ring may turn over before anyone wakes to look.
    fn sound(&mut self, trigger: Trigger) {
        let snapshot = self.snapshot();
        let watch = &mut self.watch;
        if watch.alarms.len() == MAX_ALARMS {
            watch.passed_over += watch.alarms.pop_back().map_or(0, |replaced| replaced.passed_over + 1);
        }
        (watch.disarmed_by, watch.worst_passed_over) = (Some(trigger.severity), None);
        watch.alarms.push_back(RaisedAlarm { snapshot, trigger, passed_over: mem::take(&mut watch.passed_over) });
        if let Some(waiter) = &watch.waiter {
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
            with_hub(|hub| {
                Some(hub.get::<RingLedger>(self.ring)?.raise(Trigger::of_span(span, ticks, limit, &self.limits)))
            });
        }
    }
}
