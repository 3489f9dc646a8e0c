//! A summary's rows as one table, which the page's script lets a reader sort and search.

use std::cmp::Reverse;

use maud::{Markup, html};
use tracewright_analysis::SpanPath;
use tracewright_analysis::internal::{Digest, label, label_of_path, percent, time};
use tracewright_analysis::summary::Row;

pub(crate) fn table(digest: &Digest) -> Markup {
    let (summary, (mut rows, left_out)) = (&digest.summary, digest.longest_rows());
    rows.sort_by_key(|(_, row)| Reverse(row.self_ps));
    let has_device = rows.iter().any(|(_, row)| row.device_ps.is_some_and(|picos| picos > 0));
    let has_units = rows.iter().any(|(_, row)| row.per_unit_ps.is_some());
    let detail = |plane: &str, row: &Row| {
        let plane = (summary.planes.len() > 1).then_some(plane);
        Vec::from_iter([row.is_activity.then_some("activity"), row.group.as_deref(), plane].into_iter().flatten())
            .join(", ")
    };
    html! {
        @if !rows.is_empty() {
            p.faint { "Self time is a span's time outside its children, and includes waiting. A share is of its plane's self time." }
            div.scrolls.long tabindex="0" {
                table.sortable {
                    thead { tr {
                        th { "span" } th { "share" } th aria-sort="descending" { "self" } th { "total" }
                        @if has_device { th { "device" } }
                        th { "count" } th { "mean" } th { "p50" } th { "p99" } th { "max" }
                        @if has_units { th { "for each unit" } }
                    } }
                    tbody {
                        @for (plane, row) in rows {
                            tr {
                                (name_cell(&row.path, &detail(&plane.name, row)))
                                @if row.is_activity { td {} td {} } @else { (share_cell(row.share)) (time_cell(Some(row.self_ps))) }
                                (time_cell(Some(row.outermost_ps)))
                                @if has_device { (time_cell(row.device_ps.filter(|&picos| picos > 0))) }
                                td data-value=(row.count) { (row.count) }
                                @for picos in [row.mean_ps, row.p50_ps, row.p99_ps, row.max_ps] { (time_cell(picos.map(u128::from))) }
                                @if has_units { (time_cell(row.per_unit_ps.map(|picos| picos as u128))) }
                            }
                        }
                    }
                }
            }
            (rows_left_out(left_out))
        }
    }
}

/// A span's own name, over the spans around it and a `detail`.
pub(crate) fn name_cell(path: &SpanPath, detail: &str) -> Markup {
    let (around, own) = label_of_path(path);
    let notes =
        around.map(|around| format!("in {around}")).into_iter().chain((!detail.is_empty()).then(|| label(detail)));
    let notes = Vec::from_iter(notes).join(" · ");
    html! { th { (own) @if !notes.is_empty() { " " small { (notes) } } } }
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
