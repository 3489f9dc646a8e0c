//! Warns of a filter on the whole subscriber, which keeps spans from the bridge's layer without a trace.
//!
//! `tracing` never creates a span that such a filter rejects, so the layer cannot see what it misses. Instead the
//! subscriber is asked, when a profile is made, whether it would create spans like a model's.

use tracewright_process::internal::Background;
use tracing_core::callsite::DefaultCallsite;
use tracing_core::field::FieldSet;
use tracing_core::{Dispatch, Kind, Level, Metadata, identify_callsite};

/// Asked about if the bridge takes every target.
const MODEL_TARGET: &str = "candle_transformers";

static CALLSITE: DefaultCallsite = DefaultCallsite::new(&CALLSITE_METADATA);
static CALLSITE_METADATA: Metadata<'static> = probe(MODEL_TARGET, Level::TRACE);

const fn probe(target: &str, level: Level) -> Metadata<'_> {
    Metadata::new(
        "probe",
        target,
        level,
        None,
        None,
        None,
        FieldSet::new(&[], identify_callsite!(&CALLSITE)),
        Kind::SPAN,
    )
}

/// `targets` are the prefixes that the bridge in `dispatch` takes.
pub(crate) fn warning(dispatch: Dispatch, targets: &[String]) -> Option<String> {
    let target = targets.first().map_or(MODEL_TARGET, String::as_str).to_owned();
    // Per-layer filters remember their last answer on the asking thread, and would apply it to that thread's next
    // log line. So the question comes from a thread of its own.
    let ask = move |_: &_| {
        let levels = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
        levels.into_iter().find(|&level| !dispatch.enabled(&probe(&target, level))).map(|level| (level, target))
    };
    let (level, target) = Background::spawn("filter-check", ask).ok()?.stop()??;
    Some(format!(
        "Spans of the `tracing` crate may be missing: a filter on the whole subscriber, such as `.with(EnvFilter)`, \
         rejects those of {target} at {level} and below, and a candle model's are at TRACE. Give the filter to the \
         logging layer alone, with `fmt::layer().with_filter(filter)`."
    ))
}
