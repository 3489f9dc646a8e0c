use std::cmp::Reverse;
use std::fmt;

use bytes::Bytes;
use once_cell::sync::OnceCell;

use crate::Event;
use crate::catalog::Tables;
use crate::error::Cause;
use crate::event::Head;
use crate::role::Role;
use crate::wire::{self, Payload, number};

#[derive(Clone)]
pub(crate) struct EncodedLine {
    id: i64,
    name: String,
    display_name: String,
    timestamp_ns: i64,
    pub(crate) role: Role,
    /// A whole `XLine`, in pieces of whole fields. A decoded line is one piece.
    pub(crate) pieces: Box<[Bytes]>,
    is_sorted: bool,
    /// Where an unsorted line's events are in its one piece, by start. Made on first use.
    order: OnceCell<Vec<u32>>,
}

impl EncodedLine {
    pub(crate) fn sorted(id: i64, name: String, role: Role, pieces: Box<[Bytes]>) -> Self {
        Self {
            id,
            name,
            display_name: String::new(),
            timestamp_ns: 0,
            role,
            pieces,
            is_sorted: true,
            order: OnceCell::new(),
        }
    }

    /// Changes the name that is read, and not the one that is written.
    pub(crate) fn rename(&mut self, name: String) {
        (self.name, self.display_name) = (name, String::new());
    }

    pub(crate) fn encoded_len(&self) -> usize {
        self.pieces.iter().map(Bytes::len).sum()
    }

    #[inline]
    pub(crate) fn fields(&self) -> Fields<'_> {
        Fields { piece: wire::fields(&[]), rest: self.pieces.iter() }
    }

    pub(crate) fn decode(message: Bytes) -> Result<Self, Cause> {
        let text = |bytes| str::from_utf8(bytes).map(String::from).map_err(|_| Cause::NotUtf8);
        let mut line = Self::sorted(0, String::new(), Role::Own, [message.clone()].into());
        let mut last = (i64::MIN, Reverse(i64::MAX));
        wire::try_each_field(&message, |field| {
            match (field.number, field.payload) {
                (number::LINE_EVENT, Payload::Bytes(event)) => {
                    let next = Head::check(event)?.order();
                    line.is_sorted &= last <= next;
                    last = next;
                }
                (number::LINE_ID, Payload::Integer(id)) => line.id = id as i64,
                (number::LINE_NAME, Payload::Bytes(name)) => line.name = text(name)?,
                (number::LINE_DISPLAY_NAME, Payload::Bytes(name)) => line.display_name = text(name)?,
                (number::LINE_TIMESTAMP, Payload::Integer(nanos)) => line.timestamp_ns = nanos as i64,
                _ => {}
            }
            Ok(())
        })?;
        Ok(line)
    }

    /// This line with some of its events left out.
    pub(crate) fn with_message(&self, message: Bytes) -> Self {
        Self { pieces: [message].into(), order: OnceCell::new(), ..self.clone() }
    }

    #[inline]
    fn event_at(&self, at: u32) -> &[u8] {
        wire::repeated(&self.pieces[0][at as usize..], number::LINE_EVENT).next().unwrap_or_default()
    }

    /// Only a decoded line can be unsorted, and a file is too small for positions to overflow.
    fn sort(&self) -> Vec<u32> {
        let (mut keys, mut at) = (Vec::new(), 0);
        for field in self.fields() {
            keys.extend(field.bytes(number::LINE_EVENT).map(|event| (Head::decode(event).offset_ps, at)));
            at += field.raw.len() as u32;
        }
        keys.sort_unstable();
        // Durations are read again for the few ties, which keeps the keys small.
        for ties in keys.chunk_by_mut(|a, b| a.0 == b.0).filter(|ties| ties.len() > 1) {
            ties.iter_mut().for_each(|(key, at)| *key = !Head::decode(self.event_at(*at)).duration_ps);
            ties.sort_unstable();
        }
        keys.iter().map(|&(_, at)| at).collect()
    }
}

/// The fields of a line's pieces, one piece after another.
pub(crate) struct Fields<'a> {
    piece: wire::Fields<'a>,
    rest: std::slice::Iter<'a, Bytes>,
}

impl<'a> Iterator for Fields<'a> {
    type Item = wire::Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<wire::Field<'a>> {
        loop {
            match self.piece.next() {
                None => self.piece = wire::fields(self.rest.next()?),
                field => return field,
            }
        }
    }
}

/// One thread or stream of a [`Plane`](crate::Plane).
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub(crate) tables: &'a Tables,
    pub(crate) encoded: &'a EncodedLine,
}

impl<'a> Line<'a> {
    /// The name of the thread or stream.
    pub fn name(&self) -> &'a str {
        &self.encoded.name
    }

    /// What viewers call the line: its name, unless the file gives another.
    pub fn display_name(&self) -> &'a str {
        if self.encoded.display_name.is_empty() { self.name() } else { &self.encoded.display_name }
    }

    /// The moment that the events' offsets count from.
    pub fn timestamp_ns(&self) -> i64 {
        self.encoded.timestamp_ns
    }

    /// Whether this holds the events of the line before it that overlap others
    /// without nesting. Their parents may be on that line.
    pub fn is_sibling(&self) -> bool {
        self.encoded.role == Role::Sibling
    }

    /// Whether its events are [activities](crate::PlaneBuilder::activity_line), which
    /// go on beside the plane's other work.
    pub fn holds_activities(&self) -> bool {
        self.encoded.role == Role::Activities
    }

    /// The events, in the file's order. Ours are sorted by start and nest;
    /// other producers' need not.
    #[inline]
    pub fn events(&self) -> impl Iterator<Item = Event<'a>> + use<'a> {
        let tables = self.tables;
        self.encoded
            .fields()
            .filter_map(|field| field.bytes(number::LINE_EVENT))
            .map(move |message| Event::new(tables, message))
    }

    /// The events in order of start, longer first, and otherwise in the file's order.
    #[inline]
    pub fn events_by_start(&self) -> impl Iterator<Item = Event<'a>> + use<'a> {
        let Self { tables, encoded } = *self;
        let order = (!encoded.is_sorted).then(|| encoded.order.get_or_init(|| encoded.sort()).iter());
        ByStart { tables, encoded, as_stored: encoded.fields(), order }
    }
}

/// In our profiles from Linux, the id of a thread's own line is the system's id of that thread.
pub fn line_id(line: &Line<'_>) -> i64 {
    line.encoded.id
}

/// Whether the line's events are samples of vitals.
pub fn holds_vitals(line: &Line<'_>) -> bool {
    line.encoded.role == Role::Vitals
}

/// Not a closure, since that would not be inlined.
struct ByStart<'a> {
    tables: &'a Tables,
    encoded: &'a EncodedLine,
    as_stored: Fields<'a>,
    order: Option<std::slice::Iter<'a, u32>>,
}

impl<'a> Iterator for ByStart<'a> {
    type Item = Event<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Event<'a>> {
        let message = match &mut self.order {
            None => loop {
                if let Some(message) = self.as_stored.next()?.bytes(number::LINE_EVENT) {
                    break message;
                }
            },
            Some(order) => self.encoded.event_at(*order.next()?),
        };
        Some(Event::new(self.tables, message))
    }
}

impl fmt::Debug for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Line").field("name", &self.name()).finish_non_exhaustive()
    }
}
