use std::{fmt, iter, mem};

use bytes::Bytes;
use tracewright_process::internal::parallel;

use crate::Event;
use crate::catalog::Tables;
use crate::error::Cause;
use crate::role::Role;
use crate::sorted_events::SortedEvents;
use crate::wire::{self, Payload, number};

/// A decoded line is cut into sections of about this size.
const SECTION_BYTES: usize = 1 << 19;
/// Few events are larger.
const LARGE_EVENT_BYTES: usize = 64;

/// A joined plane has this stat, with the place of each line's process. The name is stored data.
pub(crate) const PROCESSES_STAT: &str = "tracewright_line_processes";

#[derive(Clone)]
pub(crate) struct EncodedLine {
    id: i64,
    name: String,
    display_name: String,
    timestamp_ns: i64,
    pub(crate) role: Role,
    pub(crate) process: u32,
    /// A whole `XLine`, in pieces of whole fields. A decoded line is one piece.
    pub(crate) pieces: Box<[Bytes]>,
    pub(crate) is_sorted: bool,
    /// How many events a decoded line has. It is 0 for any other line.
    pub(crate) checked_events: usize,
    pub(crate) may_have_text: bool,
    /// Where the one piece of a long decoded line can be cut between two fields, for work on several cores. Each
    /// place comes with the number of events before it.
    cuts: Vec<(usize, usize)>,
}

impl EncodedLine {
    pub(crate) fn sorted(id: i64, name: String, role: Role, pieces: Box<[Bytes]>) -> Self {
        Self {
            id,
            name,
            display_name: String::new(),
            timestamp_ns: 0,
            role,
            process: 0,
            pieces,
            is_sorted: true,
            checked_events: 0,
            may_have_text: true,
            cuts: Vec::new(),
        }
    }

    /// Changes the name that is read, and not the one that is written.
    pub(crate) fn rename(&mut self, name: String) {
        (self.name, self.display_name) = (name, String::new());
    }

    pub(crate) fn encoded_len(&self) -> usize {
        self.pieces.iter().map(Bytes::len).sum()
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = wire::Field<'_>> {
        self.pieces.iter().flat_map(|piece| wire::fields(piece))
    }

    /// The line's fields, in stretches of a size for one core.
    pub(crate) fn sections(&self) -> impl Iterator<Item = &[u8]> {
        self.pieces.iter().flat_map(|piece| {
            let cuts = || self.cuts.iter().map(|&(offset, _)| offset);
            [0].into_iter().chain(cuts()).zip(cuts().chain([piece.len()])).map(|(start, end)| &piece[start..end])
        })
    }

    /// Where each event's field starts in one of the line's pieces. A piece is a block or a part of a file, so the
    /// offsets fit.
    pub(crate) fn offsets_in(&self, piece: &[u8]) -> Vec<u32> {
        if self.cuts.is_empty() {
            return event_offsets(piece).map(|offset| offset as u32).collect();
        }
        let mut offsets = vec![0; self.checked_events];
        let (mut rest, mut before) = (&mut offsets[..], (0, 0));
        let sections =
            self.cuts.iter().copied().chain([(piece.len(), self.checked_events)]).filter_map(|(end, events)| {
                let (start, events_before) = mem::replace(&mut before, (end, events));
                Some((start..end, rest.split_off_mut(..events - events_before)?))
            });
        parallel::map(self.checked_events, sections, |(bytes, offsets)| {
            for (slot, offset) in offsets.iter_mut().zip(event_offsets(&piece[bytes.clone()])) {
                *slot = (bytes.start + offset) as u32;
            }
        });
        offsets
    }

    /// Reads the line's own fields. Its events are still to be [checked](crate::check).
    pub(crate) fn decode(message: Bytes) -> Result<Self, Cause> {
        let text = |bytes| str::from_utf8(bytes).map(String::from).map_err(|_| Cause::NotUtf8);
        let mut line = Self::sorted(0, String::new(), Role::Own, [message.clone()].into());
        let (mut events, mut unread) = (0, &message[..]);
        while !unread.is_empty() {
            let section_end = unread.len().saturating_sub(SECTION_BYTES);
            while unread.len() > section_end {
                if let Some(len) = wire::short_field_len(unread, number::LINE_EVENT) {
                    (events, unread) = (events + 1, &unread[len..]);
                    continue;
                }
                let field = wire::take_field(&mut unread)?;
                match (field.number, field.payload) {
                    (number::LINE_EVENT, Payload::Bytes(_)) => events += 1,
                    (number::LINE_ID, Payload::Integer(id)) => line.id = id as i64,
                    (number::LINE_NAME, Payload::Bytes(name)) => line.name = text(name)?,
                    (number::LINE_DISPLAY_NAME, Payload::Bytes(name)) => line.display_name = text(name)?,
                    (number::LINE_TIMESTAMP, Payload::Integer(nanos)) => line.timestamp_ns = nanos as i64,
                    _ => {}
                }
            }
            if !unread.is_empty() {
                line.cuts.push((message.len() - unread.len(), events));
            }
        }
        Ok(Self { checked_events: events, may_have_text: false, ..line })
    }

    /// This line with some of its events left out.
    pub(crate) fn with_message(&self, message: Bytes) -> Self {
        Self { pieces: [message].into(), checked_events: 0, cuts: Vec::new(), ..self.clone() }
    }
}

/// Where each event's field starts among some fields of a line.
#[inline]
pub(crate) fn event_offsets(fields: &[u8]) -> impl Iterator<Item = usize> {
    let mut unread = fields;
    iter::from_fn(move || {
        loop {
            let offset = fields.len() - unread.len();
            if let Some(len) = wire::short_field_len(unread, number::LINE_EVENT) {
                unread = &unread[len..];
                return Some(offset);
            } else if wire::take_field(&mut unread).ok()?.bytes(number::LINE_EVENT).is_some() {
                return Some(offset);
            }
        }
    })
}

#[inline]
fn events_in<'a>(tables: &'a Tables, fields: &'a [u8]) -> impl Iterator<Item = Event<'a>> {
    event_offsets(fields).map(move |offset| Event::at(tables, &fields[offset..]))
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
        self.encoded.pieces.iter().flat_map(move |piece| events_in(tables, piece))
    }

    /// The events in order of start, longer first, and otherwise in the file's order.
    #[inline]
    pub fn events_by_start(&self) -> impl Iterator<Item = Event<'a>> + use<'a> {
        let events = SortedEvents::of(*self, &[]);
        (0..events.len()).map(move |index| events.get(index))
    }
}

/// In our profiles from Linux, the id of a thread's own line is the system's id of that thread.
pub fn line_id(line: &Line<'_>) -> i64 {
    if line.holds_activities() { line.encoded.id & i64::from(u32::MAX) } else { line.encoded.id }
}

/// For a line of activities: the system's id of the thread that ended them, or their request. Our older profiles do not say.
pub fn thread_of_activities(line: &Line<'_>) -> Option<i64> {
    Some(line.encoded.id >> 32).filter(|&id| id > 0 && line.holds_activities())
}

/// In a joined profile, the place of the line's process among the others. In any other it is 0.
pub fn process_of(line: &Line<'_>) -> u32 {
    line.encoded.process
}

/// Whether the line's events are samples of vitals.
pub fn holds_vitals(line: &Line<'_>) -> bool {
    line.encoded.role == Role::Vitals
}

/// A line's events in the file's order, in sections that can be read side by side.
pub fn sections<'a>(line: &Line<'a>) -> impl Iterator<Item = impl Iterator<Item = Event<'a>> + use<'a>> + use<'a> {
    let tables = line.tables;
    line.encoded.sections().map(move |section| events_in(tables, section))
}

/// How many events a line has: exactly if it was read from a file, and otherwise roughly.
pub fn estimated_events(line: &Line<'_>) -> usize {
    line.encoded.checked_events.max(line.encoded.encoded_len() / LARGE_EVENT_BYTES)
}

/// If this is false, no event of the line has an argument that is text.
pub fn may_have_text(line: &Line<'_>) -> bool {
    line.encoded.may_have_text
}

impl fmt::Debug for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Line").field("name", &self.name()).finish_non_exhaustive()
    }
}
