//! The requests that ran over their limits since the last snapshot was saved.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use foldhash::HashSet;
use tracewright_traceme::internal::clock;
use tracewright_xplane::internal::whole_run::{Incident, Incidents};

use super::growth::grown_path;
use super::kinds::{Candidate, Worst};
use super::trails::{Request, Trails};
use super::walk::Walk;

pub(super) const MAX_LISTED: usize = 1000;
/// So many of the worst are kept whole, even if the run has had worse ones.
const KEPT_WHOLE: usize = 3;
const MAX_ORDINARY: usize = 64;

pub(super) struct IncidentList {
    /// By name, the least limit.
    pub(super) limits_ns: BTreeMap<String, u64>,
    pub(super) worst: Worst<KEPT_WHOLE>,
    /// Its `listed` is empty, since those are kept in order here.
    counts: Incidents,
    /// By duration and id. One that has yet to be found in the past has its span.
    listed: BTreeMap<(u64, u64), (Incident, Option<Candidate>)>,
    has_undescribed: bool,
}

impl IncidentList {
    pub(super) fn new(recording: u64, limits: &[(String, Duration)]) -> Self {
        let mut limits_ns = BTreeMap::<String, u64>::new();
        for (name, limit) in limits {
            let least = limits_ns.entry(name.clone()).or_insert(u64::MAX);
            *least = limit.as_nanos().min((*least).into()) as u64;
        }
        let counts = Incidents { recording, ..Incidents::default() };
        Self { limits_ns, worst: Worst(Vec::new()), counts, listed: BTreeMap::new(), has_undescribed: false }
    }

    /// Counts a request if it is over its limit. Returns that limit in seconds, if its name has one.
    pub(super) fn offer(&mut self, candidate: Candidate, name: &str, nanos_per_tick: f64) -> Option<f64> {
        let limit_ns = *self.limits_ns.get(name)?;
        // The ring judges by the rough rate, and the two must agree.
        if candidate.ticks() > clock::ticks_in(Duration::from_nanos(limit_ns)) {
            let (id, duration_ns) = (candidate.span.address.0, (candidate.ticks() as f64 * nanos_per_tick) as u64);
            self.counts.count += 1;
            self.counts.total_ns = self.counts.total_ns.saturating_add(duration_ns);
            if self.listed.len() < MAX_LISTED
                || self.listed.first_key_value().is_some_and(|(least, _)| least.0 < duration_ns)
            {
                let age_ns = clock::now().saturating_sub(candidate.span.stamps.start) as f64 * nanos_per_tick;
                let start_unix_ns = unix_nanos(SystemTime::now()).saturating_sub(age_ns as u64);
                let incident =
                    Incident { id, name: name.into(), start_unix_ns, duration_ns, limit_ns, ..Incident::default() };
                self.worst.offer(candidate.clone());
                self.listed.insert((duration_ns, id), (incident, Some(candidate)));
                self.has_undescribed = true;
                if self.listed.len() > MAX_LISTED {
                    self.listed.pop_first();
                }
            }
        }
        Some(limit_ns as f64 / 1e9)
    }

    pub(super) fn take_undescribed(&mut self) -> Vec<Candidate> {
        if !std::mem::take(&mut self.has_undescribed) {
            return Vec::new();
        }
        self.listed.values_mut().filter_map(|(_, undescribed)| undescribed.take()).collect()
    }

    pub(super) fn describe(&mut self, trails: &Trails, walk: &Walk<'_>) {
        let listed = self.listed.values_mut().map(|(incident, _)| incident);
        describe(listed, &mut self.counts.ordinary, trails, walk);
    }

    pub(super) fn has_any(&self) -> bool {
        self.counts.count > 0
    }

    /// `None` if no span is watched.
    pub(super) fn stored(&self) -> Option<Incidents> {
        let listed = self.listed.values().rev().map(|(incident, _)| incident.clone()).collect();
        (!self.limits_ns.is_empty()).then(|| Incidents { listed, ..self.counts.clone() })
    }

    /// Leaves only the incidents that came after those which have been saved.
    pub(super) fn forget(&mut self, saved: &Incidents) {
        let ended = saved.listed.iter().filter(|incident| !incident.is_open);
        let ids: HashSet<_> = ended.map(|incident| incident.id).collect();
        self.listed.retain(|(_, id), _| !ids.contains(id));
        self.worst.0.retain(|worst| !ids.contains(&worst.span.address.0));
        self.counts.count = self.counts.count.saturating_sub(saved.count);
        self.counts.total_ns = self.counts.total_ns.saturating_sub(saved.total_ns);
        self.counts.saves_before += 1;
        if self.listed.is_empty() {
            self.counts.ordinary.clear();
        }
    }
}

/// Gives the incidents that are among the trails' requests their arguments and the path that grew.
pub(super) fn describe<'a>(
    incidents: impl Iterator<Item = &'a mut Incident>,
    ordinary: &mut Vec<Incident>,
    trails: &Trails,
    walk: &Walk<'_>,
) {
    let mut names = HashSet::default();
    for incident in incidents {
        if let Some(&index) = trails.by_address.get(&incident.id) {
            (incident.path, incident.path_excess_ns) = grown_path(index, trails, walk);
            incident.arguments.clone_from(&trails.requests[index].arguments);
            names.insert(trails.requests[index].name);
        }
    }
    for &index in names.into_iter().flat_map(|name| trails.ordinary(name)) {
        let Request { address, arguments, nanos, .. } = &trails.requests[index];
        if ordinary.iter().all(|known| known.id != address.0) {
            let (name, duration_ns) = (trails.name_of(index).into(), nanos.end - nanos.start);
            ordinary.push(Incident {
                id: address.0,
                name,
                duration_ns,
                arguments: arguments.clone(),
                ..Incident::default()
            });
        }
    }
    ordinary.drain(..ordinary.len().saturating_sub(MAX_ORDINARY));
}

/// Lists the trails' first request, if it is still open. `origin` is the moment that its times count from.
pub(super) fn add_open(
    incidents: &mut Incidents,
    trails: &Trails,
    walk: &Walk<'_>,
    limits_ns: &BTreeMap<String, u64>,
    origin: Instant,
) {
    if let Some(request) = trails.requests.first()
        && request.is_open
        && let Some(&limit_ns) = limits_ns.get(trails.name_of(0))
        && incidents.listed.iter().all(|listed| listed.id != request.address.0)
    {
        let mut incident = Incident {
            id: request.address.0,
            name: trails.name_of(0).into(),
            start_unix_ns: unix_nanos(SystemTime::now() - origin.elapsed()) + request.nanos.start,
            duration_ns: request.nanos.end - request.nanos.start,
            limit_ns,
            is_open: true,
            ..Incident::default()
        };
        describe([&mut incident].into_iter(), &mut incidents.ordinary, trails, walk);
        let place = incidents.listed.partition_point(|listed| listed.duration_ns > incident.duration_ns);
        incidents.listed.insert(place, incident);
    }
}

pub(super) fn unix_nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}
