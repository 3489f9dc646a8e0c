//! `tracing`'s events as instants.

use tracewright_process::internal::REDACTED;
use tracewright_record::internal::keys::{LOG_LEVEL, LOG_TARGET};
use tracewright_record::internal::{BodyValue, NO_SITE};
use tracewright_traceme::internal::{Begun, Site};
use tracing_core::{Event, Metadata};

use crate::visit::{Audience, LEFT_OUT, Screen};
use crate::{callsites, visit};

/// One for each recorder level. A record holds the name, and then pairs.
static SITES: [Site; 2] = [Site::new(None, &[], 1, 0), Site::new(None, &[], 2, 0)];

fn site(metadata: &Metadata<'_>) -> &'static Site {
    &SITES[usize::from(callsites::recorder_level(metadata)) - 1]
}

/// Whether some recording would take this event just now.
pub(crate) fn are_wanted(metadata: &Metadata<'_>) -> bool {
    site(metadata).is_active()
}

/// The instant is named by the event's message, if it has one that may be recorded, and otherwise by its place in the source.
pub(crate) fn record(event: &Event<'_>, audience: Audience) {
    let metadata = event.metadata();
    if !are_wanted(metadata) {
        return;
    }
    let mut fields = visit::fields(Screen { site: NO_SITE, audience }, |visitor| event.record(visitor));
    let is_name =
        |value: &BodyValue<'_>| matches!(value, BodyValue::Text(text) if ![LEFT_OUT, REDACTED].contains(&&**text));
    let message = fields.iter().position(|(field, value)| field.name() == "message" && is_name(value));
    let mut values = Vec::with_capacity(2 * fields.len() + 5);
    values.push(message.map_or(metadata.name().into(), |index| fields.remove(index).1));
    values.extend(fields.into_iter().flat_map(|(field, value)| [field.name().into(), value]));
    values.extend([LOG_LEVEL, metadata.level().as_str(), LOG_TARGET, metadata.target()].map(BodyValue::from));
    Begun::instant(site(metadata), &values);
}
