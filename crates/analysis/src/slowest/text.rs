use tracewright_record::internal::keys::REQUEST_IDS;

use super::{BlockedThread, Cause, OpenSpan, PathExcess, Relation, SlowStep, Slowest, Suspect, Usage};
use crate::Question;
use crate::summary::{StepSummary, ThreadTime};
use crate::text::in_group_by;
use crate::text::{
    self, Label, MAX_ARGUMENT_CHARS, Page, Table, as_text, bytes, listed_arguments, percent, shortened, time,
};

as_text!(Slowest);

impl Slowest {
    fn write(&self, page: &mut Page) {
        // The span that a snapshot was saved for comes before everything else.
        let (trigger, rest) = self.slowest.split_at(self.slowest.first().map_or(0, |step| step.is_trigger.into()));
        for step in trigger {
            step.write_verdict(&self.question, page);
            self.write_open_spans(page);
            step.write_details(page);
            page.line(text::PLAIN, "");
        }
        self.health.write(page);
        if trigger.is_empty() && !self.open_spans.is_empty() {
            page.line(text::PLAIN, "");
            self.write_open_spans(page);
        }
        for step in rest {
            step.write_verdict(&self.question, page);
            step.write_details(page);
        }
        if self.steps.iter().all(|times| times.count == 1) && self.slowest.iter().all(|step| step.typical_ps.is_none())
        {
            page.paragraph(text::PLAIN, "No two steps have the same name, so there is no typical one to compare with.");
        } else if self.slowest.is_empty() {
            page.paragraph(text::PLAIN, "No step took longer than the median of those with its name.");
        }
        StepSummary::write_all(&self.steps, &self.question, page);
        StepSummary::write_hints(&self.steps, page);
        ThreadTime::write_all(&self.threads, page);
    }

    pub(crate) fn write_open_spans(&self, page: &mut Page) {
        if !self.open_spans.is_empty() {
            page.line(text::HEADING, "still open at the end");
            OpenSpan::write_all(&self.open_spans, page);
            BlockedThread::write_all(&self.blocked_threads, page);
        }
    }
}

impl SlowStep {
    fn write_verdict(&self, question: &Question, page: &mut Page) {
        let [duration, excess] = [self.duration_ps, self.excess_ps].map(time);
        let comparison = match (self.typical_ps.map(time), self.excess_ps) {
            (None, _) => "with no other to compare".into(),
            (Some(typical), 0) => format!("which is no more than the typical {typical}"),
            (Some(typical), _) => format!("which is {excess} over the typical {typical}"),
        };
        let title = self.title(question);
        let basis = question.per.as_ref().map(|key| format!(" for its {key}")).unwrap_or_default();
        page.paragraph(text::HEADING, &format!("{title}: {duration}, {comparison}{basis}"));
        if let Some(culprit @ &PathExcess { relation: blamed, .. }) = self.named_culprit() {
            let lead = match blamed {
                Relation::QueueWait => "the queue wait before ",
                Relation::QueuedBehind => "the queue wait behind ",
                Relation::Concurrent => "the wait for a worker, behind ",
                _ => "",
            };
            // Nothing ties it to the step, so it is named and not blamed.
            let is_deepest = matches!(blamed, Relation::Linked | Relation::QueuedBehind | Relation::Concurrent);
            let beside = self
                .paths_with(Relation::Concurrent)
                .next()
                .filter(|other| !is_deepest && other.excess_ps >= culprit.excess_ps / 2);
            let beside =
                beside.map(|other| format!("; meanwhile, elsewhere: {}, by {}", other.path, time(other.excess_ps)));
            let (path, excess) = (&culprit.path, time(culprit.excess_ps));
            page.line(text::WARNING, &format!("grew most: {lead}{path}, by {excess}{}", beside.unwrap_or_default()));
        }
        self.write_circumstances(page);
    }

    /// The step's thread and arguments, its cause and its suspects.
    pub(crate) fn write_circumstances(&self, page: &mut Page) {
        let thread = &self.thread;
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
        match self.cause {
            Some(cause) => page.line(text::WARNING, &format!("{}: {}", cause.word(), self.evidence)),
            None if self.excess_ps > 0 => page.line(text::PLAIN, &self.evidence),
            None => {}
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
            for function in &self.functions {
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

    /// The number of a request is often only its place in the file, and a reader would take that for its id.
    pub(crate) fn title(&self, question: &Question) -> String {
        let Self { name, number, .. } = self;
        // On a span of another name, the other keys name the request that it is a part of.
        let keys = if name == "request" { &REQUEST_IDS } else { &REQUEST_IDS[..1] };
        let id = self.arguments.iter().find(|(key, _)| keys.contains(&key.as_str()));
        let title = match id.filter(|(_, id)| *id != number.to_string()) {
            Some((_, id)) => format!("{name} {number} (id {})", shortened(id, MAX_ARGUMENT_CHARS)),
            None => format!("{name} {number}"),
        };
        in_group_by(&title, self.group.as_deref(), self.grouped_by.as_deref().or(question.group_by.as_deref()))
    }

    fn write_paths(&self, relation: Relation, page: &mut Page) {
        let mut paths = self.paths_with(relation).peekable();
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
