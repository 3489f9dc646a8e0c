use super::{
    DeviceSummary, GroupBy, LongPolls, MemorySummary, Row, StepSummary, Summary, ThreadTime, VitalSummary, choice,
    counters,
};
use crate::text::in_group;
use crate::text::{self, Label, Page, Table, amount, as_text, percent, time};

as_text!(Summary);

impl Summary {
    pub(super) fn write(&self, page: &mut Page) {
        self.health.write(page);
        if let Some(program) = &self.program {
            program.write(page);
        }
        if let Some(moments) = &self.last_moments {
            moments.write(page);
        }
        if self.options.warmup > 0 {
            let fate = if self.options.show_warmup { "set beside the rest" } else { "left out" };
            page.line(text::PLAIN, &format!("warm-up steps: {}, {fate}", self.options.warmup));
        }
        if self.inside.is_some() || self.memory.is_some() {
            if let Some(inside) = &self.inside {
                inside.write(&self.functions, self.options.top, page);
            }
            if let Some(memory) = &self.memory {
                self.write_memory(memory, self.max_rows(), page);
            }
            return;
        }
        for plane in &self.planes {
            let mut groups: Vec<_> = plane.rows.chunk_by(|a, b| a.group == b.group).collect();
            let last = groups.pop().unwrap_or_default();
            for rows in groups {
                self.write_rows(&plane.name, rows, 0, page);
            }
            self.write_rows(&plane.name, last, plane.omitted_rows, page);
        }
        LongPolls::write_all(&self.long_polls, page);
        DeviceSummary::write_all(&self.devices, page);
        StepSummary::write_all(&self.steps, &self.options.question, page);
        StepSummary::write_slowest(&self.steps, page);
        StepSummary::write_hints(&self.steps, page);
        if self.has_stacks {
            page.line(text::FAINT, "hint: this profile has stack samples; --inside NAME lists the functions in a span");
        }
        if self.has_heap {
            page.line(text::FAINT, "hint: this profile has the heap; --memory says which spans hold it");
        }
        counters::write(&self.counters, self.max_rows(), page);
        VitalSummary::write_all(&self.vitals, page);
        ThreadTime::write_all(&self.threads, page);
    }

    pub(crate) fn write_memory(&self, memory: &MemorySummary, max_rows: usize, page: &mut Page) {
        memory.write_totals(page);
        for plane in self.planes.iter().filter(|plane| plane.name.starts_with("/host:")) {
            let mut groups = plane.rows.chunk_by(|a, b| a.group == b.group).peekable();
            while let Some(rows) = groups.next() {
                let omitted_rows = if groups.peek().is_none() { plane.omitted_rows } else { 0 };
                page.paragraph(text::HEADING, &in_group(&plane.name, rows[0].group.as_deref(), &self.options.question));
                MemorySummary::write_rows(rows, self.row_title(), max_rows, omitted_rows, page);
            }
        }
        memory.write_rest(page);
    }

    fn row_title(&self) -> &'static str {
        if self.options.by == GroupBy::Path { "path" } else { "name" }
    }

    fn max_rows(&self) -> usize {
        self.options.top.unwrap_or(super::SummaryOptions::ROWS_IN_TEXT)
    }

    /// The rows of one plane and group.
    fn write_rows(&self, plane: &str, rows: &[Row], omitted_rows: usize, page: &mut Page) {
        use super::SortBy::{Count, Max, Mean, P50, P99, SelfTime, Total};
        let (question, group) = (&self.options.question, rows.first().and_then(|row| row.group.as_deref()));
        page.paragraph(text::HEADING, &in_group(plane, group, question));
        let per_unit = text::per_unit_title(question);
        // The column that the rows are sorted by is the last to go.
        let rank = |sort, rank| if self.options.sort == sort { 0 } else { rank };
        let columns = [
            ("count", rank(Count, 4)),
            ("/step", 9),
            ("total", rank(Total, 2)),
            ("self", rank(SelfTime, 3)),
            ("share", 1),
            ("device", 2),
            ("warm-up", 5),
            ("mean", rank(Mean, 6)),
            ("p50", rank(P50, 8)),
            ("p99", rank(P99, 7)),
            ("max", rank(Max, 10)),
            (&per_unit, 0),
        ];
        let mut table = Table::new(columns, self.row_title());
        let (is_shown, hidden) = choice::shown(rows, self.max_rows());
        for (row, _) in rows.iter().zip(is_shown).filter(|&(_, is_shown)| is_shown) {
            let style = match row.share {
                _ if row.is_context || row.is_profilers_own => text::FAINT,
                0.1.. => text::WARNING,
                _ => text::PLAIN,
            };
            table.row(style, cells(row), Label::in_tree(&row.path));
        }
        table.more(hidden + omitted_rows);
        table.write(page);
    }
}

fn cells(row: &Row) -> [String; 12] {
    let [warmup, mean, p50, p99, max] =
        [row.warmup.map(|warmup| warmup.mean_ps), row.mean_ps, row.p50_ps, row.p99_ps, row.max_ps]
            .map(|picos| picos.map(time).unwrap_or_default());
    let own = if row.is_activity { "activity".into() } else { time(row.self_ps) };
    let share = match row {
        Row { is_profilers_own: true, .. } => "profiler".into(),
        Row { is_activity: true, .. } => String::new(),
        _ => percent(row.share),
    };
    let device = row.device_ps.filter(|&picos| picos > 0).map(time).unwrap_or_default();
    let per_unit = row.per_unit_ps.map(|picos| time(picos as u128)).unwrap_or_default();
    let per_step = row.calls_per_step.map(amount).unwrap_or_default();
    [row.count.to_string(), per_step, time(row.outermost_ps), own, share, device, warmup, mean, p50, p99, max, per_unit]
}
