//! `tracing`'s field values as the recorder's.

use std::cell::Cell;
use std::fmt::{self, Write};

use tracewright_traceme::Value;
use tracing_core::field::{Field, Visit};

/// A thread keeps a buffer of this size for formatting.
const KEPT_TEXT_BYTES: usize = 256;

thread_local!(static TEXT: Cell<String> = const { Cell::new(String::new()) });

/// What a [`Visitor`] gives the values to.
pub(crate) trait TakeValue {
    fn take_value<'v>(&mut self, field: &Field, value: impl Into<Value<'v>> + Copy);
}

impl TakeValue for Vec<(Field, Value<'static>)> {
    fn take_value<'v>(&mut self, field: &Field, value: impl Into<Value<'v>> + Copy) {
        self.push((field.clone(), owned(value.into())));
    }
}

/// Each field that `record` shows the visitor, with its value.
pub(crate) fn fields(record: impl FnOnce(&mut dyn Visit)) -> Vec<(Field, Value<'static>)> {
    let mut visitor = Visitor(Vec::new());
    record(&mut visitor);
    visitor.0
}

/// A [`Visitor`] gives only numbers and text.
#[inline]
pub(crate) fn owned(value: Value<'_>) -> Value<'static> {
    match value {
        Value::Int(number) => number.into(),
        Value::Uint(number) => number.into(),
        Value::Float(number) => number.into(),
        Value::Text(text) => text.into_owned().into(),
        _ => Value::Absent,
    }
}

pub(crate) struct Visitor<T>(pub(crate) T);

impl<T: TakeValue> Visit for Visitor<T> {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0.take_value(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.take_value(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0.take_value(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.take_value(field, value);
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.take_value(field, value);
    }

    /// The buffer is out of its cell meanwhile, since a `Debug` may make spans of its own.
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let mut text = TEXT.try_with(Cell::take).unwrap_or_default();
        text.clear();
        text.reserve_exact(KEPT_TEXT_BYTES);
        // What a failing `Debug` has written is kept.
        let _ = write!(text, "{value:?}");
        self.0.take_value(field, text.as_str());
        if text.capacity() <= KEPT_TEXT_BYTES {
            let _ = TEXT.try_with(|kept| kept.set(text));
        }
    }
}
