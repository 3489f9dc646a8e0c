//! Which paths are requests, and the worst requests of each.
//!
//! Steps, watched spans and spans called `request` are *declared*. A program may have none of those, so the outermost
//! spans that repeat stand in too. Each kind has a list of its own, since a long wait for work must not crowd out a
//! slow request.

use std::collections::BTreeMap;
use std::ops::Range;

use tracewright_record::internal::keys::REQUEST;
use tracewright_totals::internal::{Footing, LongSpan, PathId, Paths};
use tracewright_xplane::internal::whole_run::WORST_OF_A_KIND;

use super::limits::Limits;
use super::periods::Periods;

/// A shorter span is never among the worst.
pub(super) const LEAST_SECONDS: f64 = 50e-6;
/// The same for a stand-in, which is as a rule a small part of a busy program's work.
const LEAST_SECONDS_OF_A_STAND_IN: f64 = 1e-3;
/// A span repeats once it has ended so often. Until then there is no typical one either.
pub(super) const REPEATS: u64 = 4;
const MAX_DECLARED: usize = 24;
const MAX_STAND_INS: usize = 8;
/// A request takes the place of one that it exceeds by this factor, so that a server which slows down steadily makes a
/// bounded number of excerpts.
const CLEARLY_WORSE: f64 = 1.01;
/// The past that is frozen with a request has at least so many others, among which the typical ones are chosen.
const NEIGHBOURS: u64 = 16;

/// A request that may be worth keeping whole.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) span: LongSpan,
    pub(super) is_step: bool,
    /// The ticks around it in which enough neighbours have run, until the past has been frozen for it or need not be.
    pub(super) reach: Option<u64>,
}

impl Candidate {
    pub(super) fn ticks(&self) -> u64 {
        self.span.stamps.end.saturating_sub(self.span.stamps.start)
    }

    /// The stamps within `reach` of the request, and of the end of the one before it, which may be long ago.
    pub(super) fn neighbourhood(&self, reach: u64) -> [Range<u64>; 2] {
        let Range { start, end } = self.span.stamps;
        let previous = if self.span.previous_end == 0 { start } else { self.span.previous_end.min(start) };
        [previous.saturating_sub(reach)..previous + 1, start.saturating_sub(reach)..end.saturating_add(reach)]
    }
}

/// The longest requests of a kind, longest first.
pub(super) struct Worst(pub(super) Vec<Candidate>);

impl Worst {
    /// The ticks that a request must exceed to get in.
    fn bar(&self) -> f64 {
        self.0.get(WORST_OF_A_KIND - 1).map_or(0.0, |last| CLEARLY_WORSE * last.ticks() as f64)
    }

    pub(super) fn offer(&mut self, candidate: Candidate) {
        if candidate.ticks() as f64 > self.bar() {
            self.0.insert(self.0.partition_point(|other| other.ticks() >= candidate.ticks()), candidate);
            self.0.truncate(WORST_OF_A_KIND);
        }
    }
}

/// The requests of one path.
pub(super) struct Kind {
    pub(super) is_declared: bool,
    pub(super) worst: Worst,
    pub(super) periods: Periods,
    /// Two stamps, older first, each with the path's count by then. They are [`NEIGHBOURS`] or more requests apart.
    milestones: [(u64, u64); 2],
}

impl Kind {
    /// The ticks in which enough other requests run, going by the kind's recent pace.
    pub(super) fn reach(&self, span: &LongSpan) -> u64 {
        let (since, count) = self.milestones[0];
        let gap = span.stamps.start.saturating_sub(since) / span.place.saturating_sub(count).max(1);
        gap.saturating_mul(2 * NEIGHBOURS)
    }

    /// The seconds that a request must exceed to be among the worst.
    pub(super) fn bar(&self, seconds_per_tick: f64) -> f64 {
        let least = if self.is_declared { LEAST_SECONDS } else { LEAST_SECONDS_OF_A_STAND_IN };
        least.max(self.worst.bar() * seconds_per_tick)
    }

    pub(super) fn note_count(&mut self, stamp: u64, count: u64) {
        if count >= self.milestones[1].1 + NEIGHBOURS {
            self.milestones = [self.milestones[1], (stamp, count)];
        }
    }
}

pub(super) struct Kinds {
    pub(super) by_path: BTreeMap<PathId, Kind>,
    watched: Limits,
}

impl Kinds {
    pub(super) fn new(watched: Limits) -> Self {
        Self { by_path: BTreeMap::new(), watched }
    }

    /// The kind of a path, which is added if the path has become one of requests.
    pub(super) fn of(&mut self, path: PathId, paths: &Paths) -> Option<&mut Kind> {
        if !self.by_path.contains_key(&path) && self.has_requests(path, paths) {
            let is_declared = self.is_declared(path, paths);
            let rivals =
                self.by_path.iter().filter(|(_, kind)| kind.is_declared == is_declared).map(|(&rival, _)| rival);
            if rivals.clone().count() >= if is_declared { MAX_DECLARED } else { MAX_STAND_INS } {
                // Twice the time keeps two paths from taking each other's place in turn.
                let least = rivals.min_by_key(|&rival| paths.get(rival).total())?;
                if paths.get(path).total() < 2 * paths.get(least).total() {
                    return None;
                }
                self.by_path.remove(&least);
            }
            let (worst, periods) = (Worst(Vec::new()), Periods::default());
            self.by_path
                .insert(path, Kind { is_declared, worst, periods, milestones: [(paths.get(path).first_end, 0); 2] });
        }
        self.by_path.get_mut(&path)
    }

    /// Drops the kinds that have turned out to be polls, or parts of a span that repeats.
    pub(super) fn drop_mistaken(&mut self, paths: &Paths) {
        let mistaken: Vec<_> = self.by_path.keys().copied().filter(|&path| !self.has_requests(path, paths)).collect();
        for path in mistaken {
            self.by_path.remove(&path);
        }
    }

    /// Whether a path can never be one of requests, however often it runs.
    pub(super) fn is_ruled_out(&self, path: PathId, paths: &Paths) -> bool {
        let mut around = std::iter::successors(Some(paths.parent(path)), |&outer| Some(paths.parent(outer)))
            .take_while(|&outer| outer != PathId::NONE);
        let is_part = !self.is_declared(path, paths)
            && around.any(|outer| paths.get(outer).count() >= REPEATS || self.is_declared(outer, paths));
        is_part || has_polls(path, paths) || paths.footing(path) == Footing::Overflow
    }

    fn has_requests(&self, path: PathId, paths: &Paths) -> bool {
        (self.is_declared(path, paths) || paths.get(path).count() >= REPEATS) && !self.is_ruled_out(path, paths)
    }

    fn is_declared(&self, path: PathId, paths: &Paths) -> bool {
        let name = paths.name(path);
        paths.get(path).is_step || name == REQUEST || self.watched.of_name(name).is_some()
    }
}

/// Whether a path's spans are the polls of an async span, whose lifetimes are the requests.
pub(super) fn has_polls(path: PathId, paths: &Paths) -> bool {
    paths.get(path).is_of_tracing
        && paths.footing(path) == Footing::Nested
        && paths
            .find(PathId::NONE, paths.name(path), Footing::Lifetime)
            .is_some_and(|lifetimes| paths.has_lifetimes(lifetimes))
}
