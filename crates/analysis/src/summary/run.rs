//! The hosts of one run, side by side.

use std::cmp::Reverse;

use super::straggler::Standings;
use super::{HostSummary, Straggler, Summary};
use crate::finding::{Finding, Topic, name};
use crate::least::least;
use crate::text::{self, Label, Page, Table, as_text, counted, time};

const MAX_BRIEF_HOSTS: usize = 4;

/// One run: a summary for each of its hosts.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RunSummary {
    /// In the order given.
    pub hosts: Vec<HostSummary>,
    /// `None` for one host, or if none lags behind the others beyond the noise.
    pub straggler: Option<Straggler>,
}

impl RunSummary {
    /// From each host's name and summary.
    pub fn new(hosts: impl IntoIterator<Item = (String, Summary)>) -> Self {
        let hosts: Vec<_> = hosts.into_iter().map(|(name, summary)| HostSummary { name, summary }).collect();
        let straggler = if are_apart(&hosts) { None } else { Standings::of(&hosts).straggler(&hosts) };
        Self { hosts, straggler }
    }

    /// The findings about all hosts, and then those of the one to look at first.
    pub fn findings(&self) -> Vec<Finding> {
        let hosts: Vec<_> = self.order().into_iter().map(|index| &self.hosts[index]).collect();
        let [first, others @ ..] = &hosts[..] else { return Vec::new() };
        if others.is_empty() {
            return first.summary.findings();
        }
        let crashes = hosts.iter().filter_map(|host| Some(host.summary.crash_finding()?.on_host(&host.name)));
        let mut all: Vec<_> = crashes.take(MAX_BRIEF_HOSTS).collect();
        let lost = others.iter().filter(|host| host.summary.health.whole_run.is_none());
        if let lost @ 1.. = lost.map(|host| host.summary.health.lost_events).fold(0, u64::saturating_add) {
            let text = format!("The hosts other than {} lost {}.", name(&first.name), counted(lost, "event"));
            all.push(Finding::new(Topic::Losses, text));
        }
        all.push(self.standing(&first.name));
        all.extend(first.summary.findings().into_iter().filter(|finding| finding.topic != Topic::Crash));
        let mut said = all.clone();
        for host in others {
            for caution in host.summary.health.faults().into_iter().chain(host.summary.cautions()) {
                if matches!(caution.topic, Topic::Error | Topic::Warning) && !said.contains(&caution) {
                    all.push(caution.clone().on_host(&host.name));
                    said.push(caution);
                }
            }
        }
        all
    }

    /// The indices of the hosts, with the one to look at first: one that crashed, the straggler, one whose snapshot a
    /// slow span triggered, or else the one with the slowest step.
    pub(crate) fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.hosts.len()).collect();
        order.sort_by_cached_key(|&index| {
            let HostSummary { name, summary } = &self.hosts[index];
            let is_straggler = self.straggler.as_ref().is_some_and(|straggler| straggler.host == *name);
            let excess_ps = summary.steps.iter().map(|steps| steps.max_ps.saturating_sub(steps.p50_ps)).max();
            let time_ps: u128 = summary.planes.iter().map(|plane| plane.program_ps).sum();
            Reverse((summary.health.is_recovered, is_straggler, summary.watched.is_some(), excess_ps, time_ps))
        });
        order
    }

    /// `first` is the host whose findings follow.
    fn standing(&self, first: &str) -> Finding {
        let count = self.hosts.len();
        let below = format!("The findings below are those of {}.", name(first));
        let Some(Straggler { host, step, time_ps, others_ps, steps }) = &self.straggler else {
            let text = match are_apart(&self.hosts) {
                true => format!("The run's {count} files are shown apart. {below}"),
                false => format!("None of the {count} hosts lags behind the others beyond the noise. {below}"),
            };
            return Finding::new(Topic::Hosts, text);
        };
        let laps = steps.map_or(1, |(laps, _)| laps);
        let [own, others, lag] = [*time_ps, *others_ps, time_ps - others_ps].map(|picos| time(picos / laps));
        let figures = match (step, steps) {
            (Some(step), _) => format!("its mean {} takes {own}, against {others} on the others", name(step)),
            (None, Some((_, step_ps))) => format!(
                "it loses {lag} in each step of {}. Its work outside collectives and waits takes {own} a step, against {others} on the others",
                time(*step_ps)
            ),
            (None, None) => {
                format!("its work outside collectives and waits takes {own}, against {others} on the others")
            }
        };
        let below = if host == first { "The findings below are its own." } else { &below };
        Finding::new(Topic::Straggler, format!("Of {count} hosts, {} lags: {figures}. {below}", name(host)))
    }

    fn write(&self, page: &mut Page) {
        let Some(&first) = self.order().first() else { return };
        let findings = self.findings();
        if self.hosts.len() > 1 && (!page.is_brief() || are_apart(&self.hosts)) {
            let of_run = findings.iter().filter(|finding| matches!(finding.topic, Topic::Crash | Topic::Straggler));
            Finding::write_all(&Vec::from_iter(of_run.cloned()), page);
            self.write_hosts(page);
            for HostSummary { name, summary } in &self.hosts {
                page.paragraph(text::HEADING, &format!("{}{name}", if summary.health.is_apart { "" } else { "host " }));
                summary.write(page);
            }
            return;
        }
        let lead = |page: &mut Page| {
            Finding::write_all(&findings, page);
            self.write_hosts(page);
        };
        lead(page);
        self.hosts[first].summary.write_tables(Page::height(lead), page);
        if self.hosts.len() > 1 {
            page.line(
                text::FAINT,
                &format!("(the tables are those of {}; --full shows every host)", self.hosts[first].name),
            );
        }
    }

    pub(crate) fn write_hosts(&self, page: &mut Page) {
        if are_apart(&self.hosts) {
            return;
        }
        if self.hosts.len() > 1 {
            self.write_standings(page);
        }
        let ranks: Vec<_> = self.hosts.iter().filter_map(|host| host.summary.rank.as_ref()).collect();
        if let Some(size) = ranks.first().and_then(|rank| rank.world_size).filter(|&size| size as usize > ranks.len()) {
            page.line(text::PLAIN, &format!("ranks here: {} of the job's {size}", ranks.len()));
        }
    }

    fn write_standings(&self, page: &mut Page) {
        page.paragraph(text::HEADING, "hosts");
        let mut table = Table::new([("mean step", 0), ("work", 1)], "host");
        let (figures, max_rows) =
            (Standings::of(&self.hosts).figures, if page.is_brief() { MAX_BRIEF_HOSTS } else { usize::MAX });
        let is_straggler =
            |index: usize| self.straggler.as_ref().is_some_and(|straggler| straggler.host == self.hosts[index].name);
        let by_lag = figures
            .iter()
            .enumerate()
            .map(|(index, own)| (Reverse((is_straggler(index), own.mean_step_ps, own.work_ps)), index));
        let mut shown: Vec<_> = least(by_lag, max_rows.min(figures.len())).collect();
        shown.sort_unstable();
        for &index in &shown {
            let cells = [figures[index].mean_step_ps, figures[index].work_ps_of_a_step()]
                .map(|picos| picos.map(time).unwrap_or_default());
            table.row(
                if is_straggler(index) { text::WARNING } else { text::PLAIN },
                cells,
                Label::name(&self.hosts[index].name),
            );
        }
        table.more(figures.len() - shown.len());
        table.write(page);
    }
}

/// The libraries and processes of a family do different jobs, so none is behind another.
fn are_apart(hosts: &[HostSummary]) -> bool {
    hosts.iter().any(|host| host.summary.health.is_apart)
}

as_text!(RunSummary);

/// A run of one host, which has no name.
impl From<Summary> for RunSummary {
    fn from(summary: Summary) -> Self {
        Self::new([(String::new(), summary)])
    }
}
