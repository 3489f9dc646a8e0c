//! Judges an excess that vitals cannot split: one that is shorter than their samples are apart, or in a file without any.
//!
//! The samples on either side still give bounds, which can rule a cause out and now and then prove one.

use tracewright_model::internal::stretch::length;
use tracewright_model::internal::{Curve, ThreadVitals};
use tracewright_record::internal::vitals::THROTTLED;

use super::crowd::Crowd;
use super::pool::Pool;
use super::{Case, Cause, Diagnosis, MOST, is_hand_off, part_of_excess};
use crate::slowest::WaitedOn;
use crate::slowest::anatomy::Anatomy;
use crate::waits::blocked_on;

/// There is no `pool` without vitals. `behind` is the verdict if links and spans show that it was behind other work, and
/// `has_more_work` says that an argument explains the step's time.
pub(super) fn verdict(
    case: &Case<'_>,
    pool: Option<&Pool<'_>>,
    by_counts: Option<Diagnosis>,
    behind: Option<Diagnosis>,
    has_more_work: bool,
) -> Diagnosis {
    let Some(pool) = pool else {
        let why = "the profile has no vitals for its time, and only `step!` on Linux has counts of its own";
        return behind.or(by_counts).unwrap_or_else(|| Diagnosis::undecided(why));
    };
    let bounds = Bounds { case, pool };
    bounds.throttled().or(behind).unwrap_or_else(|| bounds.with_sighting(bounds.verdict(by_counts, has_more_work)))
}

struct Bounds<'b> {
    case: &'b Case<'b>,
    pool: &'b Pool<'b>,
}

impl Bounds<'_> {
    /// A quota stops the sampler too, so one stall is one long gap between samples.
    fn throttled(&self) -> Option<Diagnosis> {
        let (window, excess_ns) = (self.case.slow.window(), self.case.excess_ns());
        let throttled_ns = self.case.vitals.process(THROTTLED).during(&window).min(length(&window));
        let runnable_ns = self.at_most(|thread| &thread.runnable, true);
        let evidence = format!("its cgroup had used up its CPU quota for {}", part_of_excess(throttled_ns, excess_ns));
        (throttled_ns.min(runnable_ns) >= excess_ns / 2.0).then_some(Diagnosis::new(Cause::Throttled, evidence))
    }

    fn verdict(&self, by_counts: Option<Diagnosis>, has_more_work: bool) -> Diagnosis {
        let (excess_ns, part) = (self.case.excess_ns(), |part_ns| part_of_excess(part_ns, self.case.excess_ns()));
        // The counts cover the step's own thread.
        let [cpu_ns, runnable_ns] = MEASURES.map(|measure| self.at_most(measure, by_counts.is_none()));
        let [least_cpu_ns, least_runnable_ns] =
            MEASURES.map(|measure| self.case.beyond_typical(|anatomy| self.at_least(anatomy, measure)));
        let (cause, evidence) = match by_counts {
            Some(verdict) if !matches!(verdict.cause, Some(Cause::Waiting | Cause::OffCpu)) => return verdict,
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
        Diagnosis::new(cause, evidence)
    }

    /// Adds what a thread of a step that waited was seen blocked on, if there is just one such thing.
    fn with_sighting(&self, mut diagnosis: Diagnosis) -> Diagnosis {
        let (Case { slow, model, vitals, .. }, window) = (self.case, self.case.slow.window());
        let threads = slow.anatomy.stints.iter().map(|stint| (model.table.thread(stint.thread).os_id(), &stint.nanos));
        let seen = threads.filter_map(|(os_id, nanos)| {
            Some(vitals.threads.get(&os_id)?.seen_during(nanos).map(move |seen| (os_id, seen.wait)))
        });
        let mut seen: Vec<_> = seen.flatten().filter(|&(_, wait)| !is_hand_off(vitals.waits[wait].kind)).collect();
        seen.dedup();
        // The sighting is likelier to be of the excess than of the usual work only if the excess is the longer.
        if let [(os_id, wait)] = *seen
            && diagnosis.cause == Some(Cause::Waiting)
            && self.case.excess_ns() >= MOST * length(&window)
        {
            diagnosis.waited_on = WaitedOn::of(vitals.waits[wait].kind);
            diagnosis.evidence += &format!("; it was seen {}", blocked_on(os_id, &vitals.waits[wait], &window, model));
        }
        diagnosis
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
        let crowd = Crowd::around(slow.step, self.case);
        os_ids.extend(
            self.pool.helpers(&window).iter().chain(self.pool.doubtful(&crowd, true)).map(|helper| helper.os_id),
        );
        os_ids.extend(slow.step.began_on.filter(|_| slow.step.is_inline));
        os_ids.sort_unstable();
        os_ids.dedup();
        os_ids.retain(|&os_id| counts_own_thread || os_id != own);
        let sampled = os_ids.iter().filter_map(|os_id| self.case.vitals.threads.get(os_id));
        let unseen_ns = if self.pool.unseen_rate(&window).cpu > 0.0 { length(&window) } else { 0.0 };
        sampled.map(|thread| measure(thread).at_most(&window)).sum::<f64>() + unseen_ns
    }

    /// The least that a step's workers can have had within its spans.
    fn at_least(&self, anatomy: &Anatomy<'_>, measure: Measure) -> f64 {
        let of_stints = anatomy.stints.iter().filter_map(|stint| {
            let thread = Some(self.case.model.table.thread(stint.thread)).filter(|thread| thread.is_host())?;
            Some(measure(self.case.vitals.threads.get(&thread.os_id())?).at_least(&stint.nanos))
        });
        of_stints.sum()
    }
}

type Measure = fn(&ThreadVitals) -> &Curve;

const MEASURES: [Measure; 2] = [|thread| &thread.cpu, |thread| &thread.runnable];
