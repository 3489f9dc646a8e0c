//! The recording behind a flight recorder.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::thread::Thread;
use std::time::Duration;

use tracewright_record::internal::{Anchor, FileCount, Note};
use tracewright_traceme::internal::{
    ConsumerId, Hub, Log, Plan, Records, clock, prepare_to_record, settle_losses, take_out, with_hub,
};

use crate::file::{Arena, FileMemory, log_in};
use crate::incidents::Incident;
use crate::ledger::{Cause, Hang, HangFinder, RingLedger, RingSnapshot, Trigger};
use crate::limits::Limits;

/// Records until it is dropped, and keeps the newest events that fit its budget.
///
/// A ring's methods do nothing in the child of a `fork`.
#[derive(Debug)]
pub struct Ring {
    handle: RingHandle,
    start: Anchor,
    max_age_ticks: u64,
}

/// Names a ring without keeping it running. The default names none.
#[derive(Clone, Copy, Debug, Default)]
pub struct RingHandle(Option<ConsumerId>);

/// Looks for watched spans that never end.
#[derive(Debug)]
pub struct HangWatch(RingHandle, HangFinder);

/// A sign of life in a ring's file, which stays there until this is dropped.
#[derive(Debug)]
pub struct Pulse {
    _log: Log<FileMemory>,
}

/// What a ring held when a span ran over its limit, or when the program asked.
#[derive(Debug)]
pub struct Alarm {
    /// The slow span is marked as their trigger.
    pub records: Records,
    /// What raised it.
    pub cause: Cause,
    /// Triggers since the alarm before that found the ring disarmed. Its own may be one of them.
    pub passed_over: u64,
}

impl Ring {
    /// Events that ended more than `max_age` ago are left out. `limits` are the names and durations to watch. One ring
    /// at a time may have a `file`.
    pub fn start(plan: Plan, max_age: Duration, limits: &[(String, Duration)], file: Option<Arc<Arena>>) -> Self {
        Self::counting_losses_in(Incident::LostEvent.counter(), plan, max_age, limits, file)
    }

    /// A ring for the recent past of a capture that has spent its budget. The capture counts what is lost.
    pub fn start_behind_capture(plan: Plan) -> Self {
        static UNREAD: AtomicU64 = AtomicU64::new(0);
        Self::counting_losses_in(&UNREAD, plan, Duration::MAX, &[], None)
    }

    fn counting_losses_in(
        lost: &'static AtomicU64,
        plan: Plan,
        max_age: Duration,
        limits: &[(String, Duration)],
        file: Option<Arc<Arena>>,
    ) -> Self {
        prepare_to_record();
        let max_age_ticks = clock::ticks_in(max_age);
        let (limits, start) = (Limits::new(limits), clock::anchor());
        let ledger = |id| RingLedger::new(id, plan, max_age_ticks, limits, file, lost);
        Self { handle: RingHandle(with_hub(|hub| Some(hub.start(plan, ledger)))), start, max_age_ticks }
    }

    /// What raises its alarms.
    pub fn handle(&self) -> RingHandle {
        self.handle
    }

    /// The recent past. It waits for no other thread, and shares the ring's memory unless that is a file.
    pub fn snapshot(&self) -> Option<Records> {
        let take = |hub: &mut Hub| Some(hub.get::<RingLedger>(self.handle.0?)?.snapshot());
        Some(self.records(take_out(take, |snapshot| &mut snapshot.holdings)?))
    }

    /// A snapshot that is whole only during these stamps, however long ago they are. They are in order, and do not overlap.
    pub fn during(&self, stretches: &[Range<u64>]) -> Option<Records> {
        let take = |hub: &mut Hub| Some(hub.get::<RingLedger>(self.handle.0?)?.snapshot_during(stretches));
        let mut records = self.records(take_out(take, |snapshot| &mut snapshot.holdings)?);
        records.window.not_before = Some(stretches.first()?.start);
        Some(records)
    }

    /// How large [`during`](Self::during) would be.
    pub fn bytes_during(&self, stretches: &[Range<u64>]) -> usize {
        self.handle.with(|ring| ring.bytes_during(stretches)).unwrap_or(0)
    }

    /// Lets the next trigger raise an alarm, which unparks `waiter`. If triggers have been passed over, that is at once.
    pub fn arm(&self, waiter: Thread) {
        self.handle.with(|ring| ring.arm(waiter));
    }

    /// How many triggers have had no alarm since the last one.
    pub fn passed_over(&self) -> u64 {
        self.handle.with(|ring| ring.watch.passed_over).unwrap_or(0)
    }

    /// The oldest alarm that has not been taken.
    pub fn take_alarm(&self) -> Option<Alarm> {
        let take = |hub: &mut Hub| hub.get::<RingLedger>(self.handle.0?)?.watch.alarms.pop_front();
        let alarm = take_out(take, |alarm| &mut alarm.snapshot.holdings)?;
        let mut records = self.records(alarm.snapshot);
        records.window.trigger = alarm.trigger.span;
        Some(Alarm { records, cause: alarm.trigger.cause, passed_over: alarm.passed_over })
    }

    /// `hang_times` has, for each of the ring's limits, how long a span of that name may stay open.
    pub fn watch_for_hangs(&self, hang_times: &[Duration]) -> Option<HangWatch> {
        let ticks = hang_times.iter().copied().map(clock::ticks_in).collect();
        Some(HangWatch(self.handle, HangFinder::new(self.handle.0?, ticks)))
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
        settle_losses();
        drop(with_hub(|hub| hub.stop::<RingLedger>(self.handle.0?)));
    }
}

impl RingHandle {
    /// Raises an alarm now. Returns whether the ring was running and armed.
    pub fn raise(self, reason: String) -> bool {
        self.with(|ring| ring.raise(Trigger::of_call(reason))) == Some(true)
    }

    /// Writes the time, the counts of losses and `notes` into the ring's file. `None` if it has none.
    pub fn pulse(self, notes: &[Note]) -> Option<Pulse> {
        let (file, lost) = self.with(|ring| Some((Arc::clone(ring.arena()?), ring.losses.so_far())))??;
        let lost = lost.settle();
        file.set(FileCount::LostEvents, lost.events);
        file.set(FileCount::StrayEvents, lost.stray_events);
        file.set(FileCount::LostArguments, lost.arguments);
        file.set(FileCount::CutTexts, lost.cut_texts);
        let mut log = log_in(Some(file));
        log.chunk_with_room(0, None, clock::anchor())?;
        notes.iter().try_for_each(|note| log.add_note(note))?;
        Some(Pulse { _log: log })
    }

    fn with<R>(self, action: impl FnOnce(&mut RingLedger) -> R) -> Option<R> {
        with_hub(|hub| hub.get(self.0?).map(action))
    }
}

impl HangWatch {
    /// Of the spans that have become hung since the last look, the one that began first. None is reported twice.
    /// Second comes the least time until another span that has begun can be hung, if any can.
    pub fn look(&mut self) -> (Option<Hang>, Option<Duration>) {
        let Self(ring, finder) = self;
        let chunks = ring.with(RingLedger::watched_chunks).unwrap_or_default();
        let (hang, ticks) = finder.look(&chunks, clock::now());
        if hang.is_some() {
            Incident::Hang.count();
        }
        (hang, ticks.map(|ticks| Duration::from_nanos((ticks as f64 * clock::nanos_per_tick()) as u64)))
    }
}
