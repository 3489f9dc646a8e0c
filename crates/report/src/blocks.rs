//! The command's own prose and tables, as HTML.

use maud::{Markup, html};
use tracewright_analysis::internal::{Block, Grid, Tone};

use crate::page::class_of;

/// A deeper row is indented no further, so that its name keeps some room.
const MAX_INDENT: usize = 12;

/// The [`blocks`] without a first line that would only repeat the title of its section.
pub(crate) fn without_heading(all: &[Block]) -> Markup {
    match all {
        [Block::Line(Tone::Heading, _), rest @ ..] => blocks(rest),
        all => blocks(all),
    }
}

pub(crate) fn blocks(all: &[Block]) -> Markup {
    html! {
        @for block in all {
            @match block {
                Block::Line(Tone::Heading, text) => h4 { (text) },
                Block::Line(tone, text) => p class=[class_of(*tone)] { (text) },
                Block::Grid(grid) => (table(grid)),
            }
        }
    }
}

pub(crate) fn indent(depth: usize) -> Option<String> {
    (depth > 0).then(|| format!("--depth:{}", depth.min(MAX_INDENT)))
}

fn table(grid: &Grid) -> Markup {
    html! {
        div.scrolls tabindex="0" {
            table {
                thead { tr { th { (grid.label_title) } @for title in &grid.titles { th { (title) } } } }
                tbody {
                    @for row in &grid.rows {
                        tr class=[class_of(row.tone)] {
                            th style=[indent(row.depth)] title=[&row.whole] { (row.label) }
                            @for figure in &row.figures { td { (figure) } }
                        }
                    }
                }
            }
        }
    }
}
