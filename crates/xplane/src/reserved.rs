//! The keys to which XProf gives a meaning, and what it expects of their values.
//!
//! XProf reads a number of the wrong type as 0, and a few keys undo its steps whatever their value. So the builder
//! gives a number the type that XProf reads. An argument that would still do harm is *set aside*: its key is stored
//! with a space at its end, which means nothing to XProf, and our reader takes that space off again.

use tracewright_record::internal::keys::{
    CONSUMER, CONSUMER_KIND, CORRELATION, GROUP, IS_STEP, PRODUCER, PRODUCER_KIND, STEP_NAME, STEP_NUMBER,
};

use crate::Value;

const SET_ASIDE: char = ' ';

/// What XProf expects under one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expected {
    /// XProf writes this key itself, or lets it override a step's name or number.
    Nothing,
    Signed,
    Unsigned,
    AnyInteger,
    Float,
}

impl Expected {
    /// `None` if any value will do.
    pub(crate) fn of(key: &str) -> Option<Self> {
        Some(match key {
            GROUP | STEP_NAME | "graph_type" | "iter_num" => Self::Nothing,
            IS_STEP | STEP_NUMBER | PRODUCER_KIND | CONSUMER_KIND | "_a" => Self::Signed,
            // The keys of the memory page.
            "bytes_allocated" | "bytes_reserved" | "bytes_available" | "peak_bytes_in_use" | "requested_bytes"
            | "allocation_bytes" | "addr" | "data_type" | "index_on_host" => Self::Signed,
            "fragmentation" => Self::Float,
            // The keys of the inference page's batches.
            "batch_size_after_padding" | "padding_amount" | "batching_input_task_size" => Self::Signed,
            CORRELATION | "flow" => Self::Unsigned,
            PRODUCER | CONSUMER => Self::AnyInteger,
            _ => return None,
        })
    }

    /// The value's number in the type that XProf reads. `None` if the argument has to be set aside.
    pub(crate) fn fit(self, value: &Value<'_>) -> Option<Value<'static>> {
        let whole = match *value {
            Value::Int(number) => i128::from(number),
            Value::Uint(number) => i128::from(number),
            Value::Float(number) if self == Self::Float => return Some(Value::Float(number)),
            Value::Float(number) if number.fract() == 0.0 && self == Self::Signed => number as i128,
            _ => return None,
        };
        match (self, value) {
            (Self::Nothing, _) => None,
            (Self::Unsigned, _) | (Self::AnyInteger, Value::Uint(_)) => whole.try_into().ok().map(Value::Uint),
            (Self::Signed | Self::AnyInteger, _) => whole.try_into().ok().map(Value::Int),
            (Self::Float, _) => Some(Value::Float(whole as f64)),
        }
    }
}

pub(crate) fn set_aside(key: &str) -> String {
    format!("{key}{SET_ASIDE}")
}

/// The key that a program gave, from the key that a file has.
#[inline]
pub(crate) fn as_given(stored: &str) -> &str {
    stored.strip_suffix(SET_ASIDE).filter(|key| Expected::of(key).is_some()).unwrap_or(stored)
}
