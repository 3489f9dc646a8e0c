//! A report or a flame graph has room for few of a plane's rows. Its summary is an *outline*, which has those and sums up the rest.

use std::cmp::Reverse;

use super::tree::Tree;
use crate::least::least;

/// A report's table has so many rows: those with the most time, children included.
pub(crate) const MAX_TABLE_ROWS: usize = 800;

/// What an outline says of a plane's rows beyond those that it has.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outline {
    /// How many rows that take any time are left out.
    pub(crate) omitted_rows: usize,
    /// The self time of the rows that are left out and have no row above them.
    pub(crate) omitted_self_ps: u128,
}

/// The indices of the tallies that a report can show. Some may come twice.
pub(super) fn choose(tree: &Tree<'_>, least_drawn_ps: u128) -> Vec<usize> {
    let all = || tree.tallies.iter().zip(0..);
    let timed = all().filter(|(tally, _)| tally.total_ps > 0);
    let longest = least(timed.map(|(tally, index)| (Reverse(tally.outermost_or_device_ps()), index)), MAX_TABLE_ROWS);
    let is_wide = |total_ps: u128| total_ps > 0 && total_ps >= least_drawn_ps;
    let drawn =
        all().filter(|(tally, _)| tally.takes_thread_time && is_wide(tally.total_ps) || !tally.bytes().is_empty());
    longest.chain(drawn.map(|(_, index)| index)).collect()
}

/// Gives each kept tally the self time of the tallies under it that are left out.
pub(super) fn account_for_omitted(tree: &Tree<'_>, is_kept: &[bool], outline: &mut Outline) -> Vec<u128> {
    let mut omitted_ps = vec![0; is_kept.len()];
    for (index, tally) in tree.tallies.iter().enumerate().rev().filter(|&(index, _)| !is_kept[index]) {
        outline.omitted_rows += usize::from(tally.total_ps > 0);
        let picos = omitted_ps[index] + if tree.named(index).is_profilers_own { 0 } else { tally.self_ps() };
        match tree.parent(index) {
            Some(parent) => omitted_ps[parent] += picos,
            None => outline.omitted_self_ps += picos,
        }
    }
    omitted_ps
}
