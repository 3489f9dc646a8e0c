//! The whole run of a process that has died: its last checkpoint, with the events that came after that.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::SystemTime;

use foldhash::HashMap;
use tracewright_record::internal::keys::{IS_STEP, LIFETIME, POLL_OF};
use tracewright_record::internal::{Address, Decoder, Event, Window, Word};
use tracewright_totals::internal::{Footing, NewPath, PathId, Paths, Scope};
use tracewright_xplane::internal::whole_run::{Checkpoint, FiledContent, Incident, Incidents, WholeRun};

use super::incidents::{MAX_LISTED, describe, unix_nanos};
use super::kinds::has_polls;
use super::limits::Limits;
use super::marks::contains;
use super::stored;
use super::trails::{Trails, TypicalTimes, Wanted};
use super::walk::Walk;

/// `started` is the start of `window` by the wall clock. `None` if the file has no checkpoint, as our older ones have
/// not. A file that `has_every_span` of its run needs none.
pub(crate) fn recover(
    chunks: &[Vec<Word>],
    window: &Window,
    started: SystemTime,
    has_every_span: bool,
) -> Option<WholeRun> {
    let decoder = |window: Window| Decoder::new(chunks.iter().map(Vec::as_slice).collect(), window);
    // Every event that is still in the file counts, even if its thread's history is not whole that far back.
    let everything = decoder(Window { horizons: HashMap::default(), ..window.clone() });
    let at_start = || Checkpoint { uncounted_starts: vec![0], uncounted_ends: vec![u64::MAX], ..Checkpoint::default() };
    let (mut checkpoint, mut kept_requests) = (has_every_span.then(at_start), Vec::new());
    for content in everything.messages.iter().filter_map(|message| FiledContent::of_message(message)) {
        match content {
            FiledContent::Checkpoint(later) => checkpoint = Some(later),
            FiledContent::KeptRequest(request) => kept_requests.push(request),
        }
    }
    kept_requests.sort_by_key(|request| Reverse(request.duration_ns));
    let Some(mut checkpoint) = checkpoint else {
        return (!kept_requests.is_empty()).then_some(WholeRun { totals: None, kept_requests, incidents: None });
    };
    let (mut totals, mut incidents) = (checkpoint.totals.take().unwrap_or_default(), checkpoint.incidents.take());
    let limits = Limits::from(checkpoint.limits_ns.clone());
    let mut paths = Paths::new(Scope::Everything(limits.reserved()), f64::INFINITY);
    let periods = stored::add_to(&mut paths, totals.paths);
    let over_limits = add_uncounted(everything, &checkpoint, &limits, &mut paths, unix_nanos(started));
    if let Some(incidents) = &mut incidents {
        add_incidents(incidents, over_limits);
        let undescribed = incidents.listed.iter().filter(|incident| incident.path.is_empty());
        let wanted: Vec<_> = undescribed.map(|incident| Wanted::bare(Address(incident.id))).collect();
        if !wanted.is_empty() {
            let mut typical_ns = TypicalTimes::default();
            for path in
                paths.ids().filter(|&path| limits.of_name(paths.name(path)).is_some() && !has_polls(path, &paths))
            {
                typical_ns.add(&paths, path, 1e-9);
            }
            let trails = Trails::find(decoder(window.clone()), None, &wanted, &typical_ns);
            let walk = Walk::through(decoder(window.clone()), &trails);
            describe(incidents.listed.iter_mut(), &mut incidents.ordinary, &trails, &walk);
        }
    }
    totals.paths = stored::of_paths(&paths, 1.0, periods);
    totals.lasted_ns = window.stop.nanos.saturating_sub(window.start.nanos);
    Some(WholeRun { totals: Some(totals), kept_requests, incidents })
}

/// Adds the events that the checkpoint lacks, and returns those of them that ended over their limits.
fn add_uncounted(
    decoder: Decoder<'_>,
    checkpoint: &Checkpoint,
    limits: &Limits,
    paths: &mut Paths,
    started_unix_ns: u64,
) -> Vec<Incident> {
    let is_uncounted = |Address(address): Address| {
        let runs_before = checkpoint.uncounted_starts.partition_point(|&start| start <= address);
        runs_before.checked_sub(1).and_then(|run| checkpoint.uncounted_ends.get(run)).is_some_and(|&end| address < end)
    };
    let (mut stacks, mut over_limits) = (HashMap::<u64, Vec<(Range<u64>, PathId)>>::default(), Vec::new());
    decoder.decode(&mut |event: &Event<'_>| {
        // Such an event is as a rule a log's message, which the totals leave out.
        if event.nanos.is_empty() && !event.has_literal_name {
            return;
        }
        let has = |wanted: &str| event.arguments().any(|(key, _)| key == wanted);
        let stack = stacks.entry(event.thread.number()).or_default();
        let (parent, footing) = if event.is_activity {
            (PathId::NONE, if has(LIFETIME) { Footing::Lifetime } else { Footing::Activity })
        } else {
            while stack.pop_if(|(outer, _)| !contains(outer, &event.nanos)).is_some() {}
            (stack.last().map_or(PathId::NONE, |&(_, path)| path), Footing::Nested)
        };
        let (name, is_literal, is_step) = (event.name, event.has_literal_name, has(IS_STEP));
        let path = paths.child(parent, NewPath { name, is_literal, footing, is_step, tracing_site: None });
        paths.get_mut(path).is_of_tracing |= has(POLL_OF);
        if !event.is_activity {
            stack.push((event.nanos.clone(), path));
        }
        if is_uncounted(event.address) {
            let duration_ns = event.nanos.end - event.nanos.start;
            paths.get_mut(path).recent.add(duration_ns, duration_ns as f64 / 1e9);
            if let Some(limit_ns) = limits.least_ns(|_, selector| event.is_selected_by(selector))
                && duration_ns > limit_ns
                && !event.is_clipped
                && !has(POLL_OF)
            {
                let (id, start_unix_ns) = (event.address.0, started_unix_ns.saturating_add(event.nanos.start));
                over_limits.push(Incident {
                    id,
                    name: name.into(),
                    start_unix_ns,
                    duration_ns,
                    limit_ns,
                    ..Incident::default()
                });
            }
        }
    });
    over_limits
}

fn add_incidents(incidents: &mut Incidents, more: Vec<Incident>) {
    incidents.count = incidents.count.saturating_add(more.len() as u64);
    incidents.total_ns = more.iter().map(|incident| incident.duration_ns).fold(incidents.total_ns, u64::saturating_add);
    incidents.listed.extend(more);
    incidents.listed.sort_by_key(|incident| Reverse(incident.duration_ns));
    incidents.listed.truncate(MAX_LISTED);
}
