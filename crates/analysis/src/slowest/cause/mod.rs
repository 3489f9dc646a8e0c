//! Why a request was slow, from what was seen of the threads that worked for it.
//!
//! A [`ledger`] follows the request through its own threads, its links and queues, its async [`runtime`] and its
//! [`pool`], and books each moment to what held it up. The [`excess`] over the typical ledger gives the [`verdict`]. The
//! [`crowd`] of other requests says who was ahead.
//!
//! An excess that is too [`brief`] for the samples is judged by bounds, and by the step's own [`counts`]. A wait for a
//! [`gpu`] is known by its span.

mod amount;
mod brief;
mod counts;
mod crowd;
mod excess;
mod gpu;
mod ledger;
mod pool;
mod runtime;
mod verdict;

use std::ops::Range;

use foldhash::HashMap;
use tracewright_model::internal::stretch::{Intervals, length, overlap};
use tracewright_model::internal::{Kind, Load, Model, PathTable, Sighting, Span, Step, StepId, ThreadId, Vitals};
use tracewright_record::internal::WaitKind;
use tracewright_record::internal::vitals::CPU;

use self::amount::Amount;
use self::ledger::Bookkeeper;
use self::pool::Pool;
use self::runtime::Runtime;
use self::verdict::Verdict;
use super::anatomy::Anatomy;
use super::{Cause, Usage, WaitedOn};
use crate::text::time;

/// Most of something is this much of it.
const MOST: f64 = 0.6;
/// Vitals can split an excess of so many times the time between two samples, since it then has most of that time.
const LEAST_SAMPLES: f64 = 0.7;
/// The typical ledger is taken over at most this many steps.
const MAX_PEERS: usize = 25;

pub(super) struct Diagnosis {
    pub(super) cause: Option<Cause>,
    pub(super) waited_on: Option<WaitedOn>,
    pub(super) evidence: String,
    /// What follows the evidence, after any suspect.
    pub(super) afterword: String,
}

impl Diagnosis {
    fn new(cause: Cause, evidence: String) -> Self {
        Self { cause: Some(cause), waited_on: None, evidence, afterword: String::new() }
    }

    fn undecided(why: impl std::fmt::Display) -> Self {
        Self { cause: None, ..Self::new(Cause::OffCpu, format!("the evidence does not decide: {why}")) }
    }

    /// Whether a span elsewhere may be what it waited for. Nothing in the process holds a socket or a timer.
    pub(super) fn may_have_suspects(&self) -> bool {
        matches!(self.cause, None | Some(Cause::Waiting | Cause::OffCpu))
            && matches!(
                self.waited_on,
                None | Some(WaitedOn::Lock | WaitedOn::Queue | WaitedOn::Worker | WaitedOn::Device)
            )
    }
}

/// A step, with what it spent its time on.
#[derive(Clone, Copy)]
pub(super) struct Examined<'e> {
    pub(super) step: &'e Step,
    pub(super) anatomy: &'e Anatomy<'e>,
    /// For a peer: what to multiply its figures by, to stand for the slow step's amount of work.
    pub(super) scale: f64,
}

impl Examined<'_> {
    fn window(&self) -> Range<i64> {
        self.step.nanos()
    }
}

/// All that is known of one slow step.
pub(super) struct Case<'c> {
    pub(super) slow: Examined<'c>,
    pub(super) peers: &'c [Examined<'c>],
    pub(super) excess_ps: u64,
    pub(super) typical_usage: Option<Usage>,
    pub(super) model: &'c Model<'c>,
    pub(super) paths: &'c PathTable,
    pub(super) vitals: &'c Vitals,
    /// By thread, the stretches in which it had a span open that is tied to some step.
    pub(super) tied: &'c [Vec<Range<i64>>],
    /// By the system's id, the threads that have spans.
    pub(super) lines: &'c HashMap<i64, ThreadId>,
    pub(super) in_flight: &'c Intervals<StepId>,
    /// Whether the profile is that of a kept request, which has few of the other requests.
    pub(super) is_excerpt: bool,
}

impl<'c> Case<'c> {
    pub(super) fn judge(&self) -> Diagnosis {
        if self.excess_ps == 0 {
            return Diagnosis { evidence: "it took no longer than the typical one".into(), ..Diagnosis::undecided("") };
        }
        let (amount, runtime) = (Amount::that_explains(self), Runtime::of(self));
        let pool = Pool::of(self, &runtime, amount.is_some());
        let keeper = Bookkeeper::new(self, &pool, &runtime);
        let verdict = || Verdict::new(&keeper, amount.is_some());
        let mut diagnosis = match (self.by_counts(), self.period_ns()) {
            (Some(by_counts), _) if self.is_computing_itself() => by_counts,
            (_, Some(period_ns)) if self.excess_ns() >= LEAST_SAMPLES * period_ns => verdict().by_samples(period_ns),
            (by_counts, period_ns) => {
                brief::verdict(self, period_ns.map(|_| &pool), by_counts, verdict().without_samples(), amount.is_some())
            }
        };
        // A thread that was kept from its CPU is late whichever call it is in.
        if !matches!(diagnosis.cause, Some(Cause::Descheduled | Cause::Throttled | Cause::FaultingPages))
            && let Some(for_gpu) = gpu::verdict(self)
        {
            diagnosis = for_gpu;
        }
        if let Some(amount) = amount
            && (diagnosis.cause != Some(Cause::Waiting) || matches!(diagnosis.waited_on, None | Some(WaitedOn::Device)))
        {
            diagnosis.afterword += &format!("; it had {amount}");
        }
        diagnosis
    }

    fn by_counts(&self) -> Option<Diagnosis> {
        Some(counts::verdict(self.excess_ps, self.slow.anatomy.usage?, self.typical_usage?, self.counts_switches()))
    }

    /// gVisor counts no switches, and has no time runnable either.
    fn counts_switches(&self) -> bool {
        let usages = self.peers.iter().chain([&self.slow]).filter_map(|step| step.anatomy.usage);
        usages.into_iter().any(|usage| usage.voluntary_switches > 0 || usage.involuntary_switches > 0)
            || self.vitals.threads.values().any(|thread| !thread.runnable.is_empty())
    }

    /// Whether the step's own thread was on a CPU for most of the excess, with no other request's work.
    pub(super) fn is_computing_itself(&self) -> bool {
        let extra = self.slow.anatomy.usage.zip(self.typical_usage).map(|(usage, typical)| usage.beyond(typical));
        extra.is_some_and(|extra| extra.cpu_ps as f64 / 1000.0 - self.stolen_ns() >= MOST * self.excess_ns())
    }

    /// The time between the samples at the step's two ends. `None` if there are none for much of its excess.
    fn period_ns(&self) -> Option<f64> {
        let (window, samples) = (self.slow.window(), self.vitals.process(CPU));
        let edges = [window.start..window.start.saturating_add(1), window.end.saturating_sub(1)..window.end];
        let is_covered = length(&window) - overlap(&window, &samples.extent()) <= self.excess_ns() / 4.0;
        is_covered.then(|| edges.iter().map(|edge| length(&samples.between_samples(edge))).sum::<f64>() / 2.0)
    }

    /// Whether another request needs what the slow one does. A health check that goes past it has not overtaken it.
    fn is_comparable(&self, other: &Step) -> bool {
        let own = self.slow.step;
        other.series == own.series && other.duration_ps >= (own.duration_ps - self.excess_ps) / 8
    }

    fn load(&self, os_id: i64, stretch: &Range<i64>) -> Load {
        self.vitals.threads.get(&os_id).map(|thread| thread.load(stretch)).unwrap_or_default()
    }

    fn wait_at(&self, os_id: i64, moment: i64, within: &Range<i64>) -> Option<&'c Sighting> {
        self.vitals.threads.get(&os_id)?.wait_at(moment, within)
    }

    fn tied_on(&self, os_id: i64) -> &'c [Range<i64>] {
        self.lines.get(&os_id).map_or(&[], |line| &self.tied[line.index()])
    }

    /// A thread's spans during the slow step that have a fair part of the excess, outermost first. Those that outlast
    /// typical requests too, as one around a worker's whole loop does, are left out.
    fn long_spans(&self, os_id: i64) -> Vec<Span<'c>> {
        let mut spans = self.spans_during_slow(os_id);
        let is_background = |span: &Span<'_>| {
            let is_around = |peer: &&Examined<'_>| overlap(&span.nanos(), &peer.window()) >= length(&peer.window());
            self.peers
                .iter()
                .filter(is_around)
                .any(|peer| peer.anatomy.stints.iter().any(|stint| stint.thread == span.thread.id))
        };
        spans.retain(|span| span.duration_ps() >= self.excess_ps / 8 && !is_background(span));
        spans
    }

    /// Whether a thread has spans of its own: one around its work for the slow step, or some that do not keep within requests.
    fn is_on_its_own_work(&self, os_id: i64) -> bool {
        let Some(&line) = self.lines.get(&os_id) else { return false };
        let (table, windows) =
            (&self.model.table, self.nearest_peers().iter().map(|peer| (peer.window(), ())).collect::<Intervals<_>>());
        let is_beside_peer = |span: &Span<'_>| windows.touching(&span.nanos()).next().is_some();
        let is_within = |span: &Span<'_>| self.in_flight.around(&span.nanos()).any(|(_, id)| id != self.slow.step.id);
        // A span around a worker's whole loop says nothing, if its jobs have spans too.
        let is_job = |span: &Span<'_>| span.kind() == Kind::Nested && (!span.may_have_children() || is_within(span));
        let usual: Vec<_> = table
            .spans_near(table.thread(line), &windows)
            .filter(|span| is_job(span) && is_beside_peer(span))
            .collect();
        let (within, beyond): (Vec<_>, Vec<_>) = usual.into_iter().partition(is_within);
        if !within.is_empty() {
            return 8 * beyond.len() > within.len();
        }
        let (window, spans) = (self.slow.window(), self.spans_during_slow(os_id));
        let own = spans.iter().filter(|span| span.parent().is_none() && !self.model.ownership(span.id).is_tied);
        own.map(|span| overlap(&span.nanos(), &window)).sum::<f64>() > self.load(os_id, &window).wanted() / 2.0
    }

    fn spans_during_slow(&self, os_id: i64) -> Vec<Span<'c>> {
        let (table, window) = (&self.model.table, Intervals::from_iter([(self.slow.window(), ())]));
        let near = self.lines.get(&os_id).into_iter().flat_map(|&line| table.spans_near(table.thread(line), &window));
        near.filter(|span| span.kind() == Kind::Nested && overlap(&span.nanos(), &self.slow.window()) > 0.0).collect()
    }

    fn excess_ns(&self) -> f64 {
        self.excess_ps as f64 / 1000.0
    }

    /// The peers from the middle outwards, up to a limit.
    fn nearest_peers(&self) -> &[Examined<'_>] {
        let spare = self.peers.len().saturating_sub(MAX_PEERS) / 2;
        &self.peers[spare..self.peers.len() - spare]
    }

    /// How much a figure exceeds its median over the peers.
    fn beyond_typical(&self, figure: impl Fn(&Anatomy<'_>) -> f64) -> f64 {
        let typical =
            crate::percentile::middle(self.peers.iter().map(|peer| figure(peer.anatomy) * peer.scale).collect());
        (figure(self.slow.anatomy) - typical.unwrap_or(0.0)).max(0.0)
    }

    /// The time that its threads gave to other requests' work.
    fn stolen_ns(&self) -> f64 {
        self.beyond_typical(|anatomy| anatomy.stolen.iter().map(|stint| length(&stint.nanos)).sum())
    }
}

/// Whether a thread in such a wait may be waiting for another thread's work, so that the chain goes on.
fn is_hand_off(kind: WaitKind) -> bool {
    matches!(kind, WaitKind::Signal | WaitKind::Events | WaitKind::Unknown)
}

/// How much of a stretch some others cover, which are in order and apart.
fn covered(others: &[Range<i64>], stretch: &Range<i64>) -> f64 {
    let from = &others[others.partition_point(|other| other.end <= stretch.start)..];
    from.iter().take_while(|other| other.start < stretch.end).map(|other| overlap(other, stretch)).sum()
}

/// The one of such stretches that has a moment in it.
fn around(stretches: &[Range<i64>], moment: i64) -> Option<&Range<i64>> {
    stretches.get(stretches.partition_point(|stretch| stretch.end <= moment)).filter(|stretch| stretch.start <= moment)
}

/// Such as "410 ms of the 450 ms excess".
fn part_of_excess(part_ns: f64, excess_ns: f64) -> String {
    format!("{} of the {} excess", nanos(part_ns.min(excess_ns)), nanos(excess_ns))
}

fn nanos(nanos: f64) -> String {
    time((nanos * 1000.0) as u128)
}
