//! What counts as one request's work: an async span's polls and children, parts that name it, and stolen jobs.

mod common;

use common::*;
use tracewright_analysis::slowest::Relation::{Inside, Linked, QueuedBehind};
use tracewright_analysis::slowest::{Cause, SlowestOptions};
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Slowest, Summary};
use tracewright_xplane::{Space, Value};

fn slowest_requests(space: &Space) -> Slowest {
    let mut options = SlowestOptions::default();
    options.root = Some("request".into());
    Slowest::with_options(space, &options).unwrap()
}

/// Request 3 awaits `fetch` for a second, and request 1 has the longest poll.
fn async_requests() -> Space {
    build(|builder| {
        for n in 0..5 {
            let at = |from: u64, to: u64| millis(2000 * n + from..2000 * n + to);
            let (resumed, last_poll) = (if n == 3 { 1010 } else { 10 }, if n == 1 { 5 } else { 2 });
            let mut lifetimes = builder.host_plane().activity_line(0, "runtime");
            lifetimes.add_event("request", at(0, resumed + last_poll), lifetime(n));
            lifetimes.add_event(
                "fetch",
                at(1, resumed + 1),
                [&lifetime(100 + n)[..], &[("_part_of", n.into())]].concat(),
            );
            for (thread, poll, inner) in
                [(0, at(0, 2), at(1, 2)), (1, at(resumed, resumed + last_poll), at(resumed, resumed + 1))]
            {
                let mut line = builder.host_plane().line(thread, "runtime");
                line.add_event("request", poll, poll_of(n));
                line.add_event("fetch", inner, poll_of(100 + n));
            }
        }
    })
}

#[test]
fn an_async_request_is_its_lifetime_with_its_awaited_children_as_parts() {
    let slowest = slowest_requests(&async_requests());
    assert_eq!((slowest.steps[0].count, slowest.steps[0].p50_ps), (5, 12_000 * MILLI));
    let [awaiting, polling] = &*slowest.slowest else { panic!("{slowest}") };
    assert_eq!((awaiting.number, outline(awaiting.paths_with(Inside))), (3, vec!["request > fetch +1000 ×1".into()]));
    assert_eq!((polling.number, outline(polling.paths_with(Inside))), (1, vec!["request +3 ×1".into()]));
}

#[test]
fn polls_keep_their_rows_beside_the_lifetimes() {
    assert_eq!(
        rows(&Summary::of(&async_requests())),
        ["request ×10 23", "request > fetch ×10 10", "request (lifetime) ×5 1063", "fetch (lifetime) ×5 1050"]
    );
}

#[test]
fn activities_that_name_a_request_are_its_parts() {
    let space = build(|builder| {
        for n in 0..5 {
            let (start, served) = (20 * n, 20 * n + if n == 2 { 90 } else { 10 });
            let mut line = builder.host_plane().activity_line(0, "handler");
            line.add_event("request", millis(start..served + 30), [("id", Value::Uint(70 + n))]);
            let mut line = builder.host_plane().activity_line(1, "engine");
            line.add_event("queue", millis(start..served), [("request", Value::Uint(70 + n))]);
            line.add_event("decode", millis(served..served + 30), [("request", Value::Uint(70 + n))]);
        }
    });
    let slowest = slowest_requests(&space);
    let [slow] = &*slowest.slowest else { panic!("{slowest}") };
    assert_eq!((slow.number, outline(&slow.paths)), (2, vec!["request > queue +80 ×1".into()]));
    assert!(slowest.to_string().contains("request id=72 took 120 ms"), "{slowest}");
}

/// Each request joins a job of 10 ms on thread 2. While request 4 waits in `join`, it runs request 5's job of 50 ms.
fn stolen_job() -> Space {
    build(|builder| {
        for n in 0..8 {
            let (thread, request, job_thread, job) = match n {
                4 => (0, 400..462, 2, 401..411),
                5 => (1, 405..462, 0, 410..460),
                _ => (0, 100 * n..100 * n + 12, 2, 100 * n + 1..100 * n + 11),
            };
            let mut line = builder.host_plane().line(thread, "pool");
            line.add_event("request", millis(request.clone()), step(n).into_iter().chain([("user", Value::Uint(n))]));
            line.add_event("spawn", millis(request.start..request.start + 1), produces(n));
            line.add_event("join", millis(request.start + 1..request.end - 1), []);
            let mut line = builder.host_plane().line(job_thread, "pool");
            line.add_event("job", millis(job.clone()), consumes(n));
            line.add_event("gemm", millis(job), []);
        }
    })
}

#[test]
fn a_stolen_job_is_charged_to_its_own_request_and_the_other_was_queued_behind_it() {
    let slowest = Slowest::of(&stolen_job()).unwrap();
    let [host, owner] = &*slowest.slowest else { panic!("{slowest}") };
    assert_eq!((host.number, host.cause), (4, Some(Cause::Waiting)));
    assert_eq!(outline(host.paths_with(QueuedBehind)), ["job > gemm +50 ×1"]);
    assert_eq!(host.paths_with(Inside).count() + host.paths_with(Linked).count(), 0, "{slowest}");
    assert!(host.waited_for.iter().any(|suspect| suspect.arguments == [("user".into(), "5".into())]), "{slowest}");
    assert_eq!((owner.number, outline(owner.paths_with(Linked))), (5, vec!["job > gemm +40 ×1".into()]));

    let rows_of = |number| {
        let mut options = SummaryOptions::default();
        options.steps = Some(number..=number);
        rows(&Summary::with_options(&stolen_job(), &options).unwrap())
    };
    assert!(rows_of(5).contains(&"job > gemm ×1 50".into()), "{:?}", rows_of(5));
    assert!(rows_of(4).iter().filter(|row| row.contains("gemm")).eq(["job > gemm ×1 10"]), "{:?}", rows_of(4));
}

#[test]
fn a_whole_request_inside_another_was_stolen() {
    let space = build(|builder| {
        for n in 0..8 {
            let (request, work) = match n {
                4 => (400..422, 400..410),
                5 => (411..421, 411..421),
                _ => (100 * n..100 * n + 10, 100 * n..100 * n + 10),
            };
            builder.host_plane().line(0, "pool").add_event("request", millis(request), [("id", Value::Uint(n))]);
            builder.host_plane().line(0, "pool").add_event("gemm", millis(work), []);
        }
    });
    let slowest = slowest_requests(&space);
    let [host] = &*slowest.slowest else { panic!("{slowest}") };
    assert_eq!((slowest.steps[0].count, host.number, host.cause), (8, 4, Some(Cause::Waiting)));
    assert_eq!(outline(host.paths_with(QueuedBehind)), ["request > gemm +10 ×1"]);
}

#[test]
fn a_job_is_stolen_in_a_worker_whose_own_span_is_linked_from_outside_any_request() {
    let space = build(|builder| {
        builder.host_plane().line(0, "main").add_event("spawn", millis(0..1), produces(9));
        for n in [1, 2] {
            let marks = step(n).into_iter().chain(produces(n));
            builder.host_plane().line(n, "handler").add_event("request", millis(n + 1..100), marks);
        }
        let mut worker = builder.host_plane().line(3, "worker");
        worker.add_event("worker", millis(1..200), consumes(9));
        worker.add_event("job 1", millis(10..90), consumes(1));
        worker.add_event("job 2", millis(20..30), consumes(2));
    });
    assert!(rows(&Summary::of(&space)).contains(&"job 2 ×1 10".into()));
}
