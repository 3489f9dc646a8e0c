//! Explains the worst requests that a profile keeps of its whole run, and ranks them with those among its own events.

use std::cmp::Reverse;

use tracewright_model::internal::{Model, Step};
use tracewright_xplane::internal::is_screened;

use super::likeness::{Likeness, value_of};
use super::typical::{self, Contrast};
use super::waterfall::Waterfall;
use super::{SlowStep, SlowestOptions, explain};
use crate::sharing::shown_note;
use crate::whole_run::kept::{Kept, is_same_time};

/// Two profiles of one process agree on a moment to within this, even if the thread that made one was descheduled.
const SAME_MOMENT_NS: u64 = 20_000_000;

pub(super) type Explained = (SlowStep, Waterfall);

/// Adds the kept requests that the options select to `own`, which is a trigger and then by excess, and stays so.
/// `likeness` is that of the profile's own steps. Returns what the added ones warn of.
pub(super) fn add_to(
    own: &mut Vec<Explained>,
    kept: &[Kept],
    model: &Model<'_>,
    likeness: Option<&Likeness<'_>>,
    options: &SlowestOptions,
) -> Vec<String> {
    let (own_count, mut warnings) = (own.len(), Vec::new());
    for kept in kept {
        let Some(mut explained) = explain_one(kept, model, likeness, options) else { continue };
        let step = &mut explained.0;
        if step.start_ns < model.steps.steady_from_ns || step.excess_ps == 0 && options.steps.is_none() {
            continue;
        }
        let shown = |warning: &String| if is_screened(model.space) { shown_note(warning) } else { warning.clone() };
        let warning = kept.space.warnings().first().map(|warning| (step.start_ns, shown(warning)));
        match own[..own_count].iter_mut().find(|(own, _)| is_same(own, step)) {
            // A capture's budget may have run out in the middle of the request.
            Some(known)
                if (known.0.is_partly_overwritten || model.space.lost_events() > 0) && !step.is_partly_overwritten =>
            {
                step.is_trigger = known.0.is_trigger;
                *known = explained;
            }
            Some(_) => continue,
            None => own.push(explained),
        }
        warnings.extend(warning);
    }
    if own.len() > own_count {
        own.sort_by_key(|(step, _)| Reverse((step.is_trigger, step.excess_ps.max(step.device_excess_ps()))));
        own.truncate(options.top);
    }
    warnings.retain(|(start_ns, _)| own.iter().any(|(step, _)| step.start_ns == *start_ns));
    warnings.into_iter().map(|(_, warning)| warning).collect()
}

fn explain_one(
    kept: &Kept,
    keeper: &Model<'_>,
    likeness: Option<&Likeness<'_>>,
    options: &SlowestOptions,
) -> Option<Explained> {
    let (model, id) = kept.model(options)?;
    let step = &model.steps[id];
    let (kind, alike) = likeness.and_then(|likeness| likeness.peers_for(step, &model, keeper)).unwrap_or_default();
    let in_keeper = Contrast::new(step, alike);
    let mut peers: Vec<_> = model.steps.all.iter().filter(|peer| peer.kind() == step.kind() && peer.id != id).collect();
    peers.retain(|peer| kept.request.typical_starts_ns.contains(&(peer.start_ns as u64)));
    peers.retain(|peer| kind.is_none_or(|(key, value)| value_of(peer, key, &model).is_some_and(|own| own == value)));
    if options.question.per.is_some() {
        peers.retain(|peer| peer.answer.units.is_some());
    }
    peers.sort_by(|a, b| typical::cost(a).total_cmp(&typical::cost(b)));
    let mut contrast = Contrast { likeness: kind, ..Contrast::new(step, &peers) };
    // Its typical requests may all be of other kinds, or victims of the same incident. The profile's own events then say
    // what is typical of its own kind.
    let is_victim = |peer: &&Step| {
        model.steps.all.iter().any(|other| other.id != peer.id && other.nanos().contains(&peer.start_ns))
            && in_keeper.typical_ps.is_some_and(|typical_ps| peer.duration_ps / 2 > typical_ps)
    };
    if in_keeper.typical_ps.is_some() && contrast.median_peer().as_ref().is_none_or(is_victim) {
        contrast = Contrast { peers: &[], likeness: kind, ..in_keeper };
    }
    let mut explained = explain::all(&[contrast], &model, true).pop()?;
    explained.0.start_ns = explained.0.start_ns.saturating_add(kept.shift_ns);
    Some(explained)
}

fn is_same(own: &SlowStep, kept: &SlowStep) -> bool {
    own.name == kept.name
        && own.start_ns.abs_diff(kept.start_ns) <= SAME_MOMENT_NS
        // A request that was open as the ring was read may have ended before the kept ones were.
&& (is_same_time(own.duration_ps, kept.duration_ps) || own.is_clipped && own.arguments == kept.arguments)
}
