//! Judges an excess that vitals cannot split: one that is shorter than their samples are apart, or in a file without any.
//!
//! The samples on either side still give bounds, which can rule a cause out and now and then prove one.

use tracewright_model::internal::stretch::length;
use tracewright_model::internal::{Curve, ThreadVitals};
use tracewright_record::internal::vitals::THROTTLED;

use super::crew::Crew;
use super::{Case, Cause, Diagnosis, MOST, counts, part_of_excess};
use crate::slowest::anatomy::Anatomy;

/// `has_more_work` says that an argument explains the step's time.
pub(super) fn verdict(case: &Case<'_>, crew: Option<&Crew<'_>>, has_more_work: bool) -> Diagnosis {
    let usages = case.slow.anatomy.usage.zip(case.typical_usage);
    let by_counts = usages.map(|(usage, typical)| counts::verdict(case.excess_ps, usage, typical));
    let stolen = queued_behind(case, case.stolen_ns());
    match (by_counts, crew) {
        (Some(verdict), _) if case.is_computing_itself() => verdict,
        (by_counts, None) => stolen.or(by_counts).unwrap_or_else(|| {
            Diagnosis::undecided(
                "the profile has no vitals for its time, and only `step!` on Linux has counts of its own",
            )
        }),
        (by_counts, Some(crew)) => {
            let bounds = Bounds { case, crew };
            let by_structure = bounds.throttled().or(stolen).or_else(|| queued_behind(case, case.queued_ns()));
            by_structure.unwrap_or_else(|| bounds.verdict(by_counts, has_more_work))
        }
    }
}

fn queued_behind(case: &Case<'_>, queued_ns: f64) -> Option<Diagnosis> {
    let evidence = format!("it was queued behind other work for {}", part_of_excess(queued_ns, case.excess_ns()));
    (queued_ns >= MOST * case.excess_ns()).then_some(Diagnosis { cause: Some(Cause::Waiting), evidence })
}

struct Bounds<'b> {
    case: &'b Case<'b>,
    crew: &'b Crew<'b>,
}

impl Bounds<'_> {
    /// A quota stops the sampler too, so one stall is one long gap between samples.
    fn throttled(&self) -> Option<Diagnosis> {
        let (window, excess_ns) = (self.case.slow.window(), self.case.excess_ns());
        let throttled_ns = self.crew.vitals.process(THROTTLED).during(&window).min(length(&window));
        let runnable_ns = self.at_most(|thread| &thread.runnable, true);
        let evidence = format!("its cgroup had used up its CPU quota for {}", part_of_excess(throttled_ns, excess_ns));
        (throttled_ns.min(runnable_ns) >= excess_ns / 2.0)
            .then_some(Diagnosis { cause: Some(Cause::Throttled), evidence })
    }

    fn verdict(&self, by_counts: Option<Diagnosis>, has_more_work: bool) -> Diagnosis {
        let (excess_ns, part) = (self.case.excess_ns(), |part_ns| part_of_excess(part_ns, self.case.excess_ns()));
        // The counts cover the step's own thread.
        let [cpu_ns, runnable_ns] = MEASURES.map(|measure| self.at_most(measure, by_counts.is_none()));
        let [least_cpu_ns, least_runnable_ns] =
            MEASURES.map(|measure| self.case.beyond_typical(|anatomy| self.at_least(anatomy, measure)));
        let was_held_up = !has_more_work && !self.case.suspects.held_up.is_empty();
        let (cause, evidence) = match by_counts {
            Some(verdict) if !matches!(verdict.cause, Some(Cause::Waiting | Cause::OffCpu)) => return verdict,
            Some(verdict) if was_held_up && verdict.cause == Some(Cause::Waiting) => return verdict,
            Some(verdict) if cpu_ns + runnable_ns < excess_ns / 2.0 => return verdict,
            _ if least_runnable_ns >= MOST * excess_ns => (
                Cause::Descheduled,
                format!("its threads were runnable but off the CPU for at least {}", part(least_runnable_ns)),
            ),
            _ if least_cpu_ns >= MOST * excess_ns => {
                (Cause::Computing, format!("its threads were on the CPU for at least {}", part(least_cpu_ns)))
            }
            _ if has_more_work && cpu_ns >= excess_ns => {
                (Cause::Computing, "its threads were busy around that time".into())
            }
            None if cpu_ns + runnable_ns <= (1.0 - MOST) * excess_ns => (
                Cause::Waiting,
                format!("no thread worked for it for at least {}", part(excess_ns - cpu_ns - runnable_ns)),
            ),
            _ => {
                return Diagnosis::undecided(
                    "other threads were at work, and the excess is too short for the samples of vitals",
                );
            }
        };
        Diagnosis { cause: Some(cause), evidence }
    }

    /// The most that the workers and the helpers can have had, with or without the step's own thread.
    fn at_most(&self, measure: Measure, counts_own_thread: bool) -> f64 {
        let (Case { slow, model, .. }, window) = (self.case, self.case.slow.window());
        let own = model.span_of(slow.step).thread.os_id();
        let mut os_ids: Vec<_> = slow
            .anatomy
            .stints
            .iter()
            .map(|stint| model.table.thread(stint.thread))
            .filter(|thread| thread.is_host())
            .map(|thread| thread.os_id())
            .collect();
        os_ids.extend(
            self.crew
                .helpers(&window)
                .iter()
                .filter(|helper| helper.free_part(&window) > 0.5)
                .map(|helper| helper.os_id),
        );
        os_ids.sort_unstable();
        os_ids.dedup();
        os_ids.retain(|&os_id| counts_own_thread || os_id != own);
        let sampled = os_ids.iter().filter_map(|os_id| self.crew.vitals.threads.get(os_id));
        let unseen_ns = if self.crew.has_passing_helpers { length(&window) } else { 0.0 };
        sampled.map(|thread| measure(thread).at_most(&window)).sum::<f64>() + unseen_ns
    }

    /// The least that a step's workers can have had within its spans.
    fn at_least(&self, anatomy: &Anatomy<'_>, measure: Measure) -> f64 {
        let of_stints = anatomy.stints.iter().filter_map(|stint| {
            let thread = Some(self.case.model.table.thread(stint.thread)).filter(|thread| thread.is_host())?;
            Some(measure(self.crew.vitals.threads.get(&thread.os_id())?).at_least(&stint.nanos))
        });
        of_stints.sum()
    }
}

type Measure = fn(&ThreadVitals) -> &Curve;

const MEASURES: [Measure; 2] = [|thread| &thread.cpu, |thread| &thread.runnable];
