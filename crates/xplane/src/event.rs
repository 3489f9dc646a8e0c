use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;

use tracewright_record::internal::{frames, keys};

use crate::catalog::Tables;
use crate::wire::{self, Field, Payload, number};
use crate::{Value, stat};

/// An event's fixed fields.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Head {
    pub(crate) name_id: i64,
    pub(crate) offset_ps: i64,
    pub(crate) duration_ps: i64,
}

impl Head {
    pub(crate) fn decode(message: &[u8]) -> Self {
        Self::decode_with_rest(message).0
    }

    /// Also gives the part of the message that has any other fields.
    #[inline]
    fn decode_with_rest(message: &[u8]) -> (Self, &[u8]) {
        let mut rest = message;
        let usual = [number::EVENT_NAME_ID, number::EVENT_OFFSET, number::EVENT_DURATION];
        if let [Some(name_id), Some(offset_ps), Some(duration_ps)] =
            usual.map(|number| wire::take_expected(&mut rest, number).map(|bits| bits as i64))
        {
            return (Self { name_id, offset_ps, duration_ps }, rest);
        }
        let mut head = Self::default();
        for field in wire::fields(message) {
            match (field.number, field.payload) {
                (number::EVENT_NAME_ID, Payload::Integer(id)) => head.name_id = id as i64,
                (number::EVENT_OFFSET, Payload::Integer(picos)) => head.offset_ps = picos as i64,
                (number::EVENT_DURATION, Payload::Integer(picos)) => head.duration_ps = picos as i64,
                _ => {}
            }
        }
        (head, message)
    }

    /// Reads the event whose field `input` starts with. Also gives its message, and the part of that which has any
    /// other fields. `input` may go on beyond the event.
    #[inline(always)]
    pub(crate) fn at(input: &[u8]) -> (Self, &[u8], &[u8]) {
        // Both arms give plain integers. A struct would go through memory, which stalls the loads of its fields.
        let ([name_id, offset_ps, duration_ps], message, rest) = match wire::three_integers(input, number::LINE_EVENT) {
            Some((integers, message, rest)) => (integers.map(|bits| bits as i64), message, rest),
            None => {
                let (head, message, rest) = Self::in_any_form(input);
                ([head.name_id, head.offset_ps, head.duration_ps], message, rest)
            }
        };
        (Self { name_id, offset_ps, duration_ps }, message, rest)
    }

    #[inline(never)]
    fn in_any_form(input: &[u8]) -> (Self, &[u8], &[u8]) {
        let message = wire::repeated(input, number::LINE_EVENT).next().unwrap_or_default();
        let (head, rest) = Self::decode_with_rest(message);
        (head, message, rest)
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
    /// The part of the message that has any stats and any count of occurrences.
    rest: &'a [u8],
}

impl<'a> Event<'a> {
    #[inline(always)]
    pub(crate) fn new(tables: &'a Tables, message: &'a [u8]) -> Self {
        Self { tables, message, head: Head::decode(message), rest: message }
    }

    /// The event whose field `input` starts with.
    #[inline(always)]
    pub(crate) fn at(tables: &'a Tables, input: &'a [u8]) -> Self {
        let (head, message, rest) = Head::at(input);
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
        // The count takes the place of the start.
        if self.head.offset_ps == 0 && !self.rest.is_empty() { occurrences_in(self.rest) } else { None }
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

/// If this is false, the event has no arguments of its own.
#[inline(always)]
pub fn may_have_arguments(event: &Event<'_>) -> bool {
    !event.rest.is_empty()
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
