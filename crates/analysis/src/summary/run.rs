//! The hosts of one run, side by side.

use super::{Summary, rank};
use crate::text::{self, Label, Page, Table, as_text, time};

/// One run: a summary for each of its hosts.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RunSummary {
    /// In the order given.
    pub hosts: Vec<HostSummary>,
    /// `None` for one host.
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
    /// hosts with steps have. If there is none, their self time was compared.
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
        let step = common_step(&hosts);
        let mut figures: Vec<_> = hosts.iter().filter_map(|host| Some((host.figure(step)?, &host.name))).collect();
        figures.sort();
        let straggler = figures.pop().filter(|_| !figures.is_empty()).map(|(time_ps, host)| Straggler {
            host: host.clone(),
            step: step.map(String::from),
            time_ps,
            others_ps: figures[rank(figures.len(), 50)].0,
        });
        Self { hosts, straggler }
    }

    fn write(&self, page: &mut Page) {
        for host in &self.hosts {
            if self.hosts.len() > 1 {
                page.paragraph(text::HEADING, &format!("host {}", host.name));
            }
            host.summary.write(page);
        }
        let Some(Straggler { host: straggler, step, time_ps, others_ps }) = &self.straggler else { return };
        page.paragraph(text::HEADING, "hosts");
        let mut table = Table::new([(if step.is_some() { "mean step" } else { "self" }, 0)], "host");
        for host in &self.hosts {
            table.row(text::PLAIN, [host.figure(step.as_deref()).map_or("-".into(), time)], Label::name(&host.name));
        }
        table.write(page);
        let what = step.as_ref().map_or("its spans take".into(), |step| format!("its mean {step} takes"));
        let [own, others] = [*time_ps, *others_ps].map(time);
        page.line(text::WARNING, &format!("straggler: {straggler}; {what} {own}, against {others} on the other hosts"));
    }
}

as_text!(RunSummary);

impl HostSummary {
    fn figure(&self, step: Option<&str>) -> Option<u128> {
        match step {
            Some(name) => self.summary.steps.iter().find(|times| times.name == name).map(|times| times.mean_ps.into()),
            None => Some(self.summary.planes.iter().map(|plane| plane.self_ps).sum()),
        }
    }
}

fn common_step(hosts: &[HostSummary]) -> Option<&str> {
    let stepping: Vec<_> = hosts.iter().filter(|host| !host.summary.steps.is_empty()).collect();
    let [first, others @ ..] = &*stepping else { return None };
    // Hosts that name every step anew have none in common, and a full search would be quadratic.
    let mut names = first.summary.steps.iter().take(100).map(|times| &*times.name);
    names.find(|name| !others.is_empty() && others.iter().all(|host| host.figure(Some(name)).is_some()))
}
