//! Flame graphs as trees, small enough for a page.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::Summary;
use crate::flame::{Functions, Stack, Stacks};
use crate::text::{MAX_TOOLTIP_BYTES, distinct_labels, whole};

pub(super) const MAX_DEPTH: usize = 60;
const MAX_PLANES: usize = 3;
/// For each tree. The widest are kept.
const MAX_FRAMES: usize = 400;
/// A frame of a flame graph is too thin to see if it has less than one part in so many of its plane.
pub(super) const LEAST_PARTS: u128 = 1000;
/// Each tree gets the whole width, which would make too much of a few samples in no span.
const LEAST_UNASSIGNED_PARTS: u128 = 50;

/// A plane, a span or a function, with what ran inside it.
#[derive(Debug)]
pub struct Frame {
    /// The frame's name.
    pub name: String,
    /// The [whole] name, if that was shortened.
    pub whole: Option<String>,
    /// The frame's time, children included.
    pub total_ps: u128,
    /// Widest first.
    pub children: Vec<Frame>,
}

pub(super) fn of(summary: &Summary, functions: &Functions<'_>) -> Vec<Frame> {
    let mut trees = Vec::new();
    for plane in summary.planes.iter().take(MAX_PLANES) {
        let mut stacks = Stacks::new(plane.program_ps / LEAST_PARTS, MAX_DEPTH);
        stacks.add_plane(&plane.name, plane, functions);
        trees.extend(frames(stacks.all.iter().collect(), 0));
    }
    let in_spans_ps = trees.first().map_or(0, |tree| tree.total_ps);
    let mut stacks = Stacks::new(in_spans_ps / LEAST_PARTS, MAX_DEPTH);
    stacks.add_unassigned("CPU time in no span", functions);
    let unassigned = frames(stacks.all.iter().collect(), 0).into_iter();
    trees.extend(unassigned.filter(|tree| tree.total_ps >= in_spans_ps / LEAST_UNASSIGNED_PARTS));
    trees.retain(|tree| tree.total_ps > 0);
    for tree in &mut trees {
        tree.prune();
    }
    trees
}

/// The frames at this depth, of stacks that are alike above it.
fn frames(stacks: Vec<&Stack>, depth: usize) -> Vec<Frame> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for stack in stacks.into_iter().filter(|(names, _)| depth < names.len().min(MAX_DEPTH)) {
        by_name.entry(&stack.0[depth]).or_default().push(stack);
    }
    let labels = distinct_labels(by_name.keys().map(|name| name.as_str()));
    let frame = |((name, stacks), label): ((&String, Vec<&Stack>), String)| Frame {
        whole: (label != *name).then(|| whole(name, MAX_TOOLTIP_BYTES)),
        name: label,
        total_ps: stacks.iter().map(|(_, picos)| picos).sum(),
        children: frames(stacks, depth + 1),
    };
    let mut frames: Vec<_> = by_name.into_iter().zip(labels).map(frame).collect();
    frames.sort_by_key(|frame| Reverse(frame.total_ps));
    frames
}

impl Frame {
    fn prune(&mut self) {
        let mut widths = Vec::new();
        self.add_widths(0, &mut widths);
        widths.sort_unstable_by_key(|&width| Reverse(width));
        if let Some(&too_thin) = widths.get(MAX_FRAMES) {
            self.keep_wider_than(too_thin, 0);
        }
    }

    /// Of two frames that are equally wide, the outer one counts as wider.
    fn add_widths(&self, depth: usize, widths: &mut Vec<(u128, Reverse<usize>)>) {
        widths.push((self.total_ps, Reverse(depth)));
        for child in &self.children {
            child.add_widths(depth + 1, widths);
        }
    }

    fn keep_wider_than(&mut self, too_thin: (u128, Reverse<usize>), depth: usize) {
        self.children.retain(|child| (child.total_ps, Reverse(depth + 1)) > too_thin);
        for child in &mut self.children {
            child.keep_wider_than(too_thin, depth + 1);
        }
    }
}
