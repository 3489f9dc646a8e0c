//! The bridge around the program's own subscriber.
//!
//! That subscriber gets exactly the calls that it would get alone, and its spans keep its ids. A model's span that it
//! rejects is *private*: the bridge gives that span an id of its own, and the subscriber never hears of it.

mod handles;
mod log_level;

use std::any::TypeId;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use tracewright_process::internal::note_hidden;
use tracing_core::span::{Attributes, Current, Id, Record};
use tracing_core::{Dispatch, Event, Interest, Level, LevelFilter, Metadata, Subscriber};

pub(crate) use self::handles::Handles;
use self::log_level::LogLevel;
pub use self::log_level::keep_log_level;
use crate::bridge::{self, is_from_log, is_question};
use crate::interests::{Decisions, Interests};
use crate::key::SpanKey;
use crate::probes::MODEL_SPAN;
use crate::state::State;
use crate::visit::Audience;
use crate::{TracingBridge, instants, relay, roots};

const LEVELS: [LevelFilter; 6] = [
    LevelFilter::OFF,
    LevelFilter::ERROR,
    LevelFilter::WARN,
    LevelFilter::INFO,
    LevelFilter::DEBUG,
    LevelFilter::TRACE,
];

impl TracingBridge {
    /// The bridge around the program's own subscriber, whose logs, filters, current span and OpenTelemetry traces stay
    /// as they are. Set it before the model is loaded.
    ///
    /// ```
    /// use tracewright_tracing::TracingBridge;
    /// use tracing_subscriber::prelude::*;
    ///
    /// TracingBridge::new().around(tracing_subscriber::fmt().finish()).init();
    /// ```
    ///
    /// It records the spans and events that `subscriber` takes. Whatever the filter, it also records the spans of
    /// candle's models, or with [`target`](Self::target) those of the named targets. Of a span that the filter rejects,
    /// it keeps only numbers and short text.
    ///
    /// Do not name a target whose rejected spans are passed to `tracing-opentelemetry`'s `set_parent` or `context`,
    /// which panic on a span that their subscriber does not know.
    pub fn around<S: Subscriber + Send + Sync>(self, subscriber: S) -> impl Subscriber + Send + Sync {
        bridge::note_use_in_a_subscriber();
        let around = Around {
            handles: Handles::for_subscriber(&subscriber),
            interests: Interests::new(),
            decisions: Decisions::new(),
            max_level: AtomicU8::new(0),
            log_level: LogLevel::new(),
            has_dynamic_filter: AtomicBool::new(false),
            #[cfg(feature = "layer")]
            has_layer: (&subscriber as &dyn Subscriber).is::<crate::layer::Stack>(),
            #[cfg(not(feature = "layer"))]
            has_layer: false,
            bridge: self,
            inner: subscriber,
        };
        around.read_max_level();
        around
    }
}

struct Around<S> {
    bridge: TracingBridge,
    inner: S,
    handles: Handles,
    /// What the inner subscriber has said of each call site.
    interests: Interests,
    /// Which call sites the bridge takes whatever the filter.
    decisions: Decisions,
    /// The index in [`LEVELS`] of the inner subscriber's hint. Alone, it would be asked nothing beyond that level.
    max_level: AtomicU8,
    log_level: LogLevel,
    /// Whether the inner subscriber has ever had a filter that decides case by case.
    has_dynamic_filter: AtomicBool,
    /// Whether the inner subscriber has the bridge as a layer too, which then records what that subscriber takes.
    has_layer: bool,
}

/// Whether this is a span of one of candle's models, or of the models in a crate that is built on candle in the same way.
///
/// Only such spans are private by default. Code that serves requests may hand a span to OpenTelemetry, which expects
/// the subscriber to know every span that is not disabled.
fn is_of_a_model(metadata: &Metadata<'_>) -> bool {
    let target = metadata.target();
    let is_candles = target.strip_prefix("candle").is_some_and(|rest| {
        rest.is_empty() || ["::", "_nn", "_transformers", "_core"].iter().any(|known| rest.starts_with(known))
    });
    let is_built_on_candle = || {
        let (name, modules) = target.split_once("::").unwrap_or((target, ""));
        name.split('_').any(|word| word == "candle")
            && modules.split("::").any(|module| matches!(module, "model" | "models" | "layer" | "layers" | "nn"))
    };
    metadata.is_span()
        && (is_candles || *metadata.level() == Level::TRACE && is_built_on_candle())
        && !is_question(metadata)
}

impl<S: Subscriber> Around<S> {
    fn read_max_level(&self) {
        let hint = self.inner.max_level_hint().unwrap_or(LevelFilter::TRACE);
        self.max_level.store(LEVELS.partition_point(|&level| level < hint) as u8, Relaxed);
    }

    #[inline]
    fn max_level(&self) -> LevelFilter {
        LEVELS[usize::from(self.max_level.load(Relaxed))]
    }

    #[inline]
    fn reaches_inner(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= self.max_level()
    }

    fn takes_whatever_the_filter(&self, metadata: &Metadata<'_>) -> bool {
        if self.bridge.targets.is_empty() { is_of_a_model(metadata) } else { self.bridge.asks_for(metadata) }
    }

    /// Asks what `tracing` would have asked, had the bridge not enabled this span for itself.
    #[inline(never)]
    fn inner_takes(&self, metadata: &'static Metadata<'static>) -> bool {
        let interest = self.interests.get(metadata).unwrap_or_else(Interest::sometimes);
        interest.is_always() || interest.is_sometimes() && self.inner.enabled(metadata)
    }

    fn records_what_inner_takes(&self, metadata: &Metadata<'_>) -> bool {
        !self.has_layer && self.bridge.takes(metadata)
    }

    /// A layer's own dynamic filter has the stack take a span whatever it decides, so only `always` shows that some layer
    /// sees the fields.
    fn audience(&self, metadata: &'static Metadata<'static>) -> Audience {
        let is_seen = !self.has_dynamic_filter.load(Relaxed)
            || self.interests.get(metadata).is_some_and(|interest| interest.is_always());
        if is_seen { Audience::Program } else { Audience::BridgeAlone }
    }

    #[inline(never)]
    fn new_shared_span(&self, attributes: &Attributes<'_>) -> Id {
        let metadata = attributes.metadata();
        let program = |attributes: &Attributes<'_>| {
            if self.is_private(attributes.parent()) {
                // Without the bridge that parent would be disabled, and a child of a disabled span is a root.
                self.inner.new_span(&Attributes::new_root(metadata, attributes.values()))
            } else {
                self.inner.new_span(attributes)
            }
        };
        let (id, key) = if self.records_what_inner_takes(metadata) {
            relay::new_span(attributes, program, |attributes| Some(self.create(attributes, self.audience(metadata))))
        } else {
            (program(attributes), None)
        };
        self.handles.add(&id, key);
        id
    }

    #[inline(always)]
    fn create(&self, attributes: &Attributes<'_>, audience: Audience) -> SpanKey {
        SpanKey::create(attributes, attributes.parent().and_then(|parent| self.handles.key(parent)), audience)
    }

    fn is_private(&self, id: Option<&Id>) -> bool {
        id.is_some_and(|id| self.handles.private(id).is_some())
    }

    /// Passes `action` the event as it would be without the bridge.
    fn as_without_bridge<R>(&self, event: &Event<'_>, action: impl FnOnce(&Event<'_>) -> R) -> R {
        if self.is_private(event.parent()) { relay::as_root(event, action) } else { action(event) }
    }

    #[inline(never)]
    fn enter_shared(&self, id: &Id) {
        self.inner.enter(id);
        if let Some(key) = self.handles.shared(id) {
            roots::enter(key, id);
        }
    }

    #[inline(never)]
    fn exit_shared(&self, id: &Id) {
        if let Some(key) = self.handles.shared(id) {
            roots::exit(key);
        }
        in_inner(|| self.inner.exit(id));
    }

    #[inline(never)]
    fn close_shared(&self, id: Id) -> bool {
        let is_closed = in_inner(|| self.inner.try_close(id.clone()));
        if !is_closed
            && !IS_IN_INNER.get()
            && let Some(key) = self.handles.shared(&id)
        {
            key.tell_if_followed(State::hear_of_release);
        }
        self.handles.release(&id, is_closed);
        is_closed
    }
}

thread_local!(static IS_IN_INNER: Cell<bool> = const { Cell::new(false) });

/// A registry drops handles of its own as a span is left and as a child closes, and those are not the program's.
#[inline]
fn in_inner<R>(call: impl FnOnce() -> R) -> R {
    let was_in_inner = IS_IN_INNER.replace(true);
    let result = call();
    IS_IN_INNER.set(was_in_inner);
    result
}

impl<S: Subscriber> Subscriber for Around<S> {
    fn on_register_dispatch(&self, dispatch: &Dispatch) {
        self.inner.on_register_dispatch(dispatch);
    }

    /// `tracing` asks this before it asks about the call sites again, as it does when a filter is reloaded.
    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.read_max_level();
        self.log_level.restore();
        Some(LevelFilter::TRACE)
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        let interest =
            if self.reaches_inner(metadata) { self.inner.register_callsite(metadata) } else { Interest::never() };
        if interest.is_sometimes() && self.inner.register_callsite(&MODEL_SPAN).is_sometimes() {
            self.has_dynamic_filter.store(true, Relaxed);
        }
        self.interests.set(metadata, || interest.clone());
        if self.takes_whatever_the_filter(metadata) {
            return Interest::always();
        }
        if interest.is_never() && metadata.is_span() {
            note_hidden(metadata.name(), || {
                let (level, target) = (metadata.level(), metadata.target());
                format!(
                    "The program's `tracing` filter rejects the {level} span of that name in {target}. Give that span \
                     a higher level, or add {target}={} to the filter.",
                    level.as_str().to_ascii_lowercase()
                )
            });
        }
        interest
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        if is_from_log(metadata) {
            self.log_level.lower_to(self.max_level());
        }
        self.takes_whatever_the_filter(metadata) || self.reaches_inner(metadata) && self.inner.enabled(metadata)
    }

    #[inline]
    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let metadata = attributes.metadata();
        let is_taken = self.decisions.wants(metadata, || self.takes_whatever_the_filter(metadata));
        if !is_taken || self.reaches_inner(metadata) && self.inner_takes(metadata) {
            return self.new_shared_span(attributes);
        }
        Handles::private_id(self.create(attributes, Audience::BridgeAlone))
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        if let Some(key) = self.handles.private(id) {
            return key.record(values, Audience::BridgeAlone);
        }
        let Some((key, metadata)) = self.handles.shared(id).and_then(|key| Some((key, key.metadata()?))) else {
            return self.inner.record(id, values);
        };
        let bridge = |values: &Record<'_>| key.record(values, self.audience(metadata));
        relay::record(metadata, values, |values| self.inner.record(id, values), bridge);
    }

    fn record_follows_from(&self, id: &Id, cause: &Id) {
        if !self.is_private(Some(id)) && !self.is_private(Some(cause)) {
            self.inner.record_follows_from(id, cause);
        }
        if let (Some(key), Some(cause)) = (self.handles.key(id), self.handles.key(cause)) {
            key.follow_from(cause);
        }
    }

    fn event_enabled(&self, event: &Event<'_>) -> bool {
        self.as_without_bridge(event, |event| self.inner.event_enabled(event))
    }

    fn event(&self, event: &Event<'_>) {
        let metadata = event.metadata();
        let program = |event: &Event<'_>| self.as_without_bridge(event, |event| self.inner.event(event));
        if self.records_what_inner_takes(metadata) && instants::are_wanted(metadata) {
            relay::event(event, program, |event| instants::record(event, self.audience(metadata)));
        } else {
            program(event);
        }
    }

    #[inline]
    fn enter(&self, id: &Id) {
        match self.handles.private(id) {
            Some(key) => roots::enter(key, id),
            None => self.enter_shared(id),
        }
    }

    #[inline]
    fn exit(&self, id: &Id) {
        match self.handles.private(id) {
            Some(key) => roots::exit(key),
            None => self.exit_shared(id),
        }
    }

    fn clone_span(&self, id: &Id) -> Id {
        if let Some(key) = self.handles.private(id) {
            key.retain();
            return id.clone();
        }
        let clone = self.inner.clone_span(id);
        if *id == clone
            && let Some(key) = self.handles.shared(id)
        {
            key.tell_if_followed(State::hear_of_clone);
        }
        self.handles.retain(id, &clone);
        clone
    }

    #[inline]
    fn try_close(&self, id: Id) -> bool {
        match self.handles.private(&id) {
            Some(key) => roots::release(key),
            None => self.close_shared(id),
        }
    }

    fn current_span(&self) -> Current {
        self.inner.current_span()
    }

    /// OpenTelemetry and others find their own layer, and the registry, through this.
    #[allow(unsafe_code)]
    unsafe fn downcast_raw(&self, wanted: TypeId) -> Option<*const ()> {
        if wanted == TypeId::of::<Handles>() {
            return Some((&raw const self.handles).cast());
        }
        // SAFETY: the inner subscriber keeps the same contract, and lives as long as this one.
        unsafe { self.inner.downcast_raw(wanted) }
    }
}
