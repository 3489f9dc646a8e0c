use std::time::Duration;
use std::{fmt, iter};

use tracewright_xplane::Space;

use crate::tree::{self, Node};

/// Count, total time and self time for each nesting path. It displays as a table.
#[derive(Clone, Debug)]
pub struct Summary {
    planes: Vec<PlaneSummary>,
    pub(crate) lost_events: u64,
    pub(crate) clipped_spans: u64,
    pub(crate) clock: Option<String>,
    pub(crate) errors: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl Summary {
    /// Sums up every event of a profile.
    pub fn of(space: &Space) -> Self {
        let planes = space.planes().iter().map(|plane| {
            let nodes = tree::paths(plane);
            PlaneSummary { name: plane.name().into(), busy_ps: nodes.iter().map(Node::busy_ps).sum(), nodes }
        });
        Self {
            planes: planes.filter(|plane| !plane.nodes.is_empty()).collect(),
            lost_events: space.lost_events(),
            clipped_spans: space.clipped_spans(),
            clock: space.clock().map(String::from),
            errors: space.errors().to_vec(),
            warnings: space.warnings().to_vec(),
        }
    }

    /// The planes that have events, in the profile's order.
    pub fn planes(&self) -> &[PlaneSummary] {
        &self.planes
    }
}

/// The paths of the host or of one device, over all its lines.
#[derive(Clone, Debug)]
pub struct PlaneSummary {
    name: String,
    pub(crate) nodes: Vec<Node>,
    busy_ps: u128,
}

impl PlaneSummary {
    /// Such as `/host:CPU`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Every path, each followed by its children, longest first. Activities come last.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.nodes.iter().map(|node| Row { plane: self, node })
    }
}

/// All events of one path.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    plane: &'a PlaneSummary,
    pub(crate) node: &'a Node,
}

impl<'a> Row<'a> {
    /// The last name of the path.
    pub fn name(&self) -> &'a str {
        &self.node.name
    }

    /// The names from the outermost span to this one.
    pub fn path(&self) -> Vec<&'a str> {
        let upwards = iter::successors(Some(self.node), |node| Some(&self.plane.nodes[node.parent?]));
        let mut path: Vec<_> = upwards.map(|node| &*node.name).collect();
        path.reverse();
        path
    }

    /// How many events there were.
    pub fn count(&self) -> u64 {
        self.node.count
    }

    /// Their time, children included.
    pub fn total(&self) -> Duration {
        duration(self.node.total_ps)
    }

    /// Their time outside any child.
    pub fn self_time(&self) -> Duration {
        duration(self.node.self_ps())
    }

    /// Whether these are activities, which go on beside the threads' own work.
    pub fn is_activity(&self) -> bool {
        self.node.is_activity
    }

    /// Their part of the plane's self time, from 0 to 1. Activities have none.
    pub fn share(&self) -> f64 {
        self.node.busy_ps() as f64 / self.plane.busy_ps.max(1) as f64
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row")
            .field("path", &self.path())
            .field("count", &self.count())
            .field("total", &self.total())
            .finish_non_exhaustive()
    }
}

fn duration(picos: u128) -> Duration {
    Duration::from_nanos((picos / 1000).try_into().unwrap_or(u64::MAX))
}
