//! The tables that a report has in common with the command's text.

use super::Digest;
use crate::finding::{Topic, with_few_cautions};
use crate::slowest::SlowStep;
use crate::slowest::waterfall::Waterfall;
use crate::summary::{DeviceSummary, LongPolls, StepSummary, ThreadTime, VitalSummary, write_counters};
use crate::text::{Block, Page, label};
use crate::{Finding, RunSummary};

const MAX_ROWS: usize = 20;

/// All that is said of one slow step.
#[derive(Debug)]
pub struct SlowSection<'a> {
    /// The step's name and number.
    pub title: String,
    /// How long it took, and why.
    pub finding: Finding,
    /// The figures.
    pub step: &'a SlowStep,
    /// The step's spans beside the typical step's.
    pub waterfall: &'a Waterfall,
    /// What `slowest` prints for it.
    pub details: Vec<Block>,
}

/// Each list of blocks is empty if the profile has nothing of the kind.
impl Digest {
    /// The summary's findings, with those of the slow steps.
    pub fn findings(&self) -> Vec<Finding> {
        self.with_slow_steps(self.summary.findings())
    }

    /// The step that a snapshot was saved for comes before all that is said of the time, and any other after it.
    fn with_slow_steps(&self, mut all: Vec<Finding>) -> Vec<Finding> {
        if let Some((slowest, _)) = &self.slowest
            && let Some(first) = slowest.slowest.first()
        {
            let is_later = |finding: &Finding| match finding.topic {
                Topic::Device | Topic::Time | Topic::Latency => first.is_trigger,
                topic => matches!(topic, Topic::Polls | Topic::Memory | Topic::Warning | Topic::Note),
            };
            let place = all.iter().position(is_later).unwrap_or(all.len());
            all.splice(place..place, slowest.findings_of_slow_steps());
            let warnings = slowest.health.cautions().into_iter().filter(|finding| finding.topic == Topic::Warning);
            let more: Vec<_> = warnings.chain(slowest.note_on_vitals()).filter(|more| !all.contains(more)).collect();
            all.extend(more);
        }
        with_few_cautions(&all)
    }

    /// The slowest steps, worst first.
    pub fn slow_sections(&self) -> Vec<SlowSection<'_>> {
        let question = &self.summary.options.question;
        let Some((slowest, waterfalls)) = &self.slowest else { return Vec::new() };
        let sections = slowest.slowest.iter().zip(waterfalls).zip(1..).map(|((step, waterfall), place)| SlowSection {
            title: label(&step.title(question)),
            finding: slowest.finding_of(step, place),
            step,
            waterfall,
            details: Page::blocks(|page| {
                step.write_circumstances(page);
                step.write_details(page);
            }),
        });
        sections.collect()
    }

    /// The percentiles of each kind of step.
    pub fn steps(&self) -> Vec<Block> {
        let steps = self.slowest.as_ref().map_or(&self.summary.steps, |(slowest, _)| &slowest.steps);
        Page::blocks(|page| StepSummary::write_all(steps, &self.summary.options.question, page))
    }

    /// What the threads were doing at the end, if the process had died or a step may have hung.
    pub fn ending(&self) -> Vec<Block> {
        Page::blocks(|page| match (&self.summary.last_moments, &self.slowest) {
            (Some(moments), _) => moments.write(page),
            (None, Some((slowest, _))) => slowest.write_open_spans(page),
            (None, None) => {}
        })
    }

    /// How busy each device was, and its gaps.
    pub fn devices(&self) -> Vec<Block> {
        Page::blocks(|page| DeviceSummary::write_all(&self.summary.devices, page))
    }

    /// Which spans allocated and held the heap.
    pub fn memory_by_span(&self) -> Vec<Block> {
        Page::blocks(|page| {
            if let Some(memory) = &self.summary.memory {
                self.summary.write_memory(memory, MAX_ROWS, page);
            }
        })
    }

    /// The program, its counts of events, and the figures of its counters, vitals and threads.
    pub fn capture(&self) -> Vec<Block> {
        let summary = &self.summary;
        Page::blocks(|page| {
            summary.health.write_counts(page);
            if let Some(program) = &summary.program {
                program.write(page);
            }
            summary.write_instants(MAX_ROWS, page);
            LongPolls::write_all(&summary.long_polls, page);
            write_counters(&summary.counters[..summary.counters.len().min(5 * MAX_ROWS)], MAX_ROWS, page);
            VitalSummary::write_all(&summary.vitals, page);
            ThreadTime::write_all(&summary.threads, page);
        })
    }
}

/// The hosts of one run, side by side.
#[derive(Debug)]
pub struct Hosts {
    /// Indices of the hosts, with the one to look at first.
    pub order: Vec<usize>,
    /// Those of the run, with the first host's.
    pub findings: Vec<Finding>,
    /// Each host's pace.
    pub standings: Vec<Block>,
}

impl Hosts {
    /// A run of one host has no standings.
    pub fn of(hosts: &[(&str, &Digest)]) -> Self {
        if let [(_, only)] = hosts {
            return Self { order: vec![0], findings: only.findings(), standings: Vec::new() };
        }
        let run = RunSummary::new(hosts.iter().map(|(host, digest)| (host.to_string(), digest.summary.clone())));
        let order = run.order();
        let findings = order.first().map(|&first| hosts[first].1.with_slow_steps(run.findings())).unwrap_or_default();
        Self { order, findings, standings: Page::blocks(|page| run.write_hosts(page)) }
    }
}
