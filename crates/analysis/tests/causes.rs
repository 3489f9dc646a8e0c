//! Made-up servers with a pool that has no spans. Each fault is planted under each way of writing a request.

mod common;

use std::ops::Range;

use common::*;
use tracewright_analysis::Slowest;
use tracewright_analysis::slowest::{Cause, SlowStep, SlowestOptions, WaitedOn};
use tracewright_record::internal::vitals::{CPU, KERNEL_CPU, MINOR_FAULTS, THROTTLED};
use tracewright_record::internal::{Sample, Subject};
use tracewright_xplane::internal::{add_vital, set_thread_id};
use tracewright_xplane::{LineBuilder, Space, SpaceBuilder, Value};

const HANDLER: u64 = 100;
const ENGINE: u64 = 101;
const LOADER: u64 = 102;
const POOL: [u64; 2] = [200, 201];

/// A request comes every second and takes 100 ms. The slow one has 400 ms more in its middle.
const REQUESTS: u64 = 12;
const SLOW: u64 = 7;
const STALL: Range<u64> = 7050..7450;

/// What a thread or the process does in a stretch of milliseconds. Each figure is a rate.
#[derive(Default)]
struct Kernel {
    /// The thread, the stretch, and the time in user code, in the kernel and runnable.
    threads: Vec<(u64, Range<u64>, [f64; 3])>,
    process: Vec<(&'static str, Range<u64>, f64)>,
}

impl Kernel {
    fn run_pool(&mut self, millis: Range<u64>, rates: [f64; 3]) {
        self.threads.extend(POOL.map(|thread| (thread, millis.clone(), rates)));
    }

    fn sample(&self, builder: &mut SpaceBuilder, period: usize) {
        for at in (0..=1000 * REQUESTS).step_by(period) {
            let part = |millis: &Range<u64>| {
                millis.end.min(at + period as u64).saturating_sub(millis.start.max(at)) as f64 / period as f64
            };
            let mut add = |subject, track: &str, value| {
                add_vital(builder, &Sample { track, units: "CPUs", nanos: at * MILLI, value, subject });
            };
            let (mut cpu, mut kernel_cpu) = (0.0, 0.0);
            for id in [HANDLER, ENGINE, LOADER, POOL[0], POOL[1]] {
                let own = || self.threads.iter().filter(|(thread, ..)| *thread == id);
                let [user, kernel, runnable] =
                    [0, 1, 2].map(|index| own().map(|(_, millis, rates)| rates[index] * part(millis)).sum::<f64>());
                for (measure, rate) in [("cpu", user + kernel), ("user", user), ("runnable", runnable)] {
                    add(Subject::Thread, &format!("{measure} {id} thread"), rate);
                }
                (cpu, kernel_cpu) = (cpu + user + kernel, kernel_cpu + kernel);
            }
            add(Subject::Process, CPU, cpu);
            add(Subject::Process, KERNEL_CPU, kernel_cpu);
            for track in [MINOR_FAULTS, THROTTLED] {
                let own = self.process.iter().filter(|(name, ..)| *name == track);
                add(Subject::Process, track, own.map(|(_, millis, rate)| rate * part(millis)).sum());
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Step,
    Span,
    ActivityWithLink,
    AsyncSpanWithLink,
}

const SHAPES: [Shape; 4] = [Shape::Step, Shape::Span, Shape::ActivityWithLink, Shape::AsyncSpanWithLink];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Sleep,
    SleepDuringAnotherJob,
    SleepingHolder,
    ComputingHolder,
    Neighbour,
    Quota,
    LongPrompt,
    SlowKernel,
    Storm,
    HalfAndHalf,
}

fn thread<'b>(builder: &'b mut SpaceBuilder, id: u64, name: &str) -> LineBuilder<'b> {
    let mut line = builder.host_plane().line(id, name);
    set_thread_id(&mut line, Some(id));
    line
}

fn add_request(builder: &mut SpaceBuilder, shape: Shape, n: u64, nanos: Range<u64>, tokens: u64) {
    let fields = [("id", Value::Uint(n)), ("tokens", Value::Uint(tokens))];
    let with = |marks: &[(&'static str, Value<'static>)]| [&fields, marks].concat();
    let Range { start, end } = nanos;
    match shape {
        Shape::Step => thread(builder, ENGINE, "engine").add_event("request", nanos, with(&step(n))),
        Shape::Span => thread(builder, ENGINE, "engine").add_event("request", nanos, fields),
        Shape::ActivityWithLink => {
            let marks = [&produces(n)[..], &[("_produced_after_ns", Value::Uint(0))]].concat();
            builder.host_plane().activity_line(HANDLER, "handler").add_event("request", nanos, with(&marks));
        }
        Shape::AsyncSpanWithLink => {
            builder.host_plane().activity_line(HANDLER, "handler").add_event("request", nanos, with(&lifetime(n)));
            let mut handler = thread(builder, HANDLER, "handler");
            handler.add_event("request", start..start + 1000, with(&poll_of(n)));
            handler.add_event("submit", start..start + 500, produces(n));
            handler.add_event("request", end - 1000..end, with(&poll_of(n)));
        }
    }
    let links = consumes(n).into_iter().filter(|_| !matches!(shape, Shape::Step | Shape::Span));
    thread(builder, ENGINE, "engine").add_event("forward", start + 2000..end - 2000, links);
}

/// `period` is the time between samples of vitals in milliseconds, if there are any.
fn server(shape: Shape, fault: Fault, period: Option<usize>) -> Space {
    build(|builder| {
        let mut kernel = Kernel::default();
        for n in 0..REQUESTS {
            let (start, stall) = (1000 * n, if n == SLOW { STALL.end - STALL.start } else { 0 });
            let tokens = if n == SLOW && fault == Fault::LongPrompt { 100 } else { 20 };
            add_request(builder, shape, n, millis(start..start + 100 + stall), tokens);
            for half in [start..start + 50, start + 50 + stall..start + 100 + stall] {
                thread(builder, ENGINE, "engine").add_event("layer", millis(half.start + 1..half.end - 1), []);
                kernel.run_pool(half, [1.0, 0.0, 0.0]);
            }
        }
        match fault {
            Fault::Sleep => {}
            Fault::SleepDuringAnotherJob => {
                kernel.threads.extend([6700..7000, STALL, 7500..7800].map(|job| (POOL[0], job, [1.0, 0.0, 0.0])));
            }
            Fault::SleepingHolder | Fault::ComputingHolder => {
                let held = STALL.start - 20..STALL.end;
                let mut loader = thread(builder, LOADER, "loader");
                loader.add_event("swap adapter", millis(held.clone()), [("name", "fr".into())]);
                loader.add_event("read", millis(held.start + 1..held.end), []);
                kernel.threads.push((LOADER, held, [f64::from(fault == Fault::ComputingHolder), 0.0, 0.0]));
                // These were open during the wait too, and did not end as it did.
                thread(builder, 300, "early").add_event("flush", millis(STALL.start..STALL.end - 150), []);
                thread(builder, 301, "late").add_event("scrape", millis(STALL.start..STALL.end + 150), []);
            }
            Fault::Neighbour => kernel.run_pool(STALL, [0.1, 0.0, 0.9]),
            Fault::Quota => {
                kernel.run_pool(STALL, [0.1, 0.0, 0.9]);
                kernel.process.push((THROTTLED, STALL, 1.8));
            }
            Fault::LongPrompt | Fault::SlowKernel => kernel.run_pool(STALL, [1.0, 0.0, 0.0]),
            Fault::Storm => {
                kernel.run_pool(STALL, [0.2, 0.8, 0.0]);
                kernel.process.push((MINOR_FAULTS, STALL, 500_000.0));
            }
            Fault::HalfAndHalf => kernel.run_pool(STALL.start..STALL.start + 200, [1.0, 0.0, 0.0]),
        }
        period.into_iter().for_each(|period| kernel.sample(builder, period));
    })
}

fn slowest(space: &Space) -> Slowest {
    let mut options = SlowestOptions::default();
    options.root = Some("request".into());
    Slowest::with_options(space, &options).unwrap()
}

fn verdict(shape: Shape, fault: Fault, period: Option<usize>) -> SlowStep {
    let slow = slowest(&server(shape, fault, period)).slowest.remove(0);
    assert_eq!((slow.number, slow.excess_ps), (SLOW as i64, 400_000 * MILLI), "{shape:?} {fault:?}");
    slow
}

#[test]
fn each_fault_has_its_cause_and_evidence_however_the_request_is_written() {
    let waited = "no thread worked for it for 400 ms of the 400 ms excess";
    let computed = "the pool was on the CPU for 400 ms of the 400 ms excess";
    for (fault, cause, evidence) in [
        (Fault::SleepDuringAnotherJob, Cause::Waiting, waited.into()),
        (Fault::Sleep, Cause::Waiting, waited.into()),
        (Fault::SleepingHolder, Cause::Waiting, format!("{waited}, until swap adapter > read ended")),
        (Fault::ComputingHolder, Cause::Waiting, format!("{waited}, until swap adapter > read ended")),
        (
            Fault::Neighbour,
            Cause::Descheduled,
            "the pool was runnable but off the CPU for 360 ms of the 400 ms excess".into(),
        ),
        (Fault::Quota, Cause::Throttled, "its cgroup had used up its CPU quota for 360 ms of the 400 ms excess".into()),
        (Fault::SlowKernel, Cause::Computing, computed.into()),
        (
            Fault::LongPrompt,
            Cause::Computing,
            format!("{computed}; it had 5× the usual tokens, at the usual cost for each"),
        ),
        (
            Fault::Storm,
            Cause::FaultingPages,
            format!("{computed}, 80% of it in the kernel, with 200000 more page faults than usual"),
        ),
    ] {
        for shape in SHAPES {
            let slow = verdict(shape, fault, Some(10));
            assert_eq!((slow.cause, &slow.evidence), (Some(cause), &evidence), "{shape:?} {fault:?}");
            // Samples that do not line up with the request's edges blur the figures, and not the cause.
            assert_eq!(verdict(shape, fault, Some(37)).cause, Some(cause), "{shape:?} {fault:?}");
        }
    }
}

#[test]
fn on_a_machine_that_is_always_busy_time_in_its_queue_is_not_called_time_on_the_cpu() {
    let space = build(|builder| {
        let mut kernel = Kernel::default();
        for n in 0..REQUESTS {
            let served = 1000 * n..1000 * n + if n == SLOW { 500 } else { 100 };
            add_request(builder, Shape::Span, n, millis(served.clone()), 20);
            kernel.run_pool(served, [0.25, 0.0, 0.75]);
        }
        kernel.sample(builder, 10);
    });
    let SlowStep { cause, evidence, .. } = slowest(&space).slowest.remove(0);
    let expected = "the pool was on the CPU or queuing for it for 400 ms of the 400 ms excess; \
                    even typical requests get only 25% of the CPU time that they want";
    assert_eq!((cause, &*evidence), (Some(Cause::Computing), expected));
}

#[test]
fn only_the_span_that_ended_with_the_wait_is_a_suspect() {
    for shape in SHAPES {
        let slowest = slowest(&server(shape, Fault::ComputingHolder, Some(10)));
        let suspects = slowest.slowest[0].waited_for.iter().map(|suspect| suspect.path.to_string());
        assert_eq!(suspects.collect::<Vec<_>>(), ["swap adapter > read"], "{shape:?}");
        let line = "suspect: swap adapter > read, open for 401 ms of the wait, on loader; name = fr\n";
        assert!(slowest.to_string().contains(line), "{slowest}");
        assert!(verdict(shape, Fault::Sleep, Some(10)).waited_for.is_empty());
    }
}

#[test]
fn there_is_no_cause_where_the_evidence_does_not_decide() {
    for shape in SHAPES {
        for (fault, period, why) in [
            (Fault::HalfAndHalf, Some(10), "of the 400 ms excess, it spent 200 ms on the CPU, 200 ms waiting"),
            (Fault::Neighbour, Some(1000), "the excess is too short for the samples"),
            (Fault::Neighbour, None, "the profile has no vitals"),
        ] {
            let SlowStep { cause, evidence, .. } = verdict(shape, fault, period);
            assert_eq!(cause, None, "{shape:?} {fault:?}: {evidence}");
            assert!(evidence.starts_with("the evidence does not decide") && evidence.contains(why), "{evidence}");
        }
    }
}

#[test]
fn a_request_in_a_queue_waited_for_the_one_that_had_the_engine() {
    let space = build(|builder| {
        let mut kernel = Kernel::default();
        for n in 0..REQUESTS {
            let (arrives, served, tokens) = match n {
                SLOW => (7000, 7000..7600, 120),
                8 => (7200, 7600..7700, 20),
                _ => (1000 * n, 1000 * n..1000 * n + 100, 20),
            };
            let fields = [("id", Value::Uint(n)), ("tokens", Value::Uint(tokens)), ("_produced_after_ns", 0.into())];
            let mut requests = builder.host_plane().activity_line(HANDLER, "handler");
            requests.add_event("request", millis(arrives..served.end), fields.into_iter().chain(produces(n)));
            thread(builder, ENGINE, "engine").add_event("prefill", millis(served.clone()), consumes(n));
            kernel.run_pool(served, [1.0, 0.0, 0.0]);
        }
        kernel.sample(builder, 10);
    });
    let slowest = slowest(&space);
    let [long, queued] = &*slowest.slowest else { panic!("{slowest}") };
    assert_eq!([long.cause, queued.cause], [Some(Cause::Computing), Some(Cause::Waiting)], "{slowest}");
    assert_eq!(queued.evidence, "it was queued behind 1 request for 400 ms of the 400 ms excess, until prefill ended");
    let suspects: Vec<_> = queued.waited_for.iter().map(|suspect| suspect.path.to_string()).collect();
    assert_eq!(suspects, ["prefill", "request"]);
    assert_eq!(queued.waited_for[1].arguments[0], ("id".into(), "7".into()));
}

#[test]
fn requests_that_wait_for_one_stalled_batch_do_not_suspect_each_other() {
    let space = build(|builder| {
        for n in 0..REQUESTS {
            let (start, end) = (1000 * n, 1000 * n + if n == SLOW { 500 } else { 100 });
            // The third request of each round comes too late for the first batch.
            for (handler, answered) in [(0, end + 1), (1, end + 2), (2, end + 12)] {
                let mut line = thread(builder, 400 + handler, "handler");
                line.add_event("request", millis(start..answered), []);
                line.add_event("enqueue", millis(start..start + 1), produces(3 * n + handler));
                line.add_event("await reply", millis(start + 1..answered), []);
            }
            let mut engine = thread(builder, ENGINE, "engine");
            engine.add_event("batch", millis(start + 2..end), [consumes(3 * n), consumes(3 * n + 1)].concat());
            engine.add_event("batch", millis(end..end + 10), consumes(3 * n + 2));
        }
    });
    let slowest = slowest(&space);
    let first_suspects = slowest.slowest.iter().map(|slow| slow.waited_for.first().map(|first| first.path.to_string()));
    assert_eq!(first_suspects.collect::<Vec<_>>(), [Some("batch".into()), None, None], "{slowest}");
    assert!(!slowest.to_string().contains("suspect: request > await reply"), "{slowest}");
}

#[test]
fn a_summary_lists_the_vitals_of_the_process_apart_from_counters() {
    let summary = tracewright_analysis::Summary::of(&server(Shape::ActivityWithLink, Fault::Quota, Some(10)));
    let vitals: Vec<_> = summary.vitals.iter().map(|vital| (&*vital.name, vital.max)).collect();
    assert_eq!(vitals, [(CPU, 2.0), (KERNEL_CPU, 0.0), (MINOR_FAULTS, 0.0), (THROTTLED, 1.8)]);
    assert!((summary.vitals[3].mean - 1.8 * 0.4 / 12.0).abs() < 1e-9);
    assert!(summary.counters.is_empty() && summary.planes.len() == 1, "{summary}");
}

/// Each request has its arrival and its service in milliseconds, and a route.
fn queueing_server(requests: impl IntoIterator<Item = (u64, u64, &'static str)>, stop: u64) -> Slowest {
    slowest(&build(|builder| {
        let (mut kernel, mut free) = (Kernel::default(), 0);
        for ((arrives, service, route), n) in requests.into_iter().zip(0..) {
            let served =
                if service == 0 { arrives..arrives + 1 } else { free.max(arrives)..free.max(arrives) + service };
            let open = (served.end > stop).then_some(("open_at_stop", Value::Int(1)));
            let fields = [("id", Value::Uint(n)), ("route", route.into()), ("_produced_after_ns", 0.into())];
            let marks = fields.into_iter().chain(produces(n)).chain(open.clone());
            builder.host_plane().activity_line(HANDLER, "handler").add_event(
                "request",
                millis(arrives..served.end.min(stop)),
                marks,
            );
            if service > 0 && served.start < stop {
                thread(builder, ENGINE, "engine").add_event(
                    "batch",
                    millis(served.start..served.end.min(stop)),
                    consumes(n).into_iter().chain(open),
                );
                kernel.threads.push((ENGINE, served.clone(), [1.0, 0.0, 0.0]));
            }
            free = if service == 0 { free } else { served.end };
        }
        kernel.sample(builder, 20);
    }))
}

fn calm() -> impl Iterator<Item = (u64, u64, &'static str)> {
    (0..10).map(|n| (100 * n, 28, "/infer"))
}

#[test]
fn the_victims_of_a_burst_are_not_typical_and_queued_because_arrivals_rose() {
    let slow = queueing_server(calm().chain((0..40).map(|n| (1000 + n, 28, "/infer"))), 9999).slowest.remove(0);
    assert_eq!((slow.typical_ps, slow.waited_on), (Some(28_000 * MILLI), Some(WaitedOn::Queue)), "{slow:?}");
    assert!(slow.evidence.starts_with("it was queued behind 38 requests for "), "{}", slow.evidence);
    assert!(
        slow.evidence.ends_with("; arrivals rose: 39 came in 38.0 ms, where 10 a second are usual"),
        "{}",
        slow.evidence
    );
}

#[test]
fn a_queue_at_the_usual_rate_of_arrivals_says_that_service_slowed() {
    let slow = queueing_server(calm().chain((10..40).map(|n| (100 * n, 200, "/infer"))), 9999).slowest.remove(0);
    assert_eq!((slow.typical_ps, slow.waited_on), (Some(28_000 * MILLI), Some(WaitedOn::Queue)), "{slow:?}");
    assert!(
        slow.evidence.contains("; service slowed: ") && !slow.evidence.contains("arrivals rose"),
        "{}",
        slow.evidence
    );
}

#[test]
fn requests_that_are_still_open_are_not_typical_and_nothing_open_has_ended() {
    let slowest = queueing_server(calm().chain((0..40).map(|n| (1000 + 10 * n, 99_000, "/infer"))), 3500);
    assert!(slowest.slowest.iter().all(|slow| slow.typical_ps == Some(28_000 * MILLI) && slow.is_clipped), "{slowest}");
    assert!(
        slowest.slowest[1].evidence.contains(", with batch still open") && !slowest.to_string().contains(" ended"),
        "{slowest}"
    );
}

#[test]
fn each_route_is_set_against_its_own_without_a_flag() {
    let with_checks = |n: u64| {
        [
            (200 * n, 0, "/health"),
            (200 * n + 2, 0, "/health"),
            (200 * n + 4, 0, "/health"),
            (200 * n + 6, if n == 7 { 128 } else { 28 }, &*format!("/v1/infer/{n}?seed={n}").leak()),
        ]
    };
    let slowest = queueing_server((0..12).flat_map(with_checks), 9999);
    let [slow] = &*slowest.slowest else { panic!("{slowest}") };
    assert_eq!(
        (slow.typical_ps, slow.grouped_by.as_deref(), slow.group.as_deref()),
        (Some(28_000 * MILLI), Some("route"), Some("/v1/infer/{id}"))
    );
    assert!(
        slowest.to_string().contains("request 31 (route = /v1/infer/{id}) took 128 ms, which is 100 ms over"),
        "{slowest}"
    );
}

#[test]
fn requests_that_await_one_slow_backend_do_not_suspect_each_other() {
    let space = build(|builder| {
        for n in 0..REQUESTS {
            let nanos = millis(if n < 9 { 100 * n..100 * n + 20 } else { 1000 + n..1400 + 2 * n });
            let mut line = builder.host_plane().activity_line(HANDLER + n, "handler");
            line.add_event("request", nanos.clone(), [("id", Value::Uint(n))]);
            line.add_event("backend", nanos.start + 10..nanos.end - 10, [("request", Value::Uint(n))]);
        }
    });
    let slow = slowest(&space).slowest.remove(0);
    assert_eq!(slow.culprit.as_ref().unwrap().path.name(), "backend");
    assert!(slow.waited_for.iter().all(|suspect| suspect.path.name() != "backend"), "{slow:?}");
    assert!(!slow.evidence.contains("until"), "{}", slow.evidence);
}
