//! What a joined profile says besides its events: its counts, its warnings and its whole run.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use tracewright_record::internal::keys::family::JOINED;
use tracewright_record::internal::keys::program;
use tracewright_record::internal::{SAMPLED_BY_ANOTHER_LIBRARY, ThreadCpu};

use super::Part;
use crate::environment::{self, CaptureFacts};
use crate::proto::XSpace;
use crate::whole_run::{self, PathTotals, Totals, WholeRun};
use crate::{Plane, Space};

/// How the warning of a capture without events starts.
pub const NOTHING_RECORDED: &str = "Nothing was recorded";
/// How the warning of a snapshot starts, if it lacks a span that a trigger watches for.
pub const NO_SPAN_NAMED: &str = "No span in this snapshot is named";
/// A warning that more parts than this have is not said to be theirs.
const MAX_TITLES: usize = 3;

#[derive(Debug, Default)]
pub(super) struct Facts {
    capture: CaptureFacts,
    whole_run: WholeRun,
    /// Whether some part has events that are in no totals.
    lacks_totals: bool,
    parts: usize,
    stop_ns: i64,
    /// By process. It is empty for a process whose parts do not say.
    threads: BTreeMap<u32, BTreeMap<u64, ThreadCpu>>,
    /// Each text, with the titles of the parts that have it.
    warnings: Vec<(String, Vec<String>)>,
    errors: Vec<String>,
    host_name: Option<String>,
}

impl Facts {
    pub(super) fn add(&mut self, Part { space, process, title, shift_ns, .. }: &Part) {
        let capture = &mut self.capture;
        capture.lost_events = capture.lost_events.saturating_add(space.lost_events());
        capture.overwritten_events = capture.overwritten_events.saturating_add(space.overwritten_events());
        capture.clipped_spans = capture.clipped_spans.saturating_add(space.clipped_spans());
        capture.is_recovered |= space.is_recovered();
        capture.is_snapshot |= environment::is_snapshot(space);
        capture.has_uneven_counters |= environment::has_uneven_counters(space);
        capture.clock = capture.clock.take().or(space.clock().map(String::from));
        if capture.program.is_empty() {
            // The joined profile is no one process's, and is not to be joined again.
            let facts = environment::program(space).filter(|(key, _)| program::describes_program(key));
            capture.program = facts.map(|(key, value)| (key.into(), value)).collect();
        }
        let has_events = space.planes.iter().flat_map(Plane::lines).any(|line| line.events().next().is_some());
        self.parts += 1;
        // Another profiler's trace never says, and does not make our own count unknown.
        self.capture.are_losses_unknown |= space.clock().is_some() && !environment::counts_losses(space);
        self.stop_ns =
            self.stop_ns.max(shift_ns.saturating_add_unsigned(environment::lasted_nanos(space).unwrap_or(0)));
        let threads = self.threads.entry(*process).or_default();
        for thread in environment::thread_cpu(space) {
            let has_spans = thread.has_spans;
            threads.entry(thread.id).or_insert(thread).has_spans |= has_spans;
        }

        match whole_run::totals(space) {
            Some(totals) => add_totals(self.whole_run.totals.get_or_insert_default(), totals),
            None => self.lacks_totals |= has_events,
        }
        self.whole_run.kept_requests.extend(whole_run::kept_requests(space));
        let incidents = self.whole_run.incidents.take().into_iter().chain(whole_run::incidents(space));
        self.whole_run.incidents = incidents.max_by_key(|list| list.listed.first().map(|worst| worst.duration_ns));

        for warning in space.warnings().iter().filter(|warning| !warning.contains(SAMPLED_BY_ANOTHER_LIBRARY)) {
            match self.warnings.iter_mut().find(|(known, _)| known == warning) {
                Some((_, titles)) => titles.push(title.clone()),
                None => self.warnings.push((warning.clone(), vec![title.clone()])),
            }
        }
        self.errors.extend(space.errors().iter().map(|error| format!("{title}: {error}")));
        self.host_name = self.host_name.take().or(space.host_name().map(String::from));
    }

    pub(super) fn finish(mut self, mut planes: Vec<Plane>, started: Option<SystemTime>, notes: &[String]) -> Space {
        self.capture.program.push((JOINED.into(), notes.join("\n")));
        // Shares of the CPU time would mislead if a process were missing.
        if self.threads.values().all(|threads| !threads.is_empty()) {
            self.capture.threads = self.threads.into_values().flat_map(BTreeMap::into_values).collect();
        }
        self.whole_run.totals.take_if(|_| self.lacks_totals);
        planes.extend(self.whole_run.planes(planes.len() as i64));
        self.capture.whole_run = Some(self.whole_run);
        let ran = started.map(|started| started..started + Duration::from_nanos(self.stop_ns as u64));
        planes.push(environment::plane(planes.len() as i64, ran, self.capture));

        // A library that was loaded and never called is no cause for concern, and nor is a span that only others have.
        let is_lack = |warning: &str| [NOTHING_RECORDED, NO_SPAN_NAMED].iter().any(|start| warning.starts_with(start));
        let empty = self.warnings.iter().filter(|(warning, _)| warning.starts_with(NOTHING_RECORDED));
        let is_empty = empty.map(|(_, titles)| titles.len()).sum::<usize>() == self.parts;
        self.warnings.retain(|(warning, titles)| !is_lack(warning) || is_empty || titles.len() == self.parts);
        let whose = |(warning, titles): (String, Vec<String>)| match titles.len() {
            count if count > MAX_TITLES => format!("{warning} (Each of {count} files says so.)"),
            _ => format!("{warning} (From {}.)", titles.join("; ")),
        };
        let warnings = self.warnings.into_iter().map(whose).collect();
        let hostnames = Vec::from_iter(self.host_name);
        Space {
            planes,
            notes: XSpace { warnings, errors: self.errors, hostnames, ..XSpace::default() },
            _trim_heap: None,
        }
    }
}

/// A reader adds up the paths that are alike. Latency over time is left out, since each part has its own periods.
fn add_totals(all: &mut Totals, more: Totals) {
    let before = all.paths.len() as u32;
    all.paths.extend(more.paths.into_iter().map(|path| PathTotals {
        parent: if path.parent == 0 { 0 } else { path.parent.saturating_add(before) },
        periods: Vec::new(),
        ..path
    }));
    all.lasted_ns = all.lasted_ns.max(more.lasted_ns);
    all.has_outgrown_budget |= more.has_outgrown_budget;
    all.forgotten_spans = all.forgotten_spans.saturating_add(more.forgotten_spans);
}
