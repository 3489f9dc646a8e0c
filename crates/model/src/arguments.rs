//! Reading an event's arguments.

use tracewright_record::internal::keys;
use tracewright_xplane::internal::{MarkKeys, Marks};
use tracewright_xplane::{Event, Space, Value};

/// The arguments that an event's program gave it. They may be private, so they are for comparing and not for showing.
pub fn recorded_arguments<'a>(event: &Event<'a>) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
    event.arguments().filter(|(key, _)| keys::is_programs(key))
}

/// Whether the end of the capture stands in for the event's own.
pub fn is_clipped(event: &Event<'_>) -> bool {
    event.arguments().any(|(key, _)| key == keys::OPEN_AT_STOP)
}

/// An argument's value, if it is a number.
pub fn number(value: &Value<'_>) -> Option<f64> {
    match *value {
        Value::Int(value) => Some(value as f64),
        Value::Uint(value) => Some(value as f64),
        Value::Float(value) => Some(value),
        _ => None,
    }
}

/// An argument's value as a number. Text counts if it reads as one, since `tracing` turns many numbers into text.
pub fn amount_of(value: &Value<'_>) -> Option<f64> {
    match value {
        Value::Text(text) => text.parse().ok(),
        _ => number(value),
    }
}

/// The name of the span that a snapshot was saved for.
pub fn trigger_name(space: &Space) -> Option<&str> {
    let mut marks = Marks::default();
    for plane in space.planes() {
        let keys = MarkKeys::of(plane);
        if !keys.has_trigger() {
            continue;
        }
        for event in plane.lines().flat_map(|line| line.events()) {
            marks.read(&event, &keys);
            if marks.is_trigger {
                return Some(event.name());
            }
        }
    }
    None
}
