//! Making a profile fit a size by leaving out its shortest events.

use std::collections::BTreeMap;

use foldhash::HashMap;
use prost::Message;

use crate::event::Head;
use crate::wire::{self, number};
use crate::{Event, Line, Plane, Space, whole_run};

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
        whole_run::limit_kept_requests(self, max_bytes / 4);
        if self.encoded_len() <= max_bytes {
            return 0;
        }
        let savings: Vec<_> = self.planes.iter().map(Savings::in_plane).collect();
        let mut cut = Cut::to_free(&self.planes, &savings, self.encoded_len() + NOTE_BYTES - max_bytes);
        for (plane, savings) in self.planes.iter_mut().zip(&savings).filter(|(plane, _)| !plane.lines.is_empty()) {
            *plane = cut.apply(plane, savings);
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

fn all_events(plane: &Plane) -> impl Iterator<Item = Event<'_>> {
    plane.lines.iter().flat_map(move |encoded| Line { tables: &plane.tables, encoded }.events())
}

/// Durations that agree in their top six bits, so within about 3%, are one class.
fn class_of(duration_ps: i64) -> u64 {
    let duration = duration_ps.max(0) as u64;
    let spare_bits = (u64::BITS - duration.leading_zeros()).saturating_sub(6);
    duration >> spare_bits << spare_bits
}

/// The bytes that leaving out each event of a plane frees. Events go by class
/// and then in the file's order, and a name goes with the last that has it.
struct Savings {
    /// For each name: the index of that event in the plane, and the name's size.
    names: HashMap<i64, (usize, usize)>,
}

impl Savings {
    fn in_plane(plane: &Plane) -> Self {
        let mut last = HashMap::<i64, (u64, usize)>::default();
        for (index, event) in all_events(plane).enumerate() {
            let last = last.entry(event.name_id()).or_default();
            *last = (class_of(event.duration_ps()), index).max(*last);
        }
        let tables = plane.decode_tables();
        let size = |id| tables.event_metadata.get(&id).map_or(0, |name| wire::field_len(name.encoded_len()));
        Self { names: last.into_iter().map(|(id, (_, index))| (id, (index, size(id)))).collect() }
    }

    /// The size of the name, if it goes with this event.
    fn name_freed(&self, index: usize, name_id: i64) -> Option<usize> {
        self.names.get(&name_id).filter(|(last, _)| *last == index).map(|&(_, size)| size)
    }

    fn of(&self, index: usize, name_id: i64, message: &[u8]) -> u64 {
        (wire::field_len(message.len()) + self.name_freed(index, name_id).unwrap_or(0)) as u64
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
    fn to_free(planes: &[Plane], savings: &[Savings], mut bytes: u64) -> Self {
        let mut by_class = BTreeMap::<u64, u64>::new();
        for (plane, savings) in planes.iter().zip(savings) {
            for (index, event) in all_events(plane).enumerate() {
                *by_class.entry(class_of(event.duration_ps())).or_default() +=
                    savings.of(index, event.name_id(), event.message);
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

    fn apply(&mut self, plane: &Plane, savings: &Savings) -> Plane {
        let (mut tables, mut lines, mut next_index) = (plane.decode_tables(), Vec::new(), 0);
        for line in &plane.lines {
            let mut message = Vec::new();
            for field in line.fields() {
                if let Some(event) = field.bytes(number::LINE_EVENT) {
                    let (head, index) = (Head::decode(event), next_index);
                    next_index += 1;
                    if self.takes(head, savings.of(index, head.name_id, event)) {
                        self.dropped += u64::from(line.role.is_programs());
                        if savings.name_freed(index, head.name_id).is_some() {
                            tables.event_metadata.remove(&head.name_id);
                        }
                        continue;
                    }
                }
                message.extend_from_slice(field.raw);
            }
            lines.push(line.with_message(message.into()));
        }
        Plane::with_tables(&tables, lines)
    }

    fn takes(&mut self, event: Head, bytes: u64) -> bool {
        let class = class_of(event.duration_ps);
        if class > self.class || (class == self.class && self.bytes_in_class == 0) {
            return false;
        }
        if class == self.class {
            self.bytes_in_class = self.bytes_in_class.saturating_sub(bytes);
        }
        self.longest_ps = self.longest_ps.max(event.duration_ps);
        true
    }
}
