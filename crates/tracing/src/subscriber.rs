//! The bridge as a process's only subscriber.

use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Event, Interest, LevelFilter, Metadata, Subscriber};

use crate::bridge::{is_from_log, is_question};
use crate::entry::Handle;
use crate::key::{PRESENT, SpanKey};
use crate::logs::{self, Change};
use crate::visit::Audience;
use crate::{TracingBridge, instants, relay, roots};

/// What a bridge that waits to become the subscriber does when `tracing` asks it something.
#[derive(Clone, Copy)]
pub(crate) struct Hooks {
    pub(crate) max_level: fn() -> LevelFilter,
    pub(crate) on_span_callsite: fn(),
}

/// A span's id is its key, so entering one looks nothing up by id.
pub(crate) struct BridgeSubscriber {
    bridge: TracingBridge,
    /// Whether it has to [write the lines](logs) that `tracing` would have given the program's logger.
    keeps_logs: bool,
    /// `None` if the program has installed the bridge itself, which makes the bridge the program's own subscriber.
    standby: Option<Hooks>,
}

impl BridgeSubscriber {
    pub(crate) fn new(bridge: TracingBridge, standby: Option<Hooks>) -> Self {
        let keeps_logs = logs::were_being_written();
        if keeps_logs {
            roots::allow_detours();
        }
        Self { bridge, keeps_logs, standby }
    }

    #[inline]
    fn audience(&self) -> Audience {
        if self.standby.is_some() { Audience::BridgeAlone } else { Audience::Program }
    }

    fn may_log(&self, metadata: &Metadata<'_>) -> bool {
        self.keeps_logs && !is_from_log(metadata) && !is_question(metadata)
    }

    #[inline(always)]
    fn logs_changes_of(&self, key: SpanKey) -> bool {
        self.keeps_logs && logs::wants(&key.most_severe_level())
    }

    #[inline(always)]
    fn create(&self, attributes: &Attributes<'_>) -> SpanKey {
        SpanKey::create(attributes, attributes.parent().map(SpanKey::from), self.audience())
    }

    #[inline(never)]
    fn create_and_log(&self, attributes: &Attributes<'_>) -> SpanKey {
        let metadata = attributes.metadata();
        let log = |values: &Attributes<'_>| logs::span_values(metadata, values.is_empty(), &|to| values.record(to));
        if !self.bridge.takes(metadata) {
            log(attributes);
            SpanKey::ignored(metadata)
        } else if logs::wants(metadata.level()) {
            relay::new_span(attributes, log, |attributes| self.create(attributes)).1
        } else {
            self.create(attributes)
        }
    }

    #[inline(never)]
    fn enter_by_detour(&self, id: &Id) {
        self.log_change(id, Change::Entered);
        roots::enter(id.into(), id);
    }

    #[inline(never)]
    fn exit_by_detour(&self, id: &Id) {
        roots::exit(id.into());
        self.log_change(id, Change::Left);
    }

    #[inline(never)]
    fn release_by_detour(&self, id: &Id) -> bool {
        self.log_change(id, Change::Dropped);
        roots::release(id.into())
    }

    fn log_change(&self, id: &Id, change: Change) {
        let key = SpanKey::from(id);
        if self.logs_changes_of(key)
            && !is_unlogged(id)
            && let Some(metadata) = key.metadata()
        {
            logs::span_change(metadata, change);
        }
    }

    #[inline(always)]
    fn needs_detour(&self, key: SpanKey) -> bool {
        roots::has_detours() && (self.logs_changes_of(key) || roots::are_observed())
    }
}

/// Whether this handle came from `Span::current()`. Without a subscriber that is no span at all, and logs nothing.
fn is_unlogged(id: &Id) -> bool {
    id.into_u64() & PRESENT == 0
}

// The methods that every span calls are `inline`, so that they are compiled in the crate that installs the bridge.
// In a program's own crate, that saves a call to find the thread's storage.
impl Subscriber for BridgeSubscriber {
    /// `tracing` caches this for each call site, so it must not depend on whether anyone is recording just now,
    /// nor on the logger's level.
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if let Some(hooks) = self.standby
            && metadata.is_span()
            && !is_question(metadata)
        {
            (hooks.on_span_callsite)();
        }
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
        Some(self.standby.map_or(LevelFilter::TRACE, |hooks| (hooks.max_level)()))
    }

    #[inline]
    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        if self.keeps_logs { self.create_and_log(attributes) } else { self.create(attributes) }.into()
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        let key = SpanKey::from(id);
        let bridge = |values: &Record<'_>| key.record(values, self.audience());
        let Some(metadata) = (self.logs_changes_of(key) && !is_unlogged(id)).then(|| key.metadata()).flatten() else {
            return bridge(values);
        };
        let log = |values: &Record<'_>| logs::span_values(metadata, values.is_empty(), &|to| values.record(to));
        relay::record(metadata, values, log, bridge);
    }

    fn record_follows_from(&self, id: &Id, cause: &Id) {
        SpanKey::from(id).follow_from(cause.into());
    }

    fn event(&self, event: &Event<'_>) {
        let metadata = event.metadata();
        let bridge = |event: &Event<'_>| instants::record(event, self.audience());
        let is_logged = self.may_log(metadata) && logs::wants(metadata.level());
        match (is_logged, self.bridge.takes(metadata) && instants::are_wanted(metadata)) {
            (true, true) => relay::event(event, logs::event, bridge),
            (true, false) => logs::event(event),
            (false, true) => bridge(event),
            (false, false) => {}
        }
    }

    #[inline]
    fn enter(&self, id: &Id) {
        let key = SpanKey::from(id);
        if self.needs_detour(key) { self.enter_by_detour(id) } else { key.enter(Handle::of(id)) }
    }

    #[inline]
    fn exit(&self, id: &Id) {
        let key = SpanKey::from(id);
        if self.needs_detour(key) { self.exit_by_detour(id) } else { key.exit() }
    }

    fn clone_span(&self, id: &Id) -> Id {
        SpanKey::from(id).retain();
        id.clone()
    }

    #[inline]
    fn try_close(&self, id: Id) -> bool {
        let key = SpanKey::from(&id);
        if self.needs_detour(key) { self.release_by_detour(&id) } else { key.release() }
    }

    fn current_span(&self) -> Current {
        let Some((key, metadata)) = SpanKey::current() else { return Current::none() };
        let id = if self.logs_changes_of(key) { Id::from_u64(key.0 & !PRESENT) } else { key.into() };
        Current::new(id, metadata)
    }
}
