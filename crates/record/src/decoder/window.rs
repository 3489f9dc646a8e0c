//! The stretch of time that a profile shows: all of a stopped recording, or the recent past of a ring.

use std::ops::Range;

use foldhash::HashMap;

use crate::layout::header::Anchor;
use crate::layout::{Address, Kind};

/// What only the owner of the chunks knows about them.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// When the recording started.
    pub start: Anchor,
    /// When it stopped, or when the snapshot was taken. A span that ended later counts as still open.
    pub stop: Anchor,
    /// The rate of the recorder's clock, to within a fraction of a percent.
    pub nanos_per_tick: f64,
    /// In a ring, events that ended before this stamp are too old to show, and times count from the first
    /// event that is shown. Otherwise they count from `start`.
    pub not_before: Option<u64>,
    /// By thread number, its *horizon*: the last end among its spans that a ring has overwritten. The thread's
    /// history is whole from there on.
    pub horizons: HashMap<u64, u64>,
    /// The event that the snapshot is about.
    pub trigger: Option<Address>,
    /// Records below this address are *adopted*: a ring had them before the recording started. Only those that were
    /// open at the start are shown.
    pub first_own_address: Address,
    /// Whether the process has died, so that nobody could read its devices' clocks at the stop.
    pub is_recovered: bool,
    /// The stamps between which the process waited for its turn in a comparison, in order. The time axis skips them.
    pub waits: Vec<Range<u64>>,
}

impl Window {
    pub(super) fn horizon(&self, thread: u64) -> u64 {
        self.horizons.get(&thread).copied().unwrap_or(0)
    }

    /// Whether to leave out an event with this end, which is 0 while it is open. A span that ended before its
    /// thread's horizon can survive in another stream than its parent's, and would show up without it.
    #[inline]
    pub(super) fn hides(&self, kind: Kind, end: u64, horizon: u64) -> bool {
        end != 0 && (Some(end) < self.not_before || (end < horizon && kind.nests()))
    }
}
