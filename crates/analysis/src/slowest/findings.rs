//! What the slowest steps show, in sentences.

use super::{PathExcess, Relation, SlowStep, Slowest, typical};
use crate::finding::{Finding, Topic, name, note, quoted};
use crate::open::crash;
use crate::summary::findings::latency;
use crate::text::{in_group_by, step_title, time};
use crate::{Question, selection};

/// A step is no slower than the others unless its excess is one part in so many of the typical time.
const NOTABLE_PARTS: u64 = 10;
/// Nor does it matter unless its excess is one part in so many of the greatest.
const PARTS_OF_THE_WORST: u64 = 1000;
const NO_VITALS: &str =
    "The profile has no vitals, so it cannot say whether a slow step computed, waited or lacked a CPU.";

impl Slowest {
    /// Each step that is slower than the noise explains and why, how long the steps took, and the warnings.
    pub fn findings(&self) -> Vec<Finding> {
        let is_step = |span: &str| self.steps.iter().any(|steps| steps.name == span);
        let mut all = Vec::from_iter(self.health.is_recovered.then(|| crash::finding(&self.open_spans, is_step)));
        all.extend(self.health.faults());
        all.extend(selection::finding(&self.selection, Vec::new(), self.health.is_screened));
        all.extend(self.findings_of_slow_steps());
        let has_spread = self.steps.iter().any(|steps| steps.count > 2);
        all.extend(latency::of_steps(&self.steps, &self.selection.question).into_iter().take(has_spread.into()));
        all.extend(self.health.cautions());
        all.extend(self.note_on_vitals());
        all
    }

    /// Whether a step gets a finding. One that was asked for by its number does.
    pub(crate) fn is_notable(&self, step: &SlowStep) -> bool {
        let least_ps = self.slowest.first().map_or(0, |worst| worst.excess_ps / PARTS_OF_THE_WORST).max(1);
        let is_slow =
            step.typical_ps.is_some_and(|typical_ps| step.excess_ps >= (typical_ps / NOTABLE_PARTS).max(least_ps));
        let is_asked_for = self.selection.steps.as_ref().is_some_and(|steps| steps.start() == steps.end());
        step.is_trigger || is_slow || step.device_excess_ps() > 0 || is_asked_for
    }

    /// Each with its place in the list of those, from 1.
    pub(crate) fn notable(&self) -> impl Iterator<Item = (&SlowStep, usize)> {
        self.slowest.iter().filter(|step| self.is_notable(step)).zip(1..)
    }

    pub(crate) fn findings_of_slow_steps(&self) -> Vec<Finding> {
        let all: Vec<_> = self.notable().map(|(step, place)| self.finding_of(step, place)).collect();
        if !all.is_empty() {
            return all;
        }
        let text = match self.slowest.first().and_then(|step| Some((step, step.typical_ps?))) {
            Some((step, typical_ps)) => format!(
                "No step stands out. The slowest, {}, took {}, against the typical {}.",
                name(step.title(&self.selection.question)),
                time(step.duration_ps),
                time(typical_ps)
            ),
            None if self.steps.iter().all(|steps| steps.count == 1) => {
                "No two steps have the same name, so there is no typical one to compare with.".into()
            }
            None => "No step took longer than the median of those with its name.".into(),
        };
        vec![Finding::new(Topic::Latency, text)]
    }

    pub(crate) fn note_on_vitals(&self) -> Option<Finding> {
        (!self.has_vitals && self.notable().any(|(step, _)| step.cause.is_none())).then(|| note(NO_VITALS))
    }

    pub(crate) fn finding_of(&self, step: &SlowStep, place: usize) -> Finding {
        let question = &self.selection.question;
        let title = name(step.title(question));
        let took =
            format!("{} {}", if step.is_clipped { "was still open after" } else { "took" }, time(step.duration_ps));
        let basis = question.per.as_ref().map(|key| format!(" for its {}", name(key))).unwrap_or_default();
        let mut text = match (step.typical_ps.map(time), step.excess_ps) {
            (None, _) => format!("{title} {took}, with no other to compare."),
            (Some(typical), 0) => format!("{title} {took}, which is no more than the typical {typical}{basis}."),
            (Some(typical), excess) => {
                format!("{title} {took}, which is {} over the typical {typical}{basis}.", time(excess))
            }
        };
        if let Some((own, typical)) = step.device_ps.zip(step.typical_device_ps)
            && step.device_excess_ps() > 0
        {
            text += &format!(" Its device time was {}, against the typical {}.", time(own), time(typical));
        }
        match step.cause {
            Some(cause) => text += &format!(" {}", quoted(&format!("it was {}: {}", cause.word(), step.evidence))),
            // Without vitals it is the same for every step, and one note says it.
            None if step.excess_ps > 0 && self.has_vitals => text += &format!(" {}", quoted(&step.evidence)),
            None => {}
        }
        if let Some(culprit) = &step.culprit {
            text += &step.sentences_on(culprit);
        }
        Finding::new(Topic::Slow(place), text)
    }
}

impl SlowStep {
    pub(crate) fn title(&self, question: &Question) -> String {
        let title = step_title(&self.name, self.number, &self.arguments);
        in_group_by(&title, self.group.as_deref(), self.grouped_by.as_deref().or(question.group_by.as_deref()))
    }

    /// It is 0 unless the step launched clearly more device work than is typical.
    pub(super) fn device_excess_ps(&self) -> u64 {
        let both = self.device_ps.zip(self.typical_device_ps);
        both.map_or(0, |(own, typical)| typical::clear_excess(own as f64, typical as f64))
    }

    fn sentences_on(&self, culprit: &PathExcess) -> String {
        let what = match culprit.relation {
            Relation::QueueWait => "The time in the queue for",
            Relation::QueuedBehind => "Of the work ahead of it,",
            Relation::Concurrent => "Of the work that held the workers,",
            Relation::Inside | Relation::Linked => "The self time of",
        };
        let mut text = format!(" {what} {} grew most, by {}.", name(&culprit.path), time(culprit.excess_ps));
        // Nothing ties other work to the step, so that is named and not blamed.
        if matches!(culprit.relation, Relation::Inside | Relation::QueueWait)
            && let Some(other) = self.paths_with(Relation::Concurrent).next()
            && other.excess_ps >= culprit.excess_ps / 2
        {
            text += &format!(" Meanwhile, elsewhere, {} grew by {}.", name(&other.path), time(other.excess_ps));
        }
        text
    }
}
