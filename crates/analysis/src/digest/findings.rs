//! What one profile shows, in sentences.

use super::sentence::{Finding, Topic, counted, listed, name, quoted};
use super::{Digest, Latencies, death, memory};
use crate::Summary;
use crate::names::is_wait;
use crate::slowest::{Relation, SlowStep};
use crate::summary::{DeviceSummary, PlaneSummary};
use crate::text::{Tone, label, percent, time};

const NAMED_PLANES: usize = 2;
const NAMED_WARNINGS: usize = 6;
/// A share of the time is worth a mention from here, and an argument is said to explain the spread from the other.
const NOTABLE_SHARE: f64 = 0.1;
const NOTABLE_ARGUMENT: f64 = 0.3;
const NO_VITALS: &str =
    "The profile has no vitals, so it cannot say whether a slow step computed, waited or lacked a CPU.";

impl Digest {
    /// Where the time went, the slowest steps and why, and what was lost.
    pub fn findings(&self) -> Vec<Finding> {
        let summary = &self.summary;
        let mut all = Vec::from_iter(death::finding(summary));
        all.extend(self.time());
        all.extend(summary.devices.iter().take(NAMED_PLANES).map(device));
        all.extend(self.latencies.iter().map(|latencies| self.latency(latencies)));
        all.extend(self.slow_steps().iter().zip(1..).map(|(step, place)| slow(step, place, summary)));
        all.extend(memory::finding(summary));
        all.push(self.losses());
        all.extend(self.cautions());
        all
    }

    fn time(&self) -> Vec<Finding> {
        let planes = self.summary.planes.iter().filter(|plane| plane.program_ps > 0);
        let mut sentences: Vec<_> = planes.take(NAMED_PLANES).map(shares).collect();
        let unseen: f64 =
            self.summary.threads.iter().filter(|thread| !thread.has_spans).map(|thread| thread.share).sum();
        match sentences.first_mut() {
            None => sentences.push("No span in this profile takes any of a thread's time.".into()),
            Some(first) if unseen >= NOTABLE_SHARE => {
                *first += &format!(" Threads without spans had {} of the CPU time.", percent(unseen));
            }
            Some(_) => {}
        }
        sentences.into_iter().map(|text| Finding::new(Topic::Time, Tone::Plain, text)).collect()
    }

    fn latency(&self, latencies: &Latencies) -> Finding {
        let (mut count, mut picos) =
            (latencies.steps.len() as u64, [50, 99, 100].map(|percent| latencies.percentile_ps(percent)));
        if let Some((slowest, _)) = &self.slowest
            && slowest.health.whole_run.is_some()
            && let Some(steps) = slowest.steps.iter().find(|steps| label(&steps.name) == latencies.title)
        {
            (count, picos) = (steps.count, [steps.p50_ps, steps.p99_ps, steps.max_ps]);
        }
        let (title, [p50, p99, max]) = (name(&latencies.title), picos.map(time));
        let mut text = match count {
            1 => format!("{title} ran once and took {p50}, so there is no typical one to compare with."),
            // The 99th percentile of fewer is their longest.
            ..100 => format!("{title} ran {count} times, and took {p50} at the median and {max} at most."),
            _ => format!(
                "{title} ran {}, and took {p50} at the median, {p99} at p99 and {max} at most.",
                counted(count, "time")
            ),
        };
        if let Some(argument) = latencies.argument.as_ref().filter(|argument| argument.explained >= NOTABLE_ARGUMENT) {
            let scope = if argument.leaves_out_stalls { ", apart from the slowest few" } else { "" };
            text +=
                &format!(" {} explains {:.0}% of the spread{scope}.", name(&argument.key), 100.0 * argument.explained);
        }
        if self.stand_in.is_some() {
            text += " The profile has no steps, so this span stands in for them; --root names another.";
        }
        Finding::new(Topic::Latency, Tone::Plain, text)
    }

    pub(super) fn losses(&self) -> Finding {
        let health = &self.summary.health;
        let kept = counted(health.events, "event");
        let mut text = match health.lost_events {
            0 if health.are_losses_known => format!("The profile has {kept}, and none was lost."),
            0 => format!("The profile has {kept}. Its producer does not say whether any were lost."),
            lost if health.whole_run.is_some() => {
                format!("The profile has {kept} and lacks {}.", counted(lost, "lost event"))
            }
            lost => {
                format!("The profile has {kept} and lacks {}, so its figures are too low.", counted(lost, "lost event"))
            }
        };
        if health.clipped_spans > 0 {
            text += &format!(" The end of the capture cut off {}.", counted(health.clipped_spans, "open span"));
        }
        if health.overwritten_events > 0 {
            text += &format!(" The ring had overwritten {}.", counted(health.overwritten_events, "older event"));
        }
        health.joined.iter().for_each(|note| text += &format!(" {note}"));
        if let Some(coverage) = &health.coverage {
            text += &format!(" {coverage}");
        }
        Finding::new(
            Topic::Losses,
            if health.lost_events > 0 && health.whole_run.is_none() { Tone::Bad } else { Tone::Plain },
            text,
        )
    }

    fn cautions(&self) -> Vec<Finding> {
        let (health, program) = (&self.summary.health, self.summary.program.as_ref());
        let debug = program.is_some_and(|program| program.is_debug_build).then_some(crate::program::DEBUG_BUILD);
        let is_undecided = self.summary.vitals.is_empty() && self.slow_steps().iter().any(|step| step.cause.is_none());
        let warnings = debug
            .into_iter()
            .chain(is_undecided.then_some(NO_VITALS))
            .chain(health.warnings.iter().map(String::as_str));
        let errors = health.errors.iter().map(|error| (Tone::Bad, error.as_str()));
        cautions(errors.chain(warnings.map(|warning| (Tone::Warning, warning))).collect())
    }
}

/// The first few.
pub(super) fn cautions(all: Vec<(Tone, &str)>) -> Vec<Finding> {
    let more = all.len().checked_sub(NAMED_WARNINGS).filter(|&more| more > 0);
    let more =
        more.map(|more| (Tone::Plain, format!("The command's text has {}.", counted(more as u64, "more warning"))));
    let named = all.into_iter().take(NAMED_WARNINGS).map(|(tone, text)| (tone, quoted(text)));
    named.chain(more).map(|(tone, text)| Finding::new(Topic::Caution, tone, text)).collect()
}

fn shares(plane: &PlaneSummary) -> String {
    let is_host = plane.name.starts_with("/host:");
    let share = |&(ref span, picos): &(String, u128)| {
        let aside = if is_wait(span) { " (a wait)" } else { "" };
        format!("{} to {}{aside}", percent(picos as f64 / plane.program_ps as f64), name(span))
    };
    let named = listed(plane.outline.leaders.iter().map(share).collect()).replacen(" to ", " went to ", 1);
    let place = if is_host { "in the host's spans".into() } else { format!("on {}", name(&plane.name)) };
    format!("Of the {} {place}, {named}.", time(plane.program_ps))
}

fn device(device: &DeviceSummary) -> Finding {
    let share = |picos: u128| picos as f64 / device.window_ps.max(1) as f64;
    let (busy, window) = (percent(share(device.busy_ps)), time(device.window_ps));
    let waited = device.waiting_for_host_ps.map(share).filter(|&waited| waited >= NOTABLE_SHARE);
    let clause = waited.map(|waited| format!(", and waited for the host for {}", percent(waited)));
    let text = format!("{} was busy for {busy} of {window}{}.", name(&device.name), clause.unwrap_or_default());
    Finding::new(Topic::Devices, Tone::Plain, text)
}

pub(super) fn slow(step: &SlowStep, place: usize, summary: &Summary) -> Finding {
    let question = &summary.options.question;
    let title = name(step.title(question));
    let took = format!("{} {}", if step.is_clipped { "was still open after" } else { "took" }, time(step.duration_ps));
    let basis = question.per.as_ref().map(|key| format!(" for its {}", name(key))).unwrap_or_default();
    let mut text = match (step.typical_ps.map(time), step.excess_ps) {
        (None, _) => format!("{title} {took}, with no other to compare."),
        (Some(typical), 0) => format!("{title} {took}, no more than the typical {typical}{basis}."),
        (Some(typical), excess) => {
            format!("{title} {took}, which is {} over the typical {typical}{basis}.", time(excess))
        }
    };
    if let Some((own, typical)) =
        step.device_ps.zip(step.typical_device_ps).filter(|&(own, typical)| own / 5 > typical / 4)
    {
        text += &format!(" Its device time was {}, against {}.", time(own), time(typical));
    }
    match step.cause {
        Some(cause) => text += &format!(" {}", quoted(&format!("it was {}: {}", cause.word(), step.evidence))),
        // Without vitals it is the same for every step, and one note says it.
        None if step.excess_ps > 0 && !summary.vitals.is_empty() => text += &format!(" {}", quoted(&step.evidence)),
        None => {}
    }
    if let Some(culprit) = &step.culprit {
        let what = match culprit.relation {
            Relation::QueueWait => "The queue wait before ",
            Relation::QueuedBehind => "The queue wait behind ",
            _ => "The self time of ",
        };
        text += &format!(" {what}{} grew most, by {}.", name(&culprit.path), time(culprit.excess_ps));
    }
    Finding::new(Topic::Slow(place), Tone::Plain, text)
}
