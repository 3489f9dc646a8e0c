//! The threads that work for requests without a link, as a pool's do. They are *helpers*.
//!
//! A thread is a helper only on evidence that its work starts and stops with requests: it rests when they do, or it
//! sleeps until another thread wakes it. One that has a span of its own, goes by a timer or keeps its pace is none.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use tracewright_model::internal::stretch::{Coverage, length, overlap};
use tracewright_model::internal::{Load, Sighting, Step, ThreadId, ThreadVitals};
use tracewright_record::internal::WaitKind;
use tracewright_record::internal::vitals::{CPU, KERNEL_CPU};

use super::crowd::Crowd;
use super::runtime::Runtime;
use super::{Case, Examined, MOST, covered};

/// A helper uses at least this much of a CPU during typical requests, and the threads that last no longer than one
/// request together use the second share.
const LEAST_HELP: f64 = 0.01;
const LEAST_PASSING_HELP: f64 = 0.1;
/// Helpers that are awake for this much of the time have work waiting.
const SATURATED: f64 = 0.85;
/// A thread that others wake has work of its own if it keeps this much of its pace while no request is open.
const SAME_PACE: f64 = 0.8;
/// Work is still seen this long before and after it happened, since samples are far apart.
const SAMPLING_SLACK_NS: i64 = 40_000_000;
/// A thread's pace and its cost for a request are measured within this time of the slow request, or ten times its own.
const NEIGHBOURHOOD_NS: i64 = 5_000_000_000;

pub(super) struct Pool<'p> {
    case: &'p Case<'p>,
    helpers: Vec<Member<'p>>,
    /// The threads that are busy during typical requests, and that nothing shows to be helpers or not to be.
    doubtful: Vec<Member<'p>>,
    /// If typical requests are helped by threads that are started for them: the threads that may be such.
    passing: Option<Vec<Member<'p>>>,
    /// The waits that helpers are in during typical requests.
    usual_waits: HashSet<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Member<'p> {
    pub(super) os_id: i64,
    pub(super) vitals: &'p ThreadVitals,
    /// The stretches in which it had a span open that is tied to some request, in order.
    tied: &'p [Range<i64>],
}

/// Whom the helpers worked for, once the requests ahead had ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    ThisRequest,
    OtherRequests,
    /// Other requests, which left no helper free.
    QueueAhead,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Helper,
    Bystander,
    Doubtful,
}

impl Member<'_> {
    /// What it did outside any request's spans.
    pub(super) fn free_load(&self, stretch: &Range<i64>) -> Load {
        let load = self.vitals.load(stretch);
        if load.wanted() > 0.0 {
            load.times(1.0 - covered(self.tied, stretch) / length(stretch).max(1.0))
        } else {
            load
        }
    }

    /// Whether it ran only around this window.
    fn is_passing(&self, window: &Range<i64>) -> bool {
        let ran = self.vitals.cpu.extent();
        window.start.saturating_sub(SAMPLING_SLACK_NS) <= ran.start
            && ran.end <= window.end.saturating_add(SAMPLING_SLACK_NS)
    }
}

impl<'p> Pool<'p> {
    /// `has_more_work` says that an argument explains the slow request's time. Threads that only such a request wakes help it.
    pub(super) fn of(case: &'p Case<'p>, runtime: &Runtime<'_>, has_more_work: bool) -> Self {
        let windows: Vec<_> = case.nearest_peers().iter().map(Examined::window).collect();
        let typical_ns = windows.iter().map(length).sum::<f64>().max(1.0);
        let has_spans_in_most = |thread: ThreadId| {
            case.peers.iter().filter(|peer| peer.anatomy.concurrent_threads.contains(&thread)).count()
                > case.peers.len() / 8
        };
        let mut pool =
            Self { case, helpers: Vec::new(), doubtful: Vec::new(), passing: None, usual_waits: HashSet::default() };
        let (mut passing, mut passing_ns) =
            (Vec::new(), windows.iter().map(|window| pool.unseen(window).cpu).sum::<f64>());
        let busy = Busy::around(case);
        let inline: HashSet<_> =
            case.model.steps.all.iter().filter(|step| step.is_inline).filter_map(|step| step.began_on).collect();
        for (&os_id, vitals) in case.vitals.own_threads().filter(|(_, thread)| !thread.is_profilers) {
            let member = Member { os_id, vitals, tied: case.tied_on(os_id) };
            // A worker that hands its work on to a pool uses little CPU time, and its spans show that it helps.
            let has_spans_within = case.lines.get(&os_id).copied().is_some_and(has_spans_in_most);
            if runtime.workers().any(|worker| worker == os_id) {
                pool.helpers.extend(runtime.does_requests_work().then_some(member));
                continue;
            }
            if inline.contains(&os_id) || case.is_on_its_own_work(os_id) {
                continue;
            }
            let cpu_ns = windows.iter().map(|window| member.free_load(window).cpu).sum::<f64>();
            let is_busy = cpu_ns >= LEAST_HELP * typical_ns || has_spans_within;
            if windows.iter().chain([&case.slow.window()]).any(|window| member.is_passing(window)) && !has_more_work {
                passing_ns += cpu_ns;
                passing.push(member);
            } else if is_busy || has_more_work {
                match if is_busy { standing(member, &busy, case) } else { Standing::Helper } {
                    _ if busy.has_another_job(member, case) => {}
                    Standing::Helper => pool.helpers.push(member),
                    Standing::Doubtful => pool.doubtful.push(member),
                    Standing::Bystander => {}
                }
            }
        }
        pool.passing = (passing_ns >= LEAST_PASSING_HELP * typical_ns || has_more_work).then_some(passing);
        // An argument that fits is evidence too.
        if has_more_work
            && pool.helpers.iter().all(|helper| helper.free_load(&case.slow.window()).cpu < case.excess_ns() / 4.0)
        {
            pool.helpers.append(&mut pool.doubtful);
        }
        // An idle helper may wait for the lock of its queue, whether or not a request is open.
        let is_usual = |seen: &&Sighting| {
            let is_during = |request: &Examined<'_>| {
                seen.nanos.start <= request.window().end && request.window().start <= seen.nanos.end
            };
            !case.slow.window().contains(&seen.nanos.start)
                && (case.vitals.waits[seen.wait].kind.is_lock() || case.peers.iter().any(is_during))
        };
        let seen = pool.helpers.iter().flat_map(|helper| &helper.vitals.sightings);
        pool.usual_waits = seen.filter(is_usual).map(|seen| seen.wait).collect();
        pool
    }

    /// The helpers of the request that has this window.
    pub(super) fn helpers(&self, window: &Range<i64>) -> Vec<Member<'p>> {
        let passing = self.passing.iter().flatten().filter(|member| member.is_passing(window));
        self.helpers.iter().chain(passing).copied().collect()
    }

    /// A pool that never rests looks like a thread with work of its own. It can be the first only if the requests stood
    /// still together, if the request `waits_as_usual` for another thread, or if the profile has too little to tell.
    pub(super) fn doubtful(&self, crowd: &Crowd<'_>, waits_as_usual: bool) -> &[Member<'p>] {
        let may_be_saturated = (waits_as_usual || !crowd.rivals.is_empty()) && !crowd.is_overtaken;
        let lacks_sightings = self.case.vitals.waits.iter().all(|wait| wait.kind == WaitKind::Unknown);
        if self.helpers.is_empty() && (may_be_saturated || lacks_sightings) { &self.doubtful } else { &[] }
    }

    /// A thread that never rests, and is stuck just while a request waits, has shown that it works for requests.
    pub(super) fn may_be_stuck(&self) -> &[Member<'p>] {
        &self.doubtful
    }

    /// For each nanosecond of a window, the load of helpers that were too short-lived to be sampled.
    pub(super) fn unseen_rate(&self, window: &Range<i64>) -> Load {
        self.passing.as_ref().map(|_| self.unseen(window).times(1.0 / length(window).max(1.0))).unwrap_or_default()
    }

    /// What the process used beyond the threads that were sampled.
    fn unseen(&self, stretch: &Range<i64>) -> Load {
        let vitals = self.case.vitals;
        let seen = vitals.own_threads().map(|(_, thread)| (thread.cpu.during(stretch), thread.user.during(stretch)));
        let (cpu_ns, user_ns) = seen.fold((0.0, 0.0), |sums, thread| (sums.0 + thread.0, sums.1 + thread.1));
        let cpu = (vitals.process(CPU).during(stretch) - cpu_ns).max(0.0);
        Load {
            cpu,
            kernel: (vitals.process(KERNEL_CPU).during(stretch) - (cpu_ns - user_ns)).clamp(0.0, cpu),
            runnable: 0.0,
        }
    }

    /// Whether a helper in this wait is held up, and is neither waiting for work nor doing its usual input and output.
    pub(super) fn is_stuck(&self, seen: &Sighting) -> bool {
        let kind = self.case.vitals.waits[seen.wait].kind;
        let is_long = !kind.is_lock() && length(&seen.nanos) >= self.case.excess_ns() / 2.0;
        !super::is_hand_off(kind) && (is_long || !self.usual_waits.contains(&seen.wait))
    }

    /// A pool is just as busy while one request has a long prompt as while that request sleeps and others are served. So
    /// the slow request is charged only the work that the others' progress does not explain.
    /// `stuck_ns` of its excess is explained by a helper that was stuck.
    pub(super) fn owner(&self, crowd: &Crowd<'_>, stuck_ns: f64) -> Owner {
        let (case, window) = (self.case, self.case.slow.window());
        if !crowd.is_overtaken {
            return if crowd.may_have_been_behind { Owner::Unknown } else { Owner::ThisRequest };
        }
        let helpers = self.helpers(&window);
        let load = |stretch: &Range<i64>| {
            helpers.iter().map(|helper| helper.free_load(stretch)).sum::<Load>()
                + self.unseen_rate(stretch).times(length(stretch))
        };
        let done = |within: &Range<i64>| {
            let others = case
                .in_flight
                .touching(within)
                .filter(|&(_, id)| id != case.slow.step.id && case.is_comparable(&case.model.steps[id]));
            others.map(|(nanos, _)| overlap(nanos, within) / length(nanos).max(1.0)).sum::<f64>()
        };
        // An excerpt has the other requests only where they overlap its own.
        let calm = if case.is_excerpt {
            case.nearest_peers().iter().map(Examined::window).collect()
        } else {
            let around = Busy::around(case).extent();
            vec![around.start..window.start, window.end..around.end]
        };
        let usual = calm
            .iter()
            .map(load)
            .sum::<Load>()
            .times((done(&window) + 1.0) / calm.iter().map(done).sum::<f64>().max(1.0));
        let (own, unexplained_ns) = (load(&window), (case.excess_ns() - stuck_ns).max(case.excess_ns() / 4.0));
        let more_work = (own.cpu - usual.cpu) * own.wanted() / own.cpu.max(1.0) / unexplained_ns;
        let is_saturated = !helpers.is_empty() && own.wanted() >= SATURATED * helpers.len() as f64 * length(&window);
        let is_hog = |step: &&Step| {
            step.duration_ps > case.slow.step.duration_ps && overlap(&step.nanos(), &window) >= length(&window) / 2.0
        };
        // Time without a CPU may be all that a helper has to show for this request.
        match (own.wanted() - usual.wanted()) / unexplained_ns {
            _ if is_saturated && more_work < MOST => Owner::QueueAhead,
            left_over if left_over <= 1.0 - MOST => Owner::OtherRequests,
            left_over if left_over >= MOST && !crowd.rivals.iter().any(is_hog) => Owner::ThisRequest,
            _ => Owner::Unknown,
        }
    }
}

/// The stretches near the slow request in which any request was open, in order.
struct Busy {
    /// What counts as near.
    near: Range<i64>,
    open: Vec<Range<i64>>,
    /// Those in which a slow request was, which say nothing of how threads usually behave.
    abnormal: Vec<Range<i64>>,
}

impl Busy {
    fn around(case: &Case<'_>) -> Self {
        let window = case.slow.window();
        let reach = NEIGHBOURHOOD_NS.max((10.0 * length(&window)) as i64);
        let near = window.start.saturating_sub(reach)..window.end.saturating_add(reach);
        let mut open = Vec::from_iter(case.in_flight.touching(&near).map(|(nanos, _)| nanos));
        open.reverse();
        let merged = |least_ns: f64| {
            let (long, mut coverage) = (open.iter().filter(|nanos| length(nanos) >= least_ns), Coverage::default());
            long.map(|nanos| coverage.add(nanos)).filter(|new| !new.is_empty()).collect()
        };
        let typical_ns = length(&window) - case.excess_ns();
        Self {
            near,
            open: merged(0.0),
            abnormal: merged((2.0 * typical_ns + SAMPLING_SLACK_NS as f64 / 2.0).min(length(&window))),
        }
    }

    fn extent(&self) -> Range<i64> {
        self.open.first().zip(self.open.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }

    /// Whether a thread worked through the slow request and on through a pause in the requests, as one of a shared pool
    /// does that has a long job from elsewhere. A pool that spins before it sleeps does so around typical requests too.
    fn has_another_job(&self, member: Member<'_>, case: &Case<'_>) -> bool {
        let samples = case.vitals.process(CPU);
        let works_through = |window: Range<i64>| {
            let sampled = samples.between_samples(&window);
            let before =
                samples.between_samples(&(sampled.start.saturating_sub(SAMPLING_SLACK_NS)..sampled.start)).start;
            let after = samples.between_samples(&(sampled.end..sampled.end.saturating_add(SAMPLING_SLACK_NS))).end;
            let middle = window.start.midpoint(window.end);
            [(before..sampled.start, before..middle), (sampled.end..after, middle..after)].iter().any(
                |(beside, job)| {
                    let pause_ns = length(beside) - covered(&self.open, beside);
                    let asleep_ns = length(beside) - member.vitals.load(beside).wanted();
                    pause_ns > (1.0 - SATURATED) * length(beside)
                        && asleep_ns < pause_ns / 4.0
                        && member.vitals.seen_during(job).next().is_none()
                },
            )
        };
        let peers = case.nearest_peers();
        !case.is_excerpt
            && works_through(case.slow.window())
            && (peers.iter().filter(|peer| works_through(peer.window())).count() as f64) < MOST * peers.len() as f64
    }

    /// A thread's pace while no request is open, over its pace while one is. Each sample has some of both, so the two are
    /// fitted by least squares. `None` if the samples have too little time without requests to tell.
    fn resting_pace(&self, member: Member<'_>, within: &Range<i64>, case: &Case<'_>) -> Option<f64> {
        let [mut busy_busy, mut busy_rest, mut rest_rest, mut busy_work, mut rest_work] = [0.0; 5];
        for period in case.vitals.process(CPU).periods(within).filter(|period| covered(&self.abnormal, period) == 0.0) {
            let (busy, work) = (covered(&self.open, &period), member.vitals.load(&period).wanted());
            let rest = length(&period) - busy;
            (busy_busy, busy_rest, rest_rest) =
                (busy_busy + busy * busy, busy_rest + busy * rest, rest_rest + rest * rest);
            (busy_work, rest_work) = (busy_work + busy * work, rest_work + rest * work);
        }
        let determinant = busy_busy * rest_rest - busy_rest * busy_rest;
        let (at_work, at_rest) =
            (rest_rest * busy_work - busy_rest * rest_work, busy_busy * rest_work - busy_rest * busy_work);
        (determinant > busy_busy * (SAMPLING_SLACK_NS as f64 / 2.0).powi(2)).then(|| at_rest / at_work.max(1.0))
    }
}

fn standing(member: Member<'_>, busy: &Busy, case: &Case<'_>) -> Standing {
    let (during, window) = (busy.extent(), case.slow.window());
    let mut seen = HashMap::<bool, usize>::default();
    for sighting in member.vitals.sightings.iter().filter(|seen| !window.contains(&seen.nanos.start)) {
        match case.vitals.waits[sighting.wait].kind {
            WaitKind::Unknown | WaitKind::Page => {}
            kind => *seen.entry(kind.is_lock() || kind == WaitKind::Events).or_default() += 1,
        }
    }
    let is_woken_by_others = seen.contains_key(&true);
    let pace = |within: &Range<i64>| busy.resting_pace(member, within, case).filter(|_| !case.is_excerpt);
    // A pool's thread that sleeps too briefly to be seen still sleeps for a fair part of the requests.
    let requests = case.in_flight.touching(&member.vitals.sleeps.extent()).count().max(8) as f64;
    let sleeps_often = member.vitals.sleeps.during(&member.vitals.sleeps.extent()) / 1e9 >= requests / 4.0;
    match pace(&during) {
        _ if !is_woken_by_others && seen.contains_key(&false) => Standing::Bystander,
        // The fit can be far off, and a thread with work of its own keeps about the same pace.
        Some(pace) if (SAME_PACE..=1.0 / MOST).contains(&pace) || pace >= MOST && !is_woken_by_others => {
            Standing::Bystander
        }
        Some(pace) if pace <= 1.0 - MOST => Standing::Helper,
        _ if is_woken_by_others || sleeps_often => Standing::Helper,
        // The time before the first request may have had a warm-up in it, so it comes last. A ring has lost requests there.
        _ if case.model.space.overwritten_events() == 0
            && pace(&(busy.near.start..during.end)).is_some_and(|pace| pace >= MOST) =>
        {
            Standing::Bystander
        }
        _ => Standing::Doubtful,
    }
}
