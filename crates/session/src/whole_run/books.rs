//! What is done with each batch of spans that has been added up. A thread that records may be the one to do it, so
//! nothing here decodes a record.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{mem, process};

use tracewright_record::internal::{Address, Anchor};
use tracewright_ring::internal::Arena;
use tracewright_totals::internal::{Fold, LongSpan, Observer};
use tracewright_traceme::internal::clock;
use tracewright_xplane::internal::whole_run::{Checkpoint, FiledContent, Period, Totals};

use super::filing::Filed;
use super::incidents::IncidentList;
use super::kinds::{Candidate, Kinds, LEAST_SECONDS, REPEATS, has_polls};
use super::limits::Limits;
use super::past::{Past, Safety};
use super::stored;
use super::trails::{TypicalTimes, Wanted};

const SHORTEST_PERIOD_SECONDS: f64 = 0.2;
/// Spans are added up within a tick of their end, so a period that follows an idle spell starts no earlier than this.
const LONGEST_PERIOD_SECONDS: f64 = 2.0;
/// A request that is not this many times the median is not worth an excerpt, even if it is among the worst.
const NOTABLE: f64 = 1.1;
/// A request of so many times the median, and so many seconds, is kept at once: the ring may be about to lose its start.
const STALL: (f64, f64) = (4.0, 0.01);
/// The two clocks disagree by more than this share only if one of them has stood still.
const MOST_DRIFT: f64 = 0.01;

pub(super) struct Books {
    pub(super) past: Past,
    pub(super) incidents: IncidentList,
    kinds: Kinds,
    start: Anchor,
    /// The stamp at which the last period ended.
    period_start: u64,
    file: Option<Arc<Arena>>,
    /// The last one, if the file had room for it, and the bytes of chunks that had been made by then.
    checkpoint: Option<(Option<Filed>, u64)>,
}

impl Books {
    pub(super) fn new(past: Past, limits: &[(String, Duration)], file: Option<Arc<Arena>>) -> Self {
        clock::select();
        let incidents =
            IncidentList::new(RandomState::new().hash_one((process::id(), SystemTime::now())), Limits::new(limits));
        let (kinds, start) = (Kinds::new(incidents.limits.clone()), clock::anchor());
        let mut books = Self { past, incidents, kinds, start, period_start: start.stamp, file, checkpoint: None };
        books.file_checkpoint(Totals::default(), vec![(0, u64::MAX)], 0);
        books
    }

    /// A shorter span is neither among the worst nor over a limit.
    pub(super) fn least_long_seconds(&self) -> f64 {
        self.incidents.limits.stored.values().map(|&nanos| nanos as f64 / 1e9).fold(LEAST_SECONDS, f64::min)
    }

    /// The sums. With `is_for_profile`, the open spans end now, as they do among a profile's events.
    pub(super) fn totals(&mut self, fold: &mut Fold, is_for_profile: bool) -> Totals {
        let rate = self.nanos_per_tick();
        let mut periods = BTreeMap::new();
        if is_for_profile {
            self.end_period(fold);
        }
        let nanos = |stamp: u64| (stamp.saturating_sub(self.start.stamp) as f64 * rate) as u64;
        for (&path, kind) in &self.kinds.by_path {
            let of_kind = kind.periods.0.iter().map(|(stamps, durations)| {
                let [p50_ns, p99_ns, max_ns] =
                    [50, 99, 100].map(|percent| (durations.percentile(percent, rate / 1e9) as f64 * rate) as u64);
                Period {
                    start_ns: nanos(stamps.start),
                    end_ns: nanos(stamps.end),
                    count: durations.count,
                    p50_ns,
                    p99_ns,
                    max_ns,
                }
            });
            periods.insert(path, of_kind.collect());
        }
        let paths = if is_for_profile { &fold.with_open_spans(fold.stamp) } else { &fold.paths };
        Totals {
            paths: stored::of_paths(paths, rate, periods),
            lasted_ns: nanos(fold.stamp),
            has_outgrown_budget: false,
            forgotten_spans: fold.forgotten_spans,
        }
    }

    /// The limits, and the typical times of the watched spans.
    pub(super) fn watched(&self, fold: &Fold) -> (Limits, TypicalTimes) {
        let mut typical_ns = TypicalTimes::default();
        for &path in
            self.kinds.by_path.keys().filter(|&&path| self.incidents.limits.of_name(fold.paths.name(path)).is_some())
        {
            typical_ns.add(&fold.paths, path, fold.seconds_per_tick);
        }
        (self.incidents.limits.clone(), typical_ns)
    }

    /// The requests that are worth keeping whole, in the order in which they would be missed.
    pub(super) fn ranking(&self) -> Vec<Address> {
        let incidents = self.incidents.worth_keeping_whole().zip(0..);
        let mut ranked: Vec<_> = incidents.map(|(incident, place)| (false, place, incident.span.address)).collect();
        for kind in self.kinds.by_path.values() {
            ranked.extend(
                kind.worst.0.iter().zip(0..).map(|(worst, place)| (!kind.is_declared, place, worst.span.address)),
            );
        }
        ranked.sort_by_key(|&(stands_in, place, _)| (stands_in, place));
        ranked.into_iter().map(|(.., address)| address).collect()
    }

    /// The clock's rate over the whole run, which is more exact than the one that was measured at its start.
    fn nanos_per_tick(&self) -> f64 {
        let (rough, now) = (clock::nanos_per_tick(), clock::anchor());
        let exact =
            now.nanos.saturating_sub(self.start.nanos) as f64 / now.stamp.saturating_sub(self.start.stamp) as f64;
        if (exact / rough - 1.0).abs() < MOST_DRIFT { exact } else { rough }
    }

    fn consider(&mut self, span: LongSpan, fold: &mut Fold, safety: Safety, nanos_per_tick: f64) {
        let (path, paths) = (span.path, &fold.paths);
        let is_ruled_out = !self.kinds.by_path.contains_key(&path) && self.kinds.is_ruled_out(path, paths);
        if is_ruled_out || has_polls(path, paths) {
            fold.paths.get_mut(path).long_seconds = f64::INFINITY;
            return;
        }
        let (mut candidate, mut bar) =
            (Candidate { span, is_step: paths.get(path).is_step, reach: Some(0) }, LEAST_SECONDS);
        if let Some(kind) = self.kinds.of(path, paths) {
            candidate.reach = Some(kind.reach(&candidate.span));
            if candidate.ticks() as f64 * fold.seconds_per_tick > kind.bar(fold.seconds_per_tick) {
                let reach = candidate.reach.filter(|_| safety != Safety::ForGood);
                kind.worst.offer(Candidate { reach, ..candidate.clone() });
            }
            bar = kind.bar(fold.seconds_per_tick);
        }
        let limit = self.incidents.offer(candidate, paths.name(path), nanos_per_tick);
        fold.paths.get_mut(path).long_seconds = bar.min(limit.unwrap_or(f64::INFINITY));
    }

    fn is_period_over(&self, stamp: u64, fold: &Fold) -> bool {
        stamp.saturating_sub(self.period_start) as f64 * fold.seconds_per_tick >= SHORTEST_PERIOD_SECONDS
    }

    fn end_period(&mut self, fold: &mut Fold) {
        self.kinds.drop_mistaken(&fold.paths);
        let earliest = fold.stamp.saturating_sub((LONGEST_PERIOD_SECONDS / fold.seconds_per_tick) as u64);
        let start = mem::replace(&mut self.period_start, fold.stamp).max(earliest);
        for path in fold.paths.ids() {
            if fold.paths.get(path).recent.count > 0
                && let Some(kind) = self.kinds.of(path, &fold.paths)
            {
                // A path that has only now become a kind brings all its spans so far.
                let start = if kind.periods.0.is_empty() { start.min(fold.paths.get(path).first_end) } else { start };
                kind.periods.add(start..fold.stamp, fold.paths.get_mut(path).take_recent());
            }
        }
    }

    /// Freezes the past for the requests that have to be described or kept.
    fn freeze(&mut self, fold: &Fold, safety: Safety) {
        let (paths, seconds_per_tick) = (&fold.paths, fold.seconds_per_tick);
        let (mut wanted, mut typical_ns, mut stamps) = (BTreeMap::new(), TypicalTimes::default(), Vec::new());
        let mut want = |candidate: &Candidate, reach: u64, is_whole: bool| {
            let LongSpan { path, address, .. } = candidate.span;
            stamps.extend(candidate.neighbourhood(reach));
            typical_ns.add(paths, path, seconds_per_tick);
            let request = wanted.entry(address).or_insert(Wanted::bare(address));
            if is_whole {
                request.excerpt = Some(candidate.clone());
            }
        };
        // When the worker is behind, rounds wait first and incidents next. Stalls are the rarest, and get the last room.
        let [has_room_for_round, has_room_for_incidents] = [0.125, 0.5].map(|share| self.past.is_frozen_within(share));
        let ends_round = has_room_for_round && safety == Safety::None;
        let mut has_incident = false;
        if has_room_for_incidents {
            for candidate in self.incidents.take_undescribed() {
                want(&candidate, candidate.reach.unwrap_or(0), false);
                has_incident = true;
            }
        }
        for (&path, kind) in &mut self.kinds.by_path {
            let waiting = Vec::from_iter(kind.worst.0.iter_mut().filter(|candidate| candidate.reach.is_some()));
            // The requests of a round share their neighbours.
            let sharers = if ends_round { waiting.len() as u64 } else { 1 };
            if waiting.is_empty() || paths.get(path).count() < REPEATS {
                continue;
            }
            let median = paths.get(path).durations().percentile(50, seconds_per_tick);
            for candidate in waiting {
                let ticks = candidate.ticks() as f64;
                let is_stall = ticks >= STALL.0 * median as f64 && ticks * seconds_per_tick >= STALL.1;
                let is_due = ends_round || is_stall && self.past.make_room_for_stall(candidate.ticks());
                if let Some(reach) = candidate.reach.take_if(|_| is_due)
                    && ticks >= NOTABLE * median as f64
                {
                    want(candidate, self.past.affordable_reach(candidate, reach / sharers, median), true);
                }
            }
        }
        if ends_round {
            self.past.start_round(fold.entered_bytes);
        }
        if !wanted.is_empty() {
            self.past.freeze(stamps.into_iter().collect(), wanted.into_values().collect(), typical_ns, has_incident);
        }
    }

    /// Whether the ring may soon overwrite a chunk that the file's sums do not have.
    fn is_checkpoint_due(&self, fold: &Fold) -> bool {
        self.checkpoint.as_ref().is_some_and(|(_, bytes)| fold.entered_bytes - bytes >= self.past.bytes as u64 / 8)
    }

    fn file_checkpoint(&mut self, totals: Totals, uncounted: Vec<(u64, u64)>, entered_bytes: u64) {
        let Some(file) = &self.file else { return };
        let (uncounted_starts, uncounted_ends) = uncounted.into_iter().unzip();
        let (incidents, limits_ns) = (self.incidents.stored(true), self.incidents.limits.stored.clone());
        let checkpoint = Checkpoint { totals: Some(totals), incidents, uncounted_starts, uncounted_ends, limits_ns };
        // The new one is in the file before the old one goes, unless it needs the old one's room.
        let filed = Filed::write(file, FiledContent::Checkpoint(checkpoint.clone())).or_else(|| {
            self.checkpoint = None;
            Filed::write(file, FiledContent::Checkpoint(checkpoint))
        });
        self.checkpoint = Some((filed, entered_bytes));
    }

    /// Brings the file up to date, if the last batch had every thread.
    pub(super) fn write_checkpoint(&mut self, fold: &mut Fold) {
        if self.file.is_some()
            && let Some(uncounted) = fold.uncounted()
        {
            let totals = self.totals(fold, false);
            self.file_checkpoint(
                totals,
                uncounted.iter().map(|run| (run.start.0, run.end.0)).collect(),
                fold.entered_bytes,
            );
        }
    }
}

impl Observer for Books {
    fn wants_every_thread(&self, fold: &Fold) -> bool {
        self.is_period_over(clock::now(), fold) || self.is_checkpoint_due(fold) || fold.stamp == 0
    }

    fn folded(&mut self, fold: &mut Fold) {
        let (safety, nanos_per_tick) = (self.past.safety(fold.entered_bytes), self.nanos_per_tick());
        for span in mem::take(&mut fold.long_spans) {
            self.consider(span, fold, safety, nanos_per_tick);
        }
        for (&path, kind) in &mut self.kinds.by_path {
            kind.note_count(fold.stamp, fold.paths.get(path).count());
        }
        self.freeze(fold, safety);
        let is_period_over = fold.has_every_thread() && self.is_period_over(fold.stamp, fold);
        if is_period_over {
            self.end_period(fold);
        }
        if is_period_over || self.is_checkpoint_due(fold) {
            self.write_checkpoint(fold);
        }
    }
}
