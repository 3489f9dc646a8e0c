use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;

use tracewright_record::internal::{frames, keys};

use crate::catalog::Tables;
use crate::error::Cause;
use crate::wire::{self, Field, Payload, number};
use crate::{Value, stat};

/// An event's fixed fields.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Head {
    pub(crate) name_id: i64,
    pub(crate) offset_ps: i64,
    pub(crate) duration_ps: i64,
    /// A bit for stats and one for occurrences, by field number. With nothing but
    /// whole words here, an event stays in registers.
    other_fields: u64,
}

impl Head {
    #[inline(always)]
    pub(crate) fn decode(message: &[u8]) -> Self {
        Self::decode_with_rest(message).0
    }

    #[inline(always)]
    fn decode_with_rest(message: &[u8]) -> (Self, &[u8]) {
        let (mut head, rest) = Self::usual_start(message);
        for field in wire::fields(rest) {
            head.take(field);
        }
        (head, rest)
    }

    /// Reads a whole `XEvent` once, so that later reads cannot fail.
    #[inline(always)]
    pub(crate) fn check(message: &[u8], has_text: &mut bool) -> Result<Self, Cause> {
        let (mut head, rest) = Self::usual_start(message);
        wire::try_each_field(rest, |field| {
            head.take(field);
            wire::try_each_field(field.bytes(number::EVENT_STAT).unwrap_or_default(), |field| {
                *has_text |= matches!(field.number, number::STAT_TEXT | number::STAT_INTERNED);
                match field.bytes(number::STAT_TEXT) {
                    Some(text) if !text.is_ascii() && str::from_utf8(text).is_err() => Err(Cause::NotUtf8),
                    _ => Ok(()),
                }
            })
        })?;
        Ok(head)
    }

    #[inline(always)]
    fn usual_start(mut message: &[u8]) -> (Self, &[u8]) {
        let name_id = wire::take_expected(&mut message, number::EVENT_NAME_ID).unwrap_or(0) as i64;
        let offset_ps = wire::take_expected(&mut message, number::EVENT_OFFSET).unwrap_or(0) as i64;
        let duration_ps = wire::take_expected(&mut message, number::EVENT_DURATION).unwrap_or(0) as i64;
        (Self { name_id, offset_ps, duration_ps, other_fields: 0 }, message)
    }

    #[inline(always)]
    fn take(&mut self, field: Field<'_>) {
        match (field.number, field.payload) {
            (number::EVENT_NAME_ID, Payload::Integer(id)) => self.name_id = id as i64,
            (number::EVENT_OFFSET, Payload::Integer(picos)) => self.offset_ps = picos as i64,
            (number::EVENT_DURATION, Payload::Integer(picos)) => self.duration_ps = picos as i64,
            (number::EVENT_OCCURRENCES, Payload::Integer(_)) | (number::EVENT_STAT, _) => {
                self.other_fields |= 1 << field.number
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn has(&self, number: u64) -> bool {
        self.other_fields >> number & 1 == 1
    }

    /// Sorts parents before their children.
    #[inline]
    pub(crate) fn order(&self) -> (i64, Reverse<i64>) {
        (self.offset_ps, Reverse(self.duration_ps))
    }
}

/// A span or an instant on a [`Line`](crate::Line).
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub(crate) tables: &'a Tables,
    pub(crate) message: &'a [u8],
    head: Head,
    /// The part of the message after its usual start, which has any stats.
    rest: &'a [u8],
}

impl<'a> Event<'a> {
    #[inline(always)]
    pub(crate) fn new(tables: &'a Tables, message: &'a [u8]) -> Self {
        let (head, rest) = Head::decode_with_rest(message);
        Self { tables, message, head, rest }
    }

    /// The name, or nothing if the file gives none.
    #[inline]
    pub fn name(&self) -> &'a str {
        self.tables.catalog().event_name(self.head.name_id)
    }

    /// Stands for the name within one plane, and is cheaper to compare.
    #[inline]
    pub fn name_id(&self) -> i64 {
        self.head.name_id
    }

    /// The start, after its line's [`timestamp_ns`](crate::Line::timestamp_ns).
    #[inline]
    pub fn offset_ps(&self) -> i64 {
        self.head.offset_ps
    }

    /// Zero for an instant.
    #[inline]
    pub fn duration_ps(&self) -> i64 {
        self.head.duration_ps
    }

    /// For an event that sums up several calls and has no start: how many.
    #[inline]
    pub fn occurrences(&self) -> Option<i64> {
        if self.head.has(number::EVENT_OCCURRENCES) { occurrences_in(self.message) } else { None }
    }

    /// The event's own arguments, by key. A key may repeat.
    #[inline]
    pub fn arguments(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        let tables = self.tables;
        self.stats().filter_map(move |message| stat::decode(message, tables))
    }

    #[inline(always)]
    fn stats(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        wire::repeated(self.rest, number::EVENT_STAT)
    }

    /// For the work of a GPU or of a `DeviceTimeline`: the names on the annotation stack at its launch, outermost first.
    pub fn annotation(&self) -> Vec<String> {
        match self.arguments().find(|&(key, _)| key == keys::ANNOTATION) {
            Some((_, Value::Text(text))) => frames::split(&text),
            _ => Vec::new(),
        }
    }

    /// The arguments that the file gives once for all events of this name, such as an operation's source line.
    #[inline]
    pub fn shared_arguments(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        let tables = self.tables;
        tables.catalog().shared_stats(self.head.name_id).filter_map(move |message| stat::decode(message, tables))
    }
}

/// Whether the event has arguments of its own.
#[inline(always)]
pub fn has_arguments(event: &Event<'_>) -> bool {
    event.head.has(number::EVENT_STAT)
}

/// Calls `each` for those of an event's own arguments whose keys' ids `wanted` knows, without reading the others.
#[inline(always)]
pub fn visit_arguments<'a, K>(
    event: &Event<'a>,
    wanted: impl Fn(i64) -> Option<K>,
    mut each: impl FnMut(K, Value<'a>),
) {
    for message in event.stats() {
        if let Some(key) = wanted(stat::key_id(message))
            && let Some(value) = stat::value(message, event.tables)
        {
            each(key, value);
        }
    }
}

/// Calls `each` with the key and the text of each of an event's own arguments that is text.
#[inline(always)]
pub fn visit_texts<'a>(event: &Event<'a>, mut each: impl FnMut(&'a str, &'a str)) {
    for message in event.stats() {
        if let Some(Value::Text(Cow::Borrowed(text))) = stat::value(message, event.tables) {
            each(stat::key(message, event.tables), text);
        }
    }
}

#[cold]
fn occurrences_in(message: &[u8]) -> Option<i64> {
    let count = |field: Field<'_>| match (field.number, field.payload) {
        (number::EVENT_OCCURRENCES, Payload::Integer(count)) => Some(count as i64),
        _ => None,
    };
    wire::fields(message).filter_map(count).last()
}

impl fmt::Debug for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("name", &self.name())
            .field("offset_ps", &self.offset_ps())
            .field("duration_ps", &self.duration_ps())
            .finish_non_exhaustive()
    }
}
