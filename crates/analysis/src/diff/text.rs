use super::{Change, Diff, DiffRow, Measure, Verdict};
use crate::TextStyle;
use crate::text::in_group;
use crate::text::{self, Label, Page, Table, amount, as_text, time};

/// For each verdict that names a change, and for each that does not.
const MAX_CHANGED_ROWS: usize = 50;
const MAX_OTHER_ROWS: usize = 15;
pub(crate) const COLUMNS: [(&str, u8); 8] =
    [("base", 2), ("new", 3), ("change", 0), ("95% interval", 1), ("of", 4), ("calls", 6), ("share", 5), ("rank", 0)];

as_text!(Diff);

impl Diff {
    /// The [text](Self::to_text), with only the first `top` rows of each verdict.
    pub fn to_text_with_top(&self, style: TextStyle, top: usize) -> String {
        Page::of(style, |page| self.write_top_rows(page, Some(top)))
    }

    fn write(&self, page: &mut Page) {
        self.write_top_rows(page, None);
    }

    fn write_top_rows(&self, page: &mut Page, top: Option<usize>) {
        let by_verdict = || self.rows.chunk_by(|a, b| a.verdict == b.verdict);
        let counts: Vec<_> = by_verdict().map(|rows| format!("{} {}", rows.len(), word(rows[0].verdict))).collect();
        let conclusion = format!("verdict: {} ({})", word(self.verdict), counts.join(", "));
        // A comment is read from its start, and a terminal from its end.
        if page.is_markdown() {
            page.paragraph(text::HEADING, &conclusion);
        }
        self.write_sides(page);
        for warning in &self.warnings {
            page.line(text::WARNING, &format!("warning: {warning}"));
        }
        let (has_planes, all_ranks) = (self.has_several_planes(), self.word_for_all_ranks());
        for rows in by_verdict() {
            let verdict = rows[0].verdict;
            page.paragraph(text::HEADING, word(verdict));
            let mut table = Table::new(COLUMNS, "path");
            let (style, max_rows) = match verdict {
                Verdict::Slower => (text::BAD, MAX_CHANGED_ROWS),
                Verdict::Faster => (text::GOOD, MAX_CHANGED_ROWS),
                Verdict::Added | Verdict::Removed => (text::PLAIN, MAX_CHANGED_ROWS),
                Verdict::Inconclusive | Verdict::Unchanged => (text::PLAIN, MAX_OTHER_ROWS),
            };
            let max_rows = top.unwrap_or(max_rows);
            for row in rows.iter().take(max_rows) {
                let label = Label::path(&row.path).before(&in_group("", row.group.as_deref(), &self.question));
                table.row(style, cells(row, all_ranks), if has_planes { label.after(&row.plane) } else { label });
            }
            table.more(rows.len().saturating_sub(max_rows));
            table.write(page);
        }
        if !page.is_markdown() {
            page.paragraph(text::HEADING, &conclusion);
        }
    }

    pub(crate) fn write_sides(&self, page: &mut Page) {
        let unit = self.question.per.as_ref().map_or("one call".into(), |key| format!("one unit of {key}"));
        page.line(text::PLAIN, &format!("runs: {} base, {} new; times are for {unit}", self.base_runs, self.new_runs));
        for (side, program) in [("base", &self.base_program), ("new", &self.new_program)] {
            if let Some(program) = &program {
                page.line(text::PLAIN, &format!("{side}: {}", program.title()));
            }
        }
    }

    pub(crate) fn has_several_planes(&self) -> bool {
        self.rows.iter().any(|row| row.plane != self.rows[0].plane)
    }

    /// The word is empty if no row is about one rank.
    pub(crate) fn word_for_all_ranks(&self) -> &'static str {
        if self.rows.iter().any(|row| row.rank.is_some()) { "all" } else { "" }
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
    let interval = interval_percent.map(|(low, high)| format!("{} to {}", change(low), change(high)));
    let measure = match row.measure {
        Measure::Mean => "mean",
        Measure::P50 => "p50",
        Measure::P1 => "p1",
    };
    [time(base_ps), time(new_ps), change(percent), interval.unwrap_or_default(), measure.into(), calls, share, rank]
}

pub(crate) fn change(percent: f64) -> String {
    match percent.abs() {
        ..100.0 => format!("{percent:+.1}%"),
        ..1e5 => format!("{percent:+.0}%"),
        _ => format!("{percent:+.0e}%"),
    }
}
