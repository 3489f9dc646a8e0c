//! The tables that a report has in common with the command's text.

use super::Digest;
use super::findings::slow;
use super::sentence::{Finding, Topic, counted, name};
use crate::RunSummary;
use crate::slowest::SlowStep;
use crate::slowest::waterfall::Waterfall;
use crate::summary::{DeviceSummary, StepSummary, Straggler, ThreadTime, VitalSummary, write_counters};
use crate::text::{Block, Page, Tone, label, time};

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
    pub(super) fn slow_steps(&self) -> &[SlowStep] {
        self.slowest.as_ref().map_or(&[], |(slowest, _)| &slowest.slowest)
    }

    /// The slowest steps, worst first.
    pub fn slow_sections(&self) -> Vec<SlowSection<'_>> {
        let question = &self.summary.options.question;
        let steps = self.slowest.iter().flat_map(|(slowest, waterfalls)| slowest.slowest.iter().zip(waterfalls));
        let sections = steps.zip(1..).map(|((step, waterfall), place)| SlowSection {
            title: label(&step.title(question)),
            finding: slow(step, place, &self.summary),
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
        Page::blocks(|page| {
            StepSummary::write_all(steps, &self.summary.options.question, page);
            StepSummary::write_hints(steps, page);
        })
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
            write_counters(&summary.counters[..summary.counters.len().min(5 * MAX_ROWS)], MAX_ROWS, page);
            VitalSummary::write_all(&summary.vitals, page);
            ThreadTime::write_all(&summary.threads, page);
        })
    }
}

/// The hosts of one run, side by side.
#[derive(Debug)]
pub struct Hosts {
    /// Indices of the hosts, with the one to look at first: the straggler, or else the one with the slowest step.
    pub order: Vec<usize>,
    /// The straggler, and the losses of the other hosts.
    pub findings: Vec<Finding>,
    /// Each host's pace.
    pub standings: Vec<Block>,
}

impl Hosts {
    /// A run of one host has no findings and no standings.
    pub fn of(hosts: &[(&str, &Digest)]) -> Self {
        if hosts.len() < 2 {
            return Self { order: (0..hosts.len()).collect(), findings: Vec::new(), standings: Vec::new() };
        }
        let run = RunSummary::new(hosts.iter().map(|(host, digest)| (host.to_string(), digest.summary.clone())));
        let mut order: Vec<_> = (0..hosts.len()).collect();
        order.sort_by_key(|&index| {
            let (host, digest) = &hosts[index];
            let is_straggler = run.straggler.as_ref().is_some_and(|straggler| straggler.host == *host);
            std::cmp::Reverse((is_straggler, digest.slow_steps().first().map(|step| (step.is_trigger, step.excess_ps))))
        });
        let (count, first) = (hosts.len(), name(hosts[order[0]].0));
        let text = match &run.straggler {
            Some(Straggler { step, time_ps, others_ps, .. }) => {
                let what = step
                    .as_ref()
                    .map_or("work outside collectives and waits".into(), |step| format!("mean {}", name(step)));
                let [own, others] = [*time_ps, *others_ps].map(time);
                format!(
                    "Of {count} hosts, {first} is the straggler: its {what} takes {own}, against {others} on the others. The findings below are its own."
                )
            }
            None if hosts.iter().any(|(_, digest)| digest.summary.health.is_apart) => {
                format!("The run's {count} files are shown apart. The findings below are those of {first}.")
            }
            None => {
                format!("None of the {count} hosts lags behind the others. The findings below are those of {first}.")
            }
        };
        let mut findings = vec![Finding::new(Topic::Hosts, Tone::Plain, text)];
        let lost =
            order[1..].iter().map(|&index| hosts[index].1.summary.health.lost_events).fold(0, u64::saturating_add);
        if lost > 0 {
            findings.push(Finding::new(
                Topic::Losses,
                Tone::Bad,
                format!("The other hosts lost {}.", counted(lost, "event")),
            ));
        }
        Self { order, findings, standings: Page::blocks(|page| run.write_hosts(page)) }
    }
}
