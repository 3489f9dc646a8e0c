//! Every analysis, on files that are damaged or extreme.

mod common;

use std::io;

use common::*;
use proptest::prelude::*;
use tracewright_analysis::internal::Digest;
use tracewright_analysis::slowest::SlowestOptions;
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Diff, RunSummary, Slowest, Summary, convert};
use tracewright_xplane::{Space, Value};

/// Returns the plain summary, having checked that it accounts for every event.
fn analyse(space: &Space, root: &str) -> Summary {
    let summary = Summary::of(space);
    let events: Vec<_> = space.planes().iter().flat_map(|plane| plane.lines()).flat_map(|line| line.events()).collect();
    if events.iter().all(|event| event.occurrences().is_none()) {
        let calls = summary.planes.iter().flat_map(|plane| &plane.rows).map(|row| row.count);
        assert_eq!(calls.chain(summary.counters.iter().map(|track| track.samples)).sum::<u64>(), events.len() as u64);
    }
    let run = RunSummary::new([("a".into(), summary.clone()), ("b".into(), summary.clone())]);
    let runs = [run.clone(), run];
    let diff = Diff::between(&runs, &runs);
    assert_eq!(diff.regressions(0.0).count(), 0);
    let mut texts = vec![runs[0].to_string(), diff.to_string()];
    for root in [None, Some(root.to_owned())] {
        let (mut selected, mut slowest) = (SummaryOptions::default(), SlowestOptions::default());
        (selected.numbered, selected.warmup, selected.show_warmup) = (true, 1, true);
        (selected.root, slowest.root) = (root.clone(), root);
        texts.extend(Summary::with_options(space, &selected).map(|summary| summary.to_string()));
        texts.extend(Slowest::with_options(space, &slowest).map(|slowest| slowest.to_string()));
        let findings = Digest::of(space, &slowest).map(|digest| digest.findings()).unwrap_or_default();
        texts.extend(findings.iter().map(ToString::to_string));
    }
    assert!(texts.iter().all(|text| !text.replace('\n', "").contains(char::is_control)));

    let (hosts, mut chrome) = ([space, space], Vec::new());
    convert::perfetto(hosts, io::sink()).unwrap();
    convert::chrome(hosts, &mut chrome).unwrap();
    serde_json::from_slice::<serde_json::Value>(&chrome).unwrap();
    #[cfg(feature = "flamegraph")]
    if let Err(error) = convert::flamegraph(hosts, io::sink()) {
        assert!(error.to_string().contains("no span takes any time"), "{error}");
    }
    summary
}

fn valid_file() -> Vec<u8> {
    let space = build(|builder| {
        for n in 0..4 {
            let mut main = builder.host_plane().line(0, "main");
            main.add_event("step", 100 * n..100 * n + 50 + n, step(n).into_iter().chain(consumes(n + 8)));
            main.add_event("op", 100 * n..100 * n + 9, produces(n));
            main.add_event("op", 100 * n + 5..100 * n + 20, [("text", Value::Text("é".into()))]);
            builder.device_plane("d").line(0, "s").add_event("kernel", 90 * n..90 * n + 9, consumes(n));
            builder.host_plane().activity_line(0, "waits").add_event("queued", n..300, produces(n + 8));
            builder.host_plane().line(1, "_counters_").add_event("load", n..n, [("v", Value::Float(0.5))]);
        }
    });
    let mut file = Vec::new();
    space.write_to(&mut file).unwrap();
    file
}

#[test]
fn nesting_100_000_deep_needs_no_stack() {
    let space = build(|builder| {
        let mut line = builder.host_plane().line(0, "t");
        line.add_event("step", 0..1, step(0));
        line.add_event("step", 1..300_000, step(1));
        (1..100_000).for_each(|depth| line.add_event("f", depth + 1..300_000 - depth, []));
    });
    let summary = analyse(&space, "f");
    assert_eq!(summary.planes[0].rows.last().unwrap().path.names().len(), 100_000);
    assert!(summary.to_string().contains("(99900 more)"));
}

fn extreme() -> impl Strategy<Value = i64> {
    prop_oneof![-3..9_i64, Just(i64::MIN), Just(i64::MAX), any::<i64>()]
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_mutated_file_is_refused_or_wholly_analysed(edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>(), 0..8_u8), 1..4)) {
        let mut file = valid_file();
        for (at, byte, kind) in edits {
            let at = at.index(file.len());
            match kind {
                0 => file.insert(at, byte),
                1 => file.truncate(at + 1),
                2..4 => file[at] = byte,
                _ => file[at] ^= 1 << (byte % 7),
            }
        }
        match Space::decode(file) {
            Ok(space) => drop(analyse(&space, "op")),
            Err(error) => prop_assert!(error.to_string().starts_with("not a readable XSpace: it")),
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn extreme_times_overflow_nothing(events in prop::collection::vec((0..5_usize, extreme(), extreme(), 0..6_u8), 0..12)) {
        let make = |(name, start, length, kind)| match kind {
            0 => aggregated(name, start, length),
            1 => asynchronous(event(name, start, length)),
            _ => event(name, start, length),
        };
        let summary = analyse(&foreign(vec![events.into_iter().map(make).collect()]), "a");
        prop_assert!(summary.planes.iter().flat_map(|plane| &plane.rows).all(|row| row.self_ps <= row.total_ps));
    }
}

#[test]
fn a_child_that_ends_beyond_all_time_takes_no_more_than_its_parent_has() {
    let space = foreign(vec![vec![event(0, 0, i64::MAX), event(1, 0, 5), event(2, 10, i64::MAX)]]);
    assert_eq!(analyse(&space, "a").planes[0].rows[0].self_ps, 5);
}
