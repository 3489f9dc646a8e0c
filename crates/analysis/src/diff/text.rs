use super::{Change, Diff, DiffRow, Measure, Verdict};
use crate::text::{self, Label, Page, Table, amount, as_text, in_group, time};

/// For each verdict that names a change, and for each that does not.
const MAX_CHANGED_ROWS: usize = 50;
const MAX_OTHER_ROWS: usize = 15;

as_text!(Diff);

impl Diff {
    fn write(&self, page: &mut Page) {
        let unit = self.question.per.as_ref().map_or("one call".into(), |key| format!("one unit of {key}"));
        page.line(text::PLAIN, &format!("runs: {} base, {} new; times are for {unit}", self.base_runs, self.new_runs));
        self.warnings.iter().for_each(|warning| page.line(text::WARNING, &format!("warning: {warning}")));
        let has_planes = self.rows.iter().any(|row| row.plane != self.rows[0].plane);
        let mut counts = Vec::new();
        for rows in self.rows.chunk_by(|a, b| a.verdict == b.verdict) {
            let verdict = rows[0].verdict;
            counts.push(format!("{} {}", rows.len(), word(verdict)));
            page.paragraph(text::HEADING, word(verdict));
            let columns = [("base", 2), ("new", 3), ("change", 0), ("95% interval", 1), ("of", 4), ("calls", 5)];
            let mut table = Table::new(columns, "path");
            let (style, max_rows) = match verdict {
                Verdict::Slower => (text::BAD, MAX_CHANGED_ROWS),
                Verdict::Faster => (text::GOOD, MAX_CHANGED_ROWS),
                Verdict::Added | Verdict::Removed => (text::PLAIN, MAX_CHANGED_ROWS),
                Verdict::Inconclusive | Verdict::Unchanged => (text::PLAIN, MAX_OTHER_ROWS),
            };
            for row in rows.iter().take(max_rows) {
                let label = Label::path(&row.path).before(&in_group("", row.group.as_deref(), &self.question));
                table.row(style, cells(row), if has_planes { label.after(&row.plane) } else { label });
            }
            table.more(rows.len().saturating_sub(max_rows));
            table.write(page);
        }
        page.paragraph(text::HEADING, &format!("verdict: {} ({})", word(self.verdict), counts.join(", ")));
    }
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Slower => "slower",
        Verdict::Faster => "faster",
        Verdict::Added => "added",
        Verdict::Removed => "removed",
        Verdict::Inconclusive => "inconclusive",
        Verdict::Unchanged => "unchanged",
    }
}

fn cells(row: &DiffRow) -> [String; 6] {
    let mut calls = vec![amount(row.base_calls), amount(row.new_calls)];
    calls.dedup();
    let Some(Change { base_ps, new_ps, percent, interval_percent }) = row.change() else {
        let sides = [(row.base_total_ps, row.units[0]), (row.new_total_ps, row.units[1])];
        let [base, new] =
            sides.map(|(picos, calls)| if calls > 0.0 { time((picos as f64 / calls) as u128) } else { String::new() });
        return [base, new, String::new(), String::new(), String::new(), calls.join(" → ")];
    };
    let interval = interval_percent.map(|(low, high)| format!("{} to {}", change(low), change(high)));
    let measure = if row.measure == Measure::Mean { "mean" } else { "p50" };
    [time(base_ps), time(new_ps), change(percent), interval.unwrap_or_default(), measure.into(), calls.join(" → ")]
}

fn change(percent: f64) -> String {
    match percent.abs() {
        ..100.0 => format!("{percent:+.1}%"),
        ..1e5 => format!("{percent:+.0}%"),
        _ => format!("{percent:+.0e}%"),
    }
}
