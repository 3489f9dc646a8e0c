use super::{BlockedThread, Cause, OpenSpan, PathExcess, Relation, SlowStep, Slowest, Suspect, Usage};
use crate::Finding;
use crate::summary::{StepSummary, ThreadTime};
use crate::text::{self, Label, Page, SCREEN_LINES, Table, as_text, bytes, listed_arguments, percent, time};

/// A brief table has so many paths, and only those that have one part in so many of the step's excess.
const MAX_BRIEF_PATHS: usize = 4;
const NOTABLE_PARTS: u64 = 20;

as_text!(Slowest);

impl Slowest {
    pub(super) fn write(&self, page: &mut Page) {
        let (findings, question) = (self.findings(), &self.selection.question);
        let lead = |page: &mut Page| {
            Finding::write_all(&findings, page);
            self.write_open_spans(page);
        };
        lead(page);
        let write_steps = |page: &mut Page| StepSummary::write_all(&self.steps, question, page);
        let mut spare = SCREEN_LINES.saturating_sub(Page::height(lead) + Page::height(write_steps) + 3);
        let (mut shown, mut left_out) = (0, Vec::new());
        for step in &self.slowest {
            let write = |page: &mut Page| {
                page.paragraph(text::HEADING, &step.title(question));
                step.write_circumstances(page);
                step.write_details(page);
            };
            let height = Page::height(write);
            if page.is_brief() && shown > 0 && (!self.is_notable(step) || height > spare) {
                left_out = vec!["the other steps' tables"];
                continue;
            }
            write(page);
            (shown, spare) = (shown + 1, spare.saturating_sub(height));
        }
        write_steps(page);
        if page.is_brief() {
            left_out.extend((shown > 0).then_some("smaller paths"));
            left_out.extend((!self.threads.is_empty()).then_some("threads"));
        } else {
            ThreadTime::write_all(&self.threads, page);
        }
        self.health.write_counts(page);
        page.left_out(&left_out);
    }

    pub(crate) fn write_open_spans(&self, page: &mut Page) {
        if !self.open_spans.is_empty() {
            page.paragraph(text::HEADING, "still open at the end");
            OpenSpan::write_all(&self.open_spans, page);
            BlockedThread::write_all(&self.blocked_threads, page);
        }
    }
}

impl SlowStep {
    /// The step's thread, its arguments and its suspects.
    pub(crate) fn write_circumstances(&self, page: &mut Page) {
        // A viewer's row for a request without an id has a number of its own, which would be taken for the request's.
        let is_own_row = self.thread.strip_prefix(&self.name).is_some_and(|rest| rest.starts_with(" #"));
        let thread = if is_own_row { "a row of its own" } else { &self.thread };
        let notes =
            [(self.is_trigger, "; over the flight recorder's limit"), (self.is_clipped, "; still open at stop")];
        let notes: String = notes.into_iter().filter(|&(applies, _)| applies).map(|(_, note)| note).collect();
        page.line(text::PLAIN, &format!("on {thread}{notes}{}", listed_arguments(&self.arguments)));
        if let Some(device) = self.device_ps.map(time) {
            let typical = self.typical_device_ps.map(|picos| format!(", against the typical {}", time(picos)));
            page.line(text::PLAIN, &format!("device time: {device}{}", typical.unwrap_or_default()));
        }
        if self.is_partly_overwritten {
            page.line(
                text::WARNING,
                "the ring had overwritten some of its spans, which count as their parents' self time; raise its memory_budget",
            );
        }
        for Suspect { path, thread, arguments, overlap_ps, .. } in &self.waited_for {
            let overlap = time(*overlap_ps);
            page.line(
                text::PLAIN,
                &format!("suspect: {path}, open for {overlap} of the wait, on {thread}{}", listed_arguments(arguments)),
            );
        }
    }

    fn named_culprit(&self) -> Option<&PathExcess> {
        self.culprit.as_ref().filter(|culprit| culprit.relation != Relation::Inside || self.is_trigger)
    }

    /// The tables, with the culprit's first.
    pub(crate) fn write_details(&self, page: &mut Page) {
        let mut relations = Relation::ALL;
        if let Some(&PathExcess { relation: blamed, .. }) = self.named_culprit() {
            let is_about_queues = |relation| matches!(relation, Relation::QueueWait | Relation::QueuedBehind);
            relations
                .sort_by_key(|&relation| relation != blamed && !(is_about_queues(relation) && is_about_queues(blamed)));
        }
        if let (Some(usage), Some((typical_ps, typical))) = (self.usage, self.typical_ps.zip(self.typical_usage)) {
            write_usage([("this step", self.duration_ps, usage), ("typical", typical_ps, typical)], page);
        }
        for relation in relations {
            self.write_paths(relation, page);
        }
        self.write_growth(page);
    }

    fn write_growth(&self, page: &mut Page) {
        if !self.functions.is_empty() {
            let mut table = Table::new([("excess", 0), ("on CPU", 2), ("typical", 1)], "function that grew");
            let mut functions = Vec::from_iter(&self.functions);
            functions.sort_by_key(|function| std::cmp::Reverse(function.excess_ps));
            for function in functions {
                let [excess, own, typical] = [function.excess_ps, function.cpu_ps, function.typical_ps].map(time);
                table.row(text::PLAIN, [format!("+{excess}"), own, typical], Label::name(&function.name));
            }
            table.write(page);
        }
        if !self.allocations.is_empty() {
            let mut table = Table::new([("excess", 0), ("allocated", 2), ("typical", 1)], "allocations that grew");
            for grown in &self.allocations {
                let [excess, own, typical] =
                    [grown.excess_bytes, grown.allocated_bytes, grown.typical_bytes].map(bytes);
                table.row(text::PLAIN, [format!("+{excess}"), own, typical], Label::path(&grown.path));
            }
            table.write(page);
        }
    }

    fn write_paths(&self, relation: Relation, page: &mut Page) {
        let is_brief = page.is_brief();
        let least_ps = if is_brief { self.excess_ps.max(self.device_excess_ps()) / NOTABLE_PARTS } else { 0 };
        let is_culprits = self.culprit.as_ref().is_some_and(|culprit| culprit.relation == relation);
        let notable = self.paths_with(relation).zip(0..).filter(|&(path, place)| {
            !is_brief || place < MAX_BRIEF_PATHS && (path.excess_ps >= least_ps || is_culprits && place == 0)
        });
        let mut paths = notable.map(|(path, _)| path).peekable();
        if paths.peek().is_none() {
            return;
        }
        let title = match relation {
            Relation::Inside => "path",
            Relation::Linked => "linked work",
            Relation::QueueWait => "queue wait before",
            Relation::QueuedBehind => "queued behind",
            Relation::Concurrent => "meanwhile, elsewhere",
        };
        let mut table = Table::new([("excess", 0), ("of it", 3), ("self", 2), ("typical", 1), ("calls", 4)], title);
        for path in paths {
            let (excess, share) = (format!("+{}", time(path.excess_ps)), path.excess_ps as f64 / self.excess_ps as f64);
            let typical_count = Some(path.typical_count).filter(|&typical| typical != path.count);
            let calls =
                format!("{}{}", typical_count.map(|typical| format!("{typical} → ")).unwrap_or_default(), path.count);
            let cells = [
                excess,
                // Work that the step did not wait for is no part of its excess.
                if share < 10.0 { percent(share) } else { String::new() },
                time(path.self_ps),
                time(path.typical_ps),
                calls,
            ];
            table.row(text::PLAIN, cells, Label::path(&path.path));
        }
        table.write(page);
    }
}

impl Cause {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Computing => "computing",
            Self::FaultingPages => "faulting pages",
            Self::Descheduled => "descheduled",
            Self::Throttled => "throttled",
            Self::Waiting => "waiting",
            Self::OffCpu => "off the CPU",
        }
    }
}

fn write_usage(steps: [(&str, u64, Usage); 2], page: &mut Page) {
    let columns = [("on CPU", 0), ("off CPU", 1), ("faults", 3), ("major", 5), ("voluntary", 4), ("involuntary", 2)];
    let mut table = Table::new(columns, "switches");
    for (name, duration_ps, usage) in steps {
        let [on, off] = [usage.cpu_ps, duration_ps.saturating_sub(usage.cpu_ps)].map(time);
        let faults = usage.minor_faults.saturating_add(usage.major_faults);
        let [faults, major, chosen, forced] =
            [faults, usage.major_faults, usage.voluntary_switches, usage.involuntary_switches]
                .map(|count| count.to_string());
        table.row(text::PLAIN, [on, off, faults, major, chosen, forced], Label::name(name));
    }
    table.write(page);
}
