//! The requests that ran over their limits since the last snapshot was saved.

use std::collections::BTreeMap;
use std::mem;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use foldhash::{HashMap, HashSet};
use tracewright_traceme::internal::clock;
use tracewright_xplane::internal::whole_run::{Incident, Incidents};

use super::growth::grown_path;
use super::kinds::Candidate;
use super::limits::Limits;
use super::trails::{Request, Trails};
use super::walk::Walk;

pub(super) const MAX_LISTED: usize = 1000;
/// So many of the worst are kept whole, even if the run has had worse ones. So is the worst of each path that grew,
/// until there are as many as the second number.
const WORST_KEPT_WHOLE: usize = 3;
const MAX_KEPT_WHOLE: usize = 10;
const MAX_ORDINARY: usize = 64;

pub(super) struct IncidentList {
    pub(super) limits: Limits,
    recording: u64,
    saves: u64,
    /// The incidents of a snapshot that is being saved. They are still here, since that may fail.
    sealed: Stretch,
    later: Stretch,
    ordinary: Vec<Incident>,
    has_undescribed: bool,
}

/// The incidents of some time.
#[derive(Clone, Default)]
struct Stretch {
    count: u64,
    total_ns: u64,
    /// By duration and id.
    listed: BTreeMap<(u64, u64), (Incident, Candidate)>,
}

impl Stretch {
    fn absorb(&mut self, mut other: Self) {
        self.count += other.count;
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.listed.append(&mut other.listed);
        self.keep_worst();
    }

    /// Worst first.
    fn worth_keeping_whole(&self) -> impl Iterator<Item = &Candidate> {
        let mut paths = HashSet::default();
        let described = self.listed.values().rev().filter(|(incident, _)| !incident.path.is_empty()).enumerate();
        let worth =
            described.filter(move |(place, (incident, _))| paths.insert(&incident.path) || *place < WORST_KEPT_WHOLE);
        worth.map(|(_, (_, candidate))| candidate).take(MAX_KEPT_WHOLE)
    }

    fn keep_worst(&mut self) {
        while self.listed.len() > MAX_LISTED {
            self.listed.pop_first();
        }
    }
}

impl IncidentList {
    pub(super) fn new(recording: u64, limits: Limits) -> Self {
        let (sealed, later, ordinary) = Default::default();
        Self { limits, recording, saves: 0, sealed, later, ordinary, has_undescribed: false }
    }

    /// Counts a request if it is over its limit. Returns the least limit for its name in seconds, if there is one.
    pub(super) fn offer(&mut self, candidate: Candidate, name: &str, nanos_per_tick: f64) -> Option<f64> {
        let (least_ns, later, selection) = (self.limits.of_name(name)?, &mut self.later, candidate.span.selection);
        let own_ns = self.limits.least_ns(|index, selector| {
            selector.name() == name && selection.is_none_or(|selection| selection.has(index))
        });
        // The ring judges by the rough rate, and the two must agree.
        if let Some(limit_ns) = own_ns
            && candidate.ticks() > clock::ticks_in(Duration::from_nanos(limit_ns))
        {
            let (id, duration_ns) = (candidate.span.address.0, (candidate.ticks() as f64 * nanos_per_tick) as u64);
            later.count += 1;
            later.total_ns = later.total_ns.saturating_add(duration_ns);
            if later.listed.len() < MAX_LISTED
                || later.listed.first_key_value().is_some_and(|(least, _)| least.0 < duration_ns)
            {
                let age_ns = clock::now().saturating_sub(candidate.span.stamps.start) as f64 * nanos_per_tick;
                let start_unix_ns = unix_nanos(SystemTime::now()).saturating_sub(age_ns as u64);
                let incident =
                    Incident { id, name: name.into(), start_unix_ns, duration_ns, limit_ns, ..Incident::default() };
                later.listed.insert((duration_ns, id), (incident, candidate));
                later.keep_worst();
                self.has_undescribed = true;
            }
        }
        Some(least_ns as f64 / 1e9)
    }

    pub(super) fn take_undescribed(&mut self) -> Vec<Candidate> {
        if !mem::take(&mut self.has_undescribed) {
            return Vec::new();
        }
        let listed = self.sealed.listed.values_mut().chain(self.later.listed.values_mut());
        let take = |(_, candidate): &mut (Incident, Candidate)| {
            Some(Candidate { reach: Some(candidate.reach.take()?), ..candidate.clone() })
        };
        listed.filter_map(take).collect()
    }

    pub(super) fn describe(&mut self, trails: &Trails, walk: &Walk<'_>) {
        let listed = self.sealed.listed.values_mut().chain(self.later.listed.values_mut());
        describe(listed.map(|(incident, _)| incident), &mut self.ordinary, trails, walk);
    }

    pub(super) fn worth_keeping_whole(&self) -> impl Iterator<Item = &Candidate> {
        self.sealed.worth_keeping_whole().chain(self.later.worth_keeping_whole())
    }

    pub(super) fn has_any(&self) -> bool {
        self.sealed.count + self.later.count > 0
    }

    /// Sets the incidents so far apart, for a snapshot that is to be saved.
    pub(super) fn seal(&mut self) {
        self.sealed.absorb(mem::take(&mut self.later));
    }

    /// Hears that the sealed incidents have been saved.
    pub(super) fn forget_sealed(&mut self) {
        self.sealed = Stretch::default();
        self.saves += 1;
        if self.later.count == 0 {
            self.ordinary.clear();
        }
    }

    /// The sealed incidents, and perhaps the later ones too. `None` if no span is watched.
    pub(super) fn stored(&self, has_later: bool) -> Option<Incidents> {
        self.limits.stored.first_key_value()?;
        let mut all = self.sealed.clone();
        if has_later {
            all.absorb(self.later.clone());
        }
        Some(Incidents {
            recording: self.recording,
            saves_before: self.saves,
            count: all.count,
            total_ns: all.total_ns,
            listed: all.listed.into_values().rev().map(|(incident, _)| incident).collect(),
            ordinary: self.ordinary.clone(),
        })
    }
}

/// Gives the incidents that are among the trails' requests their arguments and the path that grew.
pub(super) fn describe<'a>(
    incidents: impl Iterator<Item = &'a mut Incident>,
    ordinary: &mut Vec<Incident>,
    trails: &Trails,
    walk: &Walk<'_>,
) {
    let mut limits_ns = HashMap::default();
    for incident in incidents {
        if let Some(&index) = trails.by_address.get(&incident.id)
            && incident.path.is_empty()
        {
            (incident.path, incident.path_excess_ns) = grown_path(index, trails, walk);
            incident.arguments.clone_from(&walk.work[index].arguments);
            limits_ns.insert(trails.requests[index].name, incident.limit_ns);
        }
    }
    for &index in limits_ns.keys().flat_map(|&name| trails.ordinary(name)) {
        let Request { address, name, nanos, .. } = &trails.requests[index];
        if nanos.end - nanos.start <= limits_ns[name] && ordinary.iter().all(|known| known.id != address.0) {
            let (name, duration_ns) = (trails.name_of(index).into(), nanos.end - nanos.start);
            ordinary.push(Incident {
                id: address.0,
                name,
                duration_ns,
                arguments: walk.work[index].arguments.clone(),
                ..Incident::default()
            });
        }
    }
    ordinary.drain(..ordinary.len().saturating_sub(MAX_ORDINARY));
}

/// Lists the trails' first request, if it is still open. `origin` is the moment that its times count from.
pub(super) fn add_open(incidents: &mut Incidents, trails: &Trails, walk: &Walk<'_>, limits: &Limits, origin: Instant) {
    if let Some(request) = trails.requests.first()
        && request.is_open
        && let Some(limit_ns) = limits.of_name(trails.name_of(0))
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
