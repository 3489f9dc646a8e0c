//! Writes one part's events again, with the joined plane's ids and times.

use std::ops::Range;

use tracewright_record::internal::keys::{CONSUMER, CORRELATION, GROUP, LIFETIME, PART_OF, POLL_OF, PRODUCER};

use crate::by_id::ById;
use crate::event::Head;
use crate::wire::{self, Payload, number};

/// Each part counts the ids under these keys from about the same number, so each gets a range of its own.
const KEYS_OF_IDS: [&str; 8] = [PRODUCER, CONSUMER, CORRELATION, GROUP, LIFETIME, POLL_OF, PART_OF, "flow"];
/// The same among samples of stacks and of the heap, where they number the nodes of a tree.
const KEYS_OF_NODES: [&str; 4] = ["node", "parent", "stack", "path"];
const BITS_OF_AN_ID: u32 = 40;

/// What one of a part's keys becomes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Key {
    pub(super) id: u64,
    holds_id: bool,
    holds_node: bool,
}

impl Key {
    pub(super) fn new(id: u64, name: &str) -> Self {
        Self { id, holds_id: KEYS_OF_IDS.contains(&name), holds_node: KEYS_OF_NODES.contains(&name) }
    }
}

pub(super) struct Rewriter<'r> {
    pub(super) names: &'r ById<u64>,
    pub(super) keys: &'r ById<Key>,
    /// The part's place among the parts.
    pub(super) part: u64,
    pub(super) shift_ps: i64,
    /// See [`Part::moves`](super::Part::moves).
    pub(super) moves: &'r [(Range<i64>, i64)],
    pub(super) holds_samples: bool,
}

impl Rewriter<'_> {
    /// Appends the event as a field of a line.
    pub(super) fn event(&self, message: &[u8], out: &mut Vec<u8>) {
        let Head { name_id, offset_ps, duration_ps } = Head::decode(message);
        let last_move = self.moves[..self.moves.partition_point(|(nanos, _)| nanos.start <= offset_ps / 1000)].last();
        let move_ns = last_move.filter(|(nanos, _)| offset_ps / 1000 <= nanos.end).map_or(0, |&(_, shift)| shift);
        let start_ps = offset_ps.saturating_add(self.shift_ps).saturating_add(1000 * move_ns);
        wire::put_message(out, number::LINE_EVENT, |out| {
            wire::put_integer(out, number::EVENT_NAME_ID, self.names.get(name_id).copied().unwrap_or(0));
            // An event that sums up several calls has their count in place of a start.
            if offset_ps != 0 || wire::fields(message).all(|field| field.number != number::EVENT_OCCURRENCES) {
                wire::put_integer(out, number::EVENT_OFFSET, start_ps as u64);
            }
            wire::put_integer(out, number::EVENT_DURATION, duration_ps as u64);
            for field in wire::fields(message) {
                if let Some(stat) = field.bytes(number::EVENT_STAT) {
                    wire::put_message(out, number::EVENT_STAT, |out| self.stat(stat, out));
                } else if field.number == number::EVENT_OCCURRENCES {
                    out.extend_from_slice(field.raw);
                }
            }
        });
    }

    /// Appends the fields of an `XStat`.
    pub(super) fn stat(&self, message: &[u8], out: &mut Vec<u8>) {
        let key = self.keys.get(crate::stat::key_id(message));
        let id_of = |id: u64| self.keys.get(id as i64).map_or(0, |key| key.id);
        wire::put_integer(out, number::STAT_NAME_ID, key.map_or(0, |key| key.id));
        for field in wire::fields(message) {
            match (field.number, field.payload) {
                (number::STAT_NAME_ID, _) => {}
                (number::STAT_INTERNED, Payload::Integer(id)) => wire::put_integer(out, field.number, id_of(id)),
                // Node 0 is the root of every tree.
                (number::STAT_INT | number::STAT_UINT, Payload::Integer(id))
                    if key.is_some_and(|key| key.holds_id || key.holds_node && self.holds_samples && id != 0) =>
                {
                    wire::put_integer(out, field.number, id ^ self.part << BITS_OF_AN_ID);
                }
                _ => out.extend_from_slice(field.raw),
            }
        }
    }
}
