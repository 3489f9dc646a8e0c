//! The plane of the heap's samples.

use tracewright_record::internal::{Allocation, Heap, HeapTotals, Holder, Holding, MAX_STACK_DEPTH};

use super::{TreeReader, events_of, nanos, numbers};
use crate::Space;

pub(crate) const PLANE: &str = "Heap Samples";
/// The first is a signed time in two's complement.
pub(crate) const TOTALS: [&str; 6] =
    ["peak_ns", "peak_bytes", "live_bytes", "allocated_bytes", "initial_bytes", "lost"];
pub(crate) const HOLDING: [&str; 5] = ["path", "inferred", "allocated_bytes", "live_bytes", "peak_bytes"];
pub(crate) const ALLOCATION: [&str; 3] = ["thread", "bytes", "held"];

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
            // A joined profile has each part's totals, at that part's start. The first one's peak gives the time.
            let (before, mut sums) = (heap.totals.numbers(), numbers);
            sums.iter_mut().zip(before).for_each(|(sum, before)| *sum = sum.saturating_add(before));
            sums[0] =
                if heap.totals == HeapTotals::default() { numbers[0].wrapping_add(nanos(&event)) } else { before[0] };
            heap.totals = HeapTotals::of_numbers(sums);
        } else {
            paths.take(&event, MAX_STACK_DEPTH);
        }
    }
    Some(Heap { paths: paths.tree, ..heap })
}
