//! OpenTelemetry with ids that count up, so that two runs' traces can be compared as text.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::Sender;

use opentelemetry::trace::{SpanId, TraceId, TracerProvider};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{IdGenerator, SdkTracerProvider, SpanData, SpanExporter};
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;

/// A layer that sends one line for each finished span: its ids, parent, links, attributes and events.
pub fn layer<S>(lines: Sender<String>) -> impl Layer<S> + Send + Sync
where
    S: tracing::Subscriber + for<'a> LookupSpan<'a> + Send + Sync,
{
    let provider =
        SdkTracerProvider::builder().with_id_generator(Counter::default()).with_simple_exporter(Lines(lines));
    let layer = tracing_opentelemetry::layer().with_tracer(provider.build().tracer("test"));
    layer.with_threads(false).with_tracked_inactivity(false).with_location(false)
}

#[derive(Debug, Default)]
struct Counter(AtomicU64);

impl IdGenerator for Counter {
    fn new_trace_id(&self) -> TraceId {
        u128::from(self.0.fetch_add(1, Relaxed) + 1).into()
    }

    fn new_span_id(&self) -> SpanId {
        (self.0.fetch_add(1, Relaxed) + 1).into()
    }
}

#[derive(Debug)]
struct Lines(Sender<String>);

impl SpanExporter for Lines {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        for SpanData { name, span_context: ids, parent_span_id, attributes, events, links, .. } in batch {
            let events: Vec<_> = events.iter().map(|event| (&event.name, &event.attributes)).collect();
            let links: Vec<_> = links.iter().map(|link| link.span_context.span_id()).collect();
            let (trace, id) = (ids.trace_id(), ids.span_id());
            let _ = self
                .0
                .send(format!("otel {name} {trace}/{id} in {parent_span_id} {attributes:?} {events:?} {links:?}"));
        }
        Ok(())
    }
}
