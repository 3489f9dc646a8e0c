use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, LevelFilter, Metadata, Subscriber};

use crate::spans::SpanKey;
use crate::{TracingBridge, instants};

/// A span's id is its key, so entering one looks nothing up by id.
pub(crate) struct BridgeSubscriber(pub(crate) TracingBridge);

impl Subscriber for BridgeSubscriber {
    /// `tracing` caches this for each call site, so it must not depend on
    /// whether anyone is recording just now.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.0.takes(metadata)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::TRACE)
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        SpanKey::create(attributes).into()
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        SpanKey::from(id).record(values);
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event<'_>) {
        if self.0.takes(event.metadata()) {
            instants::record(event);
        }
    }

    fn enter(&self, id: &Id) {
        SpanKey::from(id).enter();
    }

    fn exit(&self, id: &Id) {
        SpanKey::from(id).exit();
    }

    fn clone_span(&self, id: &Id) -> Id {
        SpanKey::from(id).retain();
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        SpanKey::from(&id).release()
    }

    fn current_span(&self) -> Current {
        SpanKey::current().map_or_else(Current::none, |(key, metadata)| Current::new(key.into(), metadata))
    }
}
