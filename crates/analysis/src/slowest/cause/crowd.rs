//! The other requests that were in flight beside one: those ahead of it, and those that overtook it.

use std::ops::Range;

use tracewright_model::internal::Step;
use tracewright_model::internal::stretch::{length, nanos};

use super::Case;
use crate::text::amount;

/// Fewer requests than this show no order, and no rate.
const LEAST_CROWD: usize = 3;
/// One rate or spread is clearly above another at so many times that.
const CLEARLY: f64 = 1.25;

pub(super) struct Crowd<'c> {
    window: Range<i64>,
    /// The requests like it that overlap it, in order of start.
    pub(super) rivals: Vec<&'c Step>,
    /// How many of those were open when it began.
    pub(super) ahead: usize,
    /// Whether later requests went past it, so that it stood in no queue with them.
    pub(super) is_overtaken: bool,
    /// Whether a request that was ahead ended just after it. Either may have had the pool until then.
    pub(super) may_have_been_behind: bool,
    /// When the requests ahead of it ended, in order. Those that outlasted it are left out.
    ends_ahead: Vec<i64>,
}

impl<'c> Crowd<'c> {
    pub(super) fn around(step: &Step, case: &Case<'c>) -> Self {
        let window = step.nanos();
        let overlapping = case.in_flight.touching(&window).map(|(_, id)| &case.model.steps[id]);
        let mut rivals: Vec<_> = overlapping.filter(|other| case.is_comparable(other) && other.id != step.id).collect();
        rivals.reverse();
        let ahead = rivals.partition_point(|other| other.id < step.id);
        let ended_by = |steps: &[&Step], moment: i64| {
            let ends = steps.iter().filter(|other| !other.is_clipped).map(|other| other.end_ns());
            ends.filter(|&end| end <= moment).collect::<Vec<_>>()
        };
        let mut ends_ahead = ended_by(&rivals[..ahead], window.end);
        ends_ahead.sort_unstable();
        // Where several are served at once, a later request may end a little sooner.
        let overtakers = ended_by(&rivals[ahead..], window.end - nanos(&window) / 4).len();
        let just_after = window.end..window.end.saturating_add(nanos(&window) / 16);
        let may_have_been_behind =
            rivals[..ahead].iter().any(|other| !other.is_clipped && just_after.contains(&other.end_ns()));
        Self { is_overtaken: 2 * overtakers > ahead, may_have_been_behind, window, rivals, ahead, ends_ahead }
    }

    /// Until when it waited for the requests ahead, if they were served in turn.
    pub(super) fn turn_ns(&self) -> i64 {
        self.ends_ahead.last().copied().filter(|_| !self.is_overtaken).unwrap_or(self.window.start)
    }

    /// Whether the requests ahead left one by one, more slowly than they had come. That is a queue, whatever it is for.
    pub(super) fn is_queue(&self) -> bool {
        let (Some(&first), Some(&last)) = (self.ends_ahead.first(), self.ends_ahead.last()) else { return false };
        let moments =
            || [self.window.start].into_iter().chain(self.ends_ahead.iter().copied()).chain([self.window.end]);
        let longest_pause = moments().zip(moments().skip(1)).map(|(from, to)| nanos(&(from..to))).max().unwrap_or(0);
        let coming = self.rivals[0].start_ns..self.rivals[self.ahead - 1].start_ns;
        self.ends_ahead.len() >= LEAST_CROWD
            && !self.is_overtaken
            && longest_pause < nanos(&self.window) / 2
            && length(&(first..last)) >= CLEARLY * length(&coming)
    }

    /// Such as "behind 12 requests".
    pub(super) fn behind(&self) -> String {
        match self.ahead {
            0 => "behind other work".into(),
            1 => "behind 1 request".into(),
            count => format!("behind {count} requests"),
        }
    }

    /// The end of a sentence that says whether arrivals rose or service slowed, if the rates tell.
    pub(super) fn trend(&self, case: &Case<'_>) -> Option<String> {
        let first = self.rivals.first().filter(|_| self.ahead >= LEAST_CROWD && !case.is_excerpt)?;
        let per_second = |count: usize, stretch: &Range<i64>| count as f64 * 1e9 / length(stretch).max(1.0);
        let (coming, usual) = (first.start_ns..self.window.start, usual_rate(case)?);
        let (arriving, leaving) =
            (per_second(self.ahead, &coming), per_second(self.ends_ahead.len() + 1, &self.window));
        let rate = |rate: f64| amount(if rate < 10.0 { (10.0 * rate).round() / 10.0 } else { rate.round() });
        let rose = (arriving > CLEARLY * CLEARLY * usual).then(|| {
            format!(
                "; arrivals rose: {} came in {}, where {} a second are usual",
                self.ahead + 1,
                super::nanos(length(&coming)),
                rate(usual)
            )
        });
        // It used to keep up with the usual rate.
        let slowed = (CLEARLY * leaving < usual).then(|| {
            format!("; service slowed: {} a second were done, where {} are usual", rate(leaving), rate(usual))
        });
        Some(rose.into_iter().chain(slowed).collect())
    }
}

/// The requests that begin each second while they take about the typical time.
fn usual_rate(case: &Case<'_>) -> Option<f64> {
    let own = case.slow.step;
    let is_calm = |step: &Step| {
        !step.is_clipped && step.duration_ps as f64 <= CLEARLY * CLEARLY * (own.duration_ps - case.excess_ps) as f64
    };
    let series = || case.model.steps.all.iter().filter(|step| case.is_comparable(step));
    let gaps = series()
        .zip(series().skip(1))
        .filter(|(a, b)| is_calm(a) && is_calm(b))
        .map(|(a, b)| length(&(a.start_ns..b.start_ns)));
    let (count, total_ns) = gaps.fold((0, 0.0), |(count, total_ns), gap| (count + 1, total_ns + gap));
    (count >= LEAST_CROWD && total_ns > 0.0).then(|| count as f64 * 1e9 / total_ns)
}
