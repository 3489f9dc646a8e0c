//! Puts together all that is said of the slow steps.

use tracewright_model::internal::{Model, Step, is_clipped};
use tracewright_process::internal::parallel;

use super::cause::{Case, Examined};
use super::examine::{Examination, tied_stretches};
use super::excess::grown_paths;
use super::typical::{Contrast, median};
use super::waterfall::Waterfall;
use super::{Cause, Relation, SlowStep, Usage, growth, suspects};
use crate::arguments::arguments_as_text;

pub(super) fn all<'m>(slow: &[Contrast<'m>], model: &'m Model<'m>) -> Vec<(SlowStep, Waterfall)> {
    let examine = || {
        let mut examination = Examination::of(slow, model);
        (suspects::look(slow, &mut examination, model), examination)
    };
    let of_threads = || {
        let vitals = model.vitals().if_sampled();
        (model.samples(), vitals, if vitals.is_some() { tied_stretches(model) } else { Vec::new() })
    };
    let ((sightings, mut examination), (samples, vitals, tied)) =
        parallel::join(model.table.count(), examine, of_threads);
    let paths = &std::mem::take(&mut examination.paths).finish();
    let explain = |(comparison, sightings): (&Contrast<'_>, _)| {
        let &Contrast { step, typical_ps, excess_ps, .. } = comparison;
        let peers: Vec<_> = comparison
            .peers
            .iter()
            .map(|&peer| Examined { step: peer, anatomy: examination.anatomy(peer), scale: comparison.scale(peer) })
            .collect();
        let typical_usage = Usage::typical(peers.iter().map(|peer| Some(peer.anatomy.usage?.scaled(peer.scale))));
        let slow = Examined { step, anatomy: examination.anatomy(step), scale: 1.0 };
        let suspects = comparison.rank_suspects(sightings, model, paths);
        let case =
            Case { slow, peers: &peers, excess_ps, typical_usage, suspects: &suspects, model, paths, tied: &tied };
        let (verdict, is_computing_itself) = (case.judge(vitals), case.is_computing_itself());

        let (span, least_ps) = (model.span_of(step), if step.is_trigger { 0 } else { (excess_ps / 100).max(1) });
        let may_have_waited = matches!(verdict.cause, None | Some(Cause::Waiting | Cause::OffCpu));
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
            group: model.group_name(step.answer.group),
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
            is_clipped: is_clipped(&span.event()),
            is_partly_overwritten: step.is_partly_overwritten || slow.anatomy.has_partial_linked_work,
            usage: slow.anatomy.usage,
            typical_usage,
            cause: verdict.cause,
            evidence: verdict.evidence,
            waited_for: if may_have_waited { suspects.all } else { Vec::new() },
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
