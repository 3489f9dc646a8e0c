//! Keeps the text under secret keys out of the records.

use tracewright_process::internal::{REDACTED, is_secret};

use tracewright_record::internal::BodyValue;

use crate::Value;

/// Has the list of keys read now. A first span could come from an allocator, while its thread has the environment locked.
pub(crate) fn prepare() {
    is_secret("");
}

/// Whether this value must not be recorded under this key. A list of integers reads as text, and may be a prompt.
#[inline]
pub(crate) fn must_hide(key: &str, value: &BodyValue<'_>) -> bool {
    matches!(value, BodyValue::Text(_) | BodyValue::Bytes(_) | BodyValue::Integers(_)) && is_secret(key)
}

/// Whether any of a site's values must be hidden. They match the keys from the end, since a name may come first.
pub(crate) fn are_among(keys: &[&str], values: &[BodyValue<'_>]) -> bool {
    keys.iter().rev().zip(values.iter().rev()).any(|(key, value)| must_hide(key, value))
}

/// A site's values, with the secret ones replaced.
pub(crate) fn redacted<'v>(keys: &[&str], values: &'v [BodyValue<'_>]) -> Vec<BodyValue<'v>> {
    let mut values: Vec<_> = values.iter().map(BodyValue::borrowed).collect();
    for (key, value) in keys.iter().rev().zip(values.iter_mut().rev()) {
        if must_hide(key, value) {
            *value = REDACTED.into();
        }
    }
    values
}

/// TensorFlow's text form with its secrets replaced, if it has any.
pub(crate) fn redacted_text_form(text: &str) -> Option<String> {
    // Parsing is slow, and a key's words are among those of the whole text.
    if !text.ends_with('#') || !is_secret(text) {
        return None;
    }
    let (name, pairs) = tracewright_record::internal::split_text_form(text);
    let pair = |(key, text, value): (&str, &str, Value<'_>)| {
        format!("{key}={}", if must_hide(key, &value.into()) { REDACTED } else { text })
    };
    Some(format!("{name}#{}#", Vec::from_iter(pairs.map(pair)).join(",")))
}
