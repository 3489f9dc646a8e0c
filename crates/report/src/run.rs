//! The page of one run.

use maud::{Markup, html};
use tracewright_analysis::Finding;
use tracewright_analysis::internal::incidents::Overview;
use tracewright_analysis::internal::{Digest, Hosts, SlowSection, label};

use crate::blocks::{blocks, without_heading};
use crate::page::{Section, findings_list, mark, page, page_with_lead, sentence};
use crate::{Report, charts, flame, incidents, rows, waterfall};

/// The room that is kept for the frame, and for the findings and tables about all hosts.
const FRAME_BYTES: usize = 400_000;
const MAX_OTHER_HOSTS: usize = 16;

/// The HTML of one page for several hosts or ranks, each with its name. `source` says where they were read from.
pub fn page_of_run(source: &str, hosts: &[(String, Report)]) -> String {
    of_hosts(source, &digests(hosts))
}

/// The HTML of the page of a run that is in a folder with others. It leads with the folder's `incidents`, if there are
/// any, and has the `notes` on the other runs among its findings.
pub fn page_with_context(
    run: &str,
    hosts: &[(String, Report)],
    incidents: Option<(&str, &Overview)>,
    notes: &[Finding],
) -> String {
    let Some((folder, overview)) = incidents else { return with_lead(run, &html! {}, &digests(hosts), notes) };
    let lead = html! { (incidents::overview(overview)) h2 { "The newest run " small { (label(run)) } } };
    with_lead(folder, &lead, &digests(hosts), notes)
}

fn digests(hosts: &[(String, Report)]) -> Vec<(&str, &Digest)> {
    hosts.iter().map(|(name, report)| (name.as_str(), &report.0)).collect()
}

pub(crate) fn of_hosts(source: &str, hosts: &[(&str, &Digest)]) -> String {
    with_lead(source, &html! {}, hosts, &[])
}

fn with_lead(source: &str, lead: &Markup, hosts: &[(&str, &Digest)], notes: &[Finding]) -> String {
    let Hosts { order, mut findings, standings } = Hosts::of(hosts);
    let Some((&first, others)) = order.split_first() else { return page("No profile", source, &[], &[]) };
    let digest = hosts[first].1;
    findings.extend_from_slice(notes);
    let mut sections = sections(digest, true);
    let room = (Report::MAX_PAGE_BYTES - FRAME_BYTES)
        .saturating_sub(lead.0.len() + sections.iter().map(|section| section.body.0.len()).sum::<usize>());
    let others = other_hosts(others.iter().map(|&index| hosts[index]), room);
    sections.extend(Section::new("Hosts", html! { (without_heading(&standings)) (others) }));
    let program = digest.summary.program.as_ref().map(|program| format!("Profile of {}", program.name));
    page_with_lead(program.as_deref().unwrap_or("Profile"), source, lead, &findings, &sections)
}

/// Only the page's first host `has_anchors`, since those must be unique.
fn sections(digest: &Digest, has_anchors: bool) -> Vec<Section> {
    let over_time = if digest.latencies.is_empty() { "Vitals and counters" } else { "Latency over time" };
    let spread = html! {
        @for latencies in &digest.latencies { (charts::spread(latencies)) }
        (without_heading(&digest.steps()))
    };
    let whole_run = html! {
        @for kind in &digest.over_run { (charts::over_run(kind)) }
        @if !digest.over_run.is_empty() { p.faint { "The other charts of latency show only the events that were kept." } }
    };
    let sections = [
        Section::new("At the end", without_heading(&digest.ending())),
        Section::new("The whole run", whole_run),
        Section::new(over_time, charts::over_time(&digest.latencies, &digest.tracks)),
        Section::new("Distribution", spread),
        Section::new("Slowest", slow_steps(&digest.slow_sections(), has_anchors)),
        Section::new("Flame graph", flame::graphs(&digest.flames)),
        Section::new("Spans", rows::table(digest)),
        Section::new("Devices", without_heading(&digest.devices())),
        Section::new("Memory", blocks(&digest.memory_by_span())),
        Section::new("The capture", blocks(&digest.capture())),
    ];
    sections.into_iter().flatten().collect()
}

fn slow_steps(slow: &[SlowSection<'_>], has_anchors: bool) -> Markup {
    html! {
        @if !slow.is_empty() {
            p.faint {
                "Each waterfall has the longest paths and those that grew. "
                "Calls that are close together make one bar, and the figures are their sums."
            }
        }
        @for (section, place) in slow.iter().zip(1..) { (slow_step(section, place, has_anchors)) }
    }
}

fn slow_step(section: &SlowSection<'_>, place: usize, has_anchor: bool) -> Markup {
    html! {
        article id=[has_anchor.then(|| format!("slow-{place}"))] {
            h3 { (mark(place)) " " (section.title) }
            p { (sentence(&section.finding)) }
            (waterfall::chart(section.waterfall, section.step.duration_ps))
            details { summary { "Its arguments, and all that grew" } (blocks(&section.details)) }
        }
    }
}

/// As many as fit in `room` bytes.
fn other_hosts<'a>(hosts: impl ExactSizeIterator<Item = (&'a str, &'a Digest)>, mut room: usize) -> Markup {
    let count = hosts.len();
    let host = |(name, digest): (&str, &Digest)| {
        let part = html! {
            details.host {
                summary { "Host " code { (label(name)) } }
                (findings_list(&digest.findings(), false))
                @for section in sections(digest, false) { h2 { (section.title) } (section.body) }
            }
        };
        room = room.checked_sub(part.0.len())?;
        Some(part)
    };
    let shown: Vec<_> = hosts.take(MAX_OTHER_HOSTS).map_while(host).collect();
    html! {
        @for part in &shown { (part) }
        @if shown.len() < count {
            p.faint { "Hosts that this page has no room for: " (count - shown.len()) ". Name one's file for a report of its own." }
        }
    }
}
