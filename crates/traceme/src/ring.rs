//! The recording behind a flight recorder.

use std::thread::Thread;
use std::time::Duration;

use crate::clock::{self, Anchor};
use crate::filter::Filter;
use crate::recorder::chunk::Position;
use crate::recorder::ring::{Cause, Contained, RingLedger, Watch};
use crate::recorder::{fork, hub};
use crate::recording::{RecordingBuilder, Trace};
use crate::site::Site;

/// Records until it is dropped, and keeps the newest events that fit its budget.
///
/// Its methods do nothing in the child of a `fork`.
#[derive(Debug)]
pub struct Ring {
    id: Option<u64>,
    filter: Filter,
    clock: &'static str,
    start: Anchor,
    max_age_ticks: u64,
}

/// What a ring held when a span ran over its limit, or when the program asked.
#[derive(Debug)]
pub struct Alarm {
    /// The slow span is marked in it.
    pub trace: Trace,
    /// What raised it.
    pub cause: Cause,
    /// Causes since the alarm before that found the ring disarmed.
    pub passed_over: u64,
}

impl Ring {
    /// Events that ended more than `max_age` ago are left out. `limits` are the names and durations to watch.
    pub fn start(options: &RecordingBuilder, max_age: Duration, limits: &[(String, Duration)]) -> Self {
        fork::watch();
        let filter = options.filter;
        let (clock, max_age_ticks) = (clock::select(), clock::ticks_in(max_age));
        let ledger = RingLedger::new(filter, options.memory_budget, max_age_ticks, Watch::new(limits));
        let start = Anchor::now();
        Self { id: hub::lock().map(|mut hub| hub.start_ring(ledger)), filter, clock, start, max_age_ticks }
    }

    /// The recent past. It shares the ring's memory, and waits for no other thread.
    pub fn snapshot(&self) -> Option<Trace> {
        self.with(|ring, sites| ring.contained(sites)).map(|contained| self.trace(contained, Position::NONE))
    }

    /// Lets one alarm be raised, which unparks `waiter`. Take the last one first.
    pub fn arm(&self, waiter: Thread) {
        self.with(|ring, _| ring.watch.waiter = Some(waiter));
    }

    /// Whether the ring was armed.
    pub fn raise(&self, reason: String) -> bool {
        self.with(|ring, sites| ring.raise(Cause::Call(reason), Position::NONE, sites)) == Some(true)
    }

    /// The alarm, if one has been raised.
    pub fn take_alarm(&self) -> Option<Alarm> {
        let alarm = self.with(|ring, _| ring.watch.alarm.take())??;
        let trace = self.trace(alarm.contained, alarm.culprit);
        Some(Alarm { trace, cause: alarm.cause, passed_over: alarm.passed_over })
    }

    fn with<R>(&self, action: impl FnOnce(&mut RingLedger, &[&'static Site]) -> R) -> Option<R> {
        hub::lock()?.ring(self.id?).map(|(ring, sites)| action(ring, sites))
    }

    fn trace(&self, contained: Contained, culprit: Position) -> Trace {
        let Contained { harvest, at, overwritten, horizons } = contained;
        let trace = Trace::new(harvest, self.filter, self.clock, self.start, at);
        trace.of_ring(at.ticks.saturating_sub(self.max_age_ticks), horizons, overwritten, culprit)
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        let ledger = self.id.and_then(|id| hub::lock()?.stop_ring(id));
        ledger.into_iter().flat_map(RingLedger::into_chunks).for_each(hub::recycle);
    }
}
