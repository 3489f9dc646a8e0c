//! A summary's rows as one table, which the page's script lets a reader sort and search.

use std::cmp::Reverse;

use maud::{Markup, html};
use tracewright_analysis::internal::{Digest, ShownRow, percent, time};

use crate::names;

pub(crate) fn table(digest: &Digest) -> Markup {
    let (summary, (mut rows, left_out)) = (&digest.summary, digest.longest_rows());
    rows.sort_by_key(|(_, row)| Reverse((!row.is_profilers_own(), row.place.self_ps)));
    let has_device = rows.iter().any(|(_, row)| row.place.device_ps.is_some_and(|picos| picos > 0));
    let has_units = rows.iter().any(|(_, row)| row.calls.per_unit_ps.is_some());
    let has_polls = rows.iter().any(|(_, row)| row.polls.is_some());
    let detail = |plane: &str, row: &ShownRow<'_>| {
        let kinds = [
            (row.is_profilers_own(), "the profiler's own"),
            (row.place.is_activity, "activity"),
            (row.is_polls, "polls"),
            (summary.planes.len() > 1, plane),
        ];
        let kinds = kinds.into_iter().filter(|&(applies, _)| applies).map(|(_, kind)| kind);
        Vec::from_iter(row.place.group.as_deref().into_iter().chain(kinds)).join(", ")
    };
    let names =
        names::cells(&Vec::from_iter(rows.iter().map(|(plane, row)| (&row.place.path, detail(&plane.name, row)))));
    html! {
        @if !rows.is_empty() {
            p.faint {
                "Self time is a span's time outside its children, and includes waiting. A share is of its plane's self time."
                @if has_polls { " An async span's total is its lifetime, and its self time is that of its polls." }
            }
            div.scrolls.long tabindex="0" {
                table.sortable {
                    thead { tr {
                        th { "span" } th { "share" } th aria-sort="descending" { "self" } th { "total" }
                        @if has_device { th { "device" } }
                        th { "count" }
                        @if has_polls { th { "polls" } th { "in polls" } }
                        th { "mean" } th { "p50" } th { "p99" } th { "max" }
                        @if has_units { th { "for each unit" } }
                    } }
                    tbody {
                        @for ((_, row), name) in rows.iter().zip(names) {
                            @let ShownRow { place, calls, polls, .. } = row;
                            tr.faint[row.is_profilers_own()] {
                                (name)
                                @if place.is_activity { td {} td {} }
                                @else if row.is_profilers_own() { td { "profiler" } td { (time(place.self_ps)) } }
                                @else { (share_cell(place.share)) (time_cell(Some(place.self_ps))) }
                                (time_cell(Some(calls.outermost_ps)))
                                @if has_device { (time_cell(place.device_ps.filter(|&picos| picos > 0))) }
                                (count_cell(Some(calls.count)))
                                @if has_polls { (count_cell(polls.map(|(count, _)| count))) (time_cell(polls.map(|(_, picos)| picos))) }
                                @for picos in [calls.mean_ps, calls.p50_ps, calls.p99_ps, calls.max_ps] { (time_cell(picos.map(u128::from))) }
                                @if has_units { (time_cell(calls.per_unit_ps.map(|picos| picos as u128))) }
                            }
                        }
                    }
                }
            }
            (rows_left_out(left_out))
        }
    }
}

pub(crate) fn rows_left_out(count: usize) -> Markup {
    html! { @if count > 0 { p.faint { "Smaller rows that are left out: " (count) ". The command's JSON has them all." } } }
}

fn share_cell(share: f64) -> Markup {
    html! { td.share data-value=(format!("{share:.3e}")) style={ "--share:" (percent(share)) } { (percent(share)) } }
}

fn time_cell(picos: Option<u128>) -> Markup {
    html! { td data-value=[picos] { @if let Some(picos) = picos { (time(picos)) } } }
}

fn count_cell(count: Option<u64>) -> Markup {
    html! { td data-value=[count] { @if let Some(count) = count { (count) } } }
}
