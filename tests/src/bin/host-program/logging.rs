//! The ways in which servers set their subscriber.

use std::sync::mpsc::Sender;

use tracewright::TracingBridge;
use tracewright_tests::otel;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, fmt, registry};

pub fn set_up(host: &str, wiring: &str, spans: Sender<String>) {
    let filter = || EnvFilter::new(std::env::var("LOG_LEVEL").unwrap_or("info".into()));
    match host {
        // As text-embeddings-inference has it: one filter on the whole subscriber, and a list of boxed layers.
        "router" => {
            let logs = fmt::layer().json().flatten_event(true).without_time().boxed();
            wire(registry().with(filter()).with(vec![logs, otel::layer(spans).boxed()]), wiring);
        }
        "filtered-layers" => {
            let logs = fmt::layer().without_time().with_writer(std::io::stderr).with_filter(filter());
            wire(registry().with(logs).with(otel::layer(spans).with_filter(filter())), wiring);
        }
        // As mistral.rs has it: a library tries to set a subscriber, and does not look at the result.
        "library" if wiring == "plain" => drop(fmt().without_time().with_env_filter(filter()).try_init()),
        "library" => wire(fmt().without_time().with_env_filter(filter()).finish(), wiring),
        "defaults" if wiring == "plain" => fmt().without_time().init(),
        "defaults" => wire(fmt().without_time().finish(), wiring),
        _ => {}
    }
}

fn wire(subscriber: impl tracing::Subscriber + for<'a> LookupSpan<'a> + Send + Sync, wiring: &str) {
    match wiring {
        "around" => TracingBridge::new().around(subscriber).init(),
        "layer" => subscriber.with(TracingBridge::new().layer()).init(),
        _ => subscriber.init(),
    }
}
