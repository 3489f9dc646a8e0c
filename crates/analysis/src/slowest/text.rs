use super::{Cause, PathExcess, SlowStep, Slowest, Usage};
use crate::summary::{StepTimes, ThreadTime};
use crate::text::{self, Label, Page, Table, as_text, percent, shortened, time};

const MAX_ARGUMENT_CHARS: usize = 60;

as_text!(Slowest);

impl Slowest {
    fn write(&self, page: &mut Page) {
        self.health.write(page);
        self.slowest.iter().for_each(|step| step.write(page));
        if self.steps.iter().all(|times| times.count == 1) {
            page.paragraph(text::PLAIN, "No two steps have the same name, so there is no typical one to compare with.");
        } else if self.slowest.is_empty() {
            page.paragraph(text::PLAIN, "No step took longer than the median of those with its name.");
        } else if self.slowest.iter().all(|step| step.usage.is_none()) {
            page.paragraph(text::FAINT, "What their threads did is unknown: only `step!` on Linux records it.");
        }
        StepTimes::write_all(&self.steps, page);
        ThreadTime::write_all(&self.threads, page);
    }
}

impl SlowStep {
    fn write(&self, page: &mut Page) {
        let Self { name, number, thread, .. } = self;
        let [duration, excess, typical] = [self.duration_ps, self.excess_ps, self.typical_ps].map(time);
        page.paragraph(
            text::HEADING,
            &format!("{name} {number}: {duration}, which is {excess} over the typical {typical}"),
        );
        let arguments =
            self.arguments.iter().map(|(key, value)| format!("; {key} = {}", shortened(value, MAX_ARGUMENT_CHARS)));
        let clipped = if self.is_clipped { "; still open at stop" } else { "" };
        page.line(text::PLAIN, &format!("on {thread}{clipped}{}", arguments.collect::<String>()));
        if let (Some(cause), Some(usage), Some(typical)) = (self.cause, self.usage, self.typical_usage) {
            page.line(text::WARNING, &format!("its thread was {}", describe(cause)));
            write_usage([("this step", self.duration_ps, usage), ("typical", self.typical_ps, typical)], page);
        }
        self.write_paths(&self.paths, "path", page);
        self.write_paths(&self.linked_paths, "linked work", page);
        self.write_paths(&self.concurrent_paths, "meanwhile, elsewhere", page);
    }

    fn write_paths(&self, paths: &[PathExcess], title: &'static str, page: &mut Page) {
        if paths.is_empty() {
            return;
        }
        let mut table = Table::new([("excess", 0), ("of it", 3), ("self", 2), ("typical", 1), ("calls", 4)], title);
        for path in paths {
            let (excess, share) = (format!("+{}", time(path.excess_ps)), path.excess_ps as f64 / self.excess_ps as f64);
            let typical_count = Some(path.typical_count).filter(|&typical| typical != path.count);
            let calls =
                format!("{}{}", typical_count.map(|typical| format!("{typical} → ")).unwrap_or_default(), path.count);
            let cells = [excess, percent(share), time(path.self_ps), time(path.typical_ps), calls];
            table.row(text::PLAIN, cells, Label::path(&path.path));
        }
        table.write(page);
    }
}

fn describe(cause: Cause) -> &'static str {
    match cause {
        Cause::Computing => "computing",
        Cause::FaultingPages => "faulting pages",
        Cause::Descheduled => "descheduled: something else had the CPU",
        Cause::Waiting => "waiting: for a lock, a queue, a device, I/O or a timer",
        Cause::OffCpu => "off the CPU: waiting or descheduled",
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
