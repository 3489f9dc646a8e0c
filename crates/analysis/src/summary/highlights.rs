//! What findings and short tables need to know of all a plane's rows, whichever of those are kept.

use std::cmp::Reverse;

use foldhash::HashMap;
use tracewright_model::internal::PathTable;

use super::tally::Tally;
use super::tree::Tree;
use crate::SpanPath;
use crate::least::least;
use crate::names::may_block;

/// A table by name has so many rows at most, and so has that of instants.
const MAX_NAMES: usize = 30;
/// In a profile without steps, the longest span that has this many calls stands in for them.
pub(crate) const LEAST_CALLS_OF_A_STAND_IN: u64 = 3;
/// That span must have one part in so many of the time.
const PARTS_FOR_A_STAND_IN: u128 = 10;

#[derive(Clone, Debug, Default)]
pub(crate) struct Highlights {
    /// The names with the most self time, greatest first. One operation's time is often spread over many paths.
    pub(crate) leaders: Vec<NameTally>,
    /// How many names have any self time.
    pub(crate) names: usize,
    /// How many of the selected rows take any time.
    pub(crate) timed_rows: usize,
    /// The most frequent names of the others, such as log events.
    pub(crate) instants: Vec<NameTally>,
    /// How many such events there are, and with how many names.
    pub(crate) all_instants: (u64, usize),
    /// With a question that makes groups: each, with the greatest first.
    pub(crate) groups: Vec<GroupTally>,
    /// The longest row of the requests, unless those are the steps.
    pub(crate) requests: Option<Repeated>,
    /// The longest row that repeats, if there are neither steps nor requests.
    pub(crate) stand_in: Option<Repeated>,
    /// The time of the longest row that is not a profiler's own.
    pub(crate) longest_ps: u128,
}

/// The rows of one name.
#[derive(Clone, Debug)]
pub(crate) struct NameTally {
    pub(crate) name: String,
    pub(crate) count: u64,
    pub(crate) self_ps: u128,
    pub(crate) rows: usize,
}

/// The rows of one group.
#[derive(Clone, Debug)]
pub(crate) struct GroupTally {
    pub(crate) value: Option<String>,
    /// Of its outermost spans, as are the next three.
    pub(crate) count: u64,
    pub(crate) total_ps: u128,
    pub(crate) device_ps: u128,
    pub(crate) per_unit_ps: Option<f64>,
    pub(crate) self_ps: u128,
    /// Whether any of its rows is inside another of them.
    pub(crate) has_nesting: bool,
    /// Its longest row of the requests, unless those are the steps.
    pub(crate) requests: Option<Repeated>,
}

/// A row whose calls are like steps.
#[derive(Clone, Debug)]
pub(crate) struct Repeated {
    pub(crate) path: SpanPath,
    pub(crate) count: u64,
    pub(crate) total_ps: u128,
    /// The longest call, the 99th percentile and the median.
    pub(crate) picos: [u64; 3],
}

impl Highlights {
    /// Takes the names from all of a plane's tallies. `is_named` says by a name's index whether it may be listed.
    pub(super) fn of_names(tallies: &[Tally], paths: &PathTable, is_named: impl Fn(usize) -> bool) -> Self {
        let names: Vec<_> = paths.names().collect();
        // By name: the calls, the self time and the rows, for those that take time and for the instants.
        let (mut timed, mut instants) = (vec![(0_u64, 0, 0); names.len()], Vec::new());
        let mut longest_ps = 0;
        for tally in tallies.iter().filter(|tally| tally.count > 0 && is_named(paths.name_index(tally.path))) {
            longest_ps = tally.outermost_ps().max(longest_ps);
            let sums = match tally.total_ps {
                0 => {
                    instants.resize(names.len(), (0_u64, 0, 0));
                    &mut instants
                }
                _ if tally.takes_thread_time => &mut timed,
                _ => continue,
            };
            let (count, self_ps, rows) = &mut sums[paths.name_index(tally.path)];
            (*count, *self_ps, *rows) = (count.saturating_add(tally.count), *self_ps + tally.self_ps(), *rows + 1);
        }
        let greatest = |sums: &[(u64, u128, usize)], figure: fn(&(u64, u128, usize)) -> u128| {
            let present = sums.iter().zip(0..).filter(|(sum, _)| figure(sum) > 0);
            let tally = |index: usize| {
                let (count, self_ps, rows) = sums[index];
                NameTally { name: names[index].into(), count, self_ps, rows }
            };
            let first = least(present.clone().map(|(sum, index)| (Reverse(figure(sum)), index)), MAX_NAMES);
            (first.map(tally).collect(), present.count())
        };
        let (leaders, names) = greatest(&timed, |&(_, self_ps, _)| self_ps);
        let events = instants.iter().fold(0, |all: u64, &(count, ..)| all.saturating_add(count));
        let (instants, messages) = greatest(&instants, |&(count, ..)| count.into());
        Self { leaders, names, instants, all_instants: (events, messages), longest_ps, ..Self::default() }
    }

    /// `value` is that of the tree's group.
    pub(super) fn add_group(&mut self, tree: &Tree<'_>, value: Option<String>, requests: Option<Repeated>) {
        let counted = || tree.tallies.iter().enumerate().filter(|(_, tally)| tally.total_ps > 0);
        let is_outermost = |index: usize| tree.parent(index).is_none_or(|parent| tree.tallies[parent].count == 0);
        // A lifetime has no parent, but it is inside another if all its polls are.
        let mut is_at_top = HashMap::<_, bool>::default();
        for (index, tally) in counted().filter(|(_, tally)| tally.takes_thread_time) {
            *is_at_top.entry(tree.paths.name(tally.path)).or_default() |= is_outermost(index);
        }
        let is_awaited = |tally: &Tally| {
            !tally.takes_thread_time && is_at_top.get(tree.paths.get(tally.path).span_name()) == Some(&false)
        };
        let outermost = |takes_thread_time: bool| {
            let of_kind = counted().filter(move |(_, tally)| tally.takes_thread_time == takes_thread_time);
            of_kind.filter(|&(index, tally)| is_outermost(index) && !is_awaited(tally)).map(|(_, tally)| tally)
        };
        // An async request is there both as its lifetime and as its polls.
        let total_ps = |takes_thread_time| outermost(takes_thread_time).map(Tally::outermost_ps).sum::<u128>();
        let on_threads = total_ps(true) >= total_ps(false);
        let extras = || outermost(on_threads).filter_map(Tally::extras);
        let measured = extras().filter_map(|extras| extras.measured).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        let group = GroupTally {
            value,
            count: outermost(on_threads).fold(0, |all, tally| tally.count.saturating_add(all)),
            total_ps: total_ps(on_threads),
            device_ps: extras().map(|extras| extras.device_ps).sum(),
            per_unit_ps: measured.map(|(picos, amount)| picos as f64 / amount),
            self_ps: counted()
                .filter(|&(index, _)| !tree.named(index).is_profilers_own)
                .map(|(_, tally)| tally.self_ps())
                .sum(),
            has_nesting: counted().any(|(index, _)| !is_outermost(index)),
            requests,
        };
        if group.total_ps > 0 {
            self.groups.push(group);
        }
    }

    /// The spans without a value come last, since they are often the parents of all the others.
    pub(super) fn rank_groups(&mut self) {
        self.groups.sort_by_key(|group| (group.value.is_none(), Reverse(group.total_ps.max(group.device_ps))));
    }

    /// Parents that ran once are passed over.
    pub(super) fn find_stand_in(&mut self, tree: &mut Tree<'_>, program_ps: u128) {
        self.stand_in = longest(tree, |tree, index| {
            let tally = &tree.tallies[index];
            tally.count >= LEAST_CALLS_OF_A_STAND_IN
                && PARTS_FOR_A_STAND_IN * tally.outermost_ps() >= program_ps
                && !tree.named(index).is_profilers_own
                && !may_block(tree.paths.name(tally.path))
        });
    }
}

/// The longest row called `name`. An async span's lifetime is longer than its polls.
pub(super) fn longest_named(tree: &mut Tree<'_>, name: &str) -> Option<Repeated> {
    let wanted = tree.paths.names().position(|own| own == name)?;
    longest(tree, |tree, index| tree.paths.name_index(tree.tallies[index].path) == wanted)
}

/// Of two rows that are equally long, the outer one has the lesser index.
fn longest(tree: &mut Tree<'_>, is_wanted: impl Fn(&Tree<'_>, usize) -> bool) -> Option<Repeated> {
    let wanted = (0..tree.tallies.len()).filter(|&index| tree.tallies[index].total_ps > 0 && is_wanted(tree, index));
    let index = wanted.min_by_key(|&index| Reverse(tree.tallies[index].outermost_ps()))?;
    let tally = &mut tree.tallies[index];
    let picos = tally.percentiles([100, 99, 50])?;
    Some(Repeated { path: tree.paths.get(tally.path), count: tally.count, total_ps: tally.total_ps, picos })
}
