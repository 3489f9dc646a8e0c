//! Spans as XProf's op statistics see them.

use tracewright_xplane::Value;
use tracewright_xplane::internal::operation_type;

use crate::timeline::{Kind, Span};

/// `None` if it is not an operation. A TPU's are timed by its own clock, which
/// can differ from their places on the timeline by a tenth.
pub(super) fn as_operation<'a>(span: &Span<'a>) -> Option<Span<'a>> {
    let mut is_operation = operation_type(span.event.name()).is_some();
    let (mut device_start, mut device_duration) = (None, None);
    for (key, value) in span.event.arguments().chain(span.event.shared_arguments()) {
        let integer = match value {
            Value::Int(value) => Some(value),
            Value::Uint(value) => i64::try_from(value).ok(),
            _ => None,
        };
        match key {
            "tf_op" | "hlo_category" => is_operation = true,
            "device_offset_ps" => device_start = integer,
            "device_duration_ps" => device_duration = integer.filter(|&picos| picos >= 0),
            _ => {}
        }
    }
    let timed = match device_start.zip(device_duration) {
        Some((start, picos)) => Span { start, end: start.saturating_add(picos), duration_ps: picos as u64, ..*span },
        None => Span { ..*span },
    };
    (is_operation && span.kind != Kind::Activity).then_some(timed)
}
