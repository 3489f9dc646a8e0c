//! The bridge as one layer among others, where a registry gives the spans their ids.
//!
//! An ordinary layer changes its neighbours. It enables spans that their filters reject, which changes
//! `Span::current()`, and it raises the level of the whole stack. This one tells the stack that it has a filter of its
//! own, which has the stack leave those decisions to the filters. It then takes part in them only for named targets.

mod stack;

use std::any::TypeId;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracewright_process::internal::{add_adviser, tell_once};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Dispatch, Event, Interest, Kind, LevelFilter, Metadata, Subscriber, dispatcher};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Filtered;
use tracing_subscriber::layer::{Context, Filter, Identity};
use tracing_subscriber::registry::LookupSpan;

pub(crate) use self::stack::Stack;
use crate::bridge::{self, is_from_log};
use crate::by_id::KeysById;
use crate::interests::Decisions;
use crate::key::SpanKey;
use crate::probes::MODEL_SPAN;
use crate::state::{self, State};
use crate::visit::Audience;
use crate::{TracingBridge, instants, roots};

impl TracingBridge {
    /// The bridge as one layer of a `tracing-subscriber` stack. It records what the other layers take, and changes
    /// nothing for them. So a filter at `INFO` hides a candle model's spans from it: prefer [`around`](Self::around).
    ///
    /// ```
    /// use tracewright_tracing::TracingBridge;
    /// use tracing_subscriber::{filter::LevelFilter, fmt, prelude::*};
    ///
    /// tracing_subscriber::registry()
    ///     .with(fmt::layer().with_filter(LevelFilter::INFO))
    ///     .with(TracingBridge::new().target("candle").layer())
    ///     .init();
    /// ```
    ///
    /// With [`target`](Self::target), it enables those targets' spans for the whole stack, unless a filter that was added
    /// with `with` rejects them. Inside such a span, `Span::current()` is that span.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(self) -> impl Layer<S> + Send + Sync {
        static IS_ADVISING: AtomicBool = AtomicBool::new(false);
        if !IS_ADVISING.swap(true, Relaxed) {
            add_adviser(advice);
        }
        bridge::note_use_in_a_subscriber();
        BridgeLayer {
            stack: Stack::new(self),
            decisions: Decisions::new(),
            keys: KeysById::new(),
            has_overflowed: AtomicBool::new(false),
            vote: Filtered::new(Identity::new(), AskEachTime),
            is_placed: false,
            is_known_as_filtered: OnceLock::new(),
            raises_level: AtomicBool::new(true),
            has_dynamic_filter: AtomicBool::new(false),
        }
    }
}

/// Advice, if this thread's subscriber has the layer and keeps a model's spans from it.
pub(crate) fn advice() -> Option<String> {
    let dispatch = dispatcher::get_default(Dispatch::clone);
    dispatch.downcast_ref::<Stack>()?.advice()
}

struct AskEachTime;

impl<S> Filter<S> for AskEachTime {
    fn enabled(&self, _: &Metadata<'_>, _: &Context<'_, S>) -> bool {
        true
    }
}

struct BridgeLayer<S> {
    stack: Stack,
    decisions: Decisions,
    keys: KeysById,
    /// Whether a key has ever found no place in `keys`, and has gone in its span's extensions. In a `reload` layer
    /// they all go there, where the next bridge finds them.
    has_overflowed: AtomicBool,
    /// Its presence marks this layer as filtered. Showing it a call site has the stack ask about that one each time,
    /// and then enable it.
    vote: Filtered<Identity, AskEachTime, S>,
    /// Whether the layer has been added to a subscriber.
    is_placed: bool,
    /// True if the stack first looked for this layer's filter after placing it. Only then does a hint of `OFF` mean "no
    /// wish of mine". Inside `and_then` or a `reload` layer it could turn the program's logs off.
    is_known_as_filtered: OnceLock<bool>,
    raises_level: AtomicBool,
    /// Whether some other layer's filter decides case by case.
    has_dynamic_filter: AtomicBool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> BridgeLayer<S> {
    fn has_targets(&self) -> bool {
        !self.stack.bridge.targets.is_empty()
    }

    #[inline(always)]
    fn key_of(&self, id: &Id, context: &Context<'_, S>) -> Option<SpanKey> {
        self.keys.get(id).or_else(|| self.key_in_extensions(id, context))
    }

    /// The extensions are unlocked again on return, since what the caller does next may run a user's `Debug`.
    #[inline(never)]
    fn key_in_extensions(&self, id: &Id, context: &Context<'_, S>) -> Option<SpanKey> {
        if self.stack.is_fixed() && !self.has_overflowed.load(Relaxed) {
            return None;
        }
        context.span(id)?.extensions().get::<SpanKey>().copied()
    }

    fn audience(&self, metadata: &'static Metadata<'static>) -> Audience {
        // A layer's own dynamic filter lets everything through to the other layers, whatever it decides.
        let may_be_unseen = self.raises_level.load(Relaxed) || self.has_dynamic_filter.load(Relaxed);
        let is_taken = |interest: Interest| interest.is_always();
        if may_be_unseen
            && !metadata.fields().is_empty()
            && !self.stack.interest_without_bridge(metadata).is_some_and(is_taken)
        {
            Audience::BridgeAlone
        } else {
            Audience::Program
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for BridgeLayer<S> {
    fn on_layer(&mut self, subscriber: &mut S) {
        self.is_placed = true;
        if self.has_targets() {
            self.vote.on_layer(subscriber);
        }
    }

    fn on_register_dispatch(&self, dispatch: &Dispatch) {
        self.stack.set_dispatch(dispatch);
    }

    /// `tracing` asks this before it asks about the call sites again, as it does when a filter is reloaded.
    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.stack.forget_answers();
        if bridge::are_spans_wanted()
            && let Some(advice) = self.stack.advice()
        {
            tell_once(advice);
        }
        let at_trace = self.stack.interest_without_bridge(&MODEL_SPAN);
        self.has_dynamic_filter.store(at_trace.as_ref().is_some_and(Interest::is_sometimes), Relaxed);
        // A stack that takes TRACE spans has nothing to raise. It may have no other layer to give it a level.
        let is_at_trace = at_trace.as_ref().is_some_and(Interest::is_always);
        let can_abstain = at_trace.is_some() && self.is_known_as_filtered.get() == Some(&true);
        self.raises_level.store(self.has_targets() || !can_abstain, Relaxed);
        match (self.has_targets(), can_abstain && !is_at_trace) {
            (true, _) => Some(LevelFilter::TRACE),
            (false, true) => Some(LevelFilter::OFF),
            (false, false) => None,
        }
    }

    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        // A dynamic filter's answer to `log_enabled!` stays behind, and only asking again keeps it from the next line.
        let needs_asking = self.has_targets() && self.has_dynamic_filter.load(Relaxed);
        if !stack::is_asking() && (needs_asking || self.stack.bridge.asks_for(metadata)) {
            self.vote.register_callsite(metadata);
        }
        Interest::always()
    }

    /// A raised level lets records of `log` reach per-layer filters that they would not have reached. The stack would
    /// then call them enabled although every filter says no.
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        if metadata.is_span() || !is_from_log(metadata) || !self.raises_level.load(Relaxed) {
            return true;
        }
        let record = stack::lasting(metadata.name(), metadata.target(), *metadata.level(), Kind::EVENT);
        !record
            .and_then(|record| self.stack.interest_without_bridge(record))
            .is_some_and(|interest| interest.is_never())
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let metadata = attributes.metadata();
        if !self.decisions.wants(metadata, || self.stack.bridge.takes(metadata)) {
            return;
        }
        let parent = attributes.parent().and_then(|parent| self.key_of(parent, &context));
        let key = SpanKey::create(attributes, parent, self.audience(metadata));
        key.tell_if_followed(State::hear_nothing_of_handles);
        if self.stack.is_fixed() && self.keys.try_insert(id, key) {
            return;
        }
        self.has_overflowed.store(true, Relaxed);
        // A second bridge in the same stack would find the first one's key.
        if let Some(replaced) = context.span(id).map_or(Some(key), |span| span.extensions_mut().replace(key)) {
            replaced.release();
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let (Some(key), Some(metadata)) = (self.key_of(id, &context), context.metadata(id)) {
            key.record(values, self.audience(metadata));
        }
    }

    fn on_follows_from(&self, id: &Id, cause: &Id, context: Context<'_, S>) {
        if let (Some(key), Some(cause)) = (self.key_of(id, &context), self.key_of(cause, &context)) {
            key.follow_from(cause);
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if self.stack.bridge.takes(event.metadata()) {
            instants::record(event, self.audience(event.metadata()));
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if let Some(key) = self.key_of(id, &context) {
            roots::enter(key, id);
        }
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        if let Some(key) = self.key_of(id, &context) {
            roots::exit(key);
            if key.is_followed() && !key.habit().is_reused() {
                state::with(key, State::hear_of_exit_from_layer);
            }
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if let Some(key) = self.keys.remove(&id).or_else(|| self.key_in_extensions(&id, &context)) {
            roots::release(key);
        }
    }

    #[allow(unsafe_code)]
    unsafe fn downcast_raw(&self, wanted: TypeId) -> Option<*const ()> {
        if wanted == TypeId::of::<Stack>() {
            return Some((&raw const self.stack).cast());
        }
        // SAFETY: the filtered layer keeps the same contract, and lives as long as this one.
        let marker = unsafe { self.vote.downcast_raw(wanted) }?;
        self.is_known_as_filtered.get_or_init(|| self.is_placed);
        Some(marker)
    }
}
