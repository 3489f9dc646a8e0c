//! The slowest steps of several hosts.

use super::Slowest;
use crate::TextStyle;
use crate::finding::{Finding, Topic};
use crate::text::{self, Page, counted};

/// A brief text names the slowest step of so many hosts after the first.
const MAX_OTHER_HOSTS: usize = 2;

/// `hosts` come with the one to look at first. If they are a run's files that were kept `apart`, all are shown.
pub fn text_of_hosts(hosts: &[(String, Slowest)], apart: bool, style: TextStyle) -> String {
    Page::of(style, |page| {
        let is_one_screen = page.is_brief() && !apart;
        for (host, slowest) in hosts.iter().take(if is_one_screen { 1 } else { hosts.len() }) {
            page.paragraph(text::HEADING, &format!("{}{host}", if apart { "" } else { "host " }));
            slowest.write(page);
        }
        let others = hosts.get(1..).unwrap_or_default();
        if !is_one_screen || others.is_empty() {
            return;
        }
        page.paragraph(text::HEADING, &format!("{}, which --full shows", counted(others.len() as u64, "other host")));
        let mut findings = Vec::new();
        for (place, (host, slowest)) in others.iter().enumerate() {
            let is_shown = |finding: &Finding| match finding.topic {
                Topic::Crash | Topic::Error | Topic::Losses => true,
                Topic::Slow(1) => place < MAX_OTHER_HOSTS,
                _ => false,
            };
            findings.extend(slowest.findings().into_iter().filter(is_shown).map(|finding| finding.on_host(host)));
        }
        Finding::write_all(&findings, page);
    })
}
