//! The bridge as a process's only subscriber.

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};

use crate::bridge::is_from_log;
use crate::key::SpanKey;
use crate::logs::{self, Change};
use crate::{TracingBridge, instants, roots};

/// A span's id is its key, so entering one looks nothing up by id.
pub(crate) struct BridgeSubscriber {
    bridge: TracingBridge,
    /// Whether it has to [write the lines](logs) that `tracing` would have given the program's logger.
    keeps_logs: bool,
}

impl BridgeSubscriber {
    pub(crate) fn new(bridge: TracingBridge) -> Self {
        let keeps_logs = logs::were_being_written();
        if keeps_logs {
            roots::allow_detours();
        }
        Self { bridge, keeps_logs }
    }

    fn may_log(&self, metadata: &Metadata<'_>) -> bool {
        self.keeps_logs && !is_from_log(metadata)
    }

    #[inline(always)]
    fn logs_changes_of(&self, key: SpanKey) -> bool {
        self.keeps_logs && logs::wants(&key.most_severe_level())
    }

    /// Writes the line for a new span, and returns its key if the span exists only for that.
    #[inline(never)]
    fn log_new_span(&self, attributes: &Attributes<'_>) -> Option<SpanKey> {
        let metadata = attributes.metadata();
        if logs::wants(metadata.level()) {
            logs::span_values(metadata, attributes.is_empty(), &|visitor| attributes.record(visitor));
        }
        (!self.bridge.takes(metadata)).then(|| SpanKey::ignored(metadata))
    }

    #[inline(never)]
    fn enter_by_detour(&self, key: SpanKey) {
        if self.logs_changes_of(key) {
            log_change(key, Change::Entered);
        }
        roots::enter(key);
    }

    #[inline(never)]
    fn exit_by_detour(&self, key: SpanKey) {
        roots::exit(key);
        if self.logs_changes_of(key) {
            log_change(key, Change::Left);
        }
    }

    #[inline(never)]
    fn release_by_detour(&self, key: SpanKey) -> bool {
        if self.logs_changes_of(key) {
            log_change(key, Change::Dropped);
        }
        roots::release(key)
    }

    #[inline(always)]
    fn needs_detour(&self, key: SpanKey) -> bool {
        roots::has_detours() && (self.logs_changes_of(key) || roots::are_observed())
    }
}

fn log_change(key: SpanKey, change: Change) {
    key.metadata().inspect(|metadata| logs::span_change(metadata, change));
}

// The methods that every span calls are `inline`, so that they are compiled in the crate that installs the bridge.
// In a program's own crate, that saves a call to find the thread's storage.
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

    #[inline]
    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        if let Some(ignored) = self.keeps_logs.then(|| self.log_new_span(attributes)).flatten() {
            return ignored.into();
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

    #[inline]
    fn enter(&self, id: &Id) {
        let key = SpanKey::from(id);
        if self.needs_detour(key) { self.enter_by_detour(key) } else { key.enter() }
    }

    #[inline]
    fn exit(&self, id: &Id) {
        let key = SpanKey::from(id);
        if self.needs_detour(key) { self.exit_by_detour(key) } else { key.exit() }
    }

    fn clone_span(&self, id: &Id) -> Id {
        SpanKey::from(id).retain();
        id.clone()
    }

    #[inline]
    fn try_close(&self, id: Id) -> bool {
        let key = SpanKey::from(&id);
        if self.needs_detour(key) { self.release_by_detour(key) } else { key.release() }
    }

    fn current_span(&self) -> Current {
        SpanKey::current().map_or_else(Current::none, |(key, metadata)| Current::new(key.into(), metadata))
    }
}
