//! Pairing producers with consumers.

use tracewright_process::internal::parallel;
use tracewright_xplane::internal::LinkKey;

use super::Link;
use super::id_map::IdMap;
use crate::ids::SpanId;
use crate::table::{LinkEnd, SpanTable};

/// Gives the links in lists that follow one another in the order of their consumers, and then the rest in no order.
/// The ends come section by section.
pub(super) fn pair(
    table: &SpanTable<'_>,
    producers: Vec<Vec<LinkEnd>>,
    consumers: Vec<Vec<LinkEnd>>,
) -> (Vec<Vec<Link>>, Vec<Link>) {
    // Nearly every key has one producer, to which all its consumers lead whatever their times. The others have `None`.
    let mut only_producers = IdMap::<Packed, Option<SpanId>>::default();
    only_producers.reserve(producers.iter().map(Vec::len).sum());
    let mut has_shared_keys = false;
    for end in producers.iter().flatten() {
        let only = only_producers.entry(packed(end)).or_insert(Some(end.span));
        if *only != Some(end.span) {
            (*only, has_shared_keys) = (None, true);
        }
    }
    let mut shared = Vec::new();
    if has_shared_keys {
        let ends = producers.iter().flatten().filter(|end| only_producers[&packed(end)].is_none());
        shared.extend(ends.map(|end| TimedEnd::of(table, end, false)));
    }
    drop(producers);

    let count = consumers.iter().map(Vec::len).sum();
    let paired = parallel::map(count, consumers, |ends| {
        let (mut links, mut shared) = (Vec::with_capacity(ends.len()), Vec::new());
        for end in ends {
            match only_producers.get(&packed(&end)) {
                Some(&Some(from)) if from != end.span => links.push(Link { from, to: end.span }),
                Some(None) => shared.push(TimedEnd::of(table, &end, true)),
                _ => {}
            }
        }
        (links, shared)
    });
    let (in_order, shared_consumers): (Vec<_>, Vec<_>) = paired.into_iter().unzip();
    shared.extend(shared_consumers.into_iter().flatten());
    (in_order, pair_by_time(shared))
}

/// A link's key in 12 bytes, which makes the table a third smaller.
type Packed = (u32, u32, u32);

#[inline]
fn packed(end: &LinkEnd) -> Packed {
    let LinkKey { kind, id } = end.key();
    (id as u32, (id >> 32) as u32, kind as u32)
}

/// The fields are in the order of sorting. A span that is both ends consumes first, so that it continues a chain.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TimedEnd {
    key: LinkKey,
    start_ns: i64,
    span: SpanId,
    produces: bool,
}

impl TimedEnd {
    fn of(table: &SpanTable<'_>, end: &LinkEnd, consumes: bool) -> Self {
        Self { key: end.key(), start_ns: table.span(end.span).nanos().start, span: end.span, produces: !consumes }
    }
}

/// Keys may be shared and used again. A consumer takes the latest producer before it, and a producer that none took
/// goes to the next consumer. With no producer before it, a consumer was already waiting for the first.
fn pair_by_time(mut ends: Vec<TimedEnd>) -> Vec<Link> {
    ends.sort();
    let (mut links, mut untaken) = (Vec::new(), Vec::new());
    for ends in ends.chunk_by(|a, b| a.key == b.key) {
        let Some(mut latest) = ends.iter().find(|end| end.produces).map(|end| end.span) else { continue };
        untaken.clear();
        for end in ends {
            if end.produces {
                latest = end.span;
                untaken.push(end.span);
                continue;
            }
            if untaken.is_empty() {
                untaken.push(latest);
            }
            links.extend(untaken.drain(..).filter(|&from| from != end.span).map(|from| Link { from, to: end.span }));
        }
    }
    links
}
