//! Call sites that exist only to ask a subscriber what it would do with others like them.

use tracing_core::callsite::DefaultCallsite;
use tracing_core::field::FieldSet;
use tracing_core::{Kind, Level, Metadata, identify_callsite};

static CALLSITE: DefaultCallsite = DefaultCallsite::new(&MODEL_SPAN);
/// A span like those of candle's models.
pub(crate) static MODEL_SPAN: Metadata<'static> = probe("probe", "candle_transformers", Level::TRACE, Kind::SPAN);

pub(crate) const fn probe(name: &'static str, target: &'static str, level: Level, kind: Kind) -> Metadata<'static> {
    Metadata::new(name, target, level, None, None, None, FieldSet::new(&[], identify_callsite!(&CALLSITE)), kind)
}
