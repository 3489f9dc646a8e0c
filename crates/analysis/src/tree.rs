//! Folding a plane's events into a tree of paths.
//!
//! An event's parent is the innermost event on its thread that contains it, and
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
#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub(crate) is_activity: bool,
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

    /// An activity only overlaps the work that keeps threads busy.
    pub(crate) fn busy_ps(&self) -> u128 {
        if self.is_activity { 0 } else { self.self_ps() }
    }
}

/// The paths of a plane, each followed by its children, longest first. Then its activities.
pub(crate) fn paths(plane: &Plane) -> Vec<Node> {
    let (mut spans, mut activities) = (Tree::default(), Tree::default());
    let lines: Vec<_> = plane.lines().collect();
    for thread in lines.chunk_by(|_, next| next.is_sibling()) {
        if thread[0].is_flat() { &mut activities } else { &mut spans }.add_thread(thread);
    }
    let activities = depth_first(activities.nodes).into_iter().map(|node| Node { is_activity: true, ..node });
    depth_first(spans.nodes).into_iter().chain(activities).collect()
}

/// An event that contains the current one.
struct Open {
    node: usize,
    end: i64,
    /// How far its children reach, so that time in two at once counts once.
    covered: i64,
}

#[derive(Default)]
struct Tree<'a> {
    nodes: Vec<Node>,
    /// Several ids may share a name in other producers' files.
    by_name: HashMap<(Option<usize>, &'a str), usize>,
    by_id: HashMap<(Option<usize>, i64), usize>,
}

impl<'a> Tree<'a> {
    fn add_thread(&mut self, lines: &[Line<'a>]) {
        let events = || lines.iter().flat_map(Line::events);
        if events().is_sorted_by_key(|event| order(&event)) {
            self.add_sorted(events(), !lines[0].is_flat());
        } else {
            let mut events: Vec<_> = events().collect();
            events.sort_by_key(order);
            self.add_sorted(events.into_iter(), !lines[0].is_flat());
        }
    }

    fn add_sorted(&mut self, events: impl Iterator<Item = Event<'a>>, nests: bool) {
        let mut open: Vec<Open> = Vec::new();
        events.for_each(|event| {
            let (start, duration) = (event.offset_ps(), event.duration_ps().max(0));
            if !nests || event.occurrences().is_some() {
                self.add(None, &event, duration);
                return;
            }
            let end = start.saturating_add(duration);
            while open.last().is_some_and(|outer| outer.end <= start || outer.end < end) {
                open.pop();
            }
            let parent = open.last_mut().map(|parent| {
                self.nodes[parent.node].children_ps += end.saturating_sub(start.max(parent.covered)).max(0) as u128;
                parent.covered = parent.covered.max(end);
                parent.node
            });
            open.push(Open { node: self.add(parent, &event, duration), end, covered: start });
        });
    }

    fn add(&mut self, parent: Option<usize>, event: &Event<'a>, duration_ps: i64) -> usize {
        let Self { nodes, by_name, by_id } = self;
        let index = *by_id.entry((parent, event.name_id())).or_insert_with(|| {
            *by_name.entry((parent, event.name())).or_insert_with(|| {
                let depth = parent.map_or(0, |parent| nodes[parent].depth + 1);
                nodes.push(Node { name: event.name().into(), parent, depth, ..Node::default() });
                nodes.len() - 1
            })
        });
        nodes[index].count = nodes[index].count.saturating_add(event.occurrences().unwrap_or(1).max(0) as u64);
        nodes[index].total_ps += duration_ps as u128;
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
