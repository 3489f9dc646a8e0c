//! How long spans may take before they trigger a snapshot.

use std::time::Duration;

use super::plan::RecordingId;
use crate::clock;

/// How long spans of one name may take in one ring.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub(crate) ring: RecordingId,
    /// Its place among that ring's limits.
    pub(crate) index: usize,
    pub(crate) ticks: u64,
}

/// All the limits of one ring. They never change, so threads read them without the hub's lock.
#[derive(Debug)]
pub(crate) struct Limits {
    by_name: Vec<(String, Limit)>,
    pub(crate) least_ticks: u64,
}

impl Limits {
    /// `None` if there are none.
    pub(super) fn new(ring: RecordingId, limits: &[(String, Duration)]) -> Option<Self> {
        let limit = |(index, (name, duration)): (usize, &(String, Duration))| {
            (name.clone(), Limit { ring, index, ticks: clock::ticks_in(*duration) })
        };
        let by_name: Vec<_> = limits.iter().enumerate().map(limit).collect();
        let least_ticks = by_name.iter().map(|(_, limit)| limit.ticks).min()?;
        Some(Self { by_name, least_ticks })
    }

    pub(super) fn of_name(&self, name: Option<&str>) -> impl Iterator<Item = Limit> {
        self.by_name.iter().filter(move |(watched, _)| Some(watched.as_str()) == name).map(|&(_, limit)| limit)
    }
}
