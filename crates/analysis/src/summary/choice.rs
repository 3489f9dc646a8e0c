//! The order of rows, and which of them are shown.

use std::cmp::Reverse;

use tracewright_model::internal::PathId;

use super::Row;
use crate::least::least;

/// A row's place among its siblings. The least comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order {
    /// Whether it is mostly a profiler's own time. A profiler can take far longer to start than the program then runs.
    pub(super) is_last: bool,
    pub(super) figure: Reverse<u128>,
    /// Paths are numbered as they first ran.
    pub(super) path: PathId,
}

/// A row's claim to be among the first few of a whole tree. The least is the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    /// If rows are sorted by bytes, the rows that hold those are wanted, and their parents come with them.
    pub(super) own_bytes: Reverse<[u64; 2]>,
    pub(super) order: Order,
}

/// Which of a tree's rows are among the first `top` or above one that is, and how many others there are.
pub(super) fn shown(rows: &[(&Row, Claim)], top: usize) -> (Vec<bool>, usize) {
    let ranked = || rows.iter().zip(0..).filter(|((row, _), _)| !row.is_context);
    let mut is_shown = vec![false; rows.len()];
    for place in least(ranked().map(|(&(_, claim), place)| (claim, place)), top) {
        is_shown[place] = true;
    }
    let mut depth_below = 0;
    for ((row, _), is_shown) in rows.iter().zip(&mut is_shown).rev() {
        if *is_shown || row.path.depth() < depth_below {
            (*is_shown, depth_below) = (true, row.path.depth());
        }
    }
    let hidden = ranked().filter(|&(_, place)| !is_shown[place]).count();
    (is_shown, hidden)
}

/// Each row's place when every row is followed by its sorted children. `parents` has the index of each row's parent,
/// which is below the row's own. A key is whether the row is an activity's, and its order.
/// There is no recursion, since nesting has no limit.
pub(super) fn tree_places(keys: &[(bool, Order)], parents: &[Option<usize>]) -> Vec<usize> {
    let mut by_parent: Vec<_> = (0..keys.len()).collect();
    by_parent.sort_by_cached_key(|&index| (parents[index], keys[index]));
    let mut sizes = vec![1; keys.len()];
    for (index, parent) in parents.iter().enumerate().rev() {
        if let &Some(parent) = parent {
            sizes[parent] += sizes[index];
        }
    }
    let mut places = vec![0; keys.len()];
    for siblings in by_parent.chunk_by(|&a, &b| parents[a] == parents[b]) {
        let mut next = parents[siblings[0]].map_or(0, |parent| places[parent] + 1);
        for &index in siblings {
            places[index] = next;
            next += sizes[index];
        }
    }
    places
}
