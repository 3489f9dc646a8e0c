//! The plane of the heap's samples.

use tracewright_record::internal::{Allocation, Heap, HeapTotals, Holder, Holding, MAX_STACK_DEPTH};

use super::{TreeReader, add_numbers, add_tree, events_of, nanos, numbers};
use crate::{Space, SpaceBuilder};

const PLANE: &str = "Heap Samples";
/// The first is a signed time in two's complement.
const TOTALS: [&str; 6] = ["peak_ns", "peak_bytes", "live_bytes", "allocated_bytes", "initial_bytes", "lost"];
const HOLDING: [&str; 5] = ["path", "inferred", "allocated_bytes", "live_bytes", "peak_bytes"];
const ALLOCATION: [&str; 3] = ["thread", "bytes", "held"];

/// Writes `heap`, whose times are `shift` nanoseconds behind the builder's.
pub fn add_heap(builder: &mut SpaceBuilder, heap: &Heap, shift: u64) {
    let mut line = builder.plane(PLANE).sampled_line();
    let totals = HeapTotals { peak_time: heap.totals.peak_time.saturating_add_unsigned(shift), ..heap.totals };
    add_numbers(&mut line, "totals", 0, TOTALS, totals.numbers());
    add_tree(&mut line, &heap.paths);
    for &Holding { holder, allocated_bytes, live_bytes, peak_bytes } in &heap.holdings {
        let numbers = [holder.path.into(), holder.is_inferred.into(), allocated_bytes, live_bytes, peak_bytes];
        add_numbers(&mut line, "holding", 0, HOLDING, numbers);
    }
    for &Allocation { time, thread, bytes, is_held } in &heap.allocations {
        let numbers = [thread.into(), bytes, is_held.into()];
        add_numbers(&mut line, "allocation", time.saturating_add(shift), ALLOCATION, numbers);
    }
}

/// Whether the program had a counting allocator.
pub fn has_heap(space: &Space) -> bool {
    events_of(space, PLANE).is_some()
}

/// `None` if it had not.
pub fn heap(space: &Space) -> Option<Heap> {
    let (mut heap, mut paths) = (Heap::default(), TreeReader::default());
    for event in events_of(space, PLANE)? {
        if let Some([thread, bytes, held]) = numbers(&event, ALLOCATION) {
            heap.allocations.push(Allocation { time: nanos(&event), thread: thread as u32, bytes, is_held: held != 0 });
        } else if let Some([path, inferred, allocated_bytes, live_bytes, peak_bytes]) = numbers(&event, HOLDING) {
            let holder = paths.path(path).map(|path| Holder { path, is_inferred: inferred != 0 }).unwrap_or_default();
            heap.holdings.push(Holding { holder, allocated_bytes, live_bytes, peak_bytes });
        } else if let Some(numbers) = numbers(&event, TOTALS) {
            heap.totals = HeapTotals::of_numbers(numbers);
        } else {
            paths.take(&event, MAX_STACK_DEPTH);
        }
    }
    Some(Heap { paths: paths.tree, ..heap })
}
