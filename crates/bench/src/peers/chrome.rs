//! tracing-chrome, which takes only `tracing` spans.
//!
//! It records no locations, and its writer thread's time is not counted.

use std::fs::File;
use std::io::{BufRead, BufReader};

use anyhow::Result;
use tracing_chrome::{ChromeLayer, ChromeLayerBuilder};
use tracing_subscriber::Registry;

use super::{install, time_layer, verified};
use crate::measure::{Job, Measurements, TEXT, nanos_each};

pub fn plain(job: &Job<'_>) -> Result<Measurements> {
    record(job, false, |layer| {
        install(layer, false)?;
        let reused = tracing::trace_span!("matmul");
        Ok(nanos_each(job.spans, |_| {
            let _entered = reused.enter();
        }))
    })
}

pub fn layer<const BESIDE_LOGS: bool>(job: &Job<'_>) -> Result<Measurements> {
    record(job, true, |layer| time_layer(job, BESIDE_LOGS, layer))
}

fn record(
    job: &Job<'_>,
    fields: bool,
    time: impl FnOnce(ChromeLayer<Registry>) -> Result<f64>,
) -> Result<Measurements> {
    let file = job.scratch.join("trace.json");
    let (layer, writer) = ChromeLayerBuilder::new().file(&file).include_args(fields).include_locations(false).build();
    let each = time(layer)?;
    drop(writer);
    let mut ends = 0;
    for line in BufReader::new(File::open(file)?).lines() {
        let line = line?;
        ends += usize::from(line.contains(r#""ph":"E""#) && line.contains(TEXT) == fields);
    }
    verified(job, each, ends)
}
