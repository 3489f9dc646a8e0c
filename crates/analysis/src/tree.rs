//! Folding a plane's events into a tree of paths.
//!
//! An event's parent is the innermost event on its line that contains it, and
//! its self time is what its children leave:
//!
//! ```text
//! [layer..................]    layer          total 25, self 8
//!    [matmul....] [norm]       layer/matmul   total 12, self 12
//! ```

use std::cmp::Reverse;

use foldhash::HashMap;
use tracewright_xplane::{Event, Line, Plane};

/// All events of one path.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) name: Box<str>,
    pub(crate) parent: Option<usize>,
    pub(crate) depth: usize,
    pub(crate) count: u64,
    pub(crate) total_ps: u128,
    pub(crate) children_ps: u128,
}

impl Node {
    pub(crate) fn self_ps(&self) -> u128 {
        self.total_ps.saturating_sub(self.children_ps)
    }
}

/// The paths of a plane, each followed by its children, longest first.
pub(crate) fn paths(plane: &Plane) -> Vec<Node> {
    let mut tree = Tree::default();
    plane.lines().for_each(|line| tree.add_line(line));
    depth_first(tree.nodes)
}

#[derive(Default)]
struct Tree<'a> {
    nodes: Vec<Node>,
    /// Several ids may share a name in other producers' files.
    by_name: HashMap<(Option<usize>, &'a str), usize>,
    by_id: HashMap<(Option<usize>, i64), usize>,
}

impl<'a> Tree<'a> {
    fn add_line(&mut self, line: Line<'a>) {
        if line.events().is_sorted_by_key(|event| order(&event)) {
            self.add_sorted(line.events());
        } else {
            let mut events: Vec<_> = line.events().collect();
            events.sort_by_key(order);
            self.add_sorted(events.into_iter());
        }
    }

    fn add_sorted(&mut self, events: impl Iterator<Item = Event<'a>>) {
        // The end and node of each event that contains the current one.
        let mut open: Vec<(i64, usize)> = Vec::new();
        for event in events {
            let (start, duration) = (event.offset_ps(), event.duration_ps().max(0));
            if let Some(calls) = event.occurrences() {
                self.add(None, &event, calls.max(0) as u64, duration);
                continue;
            }
            let end = start.saturating_add(duration);
            while open.last().is_some_and(|&(open_end, _)| open_end <= start || open_end < end) {
                open.pop();
            }
            let node = self.add(open.last().map(|&(_, node)| node), &event, 1, duration);
            open.push((end, node));
        }
    }

    fn add(&mut self, parent: Option<usize>, event: &Event<'a>, count: u64, duration_ps: i64) -> usize {
        let Self { nodes, by_name, by_id } = self;
        let index = *by_id.entry((parent, event.name_id())).or_insert_with(|| {
            *by_name.entry((parent, event.name())).or_insert_with(|| {
                let depth = parent.map_or(0, |parent| nodes[parent].depth + 1);
                nodes.push(Node { name: event.name().into(), parent, depth, count: 0, total_ps: 0, children_ps: 0 });
                nodes.len() - 1
            })
        });
        nodes[index].count = nodes[index].count.saturating_add(count);
        nodes[index].total_ps += duration_ps as u128;
        if let Some(parent) = parent {
            nodes[parent].children_ps += duration_ps as u128;
        }
        index
    }
}

fn order(event: &Event<'_>) -> (i64, Reverse<i64>) {
    (event.offset_ps(), Reverse(event.duration_ps()))
}

/// Without recursion, since nesting has no limit.
fn depth_first(mut nodes: Vec<Node>) -> Vec<Node> {
    let mut by_parent: Vec<usize> = (0..nodes.len()).collect();
    by_parent.sort_by_key(|&index| (nodes[index].parent, Reverse(nodes[index].total_ps)));
    let parents: Vec<_> = by_parent.iter().map(|&index| nodes[index].parent).collect();
    let children =
        |parent| &by_parent[parents.partition_point(|&of| of < parent)..parents.partition_point(|&of| of <= parent)];

    let mut ordered = Vec::with_capacity(nodes.len());
    let mut pending: Vec<_> = children(None).iter().rev().map(|&root| (root, None)).collect();
    while let Some((index, parent)) = pending.pop() {
        pending.extend(children(Some(index)).iter().rev().map(|&child| (child, Some(ordered.len()))));
        ordered.push(Node { name: std::mem::take(&mut nodes[index].name), parent, ..nodes[index] });
    }
    ordered
}
