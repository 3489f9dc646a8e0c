//! A slow step's spans over those of a typical step, on one axis from each step's start.

use std::fmt::Write;
use std::ops::Range;

use maud::{Markup, html};
use tracewright_analysis::internal::{Calls, Waterfall, WaterfallRow, distinct_labels, time, whole};
use tracewright_analysis::slowest::Relation;

use crate::blocks::indent;
use crate::charts::Axis;

/// The width of a row's drawing, in its own units. Bars that come closer than two of them are joined.
const WIDTH: i64 = 500;
const MAX_TOOLTIP_BYTES: usize = 1500;

pub(crate) fn chart(waterfall: &Waterfall, duration_ps: u64) -> Markup {
    let bars = waterfall.rows.iter().flat_map(|row| row.slow.bars.iter().chain(&row.typical.bars));
    let end_ns = bars.map(|bar| bar.end as f64).fold(duration_ps as f64 / 1000.0, f64::max).max(1.0);
    let has_typical = waterfall.typical_ps.is_some();
    html! {
        @if !waterfall.rows.is_empty() {
            figure.waterfall {
                figcaption {
                    span { span.key.slow {} "this one, " (time(duration_ps)) } " "
                    @if let Some(picos) = waterfall.typical_ps { span { span.key.typical {} "a typical one, " (time(picos)) } }
                }
                div.lane.ticks { (ticks(end_ns * 1000.0)) }
                @for rows in waterfall.rows.chunk_by(|a, b| a.relation == b.relation) {
                    @if let Some(title) = title_of(rows[0].relation) { h5 { (title) } }
                    @let names = Vec::from_iter(rows.iter().map(|row| row.path.readable_label()));
                    @for (row, name) in rows.iter().zip(distinct_labels(names.iter().map(String::as_str))) { (lane(row, &name, end_ns, has_typical)) }
                }
            }
        }
    }
}

fn title_of(relation: Relation) -> Option<&'static str> {
    match relation {
        Relation::Inside => None,
        Relation::QueueWait => Some("Waiting in a queue before"),
        Relation::QueuedBehind => Some("Queued behind"),
        Relation::Linked => Some("Linked work"),
        _ => Some("Meanwhile, elsewhere"),
    }
}

fn ticks(end_ps: f64) -> Markup {
    let axis = Axis::of_time(0.0..end_ps, 4);
    html! {
        div { @for (picos, text) in axis.ticks() { span style={ "left:" (format!("{:.1}", 100.0 * picos / end_ps)) "%" } { (text) } } }
    }
}

fn lane(row: &WaterfallRow, name: &str, end_ns: f64, has_typical: bool) -> Markup {
    let took = |calls: &Calls| if calls.bars.is_empty() { "none".into() } else { time(calls.total_ps) };
    html! {
        div.lane.culprit[row.is_culprit] {
            span style=[indent(row.depth)] title=(whole(&row.path.to_string(), MAX_TOOLTIP_BYTES)) {
                span { (name) } @if row.is_culprit { em { " ◀ grew most" } }
            }
            svg viewBox={ "0 0 " (WIDTH) " 22" } preserveAspectRatio="none" aria-hidden="true" {
                path.slow d=(outline(&row.slow.bars, end_ns, "2", 10)) {}
                path.typical d=(outline(&row.typical.bars, end_ns, "15", 5)) {}
            }
            span { (took(&row.slow)) @if has_typical { " " small { (took(&row.typical)) } } }
        }
    }
}

/// An SVG path of rectangles.
fn outline(bars: &[Range<i64>], end_ns: f64, top: &str, height: u8) -> String {
    let place = |nanos: i64| ((nanos as f64 / end_ns * WIDTH as f64).round() as i64).clamp(0, WIDTH);
    let mut bars: Vec<_> = bars.iter().map(|bar| (place(bar.start), place(bar.end))).collect();
    bars.sort_unstable();
    bars.dedup_by(|next, last| {
        let is_joined = next.0 < last.1 + 2;
        last.1 = if is_joined { last.1.max(next.1) } else { last.1 };
        is_joined
    });
    bars.into_iter().fold(String::new(), |mut path, (start, end)| {
        let width = (end - start).max(1);
        let _ = write!(path, "M{} {top}h{width}v{height}h-{width}z", start.min(WIDTH - 1));
        path
    })
}
