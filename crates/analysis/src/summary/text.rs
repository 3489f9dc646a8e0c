//! A summary's text: its findings, and then as many of its tables as are asked for.

use super::row_tables::{LINES_AROUND_ROWS, RowTables};
use super::{
    DeviceSummary, GroupBy, LongPolls, MemorySummary, PlaneSummary, StepSummary, Summary, SummaryOptions, ThreadTime,
    VitalSummary, counters,
};
use crate::Finding;
use crate::text::{self, Page, SCREEN_LINES, as_text, counted, in_group};

/// However many lines the findings take, a brief text has room for so many rows of its planes together.
const LEAST_ROWS: usize = 10;
/// A brief table of memory or of counters has so many rows.
const BRIEF_ROWS: usize = 12;

/// A table that a brief text has only if there is room, and what it is called.
type Extra<'a> = (&'static str, &'a dyn Fn(&mut Page));

as_text!(Summary);

impl Summary {
    pub(super) fn write(&self, page: &mut Page) {
        let findings = self.findings();
        Finding::write_all(&findings, page);
        self.write_tables(Page::height(|page| Finding::write_all(&findings, page)), page);
    }

    /// A brief page has `taken` lines elsewhere.
    pub(super) fn write_tables(&self, taken: usize, page: &mut Page) {
        let ending = |page: &mut Page| {
            if let Some(moments) = &self.last_moments {
                moments.write(page);
            }
        };
        ending(page);
        let max_rows = self.options.top.unwrap_or(SummaryOptions::ROWS_IN_TEXT);
        if self.inside.is_some() || self.memory.is_some() {
            if let Some(inside) = &self.inside {
                inside.write(&self.functions, self.options.top, page);
            }
            if let Some(memory) = &self.memory {
                self.write_memory(memory, if page.is_brief() { BRIEF_ROWS } else { max_rows }, page);
            }
            self.write_capture(page);
            if page.is_brief() {
                page.left_out(&["more rows"]);
            }
            return;
        }
        if page.is_brief() {
            return self.write_briefly(SCREEN_LINES.saturating_sub(taken + Page::height(ending)), page);
        }
        for plane in &self.planes {
            self.tables_of(plane).write(max_rows, page);
        }
        LongPolls::write_all(&self.long_polls, page);
        DeviceSummary::write_all(&self.devices, page);
        self.write_steps(page);
        counters::write(&self.counters, max_rows, page);
        VitalSummary::write_all(&self.vitals, page);
        ThreadTime::write_all(&self.threads, page);
        self.write_capture(page);
    }

    /// The leading planes, and the other tables in order of worth while they fit in `lines`.
    fn write_briefly(&self, lines: usize, page: &mut Page) {
        let planes = self.leading_planes();
        let tables: Vec<_> = planes.iter().map(|plane| self.tables_of(plane)).collect();
        let wanted_rows: usize = tables.iter().map(RowTables::wanted_rows).sum();
        let fixed = Page::height(|page| self.write_capture(page)) + 1 + LINES_AROUND_ROWS * tables.len();
        let mut spare = lines.saturating_sub(fixed + wanted_rows.min(LEAST_ROWS));
        let extras: [Extra<'_>; 4] = [
            ("devices", &|page| DeviceSummary::write_all(&self.devices, page)),
            ("steps", &|page| self.write_steps(page)),
            ("long polls", &|page| LongPolls::write_all(&self.long_polls, page)),
            ("counters", &|page| counters::write(&self.counters, BRIEF_ROWS, page)),
        ];
        // A filter by name may have been meant for the counters, and the devices' figures are what such a profile is for.
        let is_needed =
            |title| title == "devices" || title == "counters" && (planes.is_empty() || self.options.name.is_some());
        let (extras, left_out): (Vec<_>, Vec<_>) = extras.into_iter().partition(|&(title, write)| {
            let height = Page::height(write);
            let is_shown = height <= spare || is_needed(title);
            if is_shown {
                spare = spare.saturating_sub(height);
            }
            is_shown
        });

        let mut room = wanted_rows.min(LEAST_ROWS) + spare;
        for (place, own) in tables.iter().enumerate() {
            let later: usize = tables[place + 1..].iter().map(RowTables::wanted_rows).sum();
            let rows = own.wanted_rows().min(room - later.min(room / 2)).max(1);
            own.write(rows, page);
            room = room.saturating_sub(rows);
        }
        for (_, write) in extras {
            write(page);
        }
        self.write_capture(page);

        let instants: u64 = self.planes.iter().map(|plane| plane.highlights.all_instants.0).sum();
        let (instants_title, planes_title) =
            (counted(instants, "instant"), counted((self.planes.len() - planes.len()) as u64, "other plane"));
        let others = [
            (wanted_rows > wanted_rows.min(LEAST_ROWS) + spare, "more rows"),
            (self.planes.len() > planes.len(), &*planes_title),
            (instants > 0, &*instants_title),
            (self.devices.iter().any(|device| !device.gaps.is_empty()), "gaps"),
            (!self.vitals.is_empty(), "vitals"),
            (!self.threads.is_empty(), "threads"),
        ];
        let others = others.iter().filter(|(is_left_out, _)| *is_left_out).map(|&(_, title)| title);
        page.left_out(&Vec::from_iter(others.chain(left_out.into_iter().map(|(title, _)| title))));
    }

    fn tables_of<'a>(&'a self, plane: &'a PlaneSummary) -> RowTables<'a> {
        RowTables { plane, options: &self.options }
    }

    fn write_steps(&self, page: &mut Page) {
        StepSummary::write_all(&self.steps, &self.options.question, page);
        StepSummary::write_slowest(&self.steps, page);
    }

    /// The counts of events, the program, and what else the profile could answer.
    fn write_capture(&self, page: &mut Page) {
        self.health.write_counts(page);
        if let Some(program) = &self.program {
            program.write(page);
        }
        if self.has_stacks && self.inside.is_none() {
            page.line(text::FAINT, "hint: it has stack samples; --inside NAME lists the functions in a span");
        }
        if self.has_heap && self.memory.is_none() {
            page.line(text::FAINT, "hint: it has the heap; --memory says which spans hold it");
        }
    }

    /// The events that take no time, which no table of rows has.
    pub(crate) fn write_instants(&self, max_rows: usize, page: &mut Page) {
        for plane in &self.planes {
            self.tables_of(plane).write_instants(max_rows, page);
        }
    }

    pub(crate) fn write_memory(&self, memory: &MemorySummary, max_rows: usize, page: &mut Page) {
        memory.write_totals(page);
        let row_title = if self.options.by == GroupBy::Path { "path" } else { "name" };
        for plane in self.planes.iter().filter(|plane| plane.is_host()) {
            let mut groups = plane.rows.chunk_by(|a, b| a.group == b.group).peekable();
            while let Some(rows) = groups.next() {
                let omitted_rows = if groups.peek().is_none() { plane.omitted_rows } else { 0 };
                page.paragraph(text::HEADING, &in_group(&plane.name, rows[0].group.as_deref(), &self.options.question));
                MemorySummary::write_rows(rows, row_title, max_rows, omitted_rows, page);
            }
        }
        memory.write_rest(page);
    }
}
