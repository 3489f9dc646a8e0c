//! Counts each incident once, however many files have it.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use tracewright_xplane::Space;
use tracewright_xplane::internal::whole_run::Incidents;

use super::cluster::Cluster;
use super::common::Frequencies;
use super::explain;
use super::extract::{Extract, InEvents};
use super::from_events::{self, Found};
use super::incident::{Identity, Incident, Kind, pairs};
use super::overview::{Backdrop, HOST, Overview};
use super::source::{Source, SourceId};

/// Incidents of further paths count as those without a path do. Only spans that are named after their data make so many.
const MAX_CLUSTERS: usize = 2000;
/// So many ended incidents without a path wait for a version that has one.
const MAX_WAITING: usize = 10_000;

/// Takes profiles one at a time, and keeps sums and each incident's identity.
#[derive(Debug, Default)]
pub struct Census {
    sources: Vec<Source>,
    /// For each source that has been added, its host and its program's labels.
    labels: BTreeMap<SourceId, Vec<(String, String)>>,
    clusters: HashMap<Vec<String>, Cluster>,
    /// By recording and `saves_before`.
    stretches: HashMap<(u64, u64), Stretch>,
    /// By recording, the ids of the incidents that are in a cluster.
    counted: HashMap<u64, HashSet<u64>>,
    /// The incidents of which another file may know more: those that were open, and those without a path.
    waiting: BTreeMap<Identity, Incident>,
    /// By host, the triggers of snapshots that have no list.
    triggers: BTreeMap<String, Vec<Incident>>,
    /// When each process that died began its ring and ended it, since 1970.
    deaths: HashSet<(u64, u64)>,
    /// By name, the arguments of ordinary requests.
    ordinary: HashMap<String, Frequencies>,
}

/// The time between two snapshots that a recorder saved by itself.
#[derive(Debug, Default)]
struct Stretch {
    /// How many incidents ended in it, and their time together, by the latest of its lists.
    count: u64,
    total_ns: u64,
    /// The ids of the ended incidents that any of its lists has.
    listed: HashSet<u64>,
    listed_ns: u64,
    has_given_ordinary: bool,
}

impl Census {
    /// A census of these files. One whose extract is never added has no part in the overview.
    pub fn of(sources: Vec<Source>) -> Self {
        Self { sources, ..Self::default() }
    }

    /// Counts the incidents of one profile.
    pub fn add(&mut self, Extract { source, mut labels, list, in_events }: Extract) {
        labels.entry(HOST.into()).or_insert_with(|| self.sources[source].host.clone());
        self.labels.insert(source, labels.into_iter().collect());
        if let Some(list) = list {
            self.add_list(list, source);
        }
        match in_events {
            Some(InEvents::Crash(found, started_ns)) if self.deaths.insert((started_ns, found.incident.unix_ns)) => {
                self.add_ordinary(&found);
                self.count(found.incident);
            }
            Some(InEvents::Trigger(found, host)) => self.add_trigger(host, found),
            Some(InEvents::Crash(..)) | None => {}
        }
    }

    fn add_list(&mut self, list: Incidents, source: SourceId) {
        let stretch = self.stretches.entry((list.recording, list.saves_before)).or_default();
        (stretch.count, stretch.total_ns) = (stretch.count, stretch.total_ns).max((list.count, list.total_ns));
        for listed in list.listed.iter().filter(|listed| !listed.is_open) {
            if stretch.listed.insert(listed.id) {
                stretch.listed_ns = stretch.listed_ns.saturating_add(listed.duration_ns);
            }
        }
        // The lists of one stretch may have the same ordinary requests, which would then weigh too much.
        if !stretch.has_given_ordinary {
            stretch.has_given_ordinary = !list.ordinary.is_empty();
            for request in list.ordinary {
                self.ordinary.entry(request.name).or_default().add(&pairs(request.arguments));
            }
        }
        for listed in list.listed {
            let identity = Identity { recording: list.recording, id: listed.id };
            self.add_listed(identity, Incident::listed(listed, list.recording, source));
        }
    }

    fn add_listed(&mut self, identity: Identity, mut incident: Incident) {
        let counted = self.counted.entry(identity.recording).or_default();
        if counted.contains(&identity.id) {
            // This file may have the spans that the first one lacks.
            let worst = self.clusters.get_mut(&incident.path).into_iter().flat_map(|cluster| &mut cluster.worst);
            for known in worst.filter(|known| known.identity == Some(identity) && known.kind == incident.kind) {
                known.add_source(incident.sources[0]);
            }
            return;
        }
        if let Some(earlier) = self.waiting.remove(&identity) {
            incident = earlier.joined(incident);
        }
        if incident.kind == Kind::Hang || incident.path.is_empty() && self.waiting.len() < MAX_WAITING {
            self.waiting.insert(identity, incident);
        } else {
            counted.insert(identity.id);
            self.count(incident);
        }
    }

    fn add_trigger(&mut self, host: String, found: Found) {
        let known = self.triggers.entry(host).or_default();
        if let Some(place) = known.iter().position(|known| from_events::is_same_trigger(known, &found.incident)) {
            let joined = known.swap_remove(place).joined(found.incident);
            known.push(joined);
        } else {
            known.push(found.incident.clone());
            self.add_ordinary(&found);
        }
    }

    fn add_ordinary(&mut self, found: &Found) {
        let frequencies = self.ordinary.entry(found.incident.name.clone()).or_default();
        for arguments in &found.ordinary {
            frequencies.add(arguments);
        }
    }

    fn count(&mut self, mut incident: Incident) {
        let (labels, is_full) = (&self.labels[&incident.sources[0]], self.clusters.len() >= MAX_CLUSTERS);
        let cluster = match self.clusters.entry(std::mem::take(&mut incident.path)) {
            Entry::Vacant(_) if is_full => self.clusters.entry(Vec::new()).or_default(),
            entry => entry.or_default(),
        };
        cluster.add(incident, labels);
    }

    /// Groups what has been taken. `load` gives the whole of the source at a place.
    ///
    /// An overview that `is_passed_on` has only the text that may be [shared](crate::for_sharing).
    pub fn finish(mut self, is_passed_on: bool, load: impl FnMut(usize) -> Option<Space>) -> Overview {
        let triggers = std::mem::take(&mut self.triggers).into_values().flatten();
        for incident in std::mem::take(&mut self.waiting).into_values().chain(triggers) {
            self.count(incident);
        }
        for stretch in self.stretches.values() {
            if let unlisted @ 1.. = stretch.count.saturating_sub(stretch.listed.len() as u64) {
                let total_ns = stretch.total_ns.saturating_sub(stretch.listed_ns);
                self.clusters.entry(Vec::new()).or_default().add_unlisted(unlisted, total_ns.into());
            }
        }
        drop((self.stretches, self.counted));

        let mut clusters = Vec::from_iter(self.clusters);
        clusters.sort_by(|(path, one), (other_path, other)| {
            let key =
                |path: &[String], cluster: &Cluster| (path.is_empty(), Reverse((cluster.total_ns, cluster.count)));
            key(path, one).cmp(&key(other_path, other)).then_with(|| path.cmp(other_path))
        });
        explain::worst_members(
            &mut Vec::from_iter(clusters.iter_mut().map(|(_, cluster)| cluster)),
            &self.sources,
            load,
        );

        // A process that has incidents saves more snapshots than the others, so each set-up counts once.
        let mut setups = Frequencies::default();
        for labels in BTreeSet::from_iter(self.labels.values()) {
            setups.add(labels);
        }
        let added = Vec::from_iter(self.labels.keys().map(|&source| &self.sources[source]));
        Overview::of(
            &clusters,
            &added,
            &Backdrop { sources: &self.sources, ordinary: &self.ordinary, setups, is_passed_on },
        )
    }
}
