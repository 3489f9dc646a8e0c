//! An event's arguments, as a reader may [see them](sharing::shown).

use tracewright_model::internal::{Span, recorded_arguments};
use tracewright_record::internal::value_as_text;
use tracewright_xplane::Value;

use crate::sharing;

/// The arguments that a span's program gave it.
pub(crate) fn program_arguments(span: Span<'_>) -> impl Iterator<Item = (&str, Value<'_>)> {
    let event = span.event();
    recorded_arguments(&event).map(move |(key, value)| (key, sharing::shown(&event, key, value)))
}

/// The [`program_arguments`] of several spans, as text.
pub(crate) fn arguments_as_text(spans: &[Span<'_>]) -> Vec<(String, String)> {
    let arguments = spans.iter().copied().flat_map(program_arguments);
    arguments.filter_map(|(key, value)| Some((key.into(), value_as_text(value)?.into()))).collect()
}
