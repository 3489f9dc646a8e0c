//! How much of the whole's change each row explains.

use foldhash::HashMap;
use tracewright_model::internal::InTable;

use super::warnings::TOLERANCE;
use super::{Diff, DiffRow, Verdict};
use crate::names::is_wait;
use crate::summary::LEAST_CALLS_OF_A_STAND_IN;

/// A row that one rank has alone is preferred to the sum over all ranks, unless that is so many times as great.
const PREFERENCE_FOR_A_RANK: f64 = 1.25;

/// Why a row takes more or less of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    /// Its calls are slower or faster.
    Speed,
    /// It has more or fewer calls for the same work.
    Calls,
    /// It was added or removed.
    Presence,
}

pub(super) struct Effect<'a> {
    pub(super) row: &'a DiffRow,
    pub(super) reason: Reason,
    /// What it adds to a base run or takes from it, without what the rows under it explain.
    pub(super) own_ps: f64,
    /// What its new calls are divided by, so that they are for the base's amount of work.
    pub(super) work_ratio: f64,
}

/// The rows that have surely changed and are not only carried along by their children, greatest first.
pub(super) fn all(diff: &Diff) -> Vec<Effect<'_>> {
    let mut effects: Vec<_> = diff.rows.iter().filter_map(|row| of(row, diff)).collect();
    let mut of_children = HashMap::<_, f64>::default();
    for Effect { row, own_ps, .. } in &effects {
        if let Some(parent) = row.path.parent() {
            *of_children.entry((row.rank, &row.plane, &row.group, parent.id())).or_default() += own_ps;
        }
    }
    effects.retain_mut(|effect| {
        let (row, total_ps) = (effect.row, effect.own_ps);
        // A new row has all its children with it, and is named for them.
        if effect.reason == Reason::Speed {
            effect.own_ps -= of_children.get(&(row.rank, &row.plane, &row.group, row.path.id())).unwrap_or(&0.0);
            if diff.is_by_name && !row.is_activity {
                effect.own_ps = row.self_ps[1] / effect.work_ratio - row.self_ps[0];
            }
        }
        effect.own_ps / total_ps >= 0.25
    });
    let carriers: HashMap<_, _> =
        effects.iter().map(|effect| ((&effect.row.plane, effect.row.path.id()), effect.reason)).collect();
    effects.retain(|Effect { row, reason, .. }| {
        let of_parent = row.path.parent().and_then(|parent| carriers.get(&(&row.plane, parent.id())));
        *reason == Reason::Speed || of_parent != Some(reason)
    });
    let weight =
        |effect: &Effect<'_>| effect.own_ps.abs() * if effect.row.rank.is_some() { PREFERENCE_FOR_A_RANK } else { 1.0 };
    effects.sort_by_cached_key(|effect| (is_wait(effect.row.path.name()), std::cmp::Reverse(weight(effect).to_bits())));
    let mut named = foldhash::HashSet::default();
    effects.retain(|Effect { row, .. }| named.insert((&row.plane, &row.group, row.path.id())));
    effects
}

fn of<'a>(row: &'a DiffRow, diff: &Diff) -> Option<Effect<'a>> {
    let repeats = row.is_in_steps || row.base_calls.max(row.new_calls) >= LEAST_CALLS_OF_A_STAND_IN as f64;
    let work_ratio = if repeats { diff.work_ratio } else { 1.0 };
    let [(base_least, base_most), (new_least, new_most)] =
        row.count_ranges.map(|(least, most)| (least as f64, most as f64));
    let is_recounted = new_least / work_ratio > (1.0 + TOLERANCE) * base_most
        || new_most / work_ratio < (1.0 - TOLERANCE) * base_least;
    let by_totals = row.new_total_ps as f64 / work_ratio - row.base_total_ps as f64;
    let by_speed = row.change().map_or(0.0, |change| (change.new_ps as f64 - change.base_ps as f64) * row.units[0]);
    let (reason, own_ps) = match row.verdict {
        _ if row.is_instant() => return None,
        // A row that only some runs have is there by chance.
        Verdict::Added | Verdict::Removed if base_least.max(new_least) > 0.0 => (Reason::Presence, by_totals),
        Verdict::Added | Verdict::Removed => return None,
        _ if is_recounted
            && diff.question.per.is_none()
            && (!row.has_changed() || (by_totals - by_speed).abs() > by_speed.abs()) =>
        {
            (Reason::Calls, by_totals)
        }
        _ if row.has_changed() => (Reason::Speed, by_speed),
        _ => return None,
    };
    Some(Effect { row, reason, own_ps, work_ratio })
}
