//! All that a report says of a comparison.

use super::findings::cautions;
use super::sentence::{Finding, Topic, counted, listed, name, quoted};
use crate::Diff;
use crate::diff::text::{COLUMNS, cells, change, word};
use crate::diff::{DiffRow, Outcome, Verdict};
use crate::text::in_group;
use crate::text::{Block, Page, Tone, time};

const NAMED_CHANGES: usize = 3;

/// A comparison, boiled down.
#[derive(Debug)]
pub struct Comparison<'a> {
    /// The verdict, the gate's outcome, the greatest changes, and the warnings.
    pub findings: Vec<Finding>,
    /// What was compared.
    pub sides: Vec<Block>,
    /// In the order of [`Diff::rows`].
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
        let mut findings = vec![verdict(diff)];
        let tone = if outcome.fails() { Tone::Bad } else { Tone::Plain };
        findings.extend(outcome.sentence().map(|text| Finding::new(Topic::Gate, tone, quoted(&text))));
        for verdict in [Verdict::Slower, Verdict::Faster] {
            let rows = diff.rows.iter().filter(|row| row.verdict == verdict);
            findings.extend(rows.take(NAMED_CHANGES).filter_map(|row| changed(row, diff)));
        }
        findings.extend(cautions(diff.warnings.iter().map(|warning| (Tone::Warning, warning.as_str())).collect()));

        let (has_planes, all_ranks) = (diff.has_several_planes(), diff.word_for_all_ranks());
        let describe = |row: &'a DiffRow| {
            let plane = if has_planes { format!(" on {}", row.plane) } else { String::new() };
            let detail = in_group("", row.group.as_deref(), &diff.question) + &plane;
            ComparedRow { row, verdict: word(row.verdict), detail, cells: cells(row, all_ranks) }
        };
        Self {
            findings,
            sides: Page::blocks(|page| diff.write_sides(page)),
            rows: diff.rows.iter().map(describe).collect(),
        }
    }
}

fn verdict(diff: &Diff) -> Finding {
    let (tone, lead) = match diff.verdict {
        Verdict::Slower => (Tone::Bad, "The new program is slower."),
        Verdict::Faster => (Tone::Good, "The new program is faster."),
        Verdict::Unchanged => (Tone::Plain, "Nothing has changed beyond the noise."),
        _ => (Tone::Warning, "The comparison is inconclusive: no row is surely slower or faster, and some may be."),
    };
    let counts = diff
        .rows
        .chunk_by(|a, b| a.verdict == b.verdict)
        .map(|rows| format!("{} {}", rows.len(), word(rows[0].verdict)));
    let rows = counted(diff.rows.len() as u64, "row");
    Finding::new(Topic::Verdict, tone, format!("{lead} The comparison has {rows}: {}.", listed(counts.collect())))
}

fn changed(row: &DiffRow, diff: &Diff) -> Option<Finding> {
    let figures = row.change()?;
    let (low, high) = figures.interval_percent?;
    let [by, low, high] = [figures.percent, low, high].map(change);
    let (title, word) = (name(in_group(&row.title(), row.group.as_deref(), &diff.question)), word(row.verdict));
    let [base, new] = [figures.base_ps, figures.new_ps].map(time);
    let text = format!("{title} is {word}: from {base} to {new}, or {by}. The 95% interval is {low} to {high}.");
    Some(Finding::new(Topic::Change, Tone::Plain, text))
}
