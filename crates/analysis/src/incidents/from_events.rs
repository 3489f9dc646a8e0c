//! The incidents that no list has: the death of a process, and the trigger of an earlier release's snapshot.

use std::time::UNIX_EPOCH;

use tracewright_model::internal::{Model, Step, is_clipped, trigger_name};
use tracewright_record::internal::keys::REQUEST;
use tracewright_record::internal::keys::program::PROCESS;
use tracewright_xplane::Space;
use tracewright_xplane::internal::{counts_losses, fact, is_snapshot, lasted_nanos, thread_cpu};

use super::incident::{Diagnosis, Incident, Kind, Route};
use super::source::SourceId;
use crate::arguments::arguments_as_text;
use crate::open::OpenSpan;
use crate::slowest::SlowestOptions;
use crate::{Selection, Slowest, SpanPath};

/// So many requests of a profile stand for its ordinary ones.
const MAX_ORDINARY: usize = 32;
/// Each snapshot places its events on the wall clock anew. Two of them agree within this, and a thousandth of the time
/// between them.
const CLOCKS_AGREE_NS: u64 = 1_000_000;

/// An incident, with the arguments of some ordinary requests of its name.
#[derive(Debug)]
pub(super) struct Found {
    pub(super) incident: Incident,
    pub(super) ordinary: Vec<Vec<(String, String)>>,
}

/// Whether a profile's events may have an incident, going by its environment and by whether it has a list of them.
pub fn has_incidents_in_events(environment: &Space, has_list: bool) -> bool {
    // Only our profiles count their losses, and only a session has its threads' CPU times.
    let may_be_old_snapshot =
        || counts_losses(environment) && !is_snapshot(environment) && thread_cpu(environment).next().is_none();
    environment.is_recovered() || !has_list && fact(environment, PROCESS).is_none() && may_be_old_snapshot()
}

/// When the profile's time axis starts, since 1970.
pub(super) fn started_unix_ns(space: &Space) -> u64 {
    space.started().and_then(|started| started.duration_since(UNIX_EPOCH).ok()).map_or(0, |age| age.as_nanos() as u64)
}

/// The steps are the spans of this name.
pub(super) fn rooted_at(name: &str) -> SlowestOptions {
    let mut selection = Selection::default();
    selection.root = Some(name.into());
    selection.into()
}

/// `None` if no span triggered the snapshot.
pub(super) fn trigger(space: &Space, source: SourceId) -> Option<Found> {
    let mut options = rooted_at(trigger_name(space)?);
    options.top = 1;
    let model = Model::with_selection(space, &options).ok()?;
    let step = Slowest::of_model(&model, &options).ok()?.0.slowest.into_iter().find(|step| step.is_trigger)?;
    let grown = step.culprit.as_ref().or(step.paths.first());
    let incident = Incident {
        identity: None,
        kind: if step.is_clipped { Kind::Hang } else { Kind::Slow },
        path: grown.map_or_else(|| vec![step.name.clone()], |grown| names(&grown.path)),
        unix_ns: started_unix_ns(space).saturating_add_signed(step.start_ns),
        duration_ns: step.duration_ps / 1000,
        arguments: step.arguments,
        name: step.name,
        sources: vec![source],
        diagnosis: Some(Diagnosis { cause: step.cause, source, route: Route::Ranked(0) }),
    };
    Some(Found { ordinary: ordinary(&model, &incident.name), incident })
}

/// Whether the triggers of two snapshots from one host are one request.
pub(super) fn is_same_trigger(one: &Incident, other: &Incident) -> bool {
    let tolerance_ns = CLOCKS_AGREE_NS + one.duration_ns.max(other.duration_ns) / 1000;
    let is_open = one.kind == Kind::Hang || other.kind == Kind::Hang;
    // A request may gain arguments after it has hung.
    let has_all_of = |a: &Incident, b: &Incident| b.arguments.iter().all(|pair| a.arguments.contains(pair));
    one.unix_ns.abs_diff(other.unix_ns) <= tolerance_ns
        && (is_open || one.duration_ns.abs_diff(other.duration_ns) <= tolerance_ns)
        && one.name == other.name
        && (has_all_of(one, other) || has_all_of(other, one))
}

/// The death of a recovered ring's process. `is_watched` says whether a recorder had a limit for spans of a name.
pub(super) fn crash(space: &Space, source: SourceId, is_watched: impl Fn(&str) -> bool) -> Found {
    let model = Model::of(space);
    let mut incident = Incident {
        identity: None,
        kind: Kind::Crash,
        name: String::new(),
        unix_ns: started_unix_ns(space).saturating_add(lasted_nanos(space).unwrap_or(0)),
        duration_ns: 0,
        arguments: Vec::new(),
        path: Vec::new(),
        sources: vec![source],
        diagnosis: Some(Diagnosis { cause: None, source, route: Route::Summary }),
    };
    let steps: Vec<_> = model.steps.all.iter().filter(|step| is_clipped(&model.span_of(step).event())).collect();
    let is_step = |name: &str| steps.iter().any(|step| model.steps.name(step.series) == name);
    let place_of_request = |span: &OpenSpan| {
        span.path.names().into_iter().position(|name| name == REQUEST || is_watched(name) || is_step(name))
    };
    // A request in flight says more than a thread's main loop does, and a thread more than an async request's lifetime.
    let rank = |span: &OpenSpan| (place_of_request(span).is_some(), !span.is_activity, span.path.depth(), span.open_ps);
    let Some(deepest) = OpenSpan::all(&model).into_iter().max_by_key(rank) else {
        return Found { incident, ordinary: Vec::new() };
    };
    incident.path = names(&deepest.path);
    let place = place_of_request(&deepest);
    let open_ps = place.and_then(|place| deepest.outer_open_ps.get(place)).unwrap_or(&deepest.open_ps);
    incident.duration_ns = open_ps / 1000;
    incident.name = deepest.path.names()[place.unwrap_or(deepest.path.depth())].into();

    // Only the request's own arguments can be set against those of ordinary requests.
    drop(model);
    let Ok(model) = Model::with_selection(space, &rooted_at(&incident.name)) else {
        return Found { incident, ordinary: Vec::new() };
    };
    let mut requests = model.steps.all.iter().map(|step| model.span_of(step));
    if let Some(request) = requests.rfind(|span| span.thread.name() == deepest.thread && is_clipped(&span.event())) {
        incident.arguments = arguments_as_text(&[request]);
    }
    Found { ordinary: ordinary(&model, &incident.name), incident }
}

/// The arguments of the requests around the median.
fn ordinary(model: &Model<'_>, name: &str) -> Vec<Vec<(String, String)>> {
    let is_candidate = |step: &&Step| !step.is_trigger && model.steps.name(step.series) == name;
    let mut steps: Vec<_> = model.steps.all.iter().filter(is_candidate).collect();
    steps.sort_by_key(|step| step.duration_ps);
    let middle_half = &steps[steps.len() / 4..steps.len() - steps.len() / 4];
    let spans = middle_half.iter().step_by(middle_half.len().div_ceil(MAX_ORDINARY).max(1));
    let ended = spans.map(|step| model.span_of(step)).filter(|span| !is_clipped(&span.event()));
    ended.map(|span| arguments_as_text(&[span])).collect()
}

fn names(path: &SpanPath) -> Vec<String> {
    path.names().into_iter().map(String::from).collect()
}
