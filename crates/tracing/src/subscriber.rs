//! The bridge as a process's only subscriber.

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};

use crate::bridge::is_from_log;
use crate::key::SpanKey;
use crate::logs::{self, Change};
use crate::{TracingBridge, instants};

/// A span's id is its key, so entering one looks nothing up by id.
pub(crate) struct BridgeSubscriber {
    bridge: TracingBridge,
    /// Whether it has to [write the lines](logs) that `tracing` would have given the program's logger.
    keeps_logs: bool,
}

impl BridgeSubscriber {
    pub(crate) fn new(bridge: TracingBridge) -> Self {
        Self { bridge, keeps_logs: logs::were_being_written() }
    }

    fn may_log(&self, metadata: &Metadata<'_>) -> bool {
        self.keeps_logs && !is_from_log(metadata)
    }

    #[inline]
    fn log_change(&self, key: SpanKey, change: Change) {
        #[inline(never)]
        fn log(key: SpanKey, change: Change) {
            key.metadata().inspect(|metadata| logs::span_change(metadata, change));
        }
        if self.keeps_logs && logs::wants(&key.most_severe_level()) {
            log(key, change);
        }
    }
}

impl Subscriber for BridgeSubscriber {
    /// `tracing` caches this for each call site, so it must not depend on whether anyone is recording just now,
    /// nor on the logger's level.
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        match (self.bridge.takes(metadata), self.may_log(metadata)) {
            (true, _) => Interest::always(),
            (false, true) => Interest::sometimes(),
            (false, false) => Interest::never(),
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.bridge.takes(metadata) || self.may_log(metadata) && logs::wants(metadata.level())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::TRACE)
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let metadata = attributes.metadata();
        if self.keeps_logs {
            logs::span_values(metadata, attributes.is_empty(), &|visitor| attributes.record(visitor));
            if !self.bridge.takes(metadata) {
                return SpanKey::ignored(metadata).into();
            }
        }
        SpanKey::create(attributes, attributes.parent().map(SpanKey::from)).into()
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        let key = SpanKey::from(id);
        if let Some(metadata) = self.keeps_logs.then(|| key.metadata()).flatten() {
            logs::span_values(metadata, values.is_empty(), &|visitor| values.record(visitor));
        }
        key.record(values);
    }

    fn record_follows_from(&self, id: &Id, cause: &Id) {
        SpanKey::from(id).follow_from(cause.into());
    }

    fn event(&self, event: &Event<'_>) {
        if self.bridge.takes(event.metadata()) {
            instants::record(event);
        }
        if self.may_log(event.metadata()) {
            logs::event(event);
        }
    }

    fn enter(&self, id: &Id) {
        self.log_change(id.into(), Change::Entered);
        SpanKey::from(id).enter();
    }

    fn exit(&self, id: &Id) {
        SpanKey::from(id).exit();
        self.log_change(id.into(), Change::Left);
    }

    fn clone_span(&self, id: &Id) -> Id {
        SpanKey::from(id).retain();
        id.clone()
    }

    fn try_close(&self, id: Id) -> bool {
        self.log_change((&id).into(), Change::Dropped);
        SpanKey::from(&id).release()
    }

    fn current_span(&self) -> Current {
        SpanKey::current().map_or_else(Current::none, |(key, metadata)| Current::new(key.into(), metadata))
    }
}
