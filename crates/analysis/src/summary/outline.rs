//! A report or a flame graph has room for few of a plane's rows. Its summary is an *outline*, which has those and sums up the rest.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::HashMap;
use tracewright_model::internal::readable;

use super::arrange::Tree;
use crate::least::least;

/// A report's table has so many rows: those with the most time, children included.
pub(crate) const MAX_TABLE_ROWS: usize = 800;
/// In a profile without steps, the longest span that has this many calls stands in for them.
pub(crate) const LEAST_CALLS_OF_A_STAND_IN: u64 = 3;
const LEADERS: usize = 3;

/// What an outline says of a plane's rows beyond those that it has.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outline {
    /// The names with the most self time, each with that time. One operation's time is spread over many paths.
    pub(crate) leaders: Vec<(String, u128)>,
    /// How many rows with calls are left out.
    pub(crate) omitted_rows: usize,
    /// The self time of the rows that are left out and have no row above them.
    pub(crate) omitted_self_ps: u128,
}

/// The indices of the tallies that a report can show. Some may come twice.
pub(super) fn choose(tree: &Tree<'_>, least_drawn_ps: u128) -> Vec<usize> {
    let all = || tree.tallies.iter().zip(0..);
    let longest = |calls: u64, count: usize| {
        let called = all()
            .filter(move |&(tally, index)| tally.count >= calls && (calls == 1 || !tree.named(index).is_profilers_own));
        least(called.map(|(tally, index)| (Reverse(tally.outermost_ps()), index)), count)
    };
    let is_wide = |total_ps: u128| total_ps > 0 && total_ps >= least_drawn_ps;
    let drawn =
        all().filter(|(tally, _)| tally.takes_thread_time && is_wide(tally.total_ps) || !tally.bytes().is_empty());
    longest(1, MAX_TABLE_ROWS)
        .chain(longest(LEAST_CALLS_OF_A_STAND_IN, 1))
        .chain(drawn.map(|(_, index)| index))
        .collect()
}

/// Gives each kept tally the self time of the tallies under it that are left out.
pub(super) fn account_for_omitted(tree: &Tree<'_>, is_kept: &[bool], outline: &mut Outline) -> Vec<u128> {
    let mut omitted_ps = vec![0; is_kept.len()];
    for (index, tally) in tree.tallies.iter().enumerate().rev().filter(|&(index, _)| !is_kept[index]) {
        outline.omitted_rows += usize::from(tally.count > 0);
        let picos = omitted_ps[index] + if tree.named(index).is_profilers_own { 0 } else { tally.self_ps() };
        match tree.parent(index) {
            Some(parent) => omitted_ps[parent] += picos,
            None => outline.omitted_self_ps += picos,
        }
    }
    omitted_ps
}

/// From each name of a plane with its self time.
pub(super) fn leaders<'n>(times: impl Iterator<Item = (&'n str, u128)>, plane: &str) -> Vec<(String, u128)> {
    let mut by_name = HashMap::<Cow<'n, str>, u128>::default();
    for (name, picos) in times {
        let name = readable(name);
        let name = if plane.starts_with("/host:") { name } else { without_signature(&name).to_owned().into() };
        *by_name.entry(name).or_default() += picos;
    }
    let by_name = Vec::from_iter(by_name);
    let keys = by_name.iter().map(|(name, picos)| (Reverse(picos), name)).zip(0..);
    least(keys, LEADERS).map(|place| (by_name[place].0.to_string(), by_name[place].1)).collect()
}

/// A kernel's template arguments and parameters would fill several lines of a sentence.
fn without_signature(name: &str) -> &str {
    let name = name.strip_prefix("void ").unwrap_or(name);
    let follows_a_name =
        |&(at, _): &(usize, &str)| name[..at].ends_with(|last: char| last.is_alphanumeric() || last == '_');
    match name.match_indices(['<', '(']).find(follows_a_name) {
        Some((at, _)) if name.ends_with(')') => &name[..at],
        _ => name,
    }
}
