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
    let mut fields = visit::fields(|visitor| event.record(visitor));
    let message = fields.iter().position(|(field, value)| field.name() == "message" && matches!(value, Value::Text(_)));
    let mut values = Vec::with_capacity(2 * fields.len() + 5);
    values.push(message.map_or(metadata.name().to_value(), |index| fields.remove(index).1));
    values.extend(fields.into_iter().flat_map(|(field, value)| [field.name().into(), value]));
    values.extend(["level", metadata.level().as_str(), "target", metadata.target()].map(str::to_value));
    Begun::instant(site, &values);
}
