//! What is added up for one row.

use foldhash::HashSet;
use tracewright_model::internal::{Answer, Group, Kind, PathId, Phase, SpanId, Step};
use tracewright_record::internal::Durations as Histogram;

use super::by_step::StepSums;
use super::calls::Call;
use super::mean;
use super::sampled::Bytes;
use super::steps::SERIES;
use crate::percentile::rank;
use crate::whole_run::percentile_ps;

/// The calls of one path in one group. A profile may have millions, so what few of them need is in a box.
pub(super) struct Tally {
    pub(super) path: PathId,
    pub(super) group: Group,
    pub(super) count: u64,
    pub(super) total_ps: u128,
    /// The part of the total that is no self time: that of its children, and all of an activity's.
    pub(super) not_self_ps: u128,
    pub(super) calls_in_steps: u64,
    /// A bit for each series of steps that has any of those calls.
    pub(super) series: u64,
    /// The last call that was inside no other of them.
    pub(super) outermost: Option<SpanId>,
    pub(super) takes_thread_time: bool,
    durations: Durations,
    extras: Option<Box<Extras>>,
}

#[derive(Default)]
pub(super) struct Extras {
    /// The part of the total in calls that are inside another of them.
    pub(super) inner_ps: u128,
    pub(super) device_ps: u128,
    pub(super) warmup_count: u64,
    pub(super) warmup_ps: u128,
    pub(super) bytes: Bytes,
    pub(super) by_step: StepSums,
    /// The time of the calls that have an amount to divide it by, and the sum of those amounts.
    pub(super) measured: Option<(u128, f64)>,
    /// The spans whose amounts are in that sum.
    sources: HashSet<SpanId>,
}

enum Durations {
    None,
    One(u64),
    /// The durations that fit in 32 bits, which nearly all do, and the others.
    Many(Box<(Vec<u32>, Vec<u64>)>),
    /// From the totals of a whole run, in nanoseconds. No call is added to these.
    Histogram(Box<Histogram>),
}

impl Tally {
    pub(super) fn new(path: PathId, group: Group) -> Self {
        Self {
            path,
            group,
            count: 0,
            total_ps: 0,
            not_self_ps: 0,
            calls_in_steps: 0,
            series: 0,
            outermost: None,
            takes_thread_time: false,
            durations: Durations::None,
            extras: None,
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, &Call { span, duration_ps, .. }: &Call<'_>, phase: Phase, step: Option<&Step>) {
        if span.kind() != Kind::Activity {
            self.takes_thread_time = true;
        }
        if phase == Phase::Warmup {
            let extras = self.extras_mut();
            extras.warmup_count = extras.warmup_count.saturating_add(span.calls());
            extras.warmup_ps += u128::from(duration_ps);
        } else if phase == Phase::Steady {
            self.count = self.count.saturating_add(span.calls());
            self.total_ps += u128::from(duration_ps);
            if span.kind() == Kind::Activity {
                self.not_self_ps += u128::from(duration_ps);
            }
            if span.kind() != Kind::Aggregate {
                self.durations.push(duration_ps);
                if let Some(step) = step {
                    self.calls_in_steps += 1;
                    self.series |= 1 << step.series.index().min(SERIES - 1);
                }
            }
        }
    }

    /// Takes its calls from the totals of a whole run.
    pub(super) fn with_histogram(self, nanos: Histogram) -> Self {
        let total_ps = 1000 * nanos.total;
        let (count, not_self_ps) = (nanos.count, self.not_self_ps.min(total_ps));
        let durations = if count > 0 { Durations::Histogram(Box::new(nanos)) } else { Durations::None };
        Self { count, total_ps, not_self_ps, durations, ..self }
    }

    #[inline]
    pub(super) fn add_units(&mut self, duration_ps: u64, answer: &Answer) {
        if let Some(units) = answer.units {
            let extras = self.extras_mut();
            let (picos, amount) = extras.measured.get_or_insert_default();
            *picos += u128::from(duration_ps);
            if extras.sources.insert(units.source) {
                *amount += units.amount;
            }
        }
    }

    /// Adds the calls of the same path that another core has counted, in a summary without questions or samples.
    pub(super) fn absorb(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.total_ps += other.total_ps;
        self.not_self_ps += other.not_self_ps;
        self.calls_in_steps += other.calls_in_steps;
        self.series |= other.series;
        self.takes_thread_time |= other.takes_thread_time;
        self.durations.append(other.durations);
        if let Some(other) = other.extras {
            let extras = self.extras_mut();
            extras.inner_ps += other.inner_ps;
            extras.device_ps += other.device_ps;
            extras.warmup_count = extras.warmup_count.saturating_add(other.warmup_count);
            extras.warmup_ps += other.warmup_ps;
        }
    }

    pub(super) fn extras(&self) -> Option<&Extras> {
        self.extras.as_deref()
    }

    pub(super) fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub(super) fn take_extras(&mut self) -> Extras {
        self.extras.take().map(|extras| *extras).unwrap_or_default()
    }

    pub(super) fn self_ps(&self) -> u128 {
        self.total_ps - self.not_self_ps
    }

    pub(super) fn outermost_ps(&self) -> u128 {
        self.total_ps - self.extras().map_or(0, |extras| extras.inner_ps)
    }

    /// A span that only launches work is as important as that work.
    pub(super) fn outermost_or_device_ps(&self) -> u128 {
        self.outermost_ps().max(self.extras().map_or(0, |extras| extras.device_ps))
    }

    pub(super) fn mean_ps(&self) -> Option<u64> {
        mean(self.total_ps, self.count)
    }

    pub(super) fn bytes(&self) -> Bytes {
        self.extras().map(|extras| extras.bytes).unwrap_or_default()
    }

    /// Whether it has calls and none of them takes any time, as with a log's events.
    pub(super) fn is_instant(&self) -> bool {
        self.count > 0 && self.total_ps == 0
    }

    /// Whether it has anything to show, and is not only the parent of a row that has.
    pub(super) fn is_selected(&self, shows_warmup: bool) -> bool {
        let has_extras = |extras: &Extras| shows_warmup && extras.warmup_count > 0 || !extras.bytes.is_empty();
        self.count > 0 || self.total_ps > 0 || self.extras().is_some_and(has_extras)
    }

    /// By nearest rank. `percents` go from the greatest to the least. `None` if the file has only sums of calls.
    pub(super) fn percentiles<const N: usize>(&mut self, percents: [usize; N]) -> Option<[u64; N]> {
        let (short, long) = match &mut self.durations {
            Durations::None => return None,
            Durations::One(picos) => return Some([*picos; N]),
            Durations::Histogram(nanos) => return Some(percents.map(|percent| percentile_ps(nanos, percent))),
            Durations::Many(lists) => (&mut lists.0[..], &mut lists.1[..]),
        };
        // Each selection leaves the shorter calls before its own, so the next one searches only those.
        let (count, mut searched) = (short.len() + long.len(), usize::MAX);
        Some(percents.map(|percent| {
            let (place, shorts, longs) = (rank(count, percent), short.len(), long.len());
            let end = std::mem::replace(&mut searched, place + 1);
            match place.checked_sub(shorts) {
                Some(place) => *long[..longs.min(end - shorts)].select_nth_unstable(place).1,
                None => u64::from(*short[..shorts.min(end)].select_nth_unstable(place).1),
            }
        }))
    }
}

impl Durations {
    #[inline(always)]
    fn push(&mut self, picos: u64) {
        match (&mut *self, u32::try_from(picos)) {
            (Self::Many(lists), Ok(short)) => lists.0.push(short),
            (Self::Many(lists), Err(_)) => lists.1.push(picos),
            (Self::None, _) => *self = Self::One(picos),
            (&mut Self::One(first), _) => self.begin_lists([first, picos]),
            (Self::Histogram(_), _) => {}
        }
    }

    fn append(&mut self, other: Self) {
        match (&mut *self, other) {
            (_, Self::None | Self::Histogram(_)) | (Self::Histogram(_), _) => {}
            (_, Self::One(picos)) => self.push(picos),
            (Self::Many(lists), Self::Many(mut others)) => {
                lists.0.append(&mut others.0);
                lists.1.append(&mut others.1);
            }
            (_, many) => {
                let few = std::mem::replace(self, many);
                self.append(few);
            }
        }
    }

    #[inline(never)]
    fn begin_lists(&mut self, durations: [u64; 2]) {
        *self = Self::Many(Box::default());
        for picos in durations {
            self.push(picos);
        }
    }
}
