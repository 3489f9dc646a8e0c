//! `tracing`'s field values as the recorder's.

use std::fmt;

use tracewright_traceme::{ToValue, Value};
use tracing_core::field::{Field, Visit};

/// Keys and values in turn, of whatever `record` shows the visitor.
pub(crate) fn pairs(record: impl FnOnce(&mut dyn Visit)) -> Vec<Value<'static>> {
    let mut pairs = Pairs(Vec::new());
    record(&mut pairs);
    pairs.0
}

struct Pairs(Vec<Value<'static>>);

impl Pairs {
    fn add(&mut self, field: &Field, value: Value<'static>) {
        self.0.extend([Value::Text(field.name().into()), value]);
    }
}

impl Visit for Pairs {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, Value::Int(value));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, Value::Uint(value));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.add(field, Value::Float(value));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, Value::Int(value.into()));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, Value::Text(value.to_owned().into()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if let Value::Text(text) = format_args!("{value:?}").to_value() {
            self.add(field, Value::Text(text.into_owned().into()));
        }
    }
}
