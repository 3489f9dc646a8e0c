//! Making a profile fit a size by leaving out its shortest events.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use prost::Message;

use crate::event::Head;
use crate::plane::EncodedLine;
use crate::wire::{self, number};
use crate::{Plane, Space};

/// Room for the warning and the count that say what was done.
const NOTE_BYTES: u64 = 512;

impl Space {
    /// Removes the shortest events until the file is at most `max_bytes`, or has
    /// no events left. Returns how many went; they are counted as lost, and a
    /// warning says so.
    pub fn drop_shortest_events(&mut self, max_bytes: u64) -> u64 {
        if self.encoded_len() <= max_bytes {
            return 0;
        }
        let mut cut = Cut::to_free(self, self.encoded_len() + NOTE_BYTES - max_bytes);
        for plane in self.planes.iter_mut().filter(|plane| !plane.lines.is_empty()) {
            *plane = cut.apply(plane);
        }
        if cut.dropped > 0 {
            self.add_lost_events(cut.dropped);
            self.notes.warnings.push(format!(
                "The {} shortest events, of up to {} ns, were left out to fit the file in {max_bytes} bytes. \
                 Their time counts as their parents' own.",
                cut.dropped,
                cut.longest_ps / 1000
            ));
        }
        cut.dropped
    }
}

/// Durations that agree in their top six bits, so within about 3%, are one class.
fn class_of(duration_ps: i64) -> u64 {
    let duration = duration_ps.max(0) as u64;
    let spare_bits = (u64::BITS - duration.leading_zeros()).saturating_sub(6);
    duration >> spare_bits << spare_bits
}

/// The bytes that leaving out an event of one plane is sure to free.
struct Savings {
    /// Of names that only one event uses, and which go with it.
    by_name: HashMap<i64, usize>,
}

impl Savings {
    fn in_plane(plane: &Plane) -> Self {
        let mut uses = HashMap::<i64, u64>::default();
        for event in plane.lines().flat_map(|line| line.events()) {
            *uses.entry(event.name_id()).or_default() += 1;
        }
        let names = plane.tables().event_metadata.iter().filter(|(id, _)| uses.get(id) == Some(&1));
        Self { by_name: names.map(|(&id, metadata)| (id, wire::field_len(metadata.encoded_len()))).collect() }
    }

    fn of(&self, name_id: i64, message: &[u8]) -> u64 {
        (wire::field_len(message.len()) + self.by_name.get(&name_id).unwrap_or(&0)) as u64
    }
}

/// Everything below `class` goes, and `bytes_in_class` of that class.
struct Cut {
    class: u64,
    bytes_in_class: u64,
    dropped: u64,
    longest_ps: i64,
}

impl Cut {
    fn to_free(space: &Space, mut bytes: u64) -> Self {
        let mut by_class = BTreeMap::<u64, u64>::new();
        for plane in space.planes() {
            let savings = Savings::in_plane(plane);
            for event in plane.lines().flat_map(|line| line.events()) {
                *by_class.entry(class_of(event.duration_ps())).or_default() +=
                    savings.of(event.name_id(), event.message);
            }
        }
        let mut last_class = u64::MAX;
        for (class, freed) in by_class {
            if freed >= bytes {
                last_class = class;
                break;
            }
            bytes -= freed;
        }
        Self { class: last_class, bytes_in_class: bytes, dropped: 0, longest_ps: 0 }
    }

    fn apply(&mut self, plane: &Plane) -> Plane {
        let (savings, mut names_kept) = (Savings::in_plane(plane), HashSet::default());
        let mut names_dropped = HashSet::default();
        let mut keep_from = |line: &EncodedLine| {
            let mut message = Vec::new();
            for field in wire::fields(&line.message) {
                if let Some(event) = field.bytes(number::LINE_EVENT) {
                    let head = Head::decode(event);
                    if self.takes(head, savings.of(head.name_id, event)) {
                        names_dropped.insert(head.name_id);
                        continue;
                    }
                    names_kept.insert(head.name_id);
                }
                message.extend_from_slice(field.raw);
            }
            EncodedLine { message: message.into(), ..line.clone() }
        };
        let lines = plane.lines.iter().map(&mut keep_from).collect();
        let mut tables = plane.tables().clone();
        tables.event_metadata.retain(|id, _| names_kept.contains(id) || !names_dropped.contains(id));
        Plane::with_tables(tables, lines)
    }

    fn takes(&mut self, event: Head, bytes: u64) -> bool {
        let class = class_of(event.duration_ps);
        if class > self.class || (class == self.class && self.bytes_in_class == 0) {
            return false;
        }
        if class == self.class {
            self.bytes_in_class = self.bytes_in_class.saturating_sub(bytes);
        }
        self.dropped += 1;
        self.longest_ps = self.longest_ps.max(event.duration_ps);
        true
    }
}
