//! Weighs how much of the helpers' work was one request's, and sets the request's split against the typical one.
//!
//! A pool has no spans to say whom it works for. It is just as busy while one request has a long prompt as while
//! that request sleeps and others are served. What tells the two apart is how many others got done.

use std::ops::Range;

use tracewright_model::internal::Step;
use tracewright_model::internal::stretch::{length, overlap};
use tracewright_record::internal::vitals::{MAJOR_FAULTS, MINOR_FAULTS, PRESSURES};

use super::Case;
use super::crew::{Crew, typical};
use super::rules::Excess;
use super::split::{Split, Splitter};

/// The usual work of a request is measured over so many steps on either side of the slow one.
const NEIGHBOURS: usize = 50;
/// Of the helpers' work that is left over for one request: up to this much of a fair share is noise, and from
/// this much on the request had the helpers.
const FAIR_SHARES: Range<f64> = 0.4..0.65;
/// Among more requests than this, a fair share is too small to tell from noise.
const MOST_RIVALS: f64 = 3.0;
/// A request that computes on its own threads for this much of its time does not wait for a pool.
const SELF_SUFFICIENT: f64 = 0.8;
/// Helpers at less than this much of their usual pace may be no pool, but threads with work of their own.
const LEAST_PACE: f64 = 0.6;
/// Another request that takes this many times as long may be what kept the helpers busy.
const LONGER: f64 = 1.5;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    ThisRequest,
    OtherRequests,
    Unknown,
}

/// `has_more_work` says that an argument explains the request's time.
pub(super) fn weigh(case: &Case<'_>, crew: &Crew<'_>, has_more_work: bool) -> Excess {
    let split_peers = |splitter: &Splitter<'_>| -> Vec<_> {
        case.nearest_peers().iter().map(|peer| (splitter.split(peer, &[]), peer.scale)).collect()
    };
    let mut splitter = Splitter { case, crew, usual_share: 1.0 };
    let usual_share = typical(&split_peers(&splitter), |(split, _)| split.threads.share_granted());
    splitter.usual_share = if usual_share > 0.0 { usual_share } else { 1.0 };
    let peers = split_peers(&splitter);
    let own = splitter.split(&case.slow, if has_more_work { &[] } else { &case.suspects.held_up });
    let extra = |figure: &dyn Fn(&Split) -> f64| {
        (figure(&own) - typical(&peers, |(split, scale)| figure(split) * scale)).max(0.0)
    };

    let (computing, lost) = (extra(&|split| split.worked + split.helped), extra(&|split| split.lost));
    let helped = extra(&|split| split.helped).min(computing);
    let owner = if has_more_work { Owner::ThisRequest } else { owner_of_help(case, crew, &own, &peers) };
    let helped_if = |wanted| if owner == wanted { helped } else { 0.0 };
    let idle = extra(&|split| split.duration - split.worked - split.helped - split.lost);
    let (window, vitals) = (case.slow.window(), crew.vitals);
    let faults = |name| {
        let count = |window: &Range<i64>| vitals.process(name).at_most(window) / 1e9;
        (count(&window)
            - typical(case.nearest_peers(), |peer| vitals.process(name).during(&peer.window()) / 1e9 * peer.scale))
        .max(0.0)
    };
    let pressure = vitals.process(PRESSURES[0]);
    let sees_runnable_time =
        !crew.has_passing_helpers && vitals.threads.values().any(|thread| !thread.runnable.is_empty());
    let throttled = own.throttled.min(lost);
    Excess {
        total: case.excess_ns(),
        computing: computing - helped + helped_if(Owner::ThisRequest),
        descheduled: lost - throttled,
        throttled,
        waiting: idle + helped_if(Owner::OtherRequests),
        unclear: helped_if(Owner::Unknown),
        queued: case.queued_ns() + case.stolen_ns(),
        cpu: extra(&|split| split.threads.cpu),
        kernel: extra(&|split| split.threads.kernel),
        strangers_cpu: crew.strangers_cpu_ns(&window),
        usually_denied: 1.0 - splitter.usual_share,
        minor_faults: faults(MINOR_FAULTS),
        major_faults: faults(MAJOR_FAULTS),
        is_by_pool: own.helpers.wanted() > own.threads.wanted() / 2.0,
        was_starved: own.threads.share_granted() < splitter.usual_share / 2.0
            && own.threads.wanted() > 0.15 * case.excess_ns(),
        may_hide_starvation: !sees_runnable_time
            && (pressure.is_empty() || pressure.at_most(&window) >= length(&window) / 2.0),
        has_suspects: case.suspects.has_outsider,
        has_more_work,
    }
}

fn owner_of_help(case: &Case<'_>, crew: &Crew<'_>, own: &Split, peers: &[(Split, f64)]) -> Owner {
    // Linked work is known to be this request's, and the helpers work for whichever span is open.
    let by_rivals = if case.slow.anatomy.has_linked_stints { Owner::ThisRequest } else { owner_by_rivals(case, crew) };
    let own_cpu_part = case
        .typical_usage
        .map(|usage| usage.cpu_ps as f64 / 1000.0 / typical(peers, |(split, scale)| split.duration * scale));
    let is_self_sufficient = typical(peers, |(split, _)| split.worked / split.duration.max(1.0))
        .max(own_cpu_part.unwrap_or(0.0))
        >= SELF_SUFFICIENT;
    let pace = |split: &Split| split.helpers.wanted() / split.duration.max(1.0);
    let has_slowed =
        own.helpers.wanted() / own.open_to_helpers.max(1.0) < LEAST_PACE * typical(peers, |(split, _)| pace(split));
    match by_rivals {
        Owner::ThisRequest if is_self_sufficient || has_slowed => Owner::Unknown,
        owner => owner,
    }
}

/// Takes from the helpers' CPU time what the other requests in flight would usually need.
fn owner_by_rivals(case: &Case<'_>, crew: &Crew<'_>) -> Owner {
    let (own, window) = (case.slow.step, case.slow.window());
    let others: Vec<_> =
        case.model.steps.all.iter().filter(|step| step.series == own.series && step.id != own.id).collect();
    let rivals = others.iter().map(|step| overlap(&step.nanos(), &window)).sum::<f64>() / length(&window);
    let is_hog = |step: &&Step| {
        let has_run_longer = step.duration_ps as f64 >= LONGER * own.duration_ps as f64;
        has_run_longer && overlap(&step.nanos(), &window) >= length(&window) / 2.0
    };
    let [before, after] = [
        others.partition_point(|step| step.start_ns < window.start),
        others.partition_point(|step| step.start_ns < window.end),
    ];
    let earliest = others.get(before.saturating_sub(NEIGHBOURS)).map_or(window.start, |step| step.start_ns);
    let latest = others[..others.len().min(after + NEIGHBOURS)].last().map_or(window.end, |step| step.end_ns());

    let helpers = crew.helpers(&window);
    let cpu_ns = |stretch: &Range<i64>| {
        let unseen_ns = if crew.has_passing_helpers { crew.unseen(stretch).cpu_ns } else { 0.0 };
        helpers.iter().map(|helper| helper.free_cpu_ns(stretch)).sum::<f64>() + unseen_ns
    };
    let done = |within: &Range<i64>| {
        others.iter().map(|step| overlap(&step.nanos(), within) / length(&step.nanos()).max(1.0)).sum::<f64>()
    };
    let calm = [earliest..window.start, window.end..latest];
    let usual_ns = calm.iter().map(cpu_ns).sum::<f64>() / calm.iter().map(done).sum::<f64>().max(1.0);
    let left_over = 1.0 - usual_ns * done(&window) / cpu_ns(&window).max(1.0);
    match left_over * (rivals.min(MOST_RIVALS) + 1.0) {
        shares if shares <= FAIR_SHARES.start && rivals <= MOST_RIVALS => Owner::OtherRequests,
        shares if shares >= FAIR_SHARES.end && !others.iter().any(is_hog) => Owner::ThisRequest,
        _ => Owner::Unknown,
    }
}
