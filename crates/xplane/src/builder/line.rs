use std::cmp::Reverse;
use std::mem;
use std::ops::Range;

use super::lanes::Lanes;
use super::names::Names;
use crate::Value;
use crate::event::Head;
use crate::wire::{self, number};

/// Adds events to one thread or stream.
#[derive(Debug)]
pub struct LineBuilder<'a> {
    pub(super) line: &'a mut DraftLine,
    pub(super) event_names: &'a mut Names,
    pub(super) stat_names: &'a mut Names,
}

impl LineBuilder<'_> {
    /// Adds a span, or an instant if the range is empty. `nanos` count from the
    /// builder's [`origin`](crate::SpaceBuilder::origin).
    ///
    /// Any order will do, but order of start with parents first needs no sorting.
    /// An event that overlaps another without nesting goes on a sibling line.
    #[inline]
    pub fn add_event<'s>(
        &mut self,
        name: &str,
        nanos: Range<u64>,
        arguments: impl IntoIterator<Item = (&'s str, Value<'s>)>,
    ) {
        let picos = |nanos: u64| nanos.min(i64::MAX as u64 / 1000) * 1000;
        let (start, end) = (picos(nanos.start), picos(nanos.end.max(nanos.start)));
        let name_id = self.event_names.id(name);
        wire::put_message(self.line.lane_for(start, end), number::LINE_EVENT, |out| {
            wire::put_integer(out, number::EVENT_NAME_ID, name_id);
            wire::put_integer(out, number::EVENT_OFFSET, start);
            wire::put_integer(out, number::EVENT_DURATION, end - start);
            for (key, value) in arguments {
                let name_id = self.stat_names.id(key);
                wire::put_message(out, number::EVENT_STAT, |out| value.encode(name_id, out));
            }
        });
    }
}

#[derive(Debug)]
pub(super) struct DraftLine {
    pub(super) name: String,
    lanes: Lanes,
    /// The encoded events of each lane.
    events: Vec<Vec<u8>>,
    /// The room to start the first lane with.
    pub(super) expected_bytes: usize,
    /// The last start and end, until an event comes out of order.
    last: Option<(u64, Reverse<u64>)>,
}

impl DraftLine {
    pub(super) fn new(name: String, nests: bool) -> Self {
        Self {
            name,
            lanes: Lanes::new(nests),
            events: Vec::new(),
            expected_bytes: 0,
            last: Some((0, Reverse(u64::MAX))),
        }
    }

    pub(super) fn nests(&self) -> bool {
        self.lanes.nests()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    #[inline]
    fn lane_for(&mut self, start: u64, end: u64) -> &mut Vec<u8> {
        let next = (start, Reverse(end));
        self.last = self.last.filter(|&last| last <= next).map(|_| next);
        let lane = if self.last.is_some() { self.lanes.place(start, end) } else { 0 };
        if lane == self.events.len() {
            self.events.push(Vec::with_capacity(mem::take(&mut self.expected_bytes)));
        }
        &mut self.events[lane]
    }

    /// The encoded events of each lane, sorted and nested.
    pub(super) fn into_lanes(self) -> Vec<Vec<u8>> {
        if self.last.is_some() {
            return self.events;
        }
        let mut events = Vec::new();
        for field in self.events.iter().flat_map(|lane| wire::fields(lane)) {
            let head = Head::decode(field.bytes(number::LINE_EVENT).unwrap_or_default());
            events.push((head.offset_ps as u64, (head.offset_ps + head.duration_ps) as u64, field.raw));
        }
        events.sort_by_key(|&(start, end, _)| (start, Reverse(end)));
        let mut sorted = Self::new(String::new(), self.nests());
        for (start, end, raw) in events {
            sorted.lane_for(start, end).extend_from_slice(raw);
        }
        sorted.events
    }
}
