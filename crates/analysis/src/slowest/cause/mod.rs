//! Why a request was slow, judged over every thread that worked for it.
//!
//! A request's *workers* are the threads with one of its spans open. Its *helpers* are the threads that work during
//! typical requests without being tied to any, as a pool's do ([`crew`]). Their vitals [`split`] its time into
//! computing, being kept from a CPU, and waiting. The helpers' work is not always this request's, so its
//! [`share`] is weighed, and then the [`rules`] compare the split with the typical one.
//!
//! An excess that is too [`brief`] for the samples is judged by bounds, and by the step's own [`counts`]. A wait for a
//! [`gpu`] is known by its span.

mod amount;
mod brief;
mod counts;
mod crew;
mod gpu;
mod rules;
mod share;
mod split;

use std::ops::Range;

use tracewright_model::internal::stretch::{length, overlap};
use tracewright_model::internal::{Model, PathTable, Step, Vitals};
use tracewright_record::internal::vitals::CPU;

use self::amount::Amount;
use self::crew::Crew;
use super::anatomy::Anatomy;
use super::suspects::Suspects;
use super::{Cause, Relation, Usage};
use crate::text::time;

/// A cause must account for this much of the excess.
const MOST: f64 = 0.6;
/// Vitals can split an excess of so many times the time between two samples.
const LEAST_SAMPLES: f64 = 1.5;
/// The typical split is taken over at most this many steps.
const MAX_PEERS: usize = 25;

pub(super) struct Diagnosis {
    pub(super) cause: Option<Cause>,
    pub(super) evidence: String,
}

impl Diagnosis {
    fn undecided(why: impl std::fmt::Display) -> Self {
        Self { cause: None, evidence: format!("the evidence does not decide: {why}") }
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
    pub(super) suspects: &'c Suspects,
    pub(super) model: &'c Model<'c>,
    pub(super) paths: &'c PathTable,
    /// By thread, the stretches in which it had a span open that is tied to some step.
    pub(super) tied: &'c [Vec<Range<i64>>],
}

impl Case<'_> {
    pub(super) fn judge(&self, vitals: Option<&Vitals>) -> Diagnosis {
        if self.excess_ps == 0 {
            return Diagnosis { cause: None, evidence: "it took no longer than the typical one".into() };
        }
        let (window, amount) = (self.slow.window(), Amount::that_explains(self));
        let covers = |vitals: &&Vitals| {
            length(&window) - overlap(&window, &vitals.process(CPU).extent()) <= self.excess_ns() / 4.0
        };
        let crew = vitals.filter(covers).map(|vitals| Crew::of(self, vitals));
        let mut verdict = match &crew {
            Some(crew) if !self.is_computing_itself() && self.is_long_enough(crew.vitals) => {
                rules::verdict(&share::weigh(self, crew, amount.is_some()))
            }
            _ => brief::verdict(self, crew.as_ref(), amount.is_some()),
        };
        // A thread that was kept from its CPU is late whichever call it is in.
        if !matches!(verdict.cause, Some(Cause::Descheduled | Cause::Throttled | Cause::FaultingPages))
            && let Some(for_gpu) = gpu::verdict(self)
        {
            verdict = for_gpu;
        } else if verdict.cause == Some(Cause::Waiting) {
            verdict.evidence.extend(self.suspects.clause());
        }
        if let Some(amount) = amount
            && (verdict.cause != Some(Cause::Waiting) || self.suspects.all.is_empty())
        {
            verdict.evidence += &format!("; it had {amount}");
        }
        verdict
    }

    /// Whether the step's own thread was on a CPU for most of the excess, with no other request's work.
    pub(super) fn is_computing_itself(&self) -> bool {
        let extra = self.slow.anatomy.usage.zip(self.typical_usage).map(|(usage, typical)| usage.beyond(typical));
        extra.is_some_and(|extra| extra.cpu_ps as f64 / 1000.0 - self.stolen_ns() >= MOST * self.excess_ns())
    }

    fn is_long_enough(&self, vitals: &Vitals) -> bool {
        let Range { start, end } = self.slow.window();
        let [first, last] =
            [start..start + 1, end - 1..end].map(|edge| length(&vitals.process(CPU).between_samples(&edge)));
        self.excess_ns() >= LEAST_SAMPLES * (first + last) / 2.0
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

    /// The time that its work spent in a queue.
    fn queued_ns(&self) -> f64 {
        self.beyond_typical(|anatomy| {
            anatomy.costs(Relation::QueueWait).values().map(|cost| cost.self_ps() as f64 / 1000.0).sum()
        })
    }
}

/// Such as "410 ms of the 450 ms excess".
fn part_of_excess(part_ns: f64, excess_ns: f64) -> String {
    format!("{} of the {} excess", nanos(part_ns.min(excess_ns)), nanos(excess_ns))
}

fn nanos(nanos: f64) -> String {
    time((nanos * 1000.0) as u128)
}
