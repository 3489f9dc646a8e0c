//! One line while it is being built: its lanes, and the encoded events of each.

use std::cmp::Reverse;
use std::ops::Range;

use bytes::Bytes;

use super::blocks::{Blocks, FrozenBlocks, Piece};
use super::keys::Keys;
use super::lanes::Lanes;
use super::names::Names;
use crate::Value;
use crate::event::Head;
use crate::role::Role;
use crate::wire::{self, number};

/// A lane's events move to the plane's blocks once they take this much, which keeps its own buffer near 1 KiB.
const PIECE_BYTES: usize = 896;
/// The lanes that a plane may have beyond the first of each line. A lane costs about 400 bytes, and these must fit
/// beside a full budget's events, which take more room the longer the capture lasted.
const MAX_EXTRA_LANES: usize = 40_000;

/// Adds events to one thread or stream.
#[derive(Debug)]
pub struct LineBuilder<'a> {
    pub(super) line: &'a mut DraftLine,
    pub(super) event_names: &'a mut Names,
    pub(super) keys: &'a mut Keys,
    pub(super) storage: &'a mut Storage,
}

/// What the lines of one plane share.
#[derive(Debug, Default)]
pub(super) struct Storage {
    pub(super) blocks: Blocks,
    extra_lanes: usize,
    pub(super) events: u64,
    /// Those of the events that the system had no memory for.
    pub(super) unstored_events: u64,
    /// Those that needed a lane beyond the limit, and share their line's last.
    pub(super) overlapping_events: u64,
}

impl LineBuilder<'_> {
    /// Adds a span, or an instant if the range is empty. `nanos` count from the
    /// builder's [`origin`](crate::SpaceBuilder::origin).
    ///
    /// Any order will do, but order of start with parents first needs no sorting.
    /// An event that overlaps another without nesting goes on a sibling line. A number under a key
    /// that XProf reads, such as `bytes_allocated`, gets the type that XProf expects.
    #[inline]
    pub fn add_event<'s>(
        &mut self,
        name: &str,
        nanos: Range<u64>,
        arguments: impl IntoIterator<Item = (&'s str, Value<'s>)>,
    ) {
        self.add_any_event(name, nanos, &mut arguments.into_iter());
    }

    /// The encoder is large, and this is its one copy for all but the recorder's own events.
    #[inline(never)]
    fn add_any_event<'s>(
        &mut self,
        name: &str,
        nanos: Range<u64>,
        arguments: &mut dyn Iterator<Item = (&'s str, Value<'s>)>,
    ) {
        let name_id = self.event_names.id(name);
        self.add_event_by_id(name_id, nanos, 0, arguments);
    }

    /// Adds an event whose name has an id, with arguments that take at most `size_bound` bytes. If that is large and
    /// the system does not have it, the event is counted as lost.
    #[inline(always)]
    pub(super) fn add_event_by_id<'s>(
        &mut self,
        name_id: u64,
        nanos: Range<u64>,
        size_bound: usize,
        arguments: impl IntoIterator<Item = (&'s str, Value<'s>)>,
    ) {
        self.add_event_with(
            name_id,
            nanos,
            size_bound,
            #[inline(always)]
            |keys, out| {
                for (key, value) in arguments {
                    keys.encode(key, &value, out);
                }
            },
        );
    }

    #[inline(always)]
    pub(super) fn add_event_with(
        &mut self,
        name_id: u64,
        nanos: Range<u64>,
        size_bound: usize,
        encode_arguments: impl FnOnce(&mut Keys, &mut Vec<u8>),
    ) {
        let picos = |nanos: u64| nanos.min(i64::MAX as u64 / 1000) * 1000;
        let start = picos(nanos.start);
        let end = picos(nanos.end.max(nanos.start));
        let lane = self.line.lane_for(start, end, self.storage);
        self.storage.events += 1;
        if size_bound > PIECE_BYTES && lane.buffer.try_reserve_exact(size_bound + PIECE_BYTES).is_err() {
            self.storage.unstored_events += 1;
            return;
        }
        let head =
            [(number::EVENT_NAME_ID, name_id), (number::EVENT_OFFSET, start), (number::EVENT_DURATION, end - start)];
        wire::put_message_of_integers(&mut lane.buffer, number::LINE_EVENT, head, |out| {
            encode_arguments(self.keys, out);
        });
        if lane.buffer.len() >= PIECE_BYTES {
            lane.flush(self.storage);
        }
    }
}

#[derive(Debug, Default)]
struct Lane {
    pieces: Vec<Piece>,
    /// The events after those in the pieces.
    buffer: Vec<u8>,
}

impl Lane {
    #[inline(never)]
    fn flush(&mut self, storage: &mut Storage) {
        if storage.blocks.store(&self.buffer, &mut self.pieces).is_none() {
            storage.unstored_events += wire::fields(&self.buffer).count() as u64;
        }
        self.buffer.clear();
        self.buffer.shrink_to(2 * PIECE_BYTES);
    }
}

/// A lane's events, in order: those in blocks, and then a few more.
pub(super) struct FinishedLane {
    pub(super) pieces: Vec<Bytes>,
    pub(super) rest: Vec<u8>,
}

impl FinishedLane {
    /// Each is a field of an `XLine`.
    pub(super) fn events(&self) -> impl Iterator<Item = wire::Field<'_>> {
        self.pieces.iter().map(|piece| &**piece).chain([&*self.rest]).flat_map(wire::fields)
    }
}

/// A line whose lanes are each sorted and nested. In the file, each lane is a line.
pub(super) struct FinishedLine {
    pub(super) name: String,
    /// The first lane's.
    pub(super) role: Role,
    pub(super) os_id: Option<u32>,
    pub(super) may_hold_requests: bool,
    pub(super) lanes: Vec<FinishedLane>,
}

#[derive(Debug)]
pub(super) struct DraftLine {
    pub(super) name: String,
    /// The system's id of the thread that the line shows.
    pub(super) os_id: Option<u32>,
    /// Whether it holds the recorder's activities, which may [move to a request's row](super::requests).
    pub(super) may_hold_requests: bool,
    placement: Lanes,
    lanes: Vec<Lane>,
    /// The last start and end, until an event comes out of order.
    last: Option<(u64, u64)>,
}

impl DraftLine {
    pub(super) fn new(name: String, nests: bool) -> Self {
        Self {
            name,
            os_id: None,
            may_hold_requests: false,
            placement: Lanes::new(nests),
            lanes: Vec::new(),
            last: Some((0, u64::MAX)),
        }
    }

    pub(super) fn nests(&self) -> bool {
        self.placement.nests()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    #[inline(always)]
    fn lane_for(&mut self, start: u64, end: u64, storage: &mut Storage) -> &mut Lane {
        // Activities that start together get different lanes, so their order matters only if the first is empty.
        let follows = |&(last_start, last_end): &(u64, u64)| {
            last_start < start || last_start == start && (end <= last_end || !self.nests() && last_end > start)
        };
        self.last = self.last.filter(follows).map(|_| (start, end));
        let mut lane = 0;
        if self.last.is_some() {
            lane = self.placement.try_place(start, end, storage.extra_lanes < MAX_EXTRA_LANES).unwrap_or_else(|| {
                storage.overlapping_events += 1;
                self.lanes.len() - 1
            });
        }
        if lane == self.lanes.len() {
            self.add_lane(storage);
        }
        &mut self.lanes[lane]
    }

    #[cold]
    fn add_lane(&mut self, storage: &mut Storage) {
        if self.lanes.is_empty() {
            // Most lines have one lane, and there may be very many lines.
            self.lanes.reserve_exact(1);
        } else {
            storage.extra_lanes += 1;
        }
        self.lanes.push(Lane::default());
    }

    pub(super) fn finish(self, blocks: &FrozenBlocks) -> FinishedLine {
        let nests = self.nests();
        let finish = |Lane { pieces, buffer }| FinishedLane {
            pieces: pieces.into_iter().map(|piece| blocks.get(piece)).collect(),
            rest: buffer,
        };
        let mut lanes: Vec<_> = self.lanes.into_iter().map(finish).collect();
        if self.last.is_none() {
            lanes = sorted(lanes.iter().flat_map(FinishedLane::events), nests);
        }
        let role = if nests { Role::Own } else { Role::Activities };
        FinishedLine { name: self.name, role, os_id: self.os_id, may_hold_requests: self.may_hold_requests, lanes }
    }
}

/// Lanes for events that come in any order.
pub(super) fn sorted<'a>(fields: impl Iterator<Item = wire::Field<'a>>, nests: bool) -> Vec<FinishedLane> {
    let mut events = Vec::new();
    for field in fields {
        let head = Head::decode(field.bytes(number::LINE_EVENT).unwrap_or_default());
        events.push((head.offset_ps as u64, (head.offset_ps + head.duration_ps) as u64, field.raw));
    }
    events.sort_by_key(|&(start, end, _)| (start, Reverse(end)));
    let mut line = DraftLine::new(String::new(), nests);
    let mut storage = Storage::default();
    for (start, end, raw) in events {
        line.lane_for(start, end, &mut storage).buffer.extend_from_slice(raw);
    }
    line.lanes.into_iter().map(|lane| FinishedLane { pieces: Vec::new(), rest: lane.buffer }).collect()
}
