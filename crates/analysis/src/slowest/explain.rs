//! Puts together all that is said of the slow steps.

use super::cause::{Case, Examined};
use super::examine::Examination;
use super::excess::grown_paths;
use super::typical::{Comparison, median};
use super::waterfall::Waterfall;
use super::{Cause, Relation, SlowStep, Usage, growth, suspects};
use crate::question::Answers;
use crate::sampled::Samples;
use crate::timeline::{Owners, Step, arguments_as_text, is_clipped};
use crate::vitals::Vitals;

pub(super) fn all(
    slow: &[Comparison<'_>],
    vitals: Option<&Vitals<'_>>,
    samples: Option<&Samples>,
    owners: &Owners<'_>,
    answers: Option<&Answers<'_>>,
) -> Vec<(SlowStep, Waterfall)> {
    let slow_steps: Vec<_> = slow.iter().map(|slow| slow.step).collect();
    let mut steps: Vec<_> = slow.iter().flat_map(|slow| slow.peers).chain(&slow_steps).copied().collect();
    steps.sort_unstable_by_key(|step| (step.start_ns, step.anchor));
    steps.dedup_by_key(|step| step.anchor);
    let mut examination = Examination::of(&steps, slow, owners);
    let sightings = suspects::look(slow, &mut examination, owners);
    let Examination { anatomies, paths, tied, .. } = examination;
    let (path, survey) = (paths.finish(), owners.survey);

    let explain = |(comparison, sightings): (&Comparison<'_>, _)| {
        let &Comparison { step, typical_ps, excess_ps, .. } = comparison;
        let peers: Vec<_> = comparison
            .peers
            .iter()
            .map(|&peer| Examined { step: peer, anatomy: &anatomies[&peer.anchor], scale: comparison.scale(peer) })
            .collect();
        let typical_usage = Usage::typical(peers.iter().map(|peer| Some(peer.anatomy.usage?.scaled(peer.scale))));
        let slow = Examined { step, anatomy: &anatomies[&step.anchor], scale: 1.0 };
        let suspects = comparison.rank_suspects(sightings, owners, &path);
        let case = Case {
            slow,
            peers: &peers,
            excess_ps,
            typical_usage,
            suspects: &suspects,
            survey,
            path_of: &path,
            tied: &tied,
        };
        let (verdict, is_computing_itself) = (case.judge(vitals), case.is_computing_itself());

        let (anchor, least_ps) =
            (&survey.anchors[step.anchor], if step.is_trigger { 0 } else { (excess_ps / 100).max(1) });
        let may_have_waited = matches!(verdict.cause, None | Some(Cause::Waiting | Cause::OffCpu));
        let may_have_computed = verdict.cause != Some(Cause::Waiting);
        let samples = samples.filter(|_| excess_ps > 0);
        let functions =
            samples.filter(|_| may_have_computed).map(|samples| growth::functions(samples, &slow, &peers, excess_ps));
        let device_ps = |step: &Step, scale: f64| owners.device_ps(step).map(|picos| (picos as f64 * scale) as u64);
        let typical_device_ps = median(peers.iter().filter_map(|peer| device_ps(peer.step, peer.scale)));
        let mut explained = SlowStep {
            name: survey.steps.names[step.series as usize].into(),
            group: answers.and_then(|answers| answers.group_name(step.answer.group)),
            number: step.number,
            thread: survey.threads[anchor.thread as usize].name().into(),
            arguments: arguments_as_text(&[anchor.event]),
            start_ns: step.start_ns,
            duration_ps: step.duration_ps,
            typical_ps,
            excess_ps,
            device_ps: device_ps(step, 1.0),
            typical_device_ps: owners.device_ps(step).and(typical_ps).map(|_| typical_device_ps),
            is_trigger: step.is_trigger,
            is_clipped: is_clipped(&anchor.event),
            is_partly_overwritten: step.is_partly_overwritten || slow.anatomy.has_partial_linked_work,
            usage: slow.anatomy.usage,
            typical_usage,
            cause: verdict.cause,
            evidence: verdict.evidence,
            waited_for: if may_have_waited { suspects.all } else { Vec::new() },
            functions: functions.unwrap_or_default(),
            allocations: samples.map(|samples| growth::allocations(samples, &slow, &peers)).unwrap_or_default(),
            culprit: None,
            paths: Relation::ALL
                .into_iter()
                .flat_map(|relation| grown_paths(slow.anatomy, &peers, relation, least_ps, &path))
                .collect(),
        };
        explained.culprit = explained.blamed(is_computing_itself).cloned();
        let typical = comparison.median_peer().map(|peer| (&anatomies[&peer.anchor], peer.duration_ps));
        let waterfall = Waterfall::of(&explained, slow.anatomy, typical, &path);
        (explained, waterfall)
    };
    slow.iter().zip(sightings).map(explain).collect()
}
