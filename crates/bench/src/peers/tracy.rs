//! Tracy's client, and its layer from tracing-tracy. It queues zones in memory until a viewer connects.
//!
//! Zones are read back over loopback afterwards, so compressing and sending them is not counted.

use std::hint::black_box;
use std::net::{Ipv4Addr, TcpListener};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use tracing_subscriber::fmt::format::DefaultFields;
use tracing_tracy::TracyLayer;
use tracy_client::{Client, span_location};

use super::tracy_reader::{Attached, count_zones};
use super::{time_layer, verified};
use crate::measure::{Job, Measurements, TEXT, nanos_each};

pub fn spans<const ARGUMENTS: bool>(job: &Job<'_>) -> Result<Measurements> {
    let (text, location) = (black_box(TEXT), span_location!("matmul"));
    let attached = if ARGUMENTS { Attached { values: 2, texts: 1 } } else { Attached::default() };
    record(job, attached, |client| {
        Ok(nanos_each(job.spans, |index| {
            let span = client.clone().span(location, 0);
            if ARGUMENTS {
                // Values have no names, but they spare it formatting the integers.
                span.emit_value(index);
                span.emit_value(512);
                span.emit_text(text);
            }
        }))
    })
}

pub fn layer<const BESIDE_LOGS: bool>(job: &Job<'_>) -> Result<Measurements> {
    record(job, Attached { values: 0, texts: 1 }, |_| {
        time_layer(job, BESIDE_LOGS, TracyLayer::new(FieldsAsText::default()))
    })
}

/// By default the fields go into the zone's name, which gives every span a source location of its own.
#[derive(Default)]
struct FieldsAsText(DefaultFields);

impl tracing_tracy::Config for FieldsAsText {
    type Formatter = DefaultFields;

    fn formatter(&self) -> &DefaultFields {
        &self.0
    }

    fn format_fields_in_zone_name(&self) -> bool {
        false
    }
}

fn record(job: &Job<'_>, attached: Attached, time: impl FnOnce(&Client) -> Result<f64>) -> Result<Measurements> {
    // On Tracy's usual port, the reader might find another program.
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    // SAFETY: a case has a fresh process, and this one has started no thread yet that could read the environment.
    #[allow(unsafe_code)]
    unsafe {
        std::env::set_var("TRACY_PORT", address.port().to_string());
    }
    let client = Client::start();
    // Its threads begin by opening the port and loading the kernel's symbols, which is no cost of a span.
    thread::sleep(Duration::from_secs(1));
    let each = time(&client)?;
    // The stream does not end while the client runs, so a colour tells the reader where to stop.
    client.span(span_location!("end"), 0).emit_color(0);
    verified(job, each, count_zones(address, attached)?)
}
