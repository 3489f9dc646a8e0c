//! The running sums of the incidents that have one path. Their size does not grow with the number of incidents.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::common::Frequencies;
use super::incident::{Incident, Kind};

/// A group's usual cause is that of at most so many of its worst members.
pub(super) const MAX_WORST: usize = 5;

#[derive(Debug, Default)]
pub(super) struct Cluster {
    /// With the unlisted ones.
    pub(super) count: u64,
    pub(super) hangs: u64,
    pub(super) crashes: u64,
    /// The incidents that a recorder counted and did not list.
    pub(super) unlisted: u64,
    pub(super) total_ns: u128,
    /// The part of the total that the unlisted incidents took.
    pub(super) unlisted_ns: u128,
    /// From the first to the last, since 1970.
    pub(super) unix_ns: Option<RangeInclusive<u64>>,
    /// The names of the members' requests.
    pub(super) names: BTreeSet<String>,
    pub(super) arguments: Frequencies,
    /// The labels and the host of each member's process.
    pub(super) labels: Frequencies,
    /// Longest first.
    pub(super) worst: Vec<Incident>,
    /// The crash to show, which a slow request would otherwise hide.
    pub(super) last_crash: Option<Incident>,
}

impl Cluster {
    pub(super) fn add(&mut self, incident: Incident, labels: &[(String, String)]) {
        self.count += 1;
        self.hangs += u64::from(incident.kind == Kind::Hang);
        self.total_ns += u128::from(incident.duration_ns);
        let moment = incident.unix_ns;
        let (first, last) = self.unix_ns.take().map_or((moment, moment), RangeInclusive::into_inner);
        self.unix_ns = Some(first.min(moment)..=last.max(moment));
        if !self.names.contains(&incident.name) {
            self.names.insert(incident.name.clone());
        }
        self.arguments.add(&incident.arguments);
        self.labels.add(labels);
        if incident.kind == Kind::Crash {
            self.crashes += 1;
            if self.last_crash.as_ref().is_none_or(|known| known.unix_ns < moment) {
                self.last_crash = Some(incident.clone());
            }
        }
        let place = self.worst.partition_point(|known| known.duration_ns >= incident.duration_ns);
        if place < MAX_WORST {
            self.worst.truncate(MAX_WORST - 1);
            self.worst.insert(place, incident);
        }
    }

    pub(super) fn add_unlisted(&mut self, count: u64, total_ns: u128) {
        self.count = self.count.saturating_add(count);
        self.unlisted = self.unlisted.saturating_add(count);
        self.total_ns += total_ns;
        self.unlisted_ns += total_ns;
    }
}
