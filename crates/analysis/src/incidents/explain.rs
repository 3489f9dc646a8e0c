//! Runs the full analysis on the worst members of the leading groups, within a budget.

use tracewright_model::internal::{Model, Step, is_clipped};
use tracewright_record::internal::SHORT_TEXT_BYTES;
use tracewright_xplane::Space;
use tracewright_xplane::internal::whole_run::kept_requests;

use super::cluster::{Cluster, MAX_WORST};
use super::from_events::{rooted_at, started_unix_ns};
use super::incident::{Diagnosis, Incident, Kind, Route};
use super::source::{Source, SourceId};
use crate::Slowest;
use crate::arguments::arguments_as_text;
use crate::slowest::{Cause, SlowStep};

/// So many groups are told in full, and their worst members are analysed whatever that costs.
pub(super) const LEADING_GROUPS: usize = 8;
/// Other members are analysed until so many bytes of files have been.
const BUDGET_BYTES: u64 = 256 << 20;
/// Even a small file counts for so much of the budget.
const LEAST_BYTES: u64 = 1 << 20;
/// A list and the events have one request's times by different readings of the clocks. They agree within this, and a
/// hundredth of its duration.
const CLOCKS_AGREE_NS: u64 = 50_000;
/// The wall clock may have been set between those readings.
const STARTS_AGREE_NS: u64 = 1_000_000_000;
/// A kept request is looked for among so many of `slowest`'s entries, and then among so many more.
const TOPS: [usize; 2] = [16, 1024];

/// `clusters` are costliest first. `load` gives a whole profile, or `None` if that cannot be read.
pub(super) fn worst_members(
    clusters: &mut [&mut Cluster],
    sources: &[Source],
    mut load: impl FnMut(SourceId) -> Option<Space>,
) {
    let (count, leading) = (clusters.len(), clusters.len().min(LEADING_GROUPS));
    let turns = |groups: std::ops::Range<usize>| {
        (0..MAX_WORST).flat_map(move |rank| groups.clone().map(move |group| (group, rank)))
    };
    let (mut spent_bytes, mut loaded) = (0_u64, None::<(SourceId, Option<Space>)>);
    for (group, rank) in turns(0..leading).chain(turns(leading..count)) {
        let worst = &mut clusters[group].worst;
        let is_owed = group < leading && rank == 0;
        let Some(incident) = worst.get_mut(rank) else { continue };
        for &source in &incident.sources {
            if incident.diagnosis.is_some() || !is_owed && spent_bytes >= BUDGET_BYTES {
                break;
            }
            spent_bytes = spent_bytes.saturating_add(sources[source].bytes.max(LEAST_BYTES));
            if loaded.as_ref().is_none_or(|&(known, _)| known != source) {
                // Only one profile is in memory at a time.
                drop(loaded.take());
                loaded = Some((source, load(source)));
            }
            if let Some((_, Some(space))) = &loaded
                && let Some((cause, route)) = diagnose(space, incident)
            {
                incident.diagnosis = Some(Diagnosis { cause, source, route });
            }
        }
    }
}

/// `None` if the profile lacks the incident's spans.
fn diagnose(space: &Space, incident: &Incident) -> Option<(Option<Cause>, Route)> {
    let own = among_events(space, incident);
    match own {
        Some((step, route)) if !step.is_partly_overwritten => Some((step.cause, route)),
        _ => among_kept(space, incident).or(own).map(|(step, route)| (step.cause, route)),
    }
}

fn among_events(space: &Space, incident: &Incident) -> Option<(SlowStep, Route)> {
    let started_ns = started_unix_ns(space);
    let model = Model::with_selection(space, &rooted_at(&incident.name)).ok()?;
    let start_error = |step: &Step| started_ns.saturating_add_signed(step.start_ns).abs_diff(incident.unix_ns);
    let is_match = |step: &&Step| {
        let is_as_long = match incident.kind {
            Kind::Hang => is_clipped(&model.span_of(step).event()),
            _ => (step.duration_ps / 1000).abs_diff(incident.duration_ns) <= tolerance_ns(incident),
        };
        is_as_long && start_error(step) <= STARTS_AGREE_NS && has_arguments_of(incident, &model, step)
    };
    let step = model.steps.all.iter().filter(is_match).min_by_key(|step| start_error(step))?;
    let (duration_ps, route) =
        (step.duration_ps, if step.is_trigger { Route::Ranked(0) } else { Route::Step(step.number) });
    drop(model);
    first_by(route, space, &incident.name, duration_ps).or_else(|| ranked(space, &incident.name, duration_ps))
}

fn among_kept(space: &Space, incident: &Incident) -> Option<(SlowStep, Route)> {
    let id = incident.identity?.id;
    let kept = kept_requests(space).find(|kept| kept.id == id)?;
    let trigger = Slowest::of(&Space::decode(kept.profile).ok()?).ok()?.slowest.into_iter().next()?;
    let (entry, route) = ranked(space, &incident.name, trigger.duration_ps)?;
    if route == Route::Ranked(0) {
        return Some((entry, route));
    }
    first_by(Route::Step(entry.number), space, &incident.name, entry.duration_ps).or(Some((entry, route)))
}

/// The first entry that a route gives, if that took so long. A program may give many steps one number.
fn first_by(route: Route, space: &Space, name: &str, duration_ps: u64) -> Option<(SlowStep, Route)> {
    let mut options = rooted_at(name);
    options.top = 1;
    if let Route::Step(number) = route {
        options.steps = Some(number..=number);
    }
    let first = Slowest::with_options(space, &options).ok()?.slowest.pop()?;
    (first.duration_ps == duration_ps).then_some((first, route))
}

/// The entry of `slowest --root` that took exactly so long.
fn ranked(space: &Space, name: &str, duration_ps: u64) -> Option<(SlowStep, Route)> {
    let mut options = rooted_at(name);
    for top in TOPS {
        options.top = top;
        let mut entries = Slowest::with_options(space, &options).ok()?.slowest;
        if let Some(place) = entries.iter().position(|entry| entry.duration_ps == duration_ps) {
            return Some((entries.swap_remove(place), Route::Ranked(place)));
        }
        if entries.len() < top {
            break;
        }
    }
    None
}

fn tolerance_ns(incident: &Incident) -> u64 {
    CLOCKS_AGREE_NS + incident.duration_ns / 100
}

/// Whether the step agrees with the incident on each key that both have. A list has only the start of a long value.
fn has_arguments_of(incident: &Incident, model: &Model<'_>, step: &Step) -> bool {
    let own = arguments_as_text(&[model.span_of(step)]);
    incident.arguments.iter().all(|(key, listed)| {
        let mut values = own.iter().filter(|(own_key, _)| own_key == key).map(|(_, value)| value).peekable();
        let may_be_cut = listed.len() > SHORT_TEXT_BYTES;
        values.peek().is_none()
            || values.any(|value| value == listed || may_be_cut && value.starts_with(listed.trim_end_matches('…')))
    })
}
