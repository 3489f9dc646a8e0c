use foldhash::HashSet;

use super::{Change, Diff, DiffRow, Measure, Outcome, Scope, Verdict};
use crate::text::{self, Label, Page, SCREEN_LINES, Table, amount, as_text, counted, in_group, signed_percent, time};
use crate::{Finding, TextStyle};

/// For each verdict that names a change, and for each that does not.
const MAX_CHANGED_ROWS: usize = 50;
const MAX_OTHER_ROWS: usize = 15;
const MAX_WHOLE_ROWS: usize = 10;
/// A table's title, its columns' titles, the count of the other rows and the gap take so many lines.
const LINES_AROUND_ROWS: usize = 4;
pub(crate) const COLUMNS: [(&str, u8); 8] = [
    ("base", 2),
    ("new", 3),
    ("change", 0),
    ("95% interval", 1),
    ("measure", 6),
    ("calls", 4),
    ("share", 5),
    ("rank", 0),
];

as_text!(Diff);

/// A comparison's findings, with what a gate made of it.
pub fn comparison_findings(diff: &Diff, outcome: &Outcome<'_>) -> Vec<Finding> {
    diff.findings_and_rows(Some(outcome)).0
}

/// A comparison's text with what a gate made of it, and with only the first `top` rows of each verdict.
pub fn comparison_text(diff: &Diff, outcome: &Outcome<'_>, top: Option<usize>, style: TextStyle) -> String {
    Page::of(style, |page| diff.write_with(Some(outcome), top, page))
}

impl Diff {
    fn write(&self, page: &mut Page) {
        self.write_with(None, None, page);
    }

    fn write_with(&self, outcome: Option<&Outcome<'_>>, top: Option<usize>, page: &mut Page) {
        let (findings, named) = self.findings_and_rows(outcome);
        let lead = |page: &mut Page| {
            Finding::write_all(&findings, page);
            self.write_whole(page);
        };
        lead(page);
        let timed: Vec<_> = self.rows.iter().filter(|row| !row.is_instant()).collect();
        let by_verdict: Vec<_> = timed.chunk_by(|a, b| a.verdict == b.verdict).collect();
        let is_named = |row: &DiffRow| named.iter().any(|&named| std::ptr::eq(named, row));
        let mut spare =
            SCREEN_LINES.saturating_sub(Page::height(lead) + Page::height(|page| self.write_sides(page)) + 2);
        let (labels, all_ranks, mut is_cut) = (self.row_labels(), self.word_for_all_ranks(), false);
        for (place, rows) in by_verdict.iter().enumerate() {
            let verdict = rows[0].verdict;
            let (style, max_rows) = match verdict {
                Verdict::Slower => (text::BAD, MAX_CHANGED_ROWS),
                Verdict::Faster => (text::GOOD, MAX_CHANGED_ROWS),
                Verdict::Added | Verdict::Removed => (text::PLAIN, MAX_CHANGED_ROWS),
                Verdict::Inconclusive | Verdict::Unchanged => (text::PLAIN, MAX_OTHER_ROWS),
            };
            // The verdicts that name a change share the room, and the others get what is left.
            let sharers = by_verdict[place + 1..]
                .iter()
                .filter(|rows| (rows[0].verdict as u8) < Verdict::Inconclusive as u8)
                .count();
            let max_rows = if page.is_brief() {
                (spare / (1 + sharers)).saturating_sub(LINES_AROUND_ROWS).min(max_rows)
            } else {
                top.unwrap_or(max_rows)
            };
            let shown: Vec<_> = rows
                .iter()
                .zip(0..)
                .filter(|&(row, place)| place < max_rows || page.is_brief() && is_named(row))
                .collect();
            is_cut |= shown.len() < rows.len();
            if shown.is_empty() && page.is_brief() {
                continue;
            }
            spare = spare.saturating_sub(shown.len() + LINES_AROUND_ROWS);
            page.paragraph(text::HEADING, word(verdict));
            let mut table = Table::new(COLUMNS, "path");
            for (row, _) in &shown {
                let label = Label::path(&row.path).before(&labels.aside(row));
                table.row(
                    style,
                    cells(row, all_ranks),
                    if labels.has_planes { label.after(&row.plane) } else { label },
                );
            }
            table.more(rows.len() - shown.len());
            table.write(page);
        }
        self.write_sides(page);
        page.left_out(if is_cut && page.is_brief() { &["more rows"] } else { &[] });
    }

    /// One figure needs no table beside its finding.
    pub(crate) fn write_whole(&self, page: &mut Page) {
        if self.whole.is_empty() || self.whole.len() == 1 && page.is_brief() {
            return;
        }
        page.paragraph(text::HEADING, "the whole");
        let mut table = Table::new(COLUMNS, "time of");
        let mut longest: Vec<_> = self.whole.iter().collect();
        longest.sort_by_key(|whole| (whole.scope, std::cmp::Reverse(whole.row.base_total_ps)));
        for whole in longest.iter().take(MAX_WHOLE_ROWS) {
            let aside = match whole.scope {
                Scope::Cycle => ", with the work between steps",
                Scope::Device => ", on the device",
                Scope::Step | Scope::Run => "",
            };
            table.row(text::PLAIN, cells(&whole.row, ""), Label::name(&self.title_of_whole(whole)).before(aside));
        }
        table.more(longest.len().saturating_sub(MAX_WHOLE_ROWS));
        table.write(page);
    }

    pub(crate) fn row_labels(&self) -> RowLabels<'_> {
        let lifetimes = self.rows.iter().filter(|row| row.path.name() != row.path.span_name());
        let has_planes = self.rows.iter().any(|row| row.plane != self.rows[0].plane);
        RowLabels { diff: self, async_spans: lifetimes.map(|row| row.path.span_name()).collect(), has_planes }
    }

    /// How many rows and runs there are, and what was compared.
    pub(crate) fn write_sides(&self, page: &mut Page) {
        let timed = Vec::from_iter(self.rows.iter().filter(|row| !row.is_instant()).map(|row| row.verdict));
        let counts: Vec<_> =
            timed.chunk_by(|a, b| a == b).map(|rows| format!("{} {}", rows.len(), word(rows[0]))).collect();
        page.paragraph(
            text::PLAIN,
            &format!("rows: {}", if counts.is_empty() { "none".into() } else { counts.join(", ") }),
        );
        let instants = || self.rows.iter().filter(|row| row.is_instant() && row.rank.is_none());
        if instants().next().is_some() {
            let [base, new] =
                [instants().map(|row| row.base_calls).sum::<f64>(), instants().map(|row| row.new_calls).sum()];
            let (base, new) = (counted(base.round() as u64, "instant"), new.round());
            page.line(
                text::PLAIN,
                &format!("not compared, since they take no time: {base} in a base run, {new} in a new one"),
            );
        }
        let unit = self.question.per.as_ref().map_or("one call".into(), |key| format!("one unit of {key}"));
        page.line(text::PLAIN, &format!("runs: {} base, {} new; times are for {unit}", self.base_runs, self.new_runs));
        for (side, program, place) in [("base", &self.base_program, 0), ("new", &self.new_program, 1)] {
            let source = self.sources.as_ref().map(|sources| sources[place].clone());
            match (program.as_ref().map(|program| program.title()), source) {
                (Some(program), Some(source)) => page.line(text::PLAIN, &format!("{side}: {program}, from {source}")),
                (Some(title), None) | (None, Some(title)) => page.line(text::PLAIN, &format!("{side}: {title}")),
                (None, None) => {}
            }
        }
    }

    /// The word is empty if no row is about one rank.
    pub(crate) fn word_for_all_ranks(&self) -> &'static str {
        if self.rows.iter().any(|row| row.rank.is_some()) { "all" } else { "" }
    }
}

/// What tells a comparison's rows apart besides their paths.
pub(crate) struct RowLabels<'a> {
    diff: &'a Diff,
    async_spans: HashSet<&'a str>,
    pub(crate) has_planes: bool,
}

impl RowLabels<'_> {
    /// Says that a row is only the polls of an async span, and which group it is in.
    pub(crate) fn aside(&self, row: &DiffRow) -> String {
        let polls = if !row.is_activity && self.async_spans.contains(row.path.name()) { " (polls)" } else { "" };
        in_group(polls, row.group.as_deref(), &self.diff.question)
    }
}

pub(crate) fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Slower => "slower",
        Verdict::Faster => "faster",
        Verdict::Added => "added",
        Verdict::Removed => "removed",
        Verdict::Inconclusive => "inconclusive",
        Verdict::Unchanged => "unchanged",
    }
}

/// `all_ranks` is the word for a row of all hosts together.
pub(crate) fn cells(row: &DiffRow, all_ranks: &str) -> [String; 8] {
    let rank = row.rank.map_or(all_ranks.into(), |rank| rank.to_string());
    let mut calls = vec![amount(row.base_calls), amount(row.new_calls)];
    calls.dedup();
    let (calls, share) = (calls.join(" → "), text::percent(row.total_share));
    let Some(Change { base_ps, new_ps, percent, interval_percent, .. }) = row.change() else {
        let sides = [(row.base_total_ps, row.units[0]), (row.new_total_ps, row.units[1])];
        let [base, new] =
            sides.map(|(picos, calls)| if calls > 0.0 { time((picos as f64 / calls) as u128) } else { String::new() });
        return [base, new, String::new(), String::new(), String::new(), calls, share, rank];
    };
    let interval = interval_percent.map(|(low, high)| format!("{} to {}", signed_percent(low), signed_percent(high)));
    let measure = match row.measure {
        Measure::Mean => "mean",
        Measure::P50 => "p50",
        Measure::P1 => "p1",
    };
    [
        time(base_ps),
        time(new_ps),
        signed_percent(percent),
        interval.unwrap_or_default(),
        measure.into(),
        calls,
        share,
        rank,
    ]
}
