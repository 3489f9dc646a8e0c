//! Makes a plane's rows from its tallies. Only the tallies that are kept become rows, since a row is far larger.

use std::cmp::Reverse;

use tracewright_model::internal::{Model, PathId, PathTable, readable};
use tracewright_process::internal::parallel;

use super::by_step::StepKeys;
use super::choice::{self, Claim, Order};
use super::highlights::{Highlights, longest_named};
use super::steps::Counts;
use super::tally::Tally;
use super::tree::{Named, Tree};
use super::{PlaneSummary, Row, SortBy, SummaryOptions, Warmup, outline};
use crate::least::least;
use crate::names::{is_profilers_own, may_block};

/// The cores find the rows' percentiles in so many batches.
const BATCHES: usize = 256;

/// What the rows of one plane are made from, besides their tallies.
pub(super) struct Arrangement<'a> {
    pub(super) model: &'a Model<'a>,
    pub(super) options: &'a SummaryOptions,
    pub(super) paths: &'a PathTable,
    pub(super) step_counts: &'a Counts,
    pub(super) step_keys: Option<&'a StepKeys>,
    pub(super) has_launches: bool,
    /// The name of the spans that are requests without being steps.
    pub(super) requests: Option<&'a str>,
    pub(super) has_steps: bool,
}

/// The figures of a tree's tallies that take more than one tally to find. A list that is not needed is empty.
struct Derived {
    /// How much of a tally's time is a profiler's own, children included.
    profilers_ps: Vec<u128>,
    /// Live and allocated.
    bytes_with_children: Vec<[u64; 2]>,
    /// What rows are sorted by, if that is a percentile or the name.
    figures: Vec<u128>,
}

impl Arrangement<'_> {
    /// `tallies` are in the order of their groups, and then of their paths.
    pub(super) fn plane(&self, name: &str, mut tallies: Vec<Tally>) -> PlaneSummary {
        let named = |name: &str| Named { is_profilers_own: is_profilers_own(name), passes_filter: self.passes(name) };
        let names: Vec<_> = self.paths.names().map(named).collect();
        let mut self_by_name = vec![0; names.len()];
        for tally in &tallies {
            self_by_name[self.paths.name_index(tally.path)] += tally.self_ps();
        }
        let with_time = || self.paths.names().zip(self_by_name.iter().copied()).filter(|&(_, picos)| picos > 0);
        let of_program = || with_time().filter(|(name, _)| !is_profilers_own(name));
        let mut plane = PlaneSummary {
            name: name.into(),
            self_ps: self_by_name.iter().sum(),
            omitted_rows: 0,
            rows: Vec::new(),
            program_ps: of_program().map(|(_, picos)| picos).sum(),
            work_ps: of_program().filter(|(name, _)| !may_block(name)).map(|(_, picos)| picos).sum(),
            outline: Default::default(),
            highlights: Highlights::of_names(&tallies, self.paths, |name| {
                names[name].passes_filter && !names[name].is_profilers_own
            }),
        };
        for tallies in tallies.chunk_by_mut(|a, b| a.group == b.group) {
            let mut tree = Tree { tallies, paths: self.paths, names: &names };
            self.highlight(&mut tree, &mut plane);
            self.add_tree(tree, &mut plane);
        }
        plane.highlights.rank_groups();
        plane
    }

    fn highlight(&self, tree: &mut Tree<'_>, plane: &mut PlaneSummary) {
        let highlights = &mut plane.highlights;
        let may_have_requests = plane.name.starts_with("/host:") && !self.options.numbered;
        let requests = self.requests.filter(|_| may_have_requests).and_then(|name| longest_named(tree, name));
        if self.options.question.group_by.is_some() {
            highlights.add_group(tree, self.model.group_name(tree.tallies[0].group), requests);
        } else if may_have_requests {
            highlights.requests = requests;
            if !self.has_steps && highlights.requests.is_none() {
                highlights.find_stand_in(tree, plane.program_ps);
            }
        }
    }

    fn passes(&self, name: &str) -> bool {
        super::passes(&self.options.name, name) || super::passes(&self.options.name, &readable(name))
    }

    fn add_tree(&self, mut tree: Tree<'_>, plane: &mut PlaneSummary) {
        let derived = self.derive(&mut tree);
        let is_context = |index: usize| {
            let tally = &tree.tallies[index];
            // Only a lifetime's row has more in its name than the span's.
            let passes = || {
                tree.named(index).passes_filter || !tally.takes_thread_time && self.passes(self.paths.name(tally.path))
            };
            !tally.is_selected(self.options.show_warmup) || !passes()
        };
        let is_context: Vec<_> = (0..tree.tallies.len()).map(is_context).collect();
        let ranked = || (0..is_context.len()).filter(|&index| !is_context[index]);
        plane.highlights.timed_rows += ranked().filter(|&index| !tree.tallies[index].is_instant()).count();
        let chosen: Vec<_> = match (self.options.outline_parts, self.options.top) {
            (Some(parts), _) => outline::choose(&tree, plane.program_ps / parts),
            (None, Some(top)) => {
                least(ranked().map(|index| (self.claim(&tree, &derived, index), index)), top).collect()
            }
            (None, None) => ranked().collect(),
        };
        let mut is_kept = vec![false; is_context.len()];
        for mut index in chosen {
            while !std::mem::replace(&mut is_kept[index], true)
                && let Some(parent) = tree.parent(index)
            {
                index = parent;
            }
        }
        let kept: Vec<_> = (0..is_kept.len()).filter(|&index| is_kept[index]).collect();
        let parents: Vec<_> = kept.iter().map(|&index| kept.binary_search(&tree.parent(index)?).ok()).collect();
        let mut omitted_self_ps = Vec::new();
        if self.options.outline_parts.is_some() {
            omitted_self_ps = outline::account_for_omitted(&tree, &is_kept, &mut plane.outline);
        } else {
            plane.omitted_rows += ranked().filter(|&index| !is_kept[index]).count();
        }

        let calls = kept.iter().map(|&index| tree.tallies[index].count as usize).fold(0, usize::saturating_add);
        let tallies = tree.tallies.iter_mut().zip(&is_kept).filter(|&(_, &is_kept)| is_kept).map(|(tally, _)| tally);
        let percentiles =
            parallel::map(calls, Vec::from_iter(tallies).chunks_mut(kept.len().div_ceil(BATCHES).max(1)), |tallies| {
                Vec::from_iter(tallies.iter_mut().map(|tally| tally.percentiles([100, 99, 50, 1])))
            });
        let mut rows = Vec::with_capacity(kept.len());
        for (&index, percentiles) in kept.iter().zip(percentiles.into_iter().flatten()) {
            let (claim, named) = (self.claim(&tree, &derived, index), tree.named(index));
            rows.push(Row {
                is_context: is_context[index],
                bytes_with_children: derived.bytes_with_children.get(index).copied().unwrap_or_default(),
                omitted_self_ps: omitted_self_ps.get(index).copied().unwrap_or(0),
                ..self.row(&mut tree.tallies[index], percentiles, claim, named, plane.program_ps)
            });
        }
        let keys: Vec<_> = rows.iter().map(|row| (row.is_activity, row.claim.order)).collect();
        let mut places = choice::tree_places(&keys, &parents);
        for index in 0..rows.len() {
            while let place = places[index]
                && place != index
            {
                rows.swap(index, place);
                places.swap(index, place);
            }
        }
        if plane.rows.is_empty() {
            plane.rows = rows;
        } else {
            plane.rows.append(&mut rows);
        }
    }

    fn derive(&self, tree: &mut Tree<'_>) -> Derived {
        let mut derived = Derived { profilers_ps: Vec::new(), bytes_with_children: Vec::new(), figures: Vec::new() };
        if tree.names.iter().any(|named| named.is_profilers_own) {
            let own =
                |index, below| if tree.named(index).is_profilers_own { tree.tallies[index].total_ps } else { below };
            derived.profilers_ps = tree.add_up(own, |a, b| a + b);
        }
        if self.options.memory {
            let sum = |a: [u64; 2], b: [u64; 2]| [a[0].saturating_add(b[0]), a[1].saturating_add(b[1])];
            derived.bytes_with_children =
                tree.add_up(|index, below| sum(tree.tallies[index].bytes().pair(), below), sum);
        }
        let percent = match self.options.sort {
            SortBy::P50 => 50,
            SortBy::P99 => 99,
            SortBy::Max => 100,
            SortBy::Name => return Derived { figures: self.places_by_name(tree), ..derived },
            _ => return derived,
        };
        let figure = |tally: &mut Tally| as_figure(tally.percentiles([percent]).map(|[picos]| picos));
        Derived { figures: tree.tallies.iter_mut().map(figure).collect(), ..derived }
    }

    /// The first name has the greatest figure.
    fn places_by_name(&self, tree: &Tree<'_>) -> Vec<u128> {
        let label = |path: PathId| (self.paths.name(path), self.paths.place(path));
        let mut by_name: Vec<_> = tree.tallies.iter().map(|tally| label(tally.path)).zip(0..).collect();
        by_name.sort_unstable();
        let mut figures = vec![0; by_name.len()];
        for ((_, index), place) in by_name.into_iter().rev().zip(0..) {
            figures[index] = place;
        }
        figures
    }

    #[inline]
    fn claim(&self, tree: &Tree<'_>, derived: &Derived, index: usize) -> Claim {
        let (tally, sort) = (&tree.tallies[index], self.options.sort);
        let [live, allocated] = derived.bytes_with_children.get(index).copied().unwrap_or_default().map(u128::from);
        let (figure, own_bytes) = match sort {
            SortBy::Total => (tally.outermost_ps(), [0; 2]),
            SortBy::Device => (tally.outermost_or_device_ps(), [0; 2]),
            SortBy::SelfTime => (tally.self_ps(), [0; 2]),
            SortBy::Count => (tally.count.into(), [0; 2]),
            SortBy::Mean => (as_figure(tally.mean_ps()), [0; 2]),
            SortBy::P50 | SortBy::P99 | SortBy::Max | SortBy::Name => (derived.figures[index], [0; 2]),
            SortBy::Order => (0, [0; 2]),
            SortBy::LiveBytes => (live << 64 | allocated, tally.bytes().pair()),
            SortBy::AllocatedBytes => (allocated, [tally.bytes().allocated, 0]),
        };
        let is_mostly_profilers = derived.profilers_ps.get(index).is_some_and(|&picos| picos > tally.total_ps / 2);
        let is_last = is_mostly_profilers && !matches!(sort, SortBy::Name | SortBy::Order);
        Claim { own_bytes: Reverse(own_bytes), order: Order { is_last, figure: Reverse(figure), path: tally.path } }
    }

    fn row(
        &self,
        tally: &mut Tally,
        percentiles: Option<[u64; 4]>,
        claim: Claim,
        named: Named,
        program_ps: u128,
    ) -> Row {
        let is_profilers_own = named.is_profilers_own;
        let [max_ps, p99_ps, p50_ps, p1_ps] = percentiles.map_or([None; 4], |all| all.map(Some));
        let (outermost_ps, extras) = (tally.outermost_ps(), tally.take_extras());
        let if_memory = |bytes| self.options.memory.then_some(bytes);
        let steps = || self.step_counts.of_series(tally.series, tally.group);
        let has_device_time = self.has_launches && (extras.device_ps > 0 || tally.takes_thread_time);
        Row {
            path: self.paths.get(tally.path),
            group: self.model.group_name(tally.group),
            count: tally.count,
            total_ps: tally.total_ps,
            outermost_ps,
            self_ps: tally.self_ps(),
            share: if is_profilers_own { 0.0 } else { tally.self_ps() as f64 / program_ps.max(1) as f64 },
            device_ps: has_device_time.then_some(extras.device_ps),
            mean_ps: tally.mean_ps(),
            p1_ps,
            p50_ps,
            p99_ps,
            max_ps,
            calls_per_step: (tally.series != 0).then(|| tally.calls_in_steps as f64 / steps() as f64),
            per_unit_ps: extras.measured.map(|(picos, amount)| picos as f64 / amount),
            amount: extras.measured.map(|(_, amount)| amount),
            is_activity: !tally.takes_thread_time,
            warmup: if self.options.show_warmup { Warmup::new(extras.warmup_count, extras.warmup_ps) } else { None },
            allocated_bytes: if_memory(extras.bytes.allocated),
            live_bytes: if_memory(extras.bytes.live),
            inferred_allocated_bytes: if_memory(extras.bytes.inferred_allocated),
            inferred_live_bytes: if_memory(extras.bytes.inferred_live),
            by_step: self.step_keys.map(|keys| extras.by_step.finish(keys)).unwrap_or_default(),
            bytes_with_children: [0; 2],
            omitted_self_ps: 0,
            claim,
            is_profilers_own,
            is_context: false,
        }
    }
}

/// A row without the figure comes after all that have it.
fn as_figure(picos: Option<u64>) -> u128 {
    picos.map_or(0, |picos| u128::from(picos) + 1)
}
