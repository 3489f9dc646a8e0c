//! The functions that a flame graph draws above each span.

use std::collections::BTreeMap;
use std::iter;

use foldhash::HashMap;
use tracewright_model::internal::{Model, PathId, Samples, is_programs_function};
use tracewright_record::internal::Tree;

use crate::SpanPath;

/// This frame stands between a span and the stacks of other threads that worked for it.
const INFERRED: &str = "(other threads, inferred)";

/// CPU time in picoseconds, by whether it is inferred and by stack.
type Times = BTreeMap<(bool, u32), u128>;

#[derive(Default)]
pub(crate) struct Functions<'a> {
    frames: Option<&'a Tree>,
    /// By the names of a span's path. The empty path has what belongs to no span.
    by_path: HashMap<Vec<String>, Times>,
}

impl<'a> Functions<'a> {
    /// There are no functions if the profile has no stack samples.
    pub(crate) fn of(model: &'a Model<'_>, max_depth: usize) -> Self {
        let Some(samples @ Samples { stacks: Some(stacks), .. }) = model.samples() else {
            return Self::default();
        };
        let mut by_number = HashMap::<Option<PathId>, Times>::default();
        for (sample, charge) in stacks.samples.iter().zip(samples.stack_charges()) {
            let times = by_number.entry(charge.map(|charge| charge.path)).or_default();
            let key = (charge.is_some_and(|charge| charge.is_inferred), sample.stack);
            *times.entry(key).or_default() += u128::from(sample.cpu_nanos) * 1000;
        }
        let paths =
            by_number.into_iter().map(|(number, times)| (number.map(|number| model.paths().table.get(number)), times));
        let drawn = paths.filter(|(path, _)| path.as_ref().is_none_or(|path| path.depth() < max_depth));
        let by_path = drawn.map(|(path, times)| (path.as_ref().map(names).unwrap_or_default(), times)).collect();
        Self { by_path, frames: Some(&stacks.frames) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_path.is_empty()
    }

    /// The stacks of a span's own samples, or with `None` of those in no span, each with its width. Where a pool has
    /// used more CPU time than `room_ps`, they are narrowed to fit. The frames that start every thread are left out,
    /// and so are those narrower than `least_ps`.
    pub(super) fn above(&self, path: Option<&SpanPath>, room_ps: u128, least_ps: u128) -> Vec<(Vec<&str>, u128)> {
        let Some((times, tree)) = self.by_path.get(&path.map(names).unwrap_or_default()).zip(self.frames) else {
            return Vec::new();
        };
        let scale = (room_ps as f64 / times.values().sum::<u128>().max(1) as f64).min(1.0);
        let outwards = |stack: u32| iter::once(stack).chain(tree.upwards(stack).map(|node| node.parent));
        let (mut totals, mut wide) = (HashMap::<(bool, u32), u128>::default(), Times::new());
        for (&(is_inferred, stack), &picos) in times {
            for frame in outwards(stack) {
                *totals.entry((is_inferred, frame)).or_default() += picos;
            }
        }
        for (&(is_inferred, stack), &picos) in times {
            let is_wide = |frame: &u32| totals[&(is_inferred, *frame)] as f64 * scale >= least_ps as f64;
            *wide.entry((is_inferred, outwards(stack).find(is_wide).unwrap_or(Tree::ROOT))).or_default() += picos;
        }
        let stack = |(&(is_inferred, stack), &picos): (&(bool, u32), &u128)| {
            let frames = tree.spelled(stack);
            let first = frames.iter().position(|name| is_programs_function(name)).unwrap_or(0);
            let frames = is_inferred.then_some(INFERRED).into_iter().chain(frames.into_iter().skip(first));
            (frames.collect(), (picos as f64 * scale) as u128)
        };
        wide.iter().map(stack).collect()
    }
}

fn names(path: &SpanPath) -> Vec<String> {
    path.names().into_iter().map(String::from).collect()
}
