//! The hosts of one run, side by side.

use super::{Summary, rank};
use crate::text::{self, Label, Page, Table, as_text, time};

/// A host must be this many percent behind the others to be a straggler.
const LEAST_LAG_PERCENT: u128 = 2;
/// Parts of the names of spans in which a host waits for the others, in lower case and without punctuation.
const WAITS: [&str; 9] =
    ["allreduce", "allgather", "alltoall", "reducescatter", "collective", "nccl", "barrier", "wait", "sync"];

/// One run: a summary for each of its hosts.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RunSummary {
    /// In the order given.
    pub hosts: Vec<HostSummary>,
    /// `None` for one host, or if none is 2% behind the others.
    pub straggler: Option<Straggler>,
}

/// One host of a run.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct HostSummary {
    /// Its name.
    pub name: String,
    /// Its time.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub summary: Summary,
}

/// The slowest host.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Straggler {
    /// Its name.
    pub host: String,
    /// The step whose mean was compared: the longest in total of those that all
    /// hosts with steps have. If there is none, or the hosts keep in step, their
    /// work was compared: self time outside collectives and waits.
    pub step: Option<String>,
    /// Its figure.
    pub time_ps: u128,
    /// The median of the other hosts' figures.
    pub others_ps: u128,
}

impl RunSummary {
    /// From each host's name and summary.
    pub fn new(hosts: impl IntoIterator<Item = (String, Summary)>) -> Self {
        let hosts: Vec<_> = hosts.into_iter().map(|(name, summary)| HostSummary { name, summary }).collect();
        let straggler = Straggler::among(&hosts, common_step(&hosts)).or_else(|| Straggler::among(&hosts, None));
        Self { hosts, straggler }
    }

    fn write(&self, page: &mut Page) {
        for host in &self.hosts {
            if self.hosts.len() > 1 {
                page.paragraph(text::HEADING, &format!("host {}", host.name));
            }
            host.summary.write(page);
        }
        if self.hosts.len() < 2 {
            return;
        }
        page.paragraph(text::HEADING, "hosts");
        let (step, mut table) = (common_step(&self.hosts), Table::new([("mean step", 0), ("work", 1)], "host"));
        for host in &self.hosts {
            let figures = [step.and_then(|_| host.figure(step)), host.figure(None)];
            table.row(text::PLAIN, figures.map(|picos| picos.map(time).unwrap_or_default()), Label::name(&host.name));
        }
        table.write(page);
        let Some(Straggler { host, step, time_ps, others_ps }) = &self.straggler else {
            return page.line(text::PLAIN, &format!("straggler: none is {LEAST_LAG_PERCENT}% behind the others"));
        };
        let what = step.as_ref().map_or("work outside collectives and waits".into(), |step| format!("mean {step}"));
        let [own, others] = [*time_ps, *others_ps].map(time);
        page.line(
            text::WARNING,
            &format!("straggler: {host}; its {what} takes {own}, against {others} on the other hosts"),
        );
    }
}

as_text!(RunSummary);

/// A run of one host, which has no name.
impl From<Summary> for RunSummary {
    fn from(summary: Summary) -> Self {
        Self::new([(String::new(), summary)])
    }
}

impl Straggler {
    fn among(hosts: &[HostSummary], step: Option<&str>) -> Option<Self> {
        let mut figures: Vec<_> = hosts.iter().filter_map(|host| Some((host.figure(step)?, &host.name))).collect();
        figures.sort();
        let (time_ps, host) = figures.pop().filter(|_| !figures.is_empty())?;
        let others_ps = figures[rank(figures.len(), 50)].0;
        let lags = 100 * time_ps > (100 + LEAST_LAG_PERCENT) * others_ps;
        lags.then(|| Self { host: host.clone(), step: step.map(String::from), time_ps, others_ps })
    }
}

impl HostSummary {
    /// The mean of a step, or else the host's work.
    fn figure(&self, step: Option<&str>) -> Option<u128> {
        match step {
            Some(name) => {
                let groups = || self.summary.steps.iter().filter(|times| times.name == name);
                groups()
                    .map(|times| times.total_ps)
                    .sum::<u128>()
                    .checked_div(groups().map(|times| u128::from(times.count)).sum())
            }
            None => Some(self.summary.planes.iter().map(|plane| plane.self_ps.saturating_sub(plane.waiting_ps)).sum()),
        }
    }
}

pub(super) fn is_wait(name: &str) -> bool {
    // An HLO instruction's name comes before its operands'.
    let name =
        name.split(" = ").next().unwrap_or(name).replace(['-', '_', ' '], "").to_ascii_lowercase().replace("async", "");
    WAITS.iter().any(|wait| name.contains(wait))
}

fn common_step(hosts: &[HostSummary]) -> Option<&str> {
    let stepping: Vec<_> = hosts.iter().filter(|host| !host.summary.steps.is_empty()).collect();
    let [first, others @ ..] = &*stepping else { return None };
    // Hosts that name every step anew have none in common, and a full search would be quadratic.
    let mut names = first.summary.steps.iter().take(100).map(|times| &*times.name);
    names.find(|name| !others.is_empty() && others.iter().all(|host| host.figure(Some(name)).is_some()))
}
