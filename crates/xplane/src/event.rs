use std::fmt;

use crate::error::Cause;
use crate::wire::{self, Payload, number};
use crate::{Plane, Stat};

/// An event's fixed fields.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Head {
    pub(crate) name_id: i64,
    pub(crate) offset_ps: i64,
    pub(crate) duration_ps: i64,
    occurrences: Option<i64>,
}

impl Head {
    #[inline]
    pub(crate) fn decode(message: &[u8]) -> Self {
        let mut head = Self::default();
        for field in wire::fields(message) {
            let Payload::Integer(value) = field.payload else { continue };
            match field.number {
                number::EVENT_NAME_ID => head.name_id = value as i64,
                number::EVENT_OFFSET => head.offset_ps = value as i64,
                number::EVENT_DURATION => head.duration_ps = value as i64,
                number::EVENT_OCCURRENCES => head.occurrences = Some(value as i64),
                _ => {}
            }
        }
        head
    }
}

/// A span or an instant on a [`Line`](crate::Line).
#[derive(Clone, Copy)]
pub struct Event<'a> {
    plane: &'a Plane,
    pub(crate) message: &'a [u8],
    head: Head,
}

impl<'a> Event<'a> {
    #[inline]
    pub(crate) fn new(plane: &'a Plane, message: &'a [u8]) -> Self {
        Self { plane, message, head: Head::decode(message) }
    }

    /// Reads a whole `XEvent` once, so that later reads cannot fail.
    pub(crate) fn check(message: &[u8]) -> Result<(), Cause> {
        wire::try_each_field(message, |field| {
            wire::try_each_field(field.bytes(number::EVENT_STAT).unwrap_or_default(), |field| {
                field.bytes(number::STAT_TEXT).map_or(Ok(""), str::from_utf8).map(drop).map_err(|_| Cause::NotUtf8)
            })
        })
    }

    /// The name, or nothing if the file gives none.
    pub fn name(&self) -> &'a str {
        self.plane.tables().event_metadata.get(&self.head.name_id).map_or("", |metadata| &metadata.name)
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
        self.head.occurrences
    }

    /// The event's own stats, by name. A name may repeat.
    pub fn stats(&self) -> impl Iterator<Item = (&'a str, Stat<'a>)> + use<'a> {
        let tables = self.plane.tables();
        wire::repeated(self.message, number::EVENT_STAT).filter_map(move |stat| Stat::decode(stat, tables))
    }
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
