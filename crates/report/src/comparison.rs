//! The page of a comparison: each row's change, with its interval.

use maud::{Markup, html};
use tracewright_analysis::Diff;
use tracewright_analysis::diff::{Change, Outcome, Verdict};
use tracewright_analysis::internal::{ComparedRow, Comparison};

use crate::blocks::{blocks, without_heading};
use crate::names;
use crate::page::{Section, page};
use crate::rows::rows_left_out;

const MAX_ROWS: usize = 1000;
/// The axis is logarithmic, so that twice as slow lies as far to the right as twice as fast lies to the left. It reaches
/// the first of these ratios that has room for the changes.
const REACHES: [f64; 6] = [1.1, 1.25, 1.5, 2.0, 4.0, 10.0];

/// The HTML of a comparison's page. `source` says what was compared, and `outcome` is what a gate made of `diff`.
///
/// The page has the names and values that `diff` has. To leave out private text, compare summaries of
/// [views](tracewright_analysis::for_sharing).
pub fn page_of_comparison(source: &str, diff: &Diff, outcome: &Outcome<'_>) -> String {
    let Comparison { findings, whole, sides, rows } = Comparison::of(diff, outcome);
    let sections = [
        Section::new("The whole", without_heading(&whole)),
        Section::new("Changes", table(&rows)),
        Section::new("The runs", blocks(&sides)),
    ];
    let names = diff.base_program.as_ref().zip(diff.new_program.as_ref()).map(|(base, new)| (&base.name, &new.name));
    let program = names
        .map(|(base, new)| if base == new { format!("Comparison of {new}") } else { format!("{new} against {base}") });
    page(program.as_deref().unwrap_or("Comparison"), source, &findings, &Vec::from_iter(sections.into_iter().flatten()))
}

fn table(all: &[ComparedRow<'_>]) -> Markup {
    let (rows, reach) = (&all[..all.len().min(MAX_ROWS)], reach(all));
    // The change comes first, beside its drawing.
    let titles = Comparison::titles().filter(|&title| title != "change");
    let mut columns: Vec<_> = titles.filter(|title| rows.iter().any(|row| !row.cell(title).is_empty())).collect();
    columns.sort_by_key(|&title| title != "95% interval");
    let names = names::cells(&Vec::from_iter(rows.iter().map(|row| (&row.row.path, row.detail.trim().into()))));
    let signed = |ratio: f64| format!("{:+.0}%", 100.0 * (ratio - 1.0));
    html! {
        @if !rows.is_empty() {
            p.faint {
                "A mark is a row's change, and its line the 95% interval. A filled mark is a change beyond the noise."
            }
            div.scrolls tabindex="0" {
                table.sortable.changes {
                    thead { tr {
                        th { "span" }
                        th.scale { span { span { (signed(1.0 / reach)) } span { "0" } span { (signed(reach)) } } }
                        th { "change" } th { "verdict" }
                        @for title in &columns { th { (title) } }
                    } }
                    tbody { @for (row, name) in rows.iter().zip(&names) { (table_row(row, name, &columns, reach)) } }
                }
            }
            (rows_left_out(all.len() - rows.len()))
        }
    }
}

fn table_row(compared: &ComparedRow<'_>, name: &Markup, columns: &[&str], reach: f64) -> Markup {
    let (row, change) = (compared.row, compared.row.change());
    let (class, symbol) = match row.verdict {
        Verdict::Slower => (Some("bad"), "▲ "),
        Verdict::Faster => (Some("good"), "▼ "),
        _ => (None, ""),
    };
    let percent = change.map(|change| change.percent);
    let value = |title: &str| match title {
        "95% interval" => change?.interval_percent.map(|(low, _)| low),
        "base" => change.map(|change| change.base_ps as f64),
        "new" => change.map(|change| change.new_ps as f64),
        "calls" => Some(row.new_calls),
        "share" => Some(row.total_share),
        "rank" => row.rank.map(f64::from),
        _ => None,
    };
    let sortable = |value: Option<f64>| value.map(|value| format!("{value:.4e}"));
    html! {
        tr {
            (name)
            td class=[class] data-value=[sortable(percent)] { @if let Some(change) = change { (interval(change, class.is_some(), reach)) } }
            td class=[class] data-value=[sortable(percent)] { (compared.cell("change")) }
            td class=[class] { (symbol) (compared.verdict) }
            @for title in columns { td data-value=[sortable(value(title))] { (compared.cell(title)) } }
        }
    }
}

fn reach(rows: &[ComparedRow<'_>]) -> f64 {
    let is_changed = |row: &&ComparedRow<'_>| matches!(row.row.verdict, Verdict::Slower | Verdict::Faster);
    let has_changes = rows.iter().any(|row| is_changed(&row));
    // A trivial row's noise must not squeeze the changes that matter.
    let notable = rows.iter().filter(|row| if has_changes { is_changed(row) } else { row.row.total_share >= 0.01 });
    let ends = notable
        .filter_map(|row| row.row.change())
        .flat_map(|change| change.interval_percent.map_or([change.percent; 2], |(low, high)| [low, high]));
    let farthest = ends.map(|percent| (percent / 100.0).ln_1p().abs()).fold(0.0, f64::max);
    REACHES.into_iter().find(|reach| reach.ln() >= farthest).unwrap_or(REACHES[REACHES.len() - 1])
}

/// A change beyond the noise has a filled mark, and any other a hollow one.
fn interval(change: Change, is_certain: bool, reach: f64) -> Markup {
    let place = |percent: f64| {
        let part = ((percent / 100.0).ln_1p() / reach.ln()).clamp(-1.0, 1.0);
        format!("{:.1}%", 50.0 + 47.0 * if part.is_nan() { 0.0 } else { part })
    };
    html! {
        svg.interval aria-hidden="true" {
            line.zero x1="50%" x2="50%" y1="0" y2="100%" {}
            @if let Some((low, high)) = change.interval_percent { line x1=(place(low)) x2=(place(high)) y1="50%" y2="50%" {} }
            circle.certain[is_certain] cx=(place(change.percent)) cy="50%" r="4" {}
        }
    }
}
