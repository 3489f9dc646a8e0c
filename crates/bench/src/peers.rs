//! Other Rust profilers, each on its cheapest path that keeps every span.
//!
//! A peer's `spans` times its own interface, where with `ARGUMENTS` a span carries the same two
//! integers and string as ours. Its `layer` times `tracing` spans, which always carry them.

pub mod chrome;
pub mod dial9;
pub mod fastrace;
pub mod micromegas;
pub mod puffin;
pub mod tracy;
mod tracy_reader;

use anyhow::{Result, ensure};
use tracing::subscriber::set_global_default;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};

use crate::beside_logs::log_layer;
use crate::bridge::span_with_fields;
use crate::measure::{Job, Measurements, measurements, nanos_each};

fn verified(job: &Job<'_>, each: f64, found: usize) -> Result<Measurements> {
    ensure!(found as u64 == job.spans, "{found} of {} spans are in the output", job.spans);
    Ok(measurements([("ns", each)]))
}

fn install(layer: impl Layer<Registry> + Send + Sync, is_beside_logs: bool) -> Result<()> {
    let stack = tracing_subscriber::registry().with(layer);
    Ok(if is_beside_logs { set_global_default(stack.with(log_layer())) } else { set_global_default(stack) }?)
}

/// The nanoseconds that it takes to make, enter, leave and close a `tracing` span.
fn time_layer(job: &Job<'_>, is_beside_logs: bool, layer: impl Layer<Registry> + Send + Sync) -> Result<f64> {
    install(layer, is_beside_logs)?;
    Ok(nanos_each(job.spans, span_with_fields()))
}
