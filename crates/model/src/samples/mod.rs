//! Charges samples of stacks and of the heap to spans.
//!
//! A sample belongs to the innermost span that was [open](open_spans) on its thread. One from a thread without a span
//! belongs to the span that was [waiting](waiting) for that thread, if that can be told.

mod open_spans;
mod waiting;

use std::ops::Range;

use foldhash::HashMap;
use tracewright_record::internal::{Heap, Stacks};
use tracewright_xplane::Space;
use tracewright_xplane::internal::{heap, stacks};

use crate::ids::{PathId, SpanId, ThreadId};
use crate::paths::SpanPaths;
use crate::table::{Span, SpanTable};

/// How the names of functions start that a program runs through, and does not choose.
const RUNTIME_PATHS: [&str; 8] =
    ["std::", "core::", "alloc::", "__rust", "rayon::", "rayon_core::", "tokio::", "tracewright_heap::"];

/// A profile's samples, each with the span that it is charged to.
pub struct Samples {
    /// `None` if stacks were not sampled.
    pub stacks: Option<Stacks>,
    /// `None` if the program had no counting allocator.
    pub heap: Option<Heap>,
    /// For each stack sample, and then for each allocation.
    charges: Vec<Option<Charge>>,
}

/// The span that a sample belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    /// The innermost span that it counts for.
    pub span: SpanId,
    /// The thread of that span.
    pub thread: ThreadId,
    /// The path of that span, among the [model's](crate::model::Model::paths).
    pub path: PathId,
    /// Whether the sample is another thread's.
    pub is_inferred: bool,
}

impl Charge {
    fn to(span: Span<'_>, paths: &SpanPaths) -> Self {
        Self { span: span.id, thread: span.thread.id, path: paths.of_span(span.id), is_inferred: false }
    }
}

/// Gives the nanoseconds of the innermost step around a span.
type StepAround<'f> = &'f dyn Fn(SpanId) -> Option<Range<i64>>;

/// A sample of either kind, as far as charging goes.
#[derive(Clone, Copy)]
struct Moment {
    nanos: i64,
    /// The system's id of its thread.
    thread: u32,
    /// The sample's index among the charges.
    index: usize,
    /// `None` for an allocation.
    stack: Option<u32>,
}

impl Samples {
    /// `None` if the profile has neither kind.
    pub(crate) fn of<'p>(
        space: &Space,
        table: &SpanTable<'_>,
        paths: &dyn Fn() -> &'p SpanPaths,
        step_around: StepAround<'_>,
    ) -> Option<Self> {
        let (stacks, heap) = (stacks(space), heap(space));
        if stacks.is_none() && heap.is_none() {
            return None;
        }
        let of_stacks = stacks.iter().flat_map(|stacks| &stacks.samples);
        let of_heap = heap.iter().flat_map(|heap| &heap.allocations);
        let all = of_stacks
            .map(|sample| (sample.time, sample.thread, Some(sample.stack)))
            .chain(of_heap.map(|allocation| (allocation.time, allocation.thread, None)));
        let mut moments: Vec<_> = all
            .zip(0..)
            .map(|((time, thread, stack), index)| Moment { nanos: time as i64, thread, index, stack })
            .collect();
        moments.sort_by_key(|moment| moment.nanos);

        let (paths, mut charges) = (paths(), vec![None; moments.len()]);
        let mut by_thread = HashMap::<i64, Vec<Moment>>::default();
        for &moment in &moments {
            by_thread.entry(moment.thread.into()).or_default().push(moment);
        }
        for thread in table.threads.iter().filter(|thread| thread.is_host()) {
            let Some(own) = by_thread.get(&thread.os_id()) else { continue };
            open_spans::visit(table, thread, &own.iter().map(|moment| moment.nanos).collect(), |covered, span| {
                for moment in &own[covered] {
                    charges[moment.index] = Some(Charge::to(span, paths));
                }
            });
        }
        waiting::infer(&moments, stacks.as_ref(), table, paths, step_around, &mut charges);
        Some(Self { stacks, heap, charges })
    }

    /// In the order of the stack samples.
    pub fn stack_charges(&self) -> &[Option<Charge>] {
        &self.charges[..self.stacks.as_ref().map_or(0, |stacks| stacks.samples.len())]
    }

    /// In the order of the allocations.
    pub fn heap_charges(&self) -> &[Option<Charge>] {
        &self.charges[self.stack_charges().len()..]
    }
}

/// Whether a function is likely the program's or a crate's, going by its name, and not Rust's own, a scheduler's or
/// the system's.
pub fn is_programs_function(name: &str) -> bool {
    let path = name.trim_start_matches(['<', '&']);
    let is_runtimes = RUNTIME_PATHS.iter().any(|start| path.starts_with(start));
    path.contains("::") && !is_runtimes && !path.contains(" as core::ops::function::")
}
