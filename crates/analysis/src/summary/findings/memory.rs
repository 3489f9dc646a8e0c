//! The finding about the heap.

use crate::finding::{Finding, Topic, listed, name};
use crate::summary::Row;
use crate::text::{bytes, counted};
use crate::{Summary, native_memory};

const NAMED_AT_PEAK: usize = 2;
/// What a span that repeats holds is worth a mention from this part of the heap.
const NOTABLE_SHARE: f64 = 0.01;

pub(super) fn finding(summary: &Summary) -> Option<Finding> {
    let memory = summary.memory.as_ref()?;
    let [initial, live, peak] = [memory.initial_bytes, memory.live_bytes, memory.peak_bytes].map(bytes);
    let mut text = format!("The heap went from {initial} to {live}, with a peak of {peak}.");
    if memory.was_mostly_freed() && !memory.at_peak.is_empty() {
        let holders = memory.at_peak.iter().take(NAMED_AT_PEAK);
        let holders = holders.map(|held| format!("{} held about {}", name(&held.path), bytes(held.bytes)));
        text += &format!(" At the peak, {}.", listed(holders.collect()));
    }
    if let Some(words) = native_memory::words(memory.growth_outside_heap_bytes) {
        let during = memory.grew_during.first().map(|most| format!(", most of all while {} ran", name(&most.path)));
        text += &format!(" The program's {words}{}.", during.unwrap_or_default());
        let grown_bytes = memory.growth_outside_heap_bytes.unwrap_or(0) as u64;
        // An allocator may keep what the heap has freed since its peak, and with several arenas more than that.
        if memory.peak_bytes.saturating_sub(memory.live_bytes) > grown_bytes / 2 {
            text += " That may be freed memory which the allocator keeps.";
        } else if grown_bytes > memory.peak_bytes {
            // What little a span holds in the heap would be taken for the leak.
            return Some(Finding::new(Topic::Memory, text));
        }
    }
    let held = |row: &&Row| row.live_bytes.unwrap_or(0);
    let holders = || summary.planes.iter().flat_map(|plane| &plane.rows).filter(|row| held(row) > 0);
    if let Some(most) = holders().max_by_key(held) {
        let (path, size) = (name(&most.path), bytes(held(&most)));
        text += &if memory.unassigned_live_bytes > held(&most) {
            let rest = bytes(memory.unassigned_live_bytes);
            format!(" At the end, about {rest} was in no span. Of the spans, {path} held the most: about {size}.")
        } else {
            format!(" At the end, {path} held the most: about {size}.")
        };
        // A model's weights are loaded once and dwarf a leak, which is in a span that repeats.
        let repeated = holders().filter(|row| most.count <= 1 && row.count > 1).max_by_key(held);
        if let Some(row) = repeated.filter(|row| held(row) as f64 >= NOTABLE_SHARE * memory.live_bytes as f64) {
            let (path, size, calls) = (name(&row.path), bytes(held(&row)), counted(row.count, "call"));
            text += &format!(" Of the spans that repeat, {path} held the most: about {size}, after {calls}.");
        }
    }
    Some(Finding::new(Topic::Memory, text))
}
