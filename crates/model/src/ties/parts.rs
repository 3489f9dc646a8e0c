//! Ties from a request to its parts.
//!
//! An async span's lifetime is tied to its polls, and to the lifetimes that were made in it. A step or an activity with
//! an id is tied to the events that the [rule for ids](Requests) gives it.

use tracewright_process::internal::parallel;
use tracewright_xplane::internal::{Identified, RequestId, Requests};

use super::Link;
use super::id_map::IdMap;
use crate::ids::SpanId;
use crate::stretch::merged;
use crate::table::{Kind, SpanTable, WithId};

/// The lists come section by section, and so do the ties.
pub(super) fn of_lifetimes(lifetimes: Vec<Vec<(SpanId, u64)>>, parts: Vec<Vec<(SpanId, u64)>>) -> Vec<Vec<Link>> {
    let mut by_id = IdMap::<u64, SpanId>::default();
    by_id.reserve(lifetimes.iter().map(Vec::len).sum());
    by_id.extend(lifetimes.into_iter().flatten().map(|(span, id)| (id, span)));
    parallel::map(parts.iter().map(Vec::len).sum(), parts, |parts| {
        let ties = parts.iter().filter_map(|&(to, id)| Some(Link { from: *by_id.get(&id)?, to }));
        ties.filter(|tie| tie.from != tie.to).collect()
    })
}

/// The lists come section by section, and so do the ties.
pub(super) fn by_id(table: &SpanTable<'_>, identified: Vec<Vec<WithId>>) -> Vec<Vec<Link>> {
    let (mut requests, mut ties) = (Requests::default(), vec![Vec::new(); identified.len()]);
    let sections = identified.into_iter().enumerate().filter_map(|(section, list)| {
        let thread = table.span(list.first()?.span).thread;
        Some(list.into_iter().map(move |WithId { nanos, hash, names_a_request, span }| {
            // Each process numbers its own requests.
            let hash = hash ^ u64::from(thread.process());
            (nanos, (section, table.span_on(thread, span), RequestId { hash, names_a_request }))
        }))
    });
    for (nanos, (section, span, id)) in merged(sections) {
        let whole = requests.whole_of(Identified {
            number: span.id.index() as u32,
            id,
            name: span.name_id().index() as u32,
            start_ns: nanos.start,
            end_ns: nanos.end,
            is_activity: span.kind() == Kind::Activity,
            is_step: span.is_step(),
        });
        if let Some(whole) = whole {
            ties[section].push(Link { from: SpanId::at(whole as usize), to: span.id });
        }
    }
    ties
}
