//! `tracing`'s events as instants.

use tracewright_traceme::internal::{Begun, Site};
use tracewright_traceme::{ToValue, Value};
use tracing_core::Event;

use crate::{callsites, visit};

/// One for each recorder level. A record holds the name, and then pairs.
static SITES: [Site; 2] = [Site::new(None, &[], 1, 0), Site::new(None, &[], 2, 0)];

/// The instant is named by the event's message, if it has one.
pub(crate) fn record(event: &Event<'_>) {
    let metadata = event.metadata();
    let site = &SITES[usize::from(callsites::recorder_level(metadata)) - 1];
    if !site.is_active() {
        return;
    }
    let mut values = visit::pairs(|visitor| event.record(visitor));
    let is_message = |pair: &[Value<'_>]| matches!(pair, [Value::Text(key), Value::Text(_)] if key == "message");
    let name = match values.chunks(2).position(is_message) {
        Some(index) => values.drain(2 * index..2 * index + 2).next_back(),
        None => None,
    };
    values.insert(0, name.unwrap_or(metadata.name().to_value()));
    values.extend(["level", metadata.level().as_str(), "target", metadata.target()].map(str::to_value));
    Begun::instant(site, &values);
}
