//! Flame graphs as nested boxes, which fit any width and whose names stay text.

use maud::{Markup, html};
use tracewright_analysis::internal::{Frame, percent, time};

pub(crate) fn graphs(trees: &[Frame]) -> Markup {
    html! {
        @if !trees.is_empty() {
            p.faint {
                "A box is as wide as its time, and what ran inside it is below it."
                span.scripted hidden { " Choose a box, or press Enter on it, to zoom in, and one above it to zoom out." }
            }
        }
        @for tree in trees { div.flame { (frame(tree, tree.total_ps, tree.total_ps)) } }
    }
}

fn frame(frame: &Frame, parent_ps: u128, whole_ps: u128) -> Markup {
    let part_of = |whole: u128| frame.total_ps as f64 / whole.max(1) as f64;
    // Rounded down, so that siblings never need more than their parent's width.
    let width = (part_of(parent_ps) * 1e4).floor() / 100.0;
    let (took, share) = (time(frame.total_ps), percent(part_of(whole_ps)));
    html! {
        div style={ "width:" (width) "%" } {
            span class={ "hue" (hue(&frame.name)) } title={ (frame.whole.as_ref().unwrap_or(&frame.name)) ": " (took) ", " (share) } { (frame.name) " " i { @if frame.total_ps == whole_ps { (took) } @else { (share) } } }
            @for child in &frame.children { (self::frame(child, frame.total_ps, whole_ps)) }
        }
    }
}

/// One name has one colour everywhere. The colour says nothing else.
fn hue(name: &str) -> u32 {
    name.bytes().fold(0, |hash, byte| (hash * 31 + u32::from(byte)) % 1009) % 5
}
