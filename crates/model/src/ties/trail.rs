//! All that one step's work leads to.

use foldhash::{HashMap, HashSet};

use super::graph::Lead;
use super::{Graph, Owners};
use crate::ids::{SpanId, StepId};
use crate::steps::{Step, Steps};

/// The marked spans that one step's work leads to.
#[derive(Default)]
pub struct Trail {
    /// Each consumer, with its producer.
    pub links: HashMap<SpanId, SpanId>,
    /// Each poll and part, with its whole.
    pub parts: HashMap<SpanId, SpanId>,
}

/// Steps may share work, but the trail ends at another step of its name, and at work that only such a step asked for.
pub(crate) fn trail_of(step: &Step, steps: &Steps, graph: &Graph, owners: &Owners) -> Trail {
    let (mut trail, mut seen) = (Trail::default(), HashSet::default());
    if graph.is_empty() {
        return trail;
    }
    let is_peer =
        |other: Option<StepId>| other.is_some_and(|other| other != step.id && steps[other].series == step.series);
    let is_in_peer = |span: SpanId| is_peer(owners.step_around(span));
    let is_asked_for_by_peer = |consumer: SpanId| {
        let ownership = owners.of(consumer, steps);
        let is_asked_for = || graph.links.reaching(consumer).iter().any(|link| owners.step_around(link.from).is_some());
        ownership.is_tied && is_peer(ownership.step.map(|owner| owner.id)) && is_asked_for()
    };
    // Each span with whether it is inside the step.
    let mut pending = vec![(step.span, true)];
    while let Some((span, is_inside)) = pending.pop() {
        if !seen.insert(span) {
            continue;
        }
        let targets = |wanted| graph.targets(span).filter(move |&(lead, _)| lead == wanted).map(|(_, target)| target);
        for consumer in targets(Lead::Link) {
            if (is_inside || !is_asked_for_by_peer(consumer)) && !is_in_peer(consumer) {
                trail.links.entry(consumer).or_insert(span);
                pending.push((consumer, owners.step_around(consumer) == Some(step.id)));
            }
        }
        pending.extend(targets(Lead::Nesting).map(|child| (child, is_inside)));
        let adopted = &owners.adopted[owners.adopted.partition_point(|tie| tie.from < span)..];
        let adopted = adopted.iter().take_while(|tie| tie.from == span).map(|tie| tie.to);
        for part in targets(Lead::Tie).chain(adopted).filter(|&part| !is_in_peer(part)) {
            trail.parts.entry(part).or_insert(span);
            pending.push((part, is_inside));
        }
    }
    trail
}
