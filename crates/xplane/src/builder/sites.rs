//! Encodes the commonest spans straight from their records, with the ids that their call sites' names and keys have.

use std::ops::Range;

use tracewright_record::internal::keys::{OPEN_AT_STOP, PARTLY_OVERWRITTEN, TRIGGER};
use tracewright_record::internal::{RawValue, SimpleSpan, SimpleSpans};

use super::LineBuilder;
use super::keys::Keys;
use crate::reserved::Expected;
use crate::{Value, stat};

/// The ids are those of one plane.
#[derive(Default)]
pub(super) struct Sites {
    by_id: Vec<SiteIds>,
    text: Vec<u8>,
}

/// An id is 0 until it has been needed. That of a key stays 0 if XProf expects something of its values.
#[derive(Clone, Default)]
struct SiteIds {
    name: u64,
    keys: Box<[u64]>,
}

impl Sites {
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        line: &mut LineBuilder<'_>,
        run: &SimpleSpans<'_>,
        span: &SimpleSpan,
        nanos: Range<u64>,
    ) {
        let ids = match self.by_id.get_mut(span.site as usize) {
            Some(ids) if ids.name > 0 => ids,
            _ => learn(&mut self.by_id, line, run, span.site),
        };
        if span.has_body() {
            add_with_arguments(line, run, span, nanos, ids, &mut self.text);
        } else {
            line.add_event_with(ids.name, nanos, 0, |_, _| ());
        }
    }
}

#[cold]
fn learn<'s>(
    by_id: &'s mut Vec<SiteIds>,
    line: &mut LineBuilder<'_>,
    run: &SimpleSpans<'_>,
    site: u32,
) -> &'s mut SiteIds {
    by_id.resize(by_id.len().max(site as usize + 1), SiteIds::default());
    by_id[site as usize] =
        SiteIds { name: line.event_names.id(run.name(site)), keys: vec![0; run.keys(site).len()].into() };
    &mut by_id[site as usize]
}

#[inline(never)]
fn add_with_arguments(
    line: &mut LineBuilder<'_>,
    run: &SimpleSpans<'_>,
    span: &SimpleSpan,
    nanos: Range<u64>,
    SiteIds { name, keys: ids }: &mut SiteIds,
    text: &mut Vec<u8>,
) {
    line.add_event_with(
        *name,
        nanos,
        0,
        #[inline(always)]
        |keys, out| {
            run.for_each_argument(
                span,
                text,
                #[inline(always)]
                |index, value| match ids[index] {
                    0 => ids[index] = encode_by_key(&run.keys(span.site)[index], value, keys, out),
                    id => stat::encode_raw(value, id, out),
                },
            );
        },
    );
}

/// Returns the id under which any value of this key can be encoded as it is, or 0.
#[inline(never)]
fn encode_by_key(key: &str, value: RawValue<'_>, keys: &mut Keys, out: &mut Vec<u8>) -> u64 {
    let key = apart_from_marks(key);
    let value = match value {
        RawValue::Int(number) => Value::Int(number),
        RawValue::Uint(number) => Value::Uint(number),
        RawValue::Float(number) => Value::Float(number),
        RawValue::Text(text) => Value::Text(String::from_utf8_lossy(text)),
        RawValue::Bytes(bytes) => Value::Bytes(bytes),
    };
    keys.encode(key, &value, out);
    if Expected::of(key).is_none() { keys.names.id(key) } else { 0 }
}

/// A program's own argument must not pass for a mark.
#[inline]
pub(super) fn apart_from_marks(key: &str) -> &str {
    match key {
        OPEN_AT_STOP => "open_at_stop ",
        PARTLY_OVERWRITTEN => "partly_overwritten ",
        TRIGGER => "tracewright_trigger ",
        _ => key,
    }
}
