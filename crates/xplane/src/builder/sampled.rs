//! Writes the planes of stack samples and of the heap, in the [layout that their readers define](crate::sampled).

use tracewright_record::internal::{Allocation, Heap, HeapTotals, Holding, StackSample, Stacks, Tree};

use crate::sampled::heap::{self, ALLOCATION, HOLDING};
use crate::sampled::stacks::{self, SAMPLE};
use crate::sampled::{MAX_NAME_CHARS, NODE};
use crate::{LineBuilder, SpaceBuilder, Value};

/// Writes `heap`, whose times are `shift` nanoseconds behind the builder's.
pub fn add_heap(builder: &mut SpaceBuilder, heap: &Heap, shift: u64) {
    let mut line = builder.plane(heap::PLANE).sampled_line();
    let totals = HeapTotals { peak_time: heap.totals.peak_time.saturating_add_unsigned(shift), ..heap.totals };
    add_numbers(&mut line, "totals", 0, heap::TOTALS, totals.numbers());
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

/// Writes `stacks`, whose times are `shift` nanoseconds behind the builder's.
pub fn add_stacks(builder: &mut SpaceBuilder, stacks: &Stacks, shift: u64) {
    let mut line = builder.plane(stacks::PLANE).sampled_line();
    add_numbers(&mut line, "totals", 0, stacks::TOTALS, [stacks.lost]);
    add_tree(&mut line, &stacks.frames);
    for &StackSample { time, thread, stack, cpu_nanos, has_waited } in &stacks.samples {
        let numbers = [thread.into(), stack.into(), cpu_nanos, has_waited.into()];
        add_numbers(&mut line, "sample", time.saturating_add(shift), SAMPLE, numbers);
    }
}

fn add_numbers<const N: usize>(line: &mut LineBuilder<'_>, name: &str, nanos: u64, keys: [&str; N], numbers: [u64; N]) {
    line.add_event(name, nanos..nanos, keys.into_iter().zip(numbers.map(Value::Uint)));
}

fn add_tree(line: &mut LineBuilder<'_>, tree: &Tree) {
    for (&node, number) in tree.nodes().iter().zip(1..) {
        add_numbers(line, &format!("{:.MAX_NAME_CHARS$}", tree.name(node)), 0, NODE, [number, node.parent.into()]);
    }
}
