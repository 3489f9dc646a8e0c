//! The recent past, in which the worst requests are found, and the parts of it that are frozen until they have been read.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracewright_ring::internal::Ring;
use tracewright_traceme::internal::{Plan, Records, Room};

use super::kinds::Candidate;
use super::store;
use super::stretches::Stretches;
use super::trails::{TypicalTimes, Wanted};

/// A capture's ring takes one part in so many of its budget.
const PARTS_OF_A_BUDGET: usize = 32;
/// Where that would be too small, the ring is beside the budget, and as large as the budget within these bounds.
const SMALL_RINGS: (usize, usize) = (256 << 10, 1 << 20);
/// A capture with less room than this may have lost an event.
const LEAST_SAFE_ROOM: usize = 128 << 10;
/// A round lasts no longer than this, since a request's vitals are thinned as they age.
const LONGEST_ROUND: Duration = Duration::from_secs(10);
/// A request's neighbours may take so many bytes to read, or four times its own.
const NEIGHBOURS_BYTES: usize = 512 << 10;
/// What is frozen keeps memory that the ring has let go of. Beyond the ring's size or this, requests wait for their turn.
const HARMLESS_BYTES: usize = 8 << 20;

pub(crate) struct Past {
    /// The size of the ring.
    pub(crate) bytes: usize,
    /// What the excerpts may take.
    pub(super) store_bytes: usize,
    /// A capture has no ring until its budget is nearly spent.
    ring: Option<Arc<Ring>>,
    capture: Option<(Plan, Room)>,
    round: Round,
    /// Oldest first.
    frozen: VecDeque<Frozen>,
    /// What the part that has been taken from `frozen` holds, until it has been read.
    bytes_being_read: usize,
}

/// The worst requests wait for the end of a round, since worse ones take the places of most of them by then.
struct Round {
    max_time: Duration,
    start: Instant,
    /// The bytes of all the recording's chunks at its start.
    entered_bytes: u64,
}

/// Some of the past, and what is wanted from it.
pub(super) struct Frozen {
    pub(super) records: Records,
    /// The records are whole only during these.
    pub(super) stamps: Stretches,
    pub(super) wanted: Vec<Wanted>,
    pub(super) typical_ns: TypicalTimes,
    /// The ticks of its longest request. `None` if it has an incident to describe, and so never makes way.
    worst_ticks: Option<u64>,
}

/// Whether a request that has just ended will stay among the recording's own events, or in the ring.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Safety {
    ForGood,
    ForNow,
    None,
}

impl Past {
    /// Also takes the ring's share out of the plan's budget.
    pub(crate) fn of_capture(plan: &mut Plan) -> Self {
        let (store_bytes, mut bytes) =
            (store::share_of_ring(plan.memory_budget / 4), plan.memory_budget / PARTS_OF_A_BUDGET);
        if bytes >= SMALL_RINGS.1 {
            plan.memory_budget -= bytes;
        } else {
            bytes = plan.memory_budget.clamp(SMALL_RINGS.0, SMALL_RINGS.1);
        }
        let capture = Some((Plan { memory_budget: bytes, ..*plan }, Room::default()));
        let mut past = Self { capture, ..Self::new(bytes, store_bytes, LONGEST_ROUND) };
        past.start_ring_if_due(plan.memory_budget);
        past
    }

    pub(crate) fn of_flight_recorder(ring: Arc<Ring>, bytes: usize, max_age: Duration) -> Self {
        Self { ring: Some(ring), ..Self::new(bytes, store::share_of_ring(bytes), LONGEST_ROUND.min(max_age / 2)) }
    }

    fn new(bytes: usize, store_bytes: usize, max_time: Duration) -> Self {
        let round = Round { max_time, start: Instant::now(), entered_bytes: 0 };
        Self { bytes, store_bytes, ring: None, capture: None, round, frozen: VecDeque::new(), bytes_being_read: 0 }
    }

    pub(super) fn watch_capture(&mut self, room: Room) {
        if let Some((_, watched)) = &mut self.capture {
            *watched = room;
        }
    }

    fn start_ring_if_due(&mut self, room: usize) {
        if let (None, Some((plan, _))) = (&self.ring, &self.capture)
            && room <= 2 * self.bytes
        {
            self.ring = Some(Arc::new(Ring::start_behind_capture(*plan)));
        }
    }

    /// `entered_bytes` are those of all the recording's chunks so far. This also starts a capture's ring in time.
    pub(super) fn safety(&mut self, entered_bytes: u64) -> Safety {
        if let Some((_, room)) = &self.capture {
            // No round ends after the capture's stop.
            let Some(room) = room.bytes() else { return Safety::None };
            self.start_ring_if_due(room);
            if room >= LEAST_SAFE_ROOM {
                return Safety::ForGood;
            }
        }
        let round = &self.round;
        let goes_on =
            entered_bytes - round.entered_bytes < self.bytes as u64 / 4 && round.start.elapsed() < round.max_time;
        if goes_on { Safety::ForNow } else { Safety::None }
    }

    pub(super) fn start_round(&mut self, entered_bytes: u64) {
        (self.round.start, self.round.entered_bytes) = (Instant::now(), entered_bytes);
    }

    /// As much of `reach` as is cheap to read, and enough for a few requests of `median` ticks.
    pub(super) fn affordable_reach(&self, candidate: &Candidate, mut reach: u64, median: u64) -> u64 {
        let Some(ring) = &self.ring else { return reach };
        let bytes = |reach: u64| ring.bytes_during(&Stretches::from_iter(candidate.neighbourhood(reach)).0);
        let (own, least) = (bytes(0), median.saturating_mul(4));
        while reach > least && bytes(reach) > own + NEIGHBOURS_BYTES.max(4 * own) {
            reach = least.max(reach / 4);
        }
        reach
    }

    /// Whether more may be frozen, and what waits to be read takes no more than this share of the ring.
    pub(super) fn is_frozen_within(&self, share: f64) -> bool {
        self.fits(self.frozen.iter(), share)
    }

    fn fits<'a>(&self, waiting: impl Iterator<Item = &'a Frozen>, share: f64) -> bool {
        let waiting: usize = waiting.map(|frozen| frozen.records.held_bytes()).sum();
        waiting as f64 <= share * self.bytes as f64 && waiting + self.bytes_being_read <= self.bytes.max(HARMLESS_BYTES)
    }

    /// Whether there is room for a stall of so many ticks. Milder requests that still wait to be read make way for it,
    /// but only if that is enough.
    pub(super) fn make_room_for_stall(&mut self, ticks: u64) -> bool {
        if !self.fits(self.frozen.iter().filter(|frozen| frozen.worst_ticks.is_none_or(|worst| worst >= ticks)), 1.0) {
            return false;
        }
        while !self.is_frozen_within(1.0) {
            let waiting = self.frozen.iter().zip(0..).filter_map(|(frozen, index)| Some((frozen.worst_ticks?, index)));
            let Some((_, mildest)) = waiting.min() else { return false };
            self.frozen.remove(mildest).into_iter().for_each(|frozen| frozen.records.release());
        }
        true
    }

    pub(super) fn freeze(
        &mut self,
        stamps: Stretches,
        wanted: Vec<Wanted>,
        typical_ns: TypicalTimes,
        has_incident: bool,
    ) {
        let requests = wanted.iter().flat_map(|wanted| &wanted.excerpt);
        let worst_ticks = requests.map(Candidate::ticks).max().filter(|_| !has_incident);
        if let Some(records) = self.ring.as_ref().and_then(|ring| ring.during(&stamps.0)) {
            self.frozen.push_back(Frozen { records, stamps, wanted, typical_ns, worst_ticks });
        }
    }

    pub(super) fn frozen_count(&self) -> usize {
        self.frozen.len()
    }

    pub(super) fn take_frozen(&mut self) -> Option<Frozen> {
        self.frozen.pop_front().inspect(|frozen| self.bytes_being_read = frozen.records.held_bytes())
    }

    pub(super) fn note_read(&mut self) {
        self.bytes_being_read = 0;
    }
}

#[cfg(test)]
mod tests {
    use tracewright_traceme::trace_me;

    use super::*;

    /// A past with the whole of a full ring frozen once for each of these.
    fn frozen(bytes: usize, worst_ticks: &[Option<u64>]) -> Past {
        let ring = Ring::start_behind_capture(Plan { memory_budget: bytes, ..Plan::default() });
        let mut past = Past::of_flight_recorder(Arc::new(ring), bytes, Duration::MAX);
        (0..bytes / 16).for_each(|_| drop(trace_me!("work")));
        for (index, &ticks) in worst_ticks.iter().enumerate() {
            past.freeze(std::iter::once(0..u64::MAX).collect(), Vec::new(), TypicalTimes::default(), false);
            past.frozen[index].worst_ticks = ticks;
        }
        past
    }

    #[test]
    fn what_is_being_read_counts_as_frozen_unless_the_ring_is_small() {
        for (bytes, has_room) in [(1 << 20, true), (HARMLESS_BYTES, false)] {
            let mut past = frozen(bytes, &[None, None]);
            let _being_read = past.take_frozen().unwrap();
            assert_eq!(past.is_frozen_within(1.0), has_room);
            past.note_read();
            assert!(past.is_frozen_within(1.0));
        }
    }

    #[test]
    fn milder_requests_make_way_for_a_stall_and_incidents_do_not() {
        let mut past = frozen(1 << 20, &[Some(30), None, Some(10)]);
        let left = |past: &Past| Vec::from_iter(past.frozen.iter().map(|frozen| frozen.worst_ticks));
        assert_eq!((past.make_room_for_stall(20), left(&past)), (false, vec![Some(30), None, Some(10)]));
        assert_eq!((past.make_room_for_stall(40), left(&past)), (true, vec![None]));
    }
}
