//! The recording behind a flight recorder.

use std::sync::Arc;
use std::thread::Thread;
use std::time::Duration;

use tracewright_record::internal::{Anchor, Note, Tally};

use super::{Arena, Hang, Incident, Records};
use crate::clock;
use crate::recorder::hub;
use crate::recorder::log::Log;
use crate::recorder::plan::{Plan, RecordingId};
use crate::recorder::ring::{Cause, Lookout, RingLedger, RingSnapshot, Watch};

/// Records until it is dropped, and keeps the newest events that fit its budget.
///
/// Its methods do nothing in the child of a `fork`.
#[derive(Debug)]
pub struct Ring {
    handle: RingHandle,
    start: Anchor,
    max_age_ticks: u64,
}

/// Names a ring without keeping it running. The default names none.
#[derive(Clone, Copy, Debug, Default)]
pub struct RingHandle(Option<RecordingId>);

/// Looks for watched spans that never end.
#[derive(Debug)]
pub struct HangWatch(RingHandle, Lookout);

/// A sign of life in a ring's file, which stays there until this is dropped.
#[derive(Debug)]
pub struct Pulse {
    _log: Log,
}

/// What a reader in another process has to be told about the recorder's clock.
#[derive(Clone, Copy, Debug)]
pub struct ClockFacts {
    /// `tsc`, `cntvct` or `os`.
    pub name: &'static str,
    /// Its rough rate.
    pub nanos_per_tick: f64,
    /// The time now.
    pub now: Anchor,
}

impl ClockFacts {
    /// Chooses the clock, if that has not been done.
    pub fn read() -> Self {
        Self { name: clock::select(), nanos_per_tick: clock::nanos_per_tick(), now: clock::anchor() }
    }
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
    /// Events that ended more than `max_age` ago are left out. `limits` are the names and durations to watch. One ring
    /// at a time may have a `file`.
    pub fn start(plan: Plan, max_age: Duration, limits: &[(String, Duration)], file: Option<Arc<Arena>>) -> Self {
        super::prepare_to_record();
        let max_age_ticks = clock::ticks_in(max_age);
        let start = clock::anchor();
        let ledger = |id| RingLedger::new(id, plan, max_age_ticks, Watch::new(id, limits), file);
        Self { handle: RingHandle(hub::lock().map(|mut hub| hub.start_ring(ledger))), start, max_age_ticks }
    }

    /// What raises its alarms.
    pub fn handle(&self) -> RingHandle {
        self.handle
    }

    /// The recent past. It waits for no other thread, and shares the ring's memory unless that is a file.
    pub fn snapshot(&self) -> Option<Records> {
        let take = |hub: &mut hub::Hub| Some(hub.ring(self.handle.0?)?.snapshot());
        Some(self.records(hub::take_out(take, |snapshot| &mut snapshot.holdings)?))
    }

    /// Lets one alarm be raised, which unparks `waiter`. Take the last alarm first.
    pub fn arm(&self, waiter: Thread) {
        self.handle.with(|ring| ring.watch.waiter = Some(waiter));
    }

    /// The alarm, if one has been raised.
    pub fn take_alarm(&self) -> Option<Alarm> {
        let take = |hub: &mut hub::Hub| hub.ring(self.handle.0?)?.watch.alarm.take();
        let alarm = hub::take_out(take, |alarm| &mut alarm.snapshot.holdings)?;
        let mut records = self.records(alarm.snapshot);
        records.set_trigger(alarm.trigger);
        Some(Alarm { records, cause: alarm.cause, passed_over: alarm.passed_over })
    }

    /// `hang_times` has, for each of the ring's limits, how long a span of that name may stay open.
    pub fn watch_for_hangs(&self, hang_times: &[Duration]) -> Option<HangWatch> {
        let ticks = hang_times.iter().copied().map(clock::ticks_in).collect();
        Some(HangWatch(self.handle, Lookout::new(self.handle.0?, ticks)))
    }

    /// Writes the time, the counts of losses and `notes` into the ring's file. `None` if it has none.
    pub fn pulse(&self, notes: &[Note]) -> Option<Pulse> {
        let (file, lost) = self.handle.with(|ring| Some((Arc::clone(ring.arena()?), ring.losses_so_far())))??;
        let lost = lost.settle();
        file.set(Tally::LostEvents, lost.events);
        file.set(Tally::StrayEvents, lost.stray_events);
        file.set(Tally::LostArguments, lost.arguments);
        file.set(Tally::CutTexts, lost.cut_texts);
        let mut log = Log::new(Some(file));
        log.add_anchor(clock::anchor())?;
        notes.iter().try_for_each(|note| log.add_note(note))?;
        Some(Pulse { _log: log })
    }

    fn records(&self, snapshot: RingSnapshot) -> Records {
        let mut records = Records::new(snapshot.holdings, self.start, snapshot.at);
        records.window.not_before = Some(snapshot.at.stamp.saturating_sub(self.max_age_ticks));
        records.window.horizons = snapshot.horizons;
        records.overwritten_events = snapshot.overwritten_events;
        records
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        super::settle_losses();
        let ledger = self.handle.0.and_then(|id| hub::lock()?.stop_ring(id));
        drop(ledger);
    }
}

impl RingHandle {
    /// Raises an alarm now. Returns whether the ring was running and armed.
    pub fn raise(self, reason: String) -> bool {
        self.with(|ring| ring.raise(Cause::Call(reason), None)) == Some(true)
    }

    fn with<R>(self, action: impl FnOnce(&mut RingLedger) -> R) -> Option<R> {
        let id = self.0?;
        hub::lock()?.ring(id).map(action)
    }
}

impl HangWatch {
    /// Of the spans that have become hung since the last look, the one that began first. None is reported twice.
    pub fn look(&mut self) -> Option<Hang> {
        let Self(ring, lookout) = self;
        let now = clock::now();
        let chunks = ring.with(|ring| ring.watched_chunks_from_before(now.saturating_sub(lookout.least_ticks())))?;
        lookout.look(&chunks, now).inspect(|_| Incident::Hang.count(1))
    }
}
