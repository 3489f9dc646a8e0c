//! Slow steps whose causes are planted.

mod common;

use common::*;
use tracewright_analysis::slowest::Relation::{Concurrent, Inside, Linked, QueueWait, QueuedBehind};
use tracewright_analysis::slowest::{Cause, SlowestOptions};
use tracewright_analysis::{SelectionError, Slowest};
use tracewright_xplane::{Space, Value};

/// Nine requests of 10 ms. Number 3 is descheduled in `encode`, and number 6 waits for a slow `gemm` on a worker.
fn requests() -> Space {
    build(|builder| {
        for n in 0..9 {
            let (encode, gemm, switches) =
                (if n == 3 { 34 } else { 4 }, if n == 6 { 25 } else { 5 }, u64::from(n == 3) * 3039);
            let nanos = |from: u64, to: u64| (100 * n + from) * MILLI..(100 * n + to) * MILLI;
            let usage = [
                ("thread_cpu_ns", 5 * MILLI),
                ("kernel_cpu_ns", 0),
                ("minor_faults", 0),
                ("major_faults", 0),
                ("voluntary_switches", 1),
                ("involuntary_switches", switches),
            ];
            let stats = step(n).into_iter().chain([("user", Value::Text("a\nb".into()))]);
            let mut main = builder.host_plane().line(0, "main");
            main.add_event(
                "request",
                nanos(0, encode + gemm + 1),
                stats.chain(usage.map(|(key, n)| (key, Value::Uint(n)))),
            );
            main.add_event("encode", nanos(0, encode), produces(n));
            main.add_event("wait", nanos(encode, encode + gemm), []);
            let mut worker = builder.host_plane().line(1, "worker");
            worker.add_event("forward", nanos(encode, encode + gemm), consumes(n));
            worker.add_event("gemm", nanos(encode, encode + gemm), []);
        }
    })
}

#[test]
fn each_slow_step_has_its_excess_paths_and_cause() {
    let slowest = Slowest::of(&requests()).unwrap();
    let [descheduled, waiting] = &*slowest.slowest else { panic!("{slowest}") };
    assert_eq!(
        (descheduled.number, descheduled.excess_ps, descheduled.cause),
        (3, 30_000 * MILLI, Some(Cause::Descheduled))
    );
    assert_eq!(outline(descheduled.paths_with(Inside)), ["request > encode +30 ×1"]);
    assert_eq!((waiting.number, waiting.typical_ps, waiting.cause), (6, Some(10_000 * MILLI), Some(Cause::Waiting)));
    assert_eq!(outline(waiting.paths_with(Inside)), ["request > wait +20 ×1"]);
    assert_eq!(outline(waiting.paths_with(Linked)), ["forward > gemm +20 ×1"]);
    let expected = r"
request 3
on main; user = a\nb
 on CPU  off CPU  faults  major  voluntary  involuntary  switches
5.00 ms  35.0 ms       0      0          1         3039  this step
5.00 ms  5.00 ms       0      0          1            0  typical
  excess   of it     self  typical  calls  path
+30.0 ms  100.0%  34.0 ms  4.00 ms      1  request > encode
";
    assert!(slowest.to_string().contains(expected), "{slowest}");
    assert_eq!(
        slowest.findings()[0].to_string(),
        "request 3 took 40.0 ms, which is 30.0 ms over the typical 10.0 ms. It was descheduled: its thread was off the \
         CPU for 30.0 ms of the 30.0 ms excess, with 0 more voluntary and 3039 more involuntary switches than usual. \
         The self time of request > encode grew most, by 30.0 ms."
    );
}

#[test]
fn a_root_and_a_warm_up_choose_the_steps() {
    let mut options = SlowestOptions::default();
    options.root = Some("forward".into());
    let slowest = Slowest::with_options(&requests(), &options).unwrap();
    assert_eq!((slowest.slowest[0].number, &*slowest.slowest[0].thread, slowest.slowest[0].cause), (6, "worker", None));
    assert_eq!(outline(slowest.slowest[0].paths_with(Inside)), ["forward > gemm +20 ×1"]);

    options.warmup = 7;
    assert!(Slowest::with_options(&requests(), &options).unwrap().to_string().contains("No step took longer"));
    assert_eq!(Slowest::of(&build(|_| ())).unwrap_err(), SelectionError::NoSteps);
}

#[test]
fn steps_share_a_batch_but_do_not_take_in_the_next_step() {
    let space = build(|builder| {
        for n in 0..5 {
            let nanos = |from: u64, to: u64| (100 * n + from) * MILLI..(100 * n + to) * MILLI;
            let end = if n == 2 { 50 } else { 10 };
            for client in 0..2 {
                // Each also takes over from the client's step before.
                let id = 2 * (n + 1) + client;
                let stats = step(id).into_iter().chain(produces(id)).chain(consumes(id - 2));
                builder.host_plane().line(client, "client").add_event("request", nanos(0, end), stats);
            }
            let stats = consumes(2 * n + 2).into_iter().chain(consumes(2 * n + 3));
            builder.host_plane().line(2, "server").add_event("batch", nanos(1, end), stats);
        }
    });
    let slowest = Slowest::of(&space).unwrap().slowest;
    assert!(slowest.iter().map(|step| outline(step.paths_with(Linked))).eq([["batch +40 ×1"]; 2]), "{slowest:?}");
}

#[test]
fn a_pool_without_links_is_seen_and_a_chain_is_not_followed_into_later_steps() {
    let space = build(|builder| {
        for n in 0..9 {
            let nanos = |from: u64, to: u64| (100 * n + from) * MILLI..(100 * n + to) * MILLI;
            let end = if n == 2 { 50 } else { 10 };
            builder.host_plane().line(0, "main").add_event(
                "infer",
                nanos(0, end),
                step(n).into_iter().chain(produces(n)),
            );
            builder.host_plane().line(1, "pool").add_event("gemm", nanos(1, end - 1), []);
            let chained = consumes(n).into_iter().chain([("flow", Value::Uint(7 << 2 | 3))]);
            builder.host_plane().line(2, "logger").add_event("log", nanos(1, 3), chained);
        }
        builder.host_plane().line(1, "pool").add_event("serve", 0..999 * MILLI, []);
    });
    let slow = Slowest::of(&space).unwrap().slowest.remove(0);
    assert_eq!(
        (outline(slow.paths_with(Concurrent)), slow.paths_with(Linked).count()),
        (vec!["gemm +40 ×1".into()], 0)
    );
}

/// Request `n` is queued at 100 n ms, waits 2 ms, and runs for 6. The worker has been overwritten before
/// request `linked_from`. Request 30 waits for a reload, 33 has a slow layer, and `trigger` is marked.
fn snapshot(trigger: u64, linked_from: u64) -> Space {
    build(|builder| {
        tracewright_xplane::internal::tally(builder).overwritten_events = 1000;
        for n in 0..36 {
            let nanos = |from: u64, to: u64| (100 * n + from) * MILLI..(100 * n + to) * MILLI;
            let begin = if n == 30 { 63 } else { 3 };
            let end = begin + if n == 33 { 46 } else { 6 };
            let mark = (n == trigger).then_some(("tracewright_trigger", Value::Int(1)));
            let mut handler = builder.host_plane().line(0, "handler");
            handler.add_event("request", nanos(0, end), produces(n).into_iter().chain(mark));
            handler.add_event("parse", nanos(0, 1), []);
            let mut worker = builder.host_plane().line(1, "worker");
            if n == 30 {
                worker.add_event("upkeep", nanos(0, 62), []);
                worker.add_event("reload", nanos(0, 61), []);
            }
            if n >= linked_from {
                worker.add_event("batch", nanos(begin, end), step(n).into_iter().chain(consumes(n)));
                worker.add_event("embed", nanos(begin, begin + 2), []);
                worker.add_event("layer", nanos(begin + 2, end), []);
            }
        }
    })
}

#[test]
fn a_snapshot_leads_with_its_trigger_even_if_another_was_slower() {
    // Most requests are older than the worker's history, and must not count as typical.
    let slowest = Slowest::of(&snapshot(33, 24)).unwrap();
    let expected = "\
request 33
on handler; over the flight recorder's limit
  excess   of it     self  typical  calls  linked work
+40.0 ms  100.0%  44.0 ms  4.00 ms      1  batch > layer
";
    let lead = "slow 1: request 33 took 49.0 ms, which is 40.0 ms over the typical 9.00 ms. The self time of batch > layer grew";
    assert!(slowest.to_string().starts_with(lead) && slowest.to_string().contains(expected), "{slowest}");
    let [trigger, queued] = &*slowest.slowest else { panic!("{slowest}") };
    assert_eq!(outline(trigger.paths_with(Linked)), ["batch > layer +40 ×1", "batch > embed +0 ×1"]);
    let wait = trigger.paths_with(QueueWait).next().unwrap();
    assert_eq!((wait.self_ps, wait.typical_ps), (2000 * MILLI, 2000 * MILLI));

    assert_eq!((queued.number, outline(queued.paths_with(QueueWait))), (30, vec!["batch +60 ×1".into()]));
    assert_eq!(outline(queued.paths_with(QueuedBehind)), ["upkeep > reload +60 ×1", "upkeep +1 ×1"]);
    assert!(slowest.to_string().contains("Of the work ahead of it, upkeep > reload grew most, by 60.0 ms"));
}

#[test]
fn a_trigger_is_explained_when_it_is_typical_or_alone() {
    let text = Slowest::of(&snapshot(5, 0)).unwrap().to_string();
    assert!(text.starts_with("slow 1: request 5 took 9.00 ms, which is no more than the typical 9.00 ms."), "{text}");
    assert!(text.contains("batch > layer") && !text.contains("NaN"), "{text}");

    let alone = build(|builder| {
        let marks = ["tracewright_trigger", "partly_overwritten"].map(|key| (key, Value::Int(1)));
        builder.host_plane().line(0, "main").add_event("load", 0..9 * MILLI, marks);
        builder.host_plane().line(0, "main").add_event("read", MILLI..9 * MILLI, []);
    });
    let text = Slowest::of(&alone).unwrap().to_string();
    assert!(
        text.starts_with(
            "slow 1: load 0 took 9.00 ms, with no other to compare. The self time of load > read grew most, by 8.00 ms"
        ),
        "{text}"
    );
    assert!(text.contains("had overwritten some of its spans"), "{text}");
}

#[test]
fn work_that_waits_behind_the_steps_own_is_not_queued() {
    let space = build(|builder| {
        for n in 0..5 {
            let nanos = |from: u64, to: u64| (100 * n + from) * MILLI..(100 * n + to) * MILLI;
            let first_ends = if n == 2 { 50 } else { 10 };
            builder.host_plane().line(0, "main").add_event("infer", nanos(0, first_ends + 5), step(n));
            for (launch, kernel) in [(0, nanos(1, first_ends)), (1, nanos(first_ends, first_ends + 5))] {
                builder.host_plane().line(0, "main").add_event(
                    "launch",
                    nanos(launch, launch + 1),
                    produces(2 * n + launch),
                );
                builder.device_plane("npu").line(0, "stream").add_event("kernel", kernel, consumes(2 * n + launch));
            }
        }
    });
    let slow = Slowest::of(&space).unwrap().slowest.remove(0);
    assert_eq!((outline(&slow.culprit), slow.paths_with(QueueWait).count()), (vec!["kernel +40 ×2".into()], 0));
}

#[test]
fn an_asynchronous_requests_wait_starts_when_it_makes_its_link() {
    let space = build(|builder| {
        for n in 0..5 {
            let nanos = |from: u64, to: u64| (100 * n + from) * MILLI..(100 * n + to) * MILLI;
            let queued = if n == 2 { 50 } else { 1 };
            let stats =
                step(n).into_iter().chain(produces(n)).chain([("_produced_after_ns", Value::Uint(queued * MILLI))]);
            builder.host_plane().activity_line(0, "runtime").add_event("request", nanos(0, queued + 5), stats);
            let partial = (n == 2).then_some(("partly_overwritten", Value::Int(1)));
            builder.host_plane().line(1, "worker").add_event(
                "batch",
                nanos(queued + 1, queued + 5),
                consumes(n).into_iter().chain(partial),
            );
        }
    });
    let slow = Slowest::of(&space).unwrap().slowest.remove(0);
    assert_eq!((outline(&slow.culprit), slow.paths_with(QueueWait).count()), (vec!["request +49 ×1".into()], 0));
    assert!(slow.is_partly_overwritten);
}

#[test]
fn a_stall_before_the_reply_is_named_and_no_request_queues_behind_itself() {
    let space = build(|builder| {
        for n in 0..5 {
            let nanos = |from: u64, to: u64| (100 * n + from) * MILLI..(100 * n + to) * MILLI;
            let replied = if n == 2 { 50 } else { 6 };
            let mut handler = builder.host_plane().line(0, "handler");
            handler.add_event("request", nanos(0, replied + 1), step(n).into_iter().chain(produces(n)));
            handler.add_event("await", nanos(0, replied), []);
            handler.add_event("respond", nanos(replied, replied + 1), consumes(100 + n));
            let mut worker = builder.host_plane().line(1, "worker");
            worker.add_event("batch", nanos(1, 5), consumes(n).into_iter().chain(produces(100 + n)));
            worker.add_event("flush log", nanos(5, replied), []);
        }
    });
    let text = Slowest::of(&space).unwrap().to_string();
    let verdict =
        "The time in the queue for respond grew most, by 44.0 ms. Meanwhile, elsewhere, flush log grew by 44.0 ms.";
    assert!(text.contains(verdict) && !text.contains("queued behind"), "{text}");
}

#[test]
fn linked_work_is_blamed_when_its_excess_is_spread_over_many_layers() {
    let space = build(|builder| {
        for n in 0..5 {
            let (start, each) = (100 * n * MILLI, if n == 2 { 10 * MILLI } else { MILLI });
            builder.host_plane().line(0, "main").add_event(
                "request",
                start..start + 6 * each,
                step(n).into_iter().chain(produces(n)),
            );
            let mut worker = builder.host_plane().line(1, "worker");
            worker.add_event("batch", start..start + 6 * each, consumes(n));
            (0..6).for_each(|at| {
                worker.add_event(&format!("layer {at}"), start + at * each..start + (at + 1) * each, [])
            });
        }
    });
    let slow = Slowest::of(&space).unwrap().slowest.remove(0);
    assert_eq!(outline(&slow.culprit), ["batch > layer 0 +9 ×1"]);
}
