//! XProf drops an event that overlaps another on its line without nesting, so a
//! line is split into lanes on which that never happens.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Deeper events are placed as if they were siblings, so that the stack of open events stays small.
const MAX_DEPTH: usize = 1 << 16;

/// Chooses a lane for each event, given them in order of start, longer first.
#[derive(Debug)]
pub struct Lanes {
    /// Whether an event may lie inside another.
    nests: bool,
    /// The end and lane of events that may still be open, latest start on top.
    open: Vec<(u64, usize)>,
    /// Lane 0 takes nearly everything, so it stays out of the heaps.
    first_busy_until: u64,
    /// The other lanes: by the time they come free, and those that have.
    busy: BinaryHeap<Reverse<(u64, usize)>>,
    free: BinaryHeap<Reverse<usize>>,
}

impl Lanes {
    /// If events do not nest, any two that overlap get different lanes.
    pub fn new(nests: bool) -> Self {
        Self { nests, open: Vec::new(), first_busy_until: 0, busy: BinaryHeap::new(), free: BinaryHeap::new() }
    }

    pub(super) fn nests(&self) -> bool {
        self.nests
    }

    /// An event goes inside the latest one that is still open, if it fits there,
    /// and otherwise on the lowest lane that is free. That may be one new lane.
    #[inline]
    pub fn place(&mut self, start: u64, end: u64) -> usize {
        self.try_place(start, end, true).unwrap_or_default()
    }

    /// The event's lane, or `None` if the event needs a new lane and may not have one.
    #[inline(always)]
    pub(super) fn try_place(&mut self, start: u64, end: u64, may_add_lane: bool) -> Option<usize> {
        while self.open.last().is_some_and(|&(open_end, _)| open_end <= start) {
            self.open.pop();
        }
        let lane = match self.open.last() {
            Some(&(parent_end, lane)) if end <= parent_end => lane,
            _ if self.first_busy_until <= start => {
                self.first_busy_until = end;
                0
            }
            _ => self.claim_other_lane(start, end, may_add_lane)?,
        };
        if self.nests && self.open.len() < MAX_DEPTH {
            self.open.push((end, lane));
        }
        Some(lane)
    }

    #[cold]
    fn claim_other_lane(&mut self, start: u64, end: u64, may_add_lane: bool) -> Option<usize> {
        while let Some(&Reverse((until, lane))) = self.busy.peek()
            && until <= start
        {
            self.busy.pop();
            self.free.push(Reverse(lane));
        }
        let lane = self.free.pop().map(|Reverse(lane)| lane).or(may_add_lane.then_some(self.busy.len() + 1))?;
        self.busy.push(Reverse((end, lane)));
        Some(lane)
    }
}
