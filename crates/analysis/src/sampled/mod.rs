//! Charges samples of stacks and of the heap to spans.
//!
//! A sample belongs to the innermost span that was [open](open_spans) on its thread. One from a thread without a span
//! belongs to the span that was [waiting](waiting) for that thread, if that can be told.

mod open_spans;
mod waiting;

use foldhash::HashMap;
use tracewright_record::internal::{Heap, Stacks};
use tracewright_xplane::Space;
use tracewright_xplane::internal::{has_stacks, heap, stacks};

use self::open_spans::Finder;
use crate::SpanPath;
use crate::timeline::Survey;

/// How the names of functions start that a program runs through, and does not choose.
const RUNTIME_PATHS: [&str; 8] =
    ["std::", "core::", "alloc::", "__rust", "rayon::", "rayon_core::", "tokio::", "tracewright_heap::"];

/// A profile's samples, each with the span that it is charged to.
pub(crate) struct Samples {
    pub(crate) stacks: Option<Stacks>,
    pub(crate) heap: Option<Heap>,
    /// For each stack sample, and then for each allocation.
    charges: Vec<Option<Charge>>,
    path: Box<dyn Fn(u32) -> SpanPath + Send + Sync>,
}

/// The span that a sample belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Charge {
    /// The index of the span's thread, and its place in that thread's walk.
    pub(crate) thread: u32,
    pub(crate) place: u32,
    /// The number of its [path](Samples::path).
    pub(crate) path: u32,
    /// Whether the sample is another thread's.
    pub(crate) is_inferred: bool,
}

/// A sample of either kind, as far as charging goes.
#[derive(Clone, Copy)]
struct Moment {
    nanos: i64,
    /// The system's id of its thread.
    thread: u32,
    /// Its index among the charges.
    index: usize,
    /// `None` for an allocation.
    stack: Option<u32>,
}

impl Samples {
    /// `None` if the profile has neither kind.
    pub(crate) fn of(space: &Space, survey: &Survey<'_>) -> Option<Self> {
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

        let (mut finder, mut charges) = (Finder::new(survey), vec![None; moments.len()]);
        let mut by_thread = HashMap::<i64, Vec<Moment>>::default();
        moments.iter().for_each(|&moment| by_thread.entry(moment.thread.into()).or_default().push(moment));
        for thread in survey.threads.iter().filter(|thread| thread.is_host()) {
            let Some(own) = by_thread.get(&thread.os_id()) else { continue };
            let times: Vec<_> = own.iter().map(|moment| moment.nanos).collect();
            finder.visit(thread, &times, |covered, span| {
                own[covered].iter().for_each(|moment| charges[moment.index] = Some(span.charge));
            });
        }
        waiting::infer(&moments, stacks.as_ref(), &mut finder, &mut charges);
        Some(Self { stacks, heap, charges, path: Box::new(finder.paths.finish()) })
    }

    /// For a caller that has no survey. `None`, without reading any span, if the profile has no stack samples.
    pub(crate) fn with_stacks(space: &Space) -> Option<Self> {
        has_stacks(space).then(|| Self::of(space, &Survey::of(space, None)))?
    }

    /// In the order of the stack samples.
    pub(crate) fn stack_charges(&self) -> &[Option<Charge>] {
        &self.charges[..self.stacks.as_ref().map_or(0, |stacks| stacks.samples.len())]
    }

    /// In the order of the allocations.
    pub(crate) fn heap_charges(&self) -> &[Option<Charge>] {
        &self.charges[self.stack_charges().len()..]
    }

    /// From the outermost span on its thread.
    pub(crate) fn path(&self, number: u32) -> SpanPath {
        (self.path)(number)
    }
}

/// Whether a function is likely the program's or a crate's, going by its name, and not Rust's own, a scheduler's or
/// the system's.
pub(crate) fn is_programs_function(name: &str) -> bool {
    let path = name.trim_start_matches(['<', '&']);
    let is_runtimes = RUNTIME_PATHS.iter().any(|start| path.starts_with(start));
    path.contains("::") && !is_runtimes && !path.contains(" as core::ops::function::")
}
