//! Finds work that a thread took up for one request while it was in the middle of another.
//!
//! A rayon thread that waits in `join` runs any job that is ready, so that job's spans nest inside the waiting
//! request's. They are *stolen* if they are a request of the same name, or if only such a request leads to them:
//!
//! ```text
//! thread 1   [request 1  [join  [request 2's job.....]   ]  ]
//! thread 2        [request 2 ---^                          ]
//! ```

use std::iter::successors;

use super::Graph;
use crate::ids::{SpanId, StepId};
use crate::steps::{Step, Steps};
use crate::table::{Span, Table, by_start};

/// Steps are seldom nested deeper than this, and a search for the request around a span goes no further.
const MAX_STEPS_AROUND: usize = 16;

/// `around` has the innermost marked span around each span, and `owners` has the steps' own ids. The other marked spans
/// get a first guess at their owners there.
pub(super) fn find(
    table: &Table<'_>,
    steps: &Steps,
    graph: &Graph,
    around: &[Option<SpanId>],
    owners: &mut [Option<StepId>],
) -> Vec<SpanId> {
    // Only a span inside a marked one can be stolen, and only those and the spans that lead to them matter here.
    let mut matters = vec![false; table.count()];
    let links = || graph.ties.all.iter().chain(&graph.links.all);
    let is_inside = |span: SpanId| around[span.index()].is_some();
    let has_led_span_inside =
        links().any(|link| is_inside(link.to)) && links().any(|link| can_have_owner(link.from, around, owners));
    if !has_led_span_inside && !steps.all.iter().any(|step| is_inside(step.span)) {
        return Vec::new();
    }
    for link in links() {
        matters[link.from.index()] = true;
    }
    for (index, outer) in around.iter().enumerate() {
        if let Some(outer) = outer {
            (matters[index], matters[outer.index()]) = (true, true);
        }
    }
    let is_relevant = |span: &Span<'_>| span.is_marked() && matters[span.id.index()];
    let threads = table.threads.iter().map(|thread| table.spans_of(thread).filter(is_relevant).map(|span| (span, ())));

    // By step, the step whose work is around it.
    let (mut outer, mut stolen) = (vec![None; steps.all.len()], Vec::new());
    for (span, nanos, ()) in by_start(threads) {
        let host = around[span.id.index()].and_then(|outer| owners[outer.index()]);
        let hosts = || successors(host, |step| outer[step.index()]).take(MAX_STEPS_AROUND).map(|step| &steps[step]);
        let is_stolen = if let Some(own) = owners[span.id.index()].map(|own| &steps[own]) {
            let is_stolen = hosts().any(|host| host.series == own.series && host.number != own.number);
            outer[own.id.index()] = if is_stolen { None } else { host };
            is_stolen
        } else {
            let askers = graph.sources(span.id).filter_map(|source| owners[source.index()]);
            let is_host = |asker: StepId| hosts().any(|host| host.id == asker);
            let is_rival =
                |asker: &Step| nanos.start < asker.end_ns() && hosts().any(|host| host.series == asker.series);
            let is_foreign = host.is_some() && !askers.clone().any(is_host);
            let thief = if is_foreign { askers.clone().find(|&asker| is_rival(&steps[asker])) } else { None };
            owners[span.id.index()] = thief.or(host).or_else(|| askers.clone().next());
            thief.is_some()
        };
        if is_stolen {
            stolen.push(span.id);
        }
    }
    stolen
}

/// Whether a span is a step or is inside a marked span. If no source of a link is, no link hands an owner on.
fn can_have_owner(span: SpanId, around: &[Option<SpanId>], owners: &[Option<StepId>]) -> bool {
    owners[span.index()].is_some() || around[span.index()].is_some()
}
