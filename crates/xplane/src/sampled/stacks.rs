//! The plane of stack samples.

use foldhash::HashMap;
use tracewright_record::internal::{MAX_STACK_DEPTH, StackSample, Stacks};

use super::{TreeReader, events_of, nanos, numbers};
use crate::Space;

pub(crate) const PLANE: &str = "Stack Samples";
pub(crate) const TOTALS: [&str; 1] = ["lost"];
pub(crate) const SAMPLE: [&str; 4] = ["thread", "stack", "cpu_ns", "waited"];
/// An hour. A sample that claims more is damaged, and could overflow a sum.
const MAX_CPU_NANOS: u64 = 3_600_000_000_000;

/// Whether stacks were sampled.
pub fn has_stacks(space: &Space) -> bool {
    events_of(space, PLANE).is_some()
}

/// `None` if they were not.
pub fn stacks(space: &Space) -> Option<Stacks> {
    let (mut stacks, mut frames) =
        (Stacks::default(), TreeReader { modules: Some(HashMap::default()), ..TreeReader::default() });
    for event in events_of(space, PLANE)? {
        if let Some([thread, stack, cpu_nanos, waited]) = numbers(&event, SAMPLE) {
            let (time, thread, has_waited) = (nanos(&event), thread as u32, waited != 0);
            match frames.path(stack) {
                Some(stack) if cpu_nanos <= MAX_CPU_NANOS => {
                    let samples = if cpu_nanos == 0 { &mut stacks.blocked } else { &mut stacks.samples };
                    samples.push(StackSample { time, thread, stack, cpu_nanos, has_waited });
                }
                _ => stacks.lost = stacks.lost.saturating_add(1),
            }
        } else if !frames.take(&event, MAX_STACK_DEPTH + 1) {
            stacks.lost = stacks.lost.saturating_add(numbers(&event, TOTALS).map_or(0, |[lost]| lost));
        }
    }
    Some(Stacks { frames: frames.tree, modules: frames.modules.unwrap_or_default(), ..stacks })
}
