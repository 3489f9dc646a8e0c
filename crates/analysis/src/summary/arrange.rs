//! Sorting and choosing a plane's rows.

use std::cmp::Ordering;

use super::{PlaneSummary, Row, SortBy, SummaryOptions, passes};
use crate::names::readable;

/// Each group's rows are in the order of their paths' numbers.
pub(super) fn plane(name: &str, groups: Vec<Vec<Row>>, options: &SummaryOptions) -> PlaneSummary {
    let sum = |counts: fn(&Row) -> bool| groups.iter().flatten().filter(|row| counts(row)).map(|row| row.self_ps).sum();
    let (self_ps, program_ps): (u128, u128) = (sum(|_| true), sum(|row| !row.is_profilers_own));
    let work_ps = sum(|row| !row.is_profilers_own && !row.is_wait);
    let mut plane = PlaneSummary { name: name.into(), self_ps, omitted_rows: 0, rows: Vec::new(), program_ps, work_ps };
    let is_named = |name: &str| passes(&options.name, name) || passes(&options.name, &readable(name));
    for mut rows in groups {
        add_children_to_parents(&mut rows);
        for row in &mut rows {
            row.share = if row.is_profilers_own { 0.0 } else { row.self_ps as f64 / program_ps.max(1) as f64 };
            let is_selected = row.count > 0 || row.total_ps > 0 || row.warmup.is_some() || row.own_bytes() != [0; 2];
            row.is_context = !is_selected || !is_named(row.path.name());
        }
        let places = tree_places(&rows, options.sort);
        rows.sort_by_cached_key(|row| places[row.path.index as usize]);

        let (is_kept, omitted_rows) = choose(&rows, options.sort, options.top.unwrap_or(usize::MAX));
        plane.rows.extend(rows.into_iter().zip(is_kept).filter_map(|(row, is_kept)| is_kept.then_some(row)));
        plane.omitted_rows += omitted_rows;
    }
    plane
}

/// A parent's number is below its children's, so it comes after them here.
fn add_children_to_parents(rows: &mut [Row]) {
    let sum = |a: [u64; 2], b: [u64; 2]| [a[0].saturating_add(b[0]), a[1].saturating_add(b[1])];
    for index in (0..rows.len()).rev() {
        let bytes = sum(rows[index].bytes_with_children, rows[index].own_bytes());
        let profilers_ps = if rows[index].is_profilers_own { rows[index].total_ps } else { rows[index].profilers_ps };
        (rows[index].bytes_with_children, rows[index].profilers_ps) = (bytes, profilers_ps);
        if let Some(parent) = rows[index].path.parent_index().map(|parent| &mut rows[parent as usize]) {
            parent.bytes_with_children = sum(parent.bytes_with_children, bytes);
            parent.profilers_ps += profilers_ps;
        }
    }
}

fn compare(a: &Row, b: &Row, sort: SortBy) -> Ordering {
    let by_key = match sort {
        SortBy::Total => b.outermost_ps.cmp(&a.outermost_ps),
        SortBy::SelfTime => b.self_ps.cmp(&a.self_ps),
        SortBy::Count => b.count.cmp(&a.count),
        SortBy::Mean => b.mean_ps.cmp(&a.mean_ps),
        SortBy::P50 => b.p50_ps.cmp(&a.p50_ps),
        SortBy::P99 => b.p99_ps.cmp(&a.p99_ps),
        SortBy::Max => b.max_ps.cmp(&a.max_ps),
        SortBy::Name => (a.path.name(), a.path.place()).cmp(&(b.path.name(), b.path.place())),
        SortBy::Order => Ordering::Equal,
        SortBy::LiveBytes => b.bytes_with_children.cmp(&a.bytes_with_children),
        SortBy::AllocatedBytes => b.bytes_with_children[1].cmp(&a.bytes_with_children[1]),
    };
    // A profiler can take far longer to start than the program then runs.
    let is_last = |row: &Row| !matches!(sort, SortBy::Name | SortBy::Order) && row.profilers_ps > row.total_ps / 2;
    is_last(a).cmp(&is_last(b)).then(by_key).then(a.path.index.cmp(&b.path.index))
}

/// Each row's place when every row is followed by its sorted children. Without recursion, since nesting has no limit.
fn tree_places(rows: &[Row], sort: SortBy) -> Vec<u32> {
    let group = |row: &Row| (row.path.parent_index(), row.is_activity);
    let mut by_parent: Vec<_> = rows.iter().collect();
    by_parent.sort_unstable_by(|a, b| group(a).cmp(&group(b)).then_with(|| compare(a, b, sort)));
    let mut sizes = vec![1; rows.len()];
    for row in rows.iter().rev() {
        if let Some(parent) = row.path.parent_index() {
            sizes[parent as usize] += sizes[row.path.index as usize];
        }
    }
    // A parent's number is below its children's, so it is placed before them.
    let mut places = vec![0; rows.len()];
    for siblings in by_parent.chunk_by(|a, b| a.path.parent_index() == b.path.parent_index()) {
        let mut next = siblings[0].path.parent_index().map_or(0, |parent| places[parent as usize] + 1);
        for row in siblings {
            places[row.path.index as usize] = next;
            next += sizes[row.path.index as usize];
        }
    }
    places
}

/// Which of a tree's rows are among the first `top` or above one that is, and how many others there are.
pub(super) fn choose(rows: &[Row], sort: SortBy, top: usize) -> (Vec<bool>, usize) {
    let mut ranked: Vec<_> = (0..rows.len()).filter(|&index| !rows[index].is_context).collect();
    let top = top.min(ranked.len());
    if top < ranked.len() {
        // The rows that hold the bytes are wanted, and their parents come with them.
        let own_bytes = |row: &Row| match sort {
            SortBy::LiveBytes => row.own_bytes(),
            SortBy::AllocatedBytes => [row.own_bytes()[1], 0],
            _ => [0; 2],
        };
        ranked.select_nth_unstable_by(top, |&a, &b| {
            own_bytes(&rows[b]).cmp(&own_bytes(&rows[a])).then_with(|| compare(&rows[a], &rows[b], sort))
        });
    }
    let mut is_kept = vec![false; rows.len()];
    ranked[..top].iter().for_each(|&index| is_kept[index] = true);
    let mut depth_below = 0;
    for (row, is_kept) in rows.iter().zip(&mut is_kept).rev() {
        if *is_kept || row.path.depth() < depth_below {
            (*is_kept, depth_below) = (true, row.path.depth());
        }
    }
    let omitted = ranked[top..].iter().filter(|&&index| !is_kept[index]).count();
    (is_kept, omitted)
}
