//! Puts together all that is said of the slow steps.

use std::collections::{BTreeMap, BTreeSet};

use tracewright_model::internal::stretch::{Intervals, shared};
use tracewright_model::internal::{Model, Step};
use tracewright_process::internal::parallel;

use super::cause::{Case, Examined};
use super::examine::{Examination, tied_stretches};
use super::excess::grown_paths;
use super::typical::{Contrast, median};
use super::waterfall::Waterfall;
use super::{Cause, Relation, SlowStep, Suspect, Usage, WaitedOn, growth, suspects};
use crate::arguments::arguments_as_text;

const LEAST_CALM_PEERS: usize = 2;

/// `is_excerpt` says that the profile is that of a kept request.
pub(super) fn all<'m>(slow: &[Contrast<'m>], model: &'m Model<'m>, is_excerpt: bool) -> Vec<(SlowStep, Waterfall)> {
    let examine = || {
        let mut examination = Examination::of(slow, model);
        (suspects::look(slow, &mut examination, model), examination)
    };
    let of_threads = || {
        let processes: BTreeSet<_> = slow.iter().map(|contrast| model.process_of(contrast.step)).collect();
        let in_flight_in = |&process: &u32| {
            let steps = model.steps.all.iter().filter(|step| model.process_of(step) == process);
            (process, steps.map(|step| (step.nanos(), step.id)).collect::<Intervals<_>>())
        };
        let tied = if processes.iter().any(|&process| model.vitals_of(process).if_sampled().is_some()) {
            tied_stretches(model)
        } else {
            vec![Vec::new(); model.table.threads.len()]
        };
        (model.samples(), tied, processes.iter().map(in_flight_in).collect::<BTreeMap<_, _>>())
    };
    let ((sightings, mut examination), (samples, tied, in_flight)) =
        parallel::join(model.table.count(), examine, of_threads);
    let paths = &std::mem::take(&mut examination.paths).finish();
    let with_spans = model.table.threads.iter().filter(|thread| thread.is_host() && thread.holds_spans());
    let (lines, tied, in_flight) = (&with_spans.map(|thread| (thread.os_id(), thread.id)).collect(), &tied, &in_flight);
    let explain = |(comparison, sightings): (&Contrast<'_>, _)| {
        let &Contrast { step, typical_ps, excess_ps, .. } = comparison;
        let peers: Vec<_> = comparison
            .peers
            .iter()
            .map(|&peer| Examined { step: peer, anatomy: examination.anatomy(peer), scale: comparison.scale(peer) })
            .collect();
        let typical_usage = Usage::typical(peers.iter().map(|peer| Some(peer.anatomy.usage?.scaled(peer.scale))));
        let slow = Examined { step, anatomy: examination.anatomy(step), scale: 1.0 };
        // Typical requests that ran during the slow one saw its threads misbehave too.
        let mut calm: Vec<_> =
            peers.iter().filter(|peer| shared(&peer.step.nanos(), &step.nanos()).is_empty()).copied().collect();
        if calm.len() < LEAST_CALM_PEERS {
            calm.clone_from(&peers);
        }
        let process = model.process_of(step);
        let is_in_process = |peer: &Examined<'_>| model.process_of(peer.step) == process;
        if calm.iter().filter(|peer| is_in_process(peer)).count() >= LEAST_CALM_PEERS {
            calm.retain(is_in_process);
        }
        let case = Case {
            slow,
            peers: &calm,
            excess_ps,
            typical_usage,
            model,
            paths,
            vitals: model.vitals_of(process),
            tied,
            lines,
            in_flight: &in_flight[&process],
            is_excerpt,
        };
        let (verdict, is_computing_itself) = (case.judge(), case.is_computing_itself());
        let suspects = if verdict.may_have_suspects() {
            comparison.rank_suspects(sightings, verdict.waited_on, model, paths)
        } else {
            Vec::new()
        };
        let is_for_another = verdict.cause == Some(Cause::Waiting)
            && !matches!(verdict.waited_on, Some(WaitedOn::Worker | WaitedOn::Device));
        // "Until request ended" would read as the step's own end.
        let is_another = |suspect: &&Suspect| suspect.path.to_string() != model.steps.name(step.series);
        let ending = suspects.first().filter(is_another).filter(|_| is_for_another && verdict.afterword.is_empty());
        let clause = ending.map(suspects::clause).unwrap_or_default();

        let (span, least_ps) = (model.span_of(step), if step.is_trigger { 0 } else { (excess_ps / 100).max(1) });
        let (mut functions, mut allocations) = (Vec::new(), Vec::new());
        if let Some(samples) = samples
            && excess_ps > 0
        {
            allocations = growth::allocations(samples, &model.paths().table, &slow, &peers);
            if verdict.cause != Some(Cause::Waiting) {
                functions = growth::functions(samples, &slow, &peers, excess_ps);
            }
        }
        let device_ps = |step: &Step, scale: f64| model.device_ps(step).map(|picos| (picos as f64 * scale) as u64);
        let typical_device_ps = median(peers.iter().filter_map(|peer| device_ps(peer.step, peer.scale)));
        let mut explained = SlowStep {
            name: model.steps.name(step.series).into(),
            group: comparison.likeness.map(|(_, value)| value.into()).or_else(|| model.group_name(step.answer.group)),
            grouped_by: comparison.likeness.map(|(key, _)| key.into()),
            number: step.number,
            thread: span.thread.name().into(),
            arguments: arguments_as_text(&[span]),
            start_ns: step.start_ns,
            duration_ps: step.duration_ps,
            typical_ps,
            excess_ps,
            device_ps: device_ps(step, 1.0),
            typical_device_ps: (model.device_ps(step).is_some() && typical_ps.is_some()).then_some(typical_device_ps),
            is_trigger: step.is_trigger,
            is_clipped: step.is_clipped,
            is_partly_overwritten: step.is_partly_overwritten || slow.anatomy.has_partial_linked_work,
            usage: slow.anatomy.usage,
            typical_usage,
            cause: verdict.cause,
            waited_on: verdict.waited_on,
            evidence: format!("{}{clause}{}", verdict.evidence, verdict.afterword),
            waited_for: suspects,
            functions,
            allocations,
            culprit: None,
            paths: Relation::ALL
                .into_iter()
                .flat_map(|relation| grown_paths(slow.anatomy, &peers, relation, least_ps, paths))
                .collect(),
        };
        explained.culprit = explained.blamed(is_computing_itself).cloned();
        let typical = comparison.median_peer().map(|peer| (examination.anatomy(peer), peer.duration_ps));
        let waterfall = Waterfall::of(&explained, slow.anatomy, typical, paths);
        (explained, waterfall)
    };
    slow.iter().zip(sightings).map(explain).collect()
}
