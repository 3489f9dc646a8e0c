//! The bridge as one layer among others, where a registry gives the spans their ids.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracewright_traceme::internal::add_adviser;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Dispatch, Event, LevelFilter, Subscriber, dispatcher};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::key::SpanKey;
use crate::{TracingBridge, hidden_spans, instants, roots};

impl TracingBridge {
    /// The bridge as one layer of a `tracing-subscriber` stack. Its choices hide
    /// nothing from other layers, nor their filters anything from it.
    ///
    /// ```
    /// use tracewright_tracing::TracingBridge;
    /// use tracing_subscriber::{filter::LevelFilter, fmt, prelude::*};
    ///
    /// tracing_subscriber::registry()
    ///     .with(fmt::layer().with_filter(LevelFilter::INFO))
    ///     .with(TracingBridge::new().layer())
    ///     .init();
    /// ```
    ///
    /// Attach a filter to its layer with `with_filter`, as above. One that is
    /// added with `with` belongs to the whole subscriber, and `tracing` then
    /// never creates the spans that it rejects. A profile warns of that.
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(self) -> impl Layer<S> + Send + Sync {
        warn_of_hidden_spans();
        let targets = self.targets.clone();
        let filter = filter_fn(move |metadata| self.takes(metadata)).with_max_level_hint(LevelFilter::TRACE);
        BridgeLayer { targets }.with_filter(filter)
    }
}

fn warn_of_hidden_spans() {
    static IS_ADVISING: AtomicBool = AtomicBool::new(false);
    if !IS_ADVISING.swap(true, Relaxed) {
        add_adviser(|| {
            let dispatch = dispatcher::get_default(Dispatch::clone);
            hidden_spans::warning(dispatch.clone(), &dispatch.downcast_ref::<BridgeLayer>()?.targets)
        });
    }
}

pub(crate) struct BridgeLayer {
    /// The prefixes that the bridge takes, or none for all.
    targets: Vec<String>,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for BridgeLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let key = SpanKey::create(attributes, attributes.parent().and_then(|parent| key_of(parent, &context)));
        // A second bridge in the same stack would find the first one's key.
        if let Some(replaced) = span.extensions_mut().replace(key) {
            replaced.release();
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        with_key(id, &context, |key| key.record(values));
    }

    fn on_follows_from(&self, id: &Id, cause: &Id, context: Context<'_, S>) {
        with_key(id, &context, |key| key_of(cause, &context).map(|cause| key.follow_from(cause)));
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        instants::record(event);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        with_key(id, &context, roots::enter);
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        with_key(id, &context, roots::exit);
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        with_key(&id, &context, roots::release);
    }
}

/// The extensions are unlocked again before `action`, which may run a user's `Debug`.
fn with_key<S: Subscriber + for<'a> LookupSpan<'a>, R>(
    id: &Id,
    context: &Context<'_, S>,
    action: impl FnOnce(SpanKey) -> R,
) {
    key_of(id, context).map(action);
}

fn key_of<S: Subscriber + for<'a> LookupSpan<'a>>(id: &Id, context: &Context<'_, S>) -> Option<SpanKey> {
    context.span(id)?.extensions().get::<SpanKey>().copied()
}
