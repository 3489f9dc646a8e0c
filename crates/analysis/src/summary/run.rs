//! The hosts of one run, side by side.

use super::straggler::{LEAST_LAG_PERCENT, Standings};
use super::{HostSummary, Straggler, Summary};
use crate::text::{self, Label, Page, Table, as_text, time};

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

impl RunSummary {
    /// From each host's name and summary.
    pub fn new(hosts: impl IntoIterator<Item = (String, Summary)>) -> Self {
        let hosts: Vec<_> = hosts.into_iter().map(|(name, summary)| HostSummary { name, summary }).collect();
        let straggler = if are_apart(&hosts) { None } else { Standings::of(&hosts).straggler(&hosts) };
        Self { hosts, straggler }
    }

    fn write(&self, page: &mut Page) {
        for host in &self.hosts {
            if self.hosts.len() > 1 {
                let kind = if host.summary.health.is_apart { "" } else { "host " };
                page.paragraph(text::HEADING, &format!("{kind}{}", host.name));
            }
            host.summary.write(page);
        }
        self.write_hosts(page);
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
            page.paragraph(text::PLAIN, &format!("ranks here: {} of the job's {size}", ranks.len()));
        }
    }

    fn write_standings(&self, page: &mut Page) {
        page.paragraph(text::HEADING, "hosts");
        let mut table = Table::new([("mean step", 0), ("work", 1)], "host");
        for (host, figures) in self.hosts.iter().zip(Standings::of(&self.hosts).figures) {
            let cells = [figures.mean_step_ps, figures.work_ps].map(|picos| picos.map(time).unwrap_or_default());
            table.row(text::PLAIN, cells, Label::name(&host.name));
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
