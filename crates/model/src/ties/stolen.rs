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

use tracewright_process::internal::parallel;

use super::{Graph, Link};
use crate::ids::{SpanId, StepId};
use crate::steps::{Step, Steps};
use crate::table::{Span, SpanTable};

/// Steps are seldom nested deeper than this, and a search for the request around a span goes no further.
const MAX_STEPS_AROUND: usize = 16;

/// `around` has the innermost marked span around each span, and `owners` has the steps' own ids. The other marked spans
/// get a first guess at their owners there.
pub(super) fn find(
    table: &SpanTable<'_>,
    steps: &Steps,
    graph: &Graph,
    around: &[Option<SpanId>],
    owners: &mut [Option<StepId>],
) -> Vec<SpanId> {
    if (Origins { graph, around, owners }).all_agree(steps) {
        return Vec::new();
    }
    // Only a span inside a marked one can be stolen, and only those and the spans that lead to them matter here.
    let mut matters = vec![false; table.count()];
    for link in graph.ties.all.iter().chain(&graph.links.all) {
        matters[link.from.index()] = true;
    }
    for (index, outer) in around.iter().enumerate() {
        if let Some(outer) = outer {
            (matters[index], matters[outer.index()]) = (true, true);
        }
    }
    let is_relevant = |span: &Span<'_>| span.is_marked() && matters[span.id.index()];

    // By step, the step whose work is around it.
    let (mut outer, mut stolen) = (vec![None; steps.all.len()], Vec::new());
    for (nanos, span) in table.by_start(is_relevant) {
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

/// A quick proof that nothing is stolen, which holds in most profiles and needs no times.
struct Origins<'o> {
    graph: &'o Graph,
    around: &'o [Option<SpanId>],
    /// Only the steps' spans have one.
    owners: &'o [Option<StepId>],
}

/// The step that a span goes back to, if nothing is stolen.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Step(StepId),
    None,
    /// The step is far, or several links lead there.
    Unknown,
}

impl Origins<'_> {
    /// Whether each span that is both inside another and led to has the same origin either way.
    fn all_agree(&self, steps: &Steps) -> bool {
        let is_in_no_rival =
            |step: &Step| match self.around[step.span.index()].map_or(Origin::None, |outer| self.of(outer)) {
                Origin::Step(outer) => {
                    steps[outer].series != step.series && self.around[steps[outer].span.index()].is_none()
                }
                origin => origin == Origin::None,
            };
        let agrees = |link: &Link| match self.around[link.to.index()].map(|outer| (self.of(link.from), self.of(outer)))
        {
            Some((Origin::Step(asker), Origin::Step(host))) => asker == host,
            // Even a span in no step's work gets its asker's step, which the spans inside it may then rival.
            Some((asker, _)) => asker == Origin::None,
            None => true,
        };
        let lists = [&self.graph.ties.all, &self.graph.links.all];
        let count = lists.iter().map(|list| list.len()).sum();
        let pieces = lists.into_iter().flat_map(|list| list.chunks(1 << 16));
        steps.all.iter().all(is_in_no_rival)
            && !parallel::map(count, pieces, |links| links.iter().all(agrees)).contains(&false)
    }

    #[inline]
    fn of(&self, mut span: SpanId) -> Origin {
        for _ in 0..MAX_STEPS_AROUND {
            if let Some(step) = self.owners[span.index()] {
                return Origin::Step(step);
            }
            if let Some(outer) = self.around[span.index()] {
                span = outer;
                continue;
            }
            span = match (self.graph.ties.reaching(span), self.graph.links.reaching(span)) {
                ([], []) => return Origin::None,
                ([only], []) | ([], [only]) => only.from,
                _ => break,
            };
        }
        Origin::Unknown
    }
}
