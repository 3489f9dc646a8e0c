//! Spans while a scrape page keeps histograms, beside the same spans in a ring. The set-ups take turns in one process.

use anyhow::{Result, ensure};
use tracewright::prometheus::ScrapePage;
use tracewright::trace_me;

use crate::measure::{Job, Measurements, nanos_each};
use crate::ours::{plain_span, span_with_arguments};
use crate::ring;

const TURNS: u64 = 8;

/// Each has its name, whether a ring runs, and the name that a page chooses. The spans are called `matmul`.
const SET_UPS: [(&str, bool, Option<&str>); 4] = [
    ("ring ns", true, None),
    ("not chosen ns", false, Some("request")),
    ("chosen ns", false, Some("matmul")),
    ("not chosen, with a ring ns", true, Some("request")),
];

pub fn plain(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, plain_span)
}

pub fn arguments(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, span_with_arguments())
}

pub fn named_at_run_time(job: &Job<'_>) -> Result<Measurements> {
    in_turns(job, |_| trace_me!(name: std::hint::black_box("matmul")).stop())
}

fn in_turns(job: &Job<'_>, mut span: impl FnMut(u64)) -> Result<Measurements> {
    let (spans, mut measured) = (job.spans / TURNS / SET_UPS.len() as u64, Measurements::new());
    for &(name, has_ring, chosen) in (0..TURNS).flat_map(|_| &SET_UPS) {
        let (recorder, page) = (has_ring.then(|| ring::start(job)).transpose()?, ScrapePage::new().spans(chosen));
        *measured.entry(name.into()).or_default() += nanos_each(spans, &mut span) / TURNS as f64;
        recorder.iter().try_for_each(|recorder| ring::verify(recorder, spans))?;
        let is_counted = page.render().contains(&format!("_count{{span=\"matmul\"}} {spans}\n"));
        ensure!(is_counted == (chosen == Some("matmul")), "the page has the wrong count");
    }
    Ok(measured)
}
