//! The tables of a profile that is built in many sections, on all cores, against the plainest way to make them.

use std::ops::Range;
use std::time::Instant;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tracewright_model::Selection;
use tracewright_model::internal::Model;
use tracewright_model::internal::stretch::Intervals;
use tracewright_xplane::{Space, SpaceBuilder, Value};

/// Several sections of one thread.
const SPANS: u64 = 80_000;

fn through_a_file(builder: SpaceBuilder) -> Space {
    let mut file = Vec::new();
    builder.finish(Instant::now()).write_to(&mut file).unwrap();
    Space::decode(file).unwrap()
}

/// Spans in order of start. Most are short, some reach over many sections, and some overlap without nesting.
fn times(seed: u64) -> Vec<Range<u64>> {
    let random = |n: u64| (n ^ seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
    let length = |n: u64| if random(n) % 9000 == 0 { random(n + 1) % (8 * SPANS) } else { random(n) % 45 };
    (0..SPANS).map(|n| 10 * n..10 * n + length(n)).collect()
}

proptest! {
    #![proptest_config(Config { cases: 3, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn parents_and_searches_do_not_depend_on_where_sections_end(seed: u64) {
        let (times, mut builder) = (times(seed), SpaceBuilder::new(Instant::now()));
        let mut line = builder.host_plane().line(0, "main");
        for nanos in &times {
            line.add_event("span", nanos.clone(), []);
        }
        let space = through_a_file(builder);
        let table = Model::of(&space).table;
        let spans: Vec<_> = table.spans().collect();
        prop_assert_eq!(spans.len(), times.len());

        // Each open span with how far its children reach.
        let (mut open, mut overlapping) = (Vec::<(usize, u64)>::new(), 0);
        for (index, (span, own)) in spans.iter().zip(&times).enumerate() {
            let mut overlaps = false;
            let is_over = |&mut (other, _): &mut (usize, u64)| times[other].end <= own.start || times[other].end < own.end;
            while let Some((over, _)) = open.pop_if(is_over) {
                overlaps |= times[over].end > own.start;
            }
            overlapping += u64::from(overlaps);
            prop_assert_eq!(span.parent_id().map(|parent| parent.index()), open.last().map(|&(parent, _)| parent));
            if let Some((_, reach)) = open.last_mut() {
                prop_assert_eq!(span.taken_ps(), 1000 * own.end.saturating_sub(own.start.max(*reach)));
                *reach = own.end.max(*reach);
            }
            open.push((index, 0));
        }
        prop_assert_eq!(table.census.overlapping, overlapping);

        let window = 400_000..400_100;
        let windows: Intervals<()> = [(window.clone(), ())].into_iter().collect();
        let near: Vec<_> = table.spans_near(&table.threads[0], &windows).map(|span| span.id).collect();
        let mut touching = spans.iter().filter(|span| span.nanos().start <= window.end && window.start <= span.nanos().end);
        prop_assert!(touching.all(|span| near.contains(&span.id)) && near.len() < spans.len() / 50);
    }
}

#[test]
fn each_of_many_requests_owns_its_parts_and_its_linked_work_whatever_the_order_of_its_arguments() {
    let (requests, mut builder) = (20_000_u64, SpaceBuilder::new(Instant::now()));
    for n in 0..requests {
        // Ids come round again, and sixteen requests are open at a time.
        let (at, id, link) = (100 * n, Value::Uint(n % 500), Value::Uint(n));
        let mut ids = [("id", Value::Uint(n + 1)), ("request", (n % 500).to_string().into())];
        ids.rotate_left(n as usize % 2);
        builder.host_plane().activity_line(0, "handler").add_event(
            "request",
            at..at + 1600,
            [("id", id), ("_p", link.clone())],
        );
        builder.host_plane().activity_line(1, "queue").add_event("queue", at + 10..at + 500, ids);
        let mut worker = builder.host_plane().line(2, "worker");
        worker.add_event("run", at + 1000..at + 1090, [("_c", link)]);
        worker.add_event("forward", at + 1010..at + 1080, []);
    }
    let (space, mut selection) = (through_a_file(builder), Selection::default());
    selection.root = Some("request".into());
    let model = Model::with_selection(&space, &selection).unwrap();
    assert_eq!((model.steps.all.len(), model.links().len()), (requests as usize, requests as usize));
    for span in model.table.spans() {
        let after_ns = [("request", 0), ("queue", 10), ("run", 1000), ("forward", 1010)];
        let (_, after_ns) = after_ns.into_iter().find(|&(name, _)| name == span.name()).unwrap();
        let ownership = model.ownership(span.id);
        assert!(ownership.is_tied);
        assert_eq!(ownership.step.unwrap().start_ns, span.nanos().start - after_ns);
    }
}
