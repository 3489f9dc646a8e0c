//! A plane's rows as people read them. Instants are left out, and an async span's lifetime is one row with its polls.

use foldhash::HashMap;

use super::Row;
use super::choice::{self, Claim};

/// One row of a table.
#[derive(Clone, Copy, Debug)]
pub struct ShownRow<'a> {
    /// The row that gives the path, the self time and the device time.
    pub place: &'a Row,
    /// The row that gives the count and the calls' times. For an async span, that is its lifetime's.
    pub calls: &'a Row,
    /// For a lifetime: the number of its polls, and their time.
    pub polls: Option<(u64, u128)>,
    /// Whether it has only some of an async span's polls, whose lifetime is therefore in a row of its own.
    pub is_polls: bool,
}

impl ShownRow<'_> {
    /// What is said after its name.
    pub fn aside(&self) -> &'static str {
        if self.is_polls { " (polls)" } else { "" }
    }

    /// Whether it is a profiler's own start or stop.
    pub fn is_profilers_own(&self) -> bool {
        self.place.is_profilers_own
    }

    pub(super) fn claim(&self) -> Claim {
        self.place.claim.min(self.calls.claim)
    }
}

/// `rows` are those of one group. Each is followed by its children, and so is each of the results.
pub(crate) fn of(rows: &[Row]) -> Vec<ShownRow<'_>> {
    let timed = || rows.iter().filter(|row| !row.is_instant());
    let lifetimes = timed().filter(|row| row.is_lifetime() && row.path.place().is_none());
    let mut spans: HashMap<_, _> = lifetimes.map(|row| (row.path.span_name(), (row, Vec::new()))).collect();
    for row in timed().filter(|row| !row.is_activity && row.count > 0) {
        if let Some((_, polls)) = spans.get_mut(row.path.name()) {
            polls.push(row);
        }
    }
    let show = |row| {
        let plain = ShownRow { place: row, calls: row, polls: None, is_polls: false };
        let Some(&(lifetime, ref polls)) = spans.get(row.path.span_name()) else { return Some(plain) };
        let sums = polls.iter().map(|row| (row.count, row.outermost_ps)).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        match (row.is_lifetime(), polls.len()) {
            (true, 1) => None,
            (true, _) => Some(ShownRow { polls: sums, ..plain }),
            _ if row.is_activity || row.count == 0 => Some(plain),
            (false, 1) => Some(ShownRow { calls: lifetime, polls: sums, ..plain }),
            (false, _) => Some(ShownRow { is_polls: true, ..plain }),
        }
    };
    let shown: Vec<_> = timed().filter_map(show).collect();
    if spans.is_empty() { shown } else { sorted(shown) }
}

/// An async span takes its place among its siblings by its lifetime.
fn sorted(shown: Vec<ShownRow<'_>>) -> Vec<ShownRow<'_>> {
    let keys: Vec<_> = shown.iter().map(|row| (row.place.is_activity, row.claim().order)).collect();
    let mut placed: Vec<_> = choice::tree_places(&keys, &parents(&shown)).into_iter().zip(shown).collect();
    placed.sort_unstable_by_key(|&(place, _)| place);
    placed.into_iter().map(|(_, row)| row).collect()
}

/// The index of each row's parent.
pub(super) fn parents(rows: &[ShownRow<'_>]) -> Vec<Option<usize>> {
    let mut open = Vec::<usize>::new();
    let parent = |(index, row): (usize, &ShownRow<'_>)| {
        open.truncate(row.place.path.depth());
        let parent = open.last().copied();
        open.push(index);
        parent
    };
    rows.iter().enumerate().map(parent).collect()
}
