//! All that a report says of a comparison.

use crate::diff::text::{COLUMNS, cells, comparison_findings, word};
use crate::diff::{DiffRow, Outcome};
use crate::finding::with_few_cautions;
use crate::text::{Block, Page};
use crate::{Diff, Finding};

/// A comparison, boiled down.
#[derive(Debug)]
pub struct Comparison<'a> {
    /// The verdict, the gate's outcome, the greatest changes, and the warnings.
    pub findings: Vec<Finding>,
    /// The table of the program as a whole.
    pub whole: Vec<Block>,
    /// What was compared.
    pub sides: Vec<Block>,
    /// Those that take any time, in the order of [`Diff::rows`].
    pub rows: Vec<ComparedRow<'a>>,
}

/// One row of a comparison, with its words.
#[derive(Debug)]
pub struct ComparedRow<'a> {
    /// The figures.
    pub row: &'a DiffRow,
    /// The row's verdict in a word.
    pub verdict: &'static str,
    /// The row's group, and its plane if the comparison has several. It is not shortened or inert.
    pub detail: String,
    cells: [String; COLUMNS.len()],
}

impl ComparedRow<'_> {
    /// The row's figure under one of the [titles](Comparison::titles), as text. It is empty if the row has none.
    pub fn cell(&self, title: &str) -> &str {
        Comparison::titles().zip(&self.cells).find(|&(own, _)| own == title).map_or("", |(_, cell)| cell)
    }
}

impl<'a> Comparison<'a> {
    /// The titles of a row's cells.
    pub fn titles() -> impl Iterator<Item = &'static str> {
        COLUMNS.into_iter().map(|(title, _)| title)
    }

    /// `outcome` is what a gate made of `diff`.
    pub fn of(diff: &'a Diff, outcome: &Outcome<'_>) -> Self {
        let (labels, all_ranks) = (diff.row_labels(), diff.word_for_all_ranks());
        let describe = |row: &'a DiffRow| {
            let plane = if labels.has_planes { format!(" on {}", row.plane) } else { String::new() };
            ComparedRow {
                row,
                verdict: word(row.verdict),
                detail: labels.aside(row) + &plane,
                cells: cells(row, all_ranks),
            }
        };
        Self {
            findings: with_few_cautions(&comparison_findings(diff, outcome)),
            whole: Page::blocks(|page| diff.write_whole(page)),
            sides: Page::blocks(|page| diff.write_sides(page)),
            rows: diff.rows.iter().filter(|row| !row.is_instant()).map(describe).collect(),
        }
    }
}
