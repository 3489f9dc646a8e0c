//! The recent past, in which the worst requests are found, and the parts of it that are frozen until they have been read.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracewright_ring::internal::Ring;
use tracewright_traceme::internal::{Plan, Records};

use super::store;
use super::stretches::Stretches;
use super::trails::{TypicalTimes, Wanted};

/// A capture's ring takes one part in so many of its budget.
const PARTS_OF_A_BUDGET: usize = 32;
/// Where that would be too small, the ring is beside the budget, and as large as the budget within these bounds.
const SMALL_RINGS: (usize, usize) = (256 << 10, 1 << 20);
/// A flight recorder's first requests wait no longer than this to be kept, since their vitals are thinned as they age.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct Past {
    /// The size of the ring.
    pub(super) bytes: usize,
    /// What the excerpts may take.
    pub(super) store_bytes: usize,
    ring: Option<Arc<Ring>>,
    owner: Owner,
    /// Oldest first.
    frozen: VecDeque<Frozen>,
}

enum Owner {
    /// A capture with this plan. It has no ring until its budget is nearly spent.
    Capture(Plan),
    /// A flight recorder, whose snapshots may lack a request from this moment on, even if the ring is nearly empty.
    FlightRecorder(Instant),
}

/// Some of the past, and what is wanted from it.
pub(super) struct Frozen {
    pub(super) records: Records,
    /// The records are whole only during these.
    pub(super) stamps: Stretches,
    pub(super) wanted: Vec<Wanted>,
    pub(super) typical_ns: TypicalTimes,
}

/// Whether the recording's own events will have a request that has just ended.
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
        let mut past = Self { bytes, store_bytes, ring: None, owner: Owner::Capture(*plan), frozen: VecDeque::new() };
        past.start_ring_if_due(0);
        past
    }

    pub(crate) fn of_flight_recorder(ring: Arc<Ring>, bytes: usize, max_age: Duration) -> Self {
        let owner = Owner::FlightRecorder(Instant::now() + LONGEST_WAIT.min(max_age / 2));
        Self { bytes, store_bytes: store::share_of_ring(bytes), ring: Some(ring), owner, frozen: VecDeque::new() }
    }

    /// `entered_bytes` are those of all the recording's chunks so far.
    pub(super) fn start_ring_if_due(&mut self, entered_bytes: u64) {
        if let (None, Owner::Capture(plan)) = (&self.ring, &self.owner)
            && entered_bytes + 2 * self.bytes as u64 >= plan.memory_budget as u64
        {
            self.ring = Some(Arc::new(Ring::start_behind_capture(Plan { memory_budget: self.bytes, ..*plan })));
        }
    }

    pub(super) fn safety(&self, entered_bytes: u64) -> Safety {
        match self.owner {
            Owner::Capture(plan) if entered_bytes <= plan.memory_budget as u64 => Safety::ForGood,
            Owner::FlightRecorder(until) if entered_bytes < self.bytes as u64 / 4 && Instant::now() < until => {
                Safety::ForNow
            }
            _ => Safety::None,
        }
    }

    /// Whether more may be frozen. What is frozen keeps memory that the ring has let go of.
    pub(super) fn has_room(&self) -> bool {
        self.frozen.iter().map(|frozen| frozen.records.held_bytes()).sum::<usize>() <= self.bytes / 2
    }

    pub(super) fn freeze(&mut self, stamps: Stretches, wanted: Vec<Wanted>, typical_ns: TypicalTimes) {
        if let Some(records) = self.ring.as_ref().and_then(|ring| ring.during(&stamps.0)) {
            self.frozen.push_back(Frozen { records, stamps, wanted, typical_ns });
        }
    }

    pub(super) fn take_frozen(&mut self) -> Option<Frozen> {
        self.frozen.pop_front()
    }
}
