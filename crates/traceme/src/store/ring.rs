//! The recording behind a flight recorder.

use std::thread::Thread;
use std::time::Duration;

use tracewright_record::internal::Anchor;

use super::Records;
use crate::clock;
use crate::recorder::ledger::{Plan, RecordingId};
use crate::recorder::ring::{Cause, RingLedger, RingSnapshot, Watch};
use crate::recorder::{hub, identity};

/// Records until it is dropped, and keeps the newest events that fit its budget.
///
/// Its methods do nothing in the child of a `fork`.
#[derive(Debug)]
pub struct Ring {
    id: Option<RecordingId>,
    start: Anchor,
    max_age_ticks: u64,
}

/// What a ring held when a span ran over its limit, or when the program asked.
#[derive(Debug)]
pub struct Alarm {
    /// The slow span is marked as their trigger.
    pub records: Records,
    /// What raised it.
    pub cause: Cause,
    /// Causes since the alarm before that found the ring disarmed.
    pub passed_over: u64,
}

impl Ring {
    /// Events that ended more than `max_age` ago are left out. `limits` are the names and durations to watch.
    pub fn start(plan: Plan, max_age: Duration, limits: &[(String, Duration)]) -> Self {
        identity::learn_about_runtime();
        clock::select();
        let max_age_ticks = clock::ticks_in(max_age);
        let start = clock::anchor();
        let ledger = |id| RingLedger::new(id, plan, max_age_ticks, Watch::new(id, limits));
        Self { id: hub::lock().map(|mut hub| hub.start_ring(ledger)), start, max_age_ticks }
    }

    /// The recent past. It shares the ring's memory, and waits for no other thread.
    pub fn snapshot(&self) -> Option<Records> {
        self.records(self.with(|ring| ring.snapshot())?)
    }

    /// Lets one alarm be raised, which unparks `waiter`. Take the last alarm first.
    pub fn arm(&self, waiter: Thread) {
        self.with(|ring| ring.watch.waiter = Some(waiter));
    }

    /// Raises an alarm now. Returns whether the ring was armed.
    pub fn raise(&self, reason: String) -> bool {
        self.with(|ring| ring.raise(Cause::Call(reason), None)) == Some(true)
    }

    /// The alarm, if one has been raised.
    pub fn take_alarm(&self) -> Option<Alarm> {
        let alarm = self.with(|ring| ring.watch.alarm.take())??;
        let mut records = self.records(alarm.snapshot)?;
        records.set_trigger(alarm.trigger);
        Some(Alarm { records, cause: alarm.cause, passed_over: alarm.passed_over })
    }

    fn with<R>(&self, action: impl FnOnce(&mut RingLedger) -> R) -> Option<R> {
        hub::lock()?.ring(self.id?).map(action)
    }

    fn records(&self, mut snapshot: RingSnapshot) -> Option<Records> {
        hub::lock()?.add_site_notes(&mut snapshot);
        let mut records = Records::new(snapshot.holdings, self.start, snapshot.at);
        records.window.not_before = Some(snapshot.at.stamp.saturating_sub(self.max_age_ticks));
        records.window.horizons = snapshot.horizons;
        records.overwritten_events = snapshot.overwritten_events;
        Some(records)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        let ledger = self.id.and_then(|id| hub::lock()?.stop_ring(id));
        drop(ledger);
    }
}
