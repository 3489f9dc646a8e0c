//! Which of another profiler's lines are which of our threads.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::drift;
use super::timeline::{ROOM_OF_A_CALL_NS, Timeline};

const MAX_SPANS: usize = 1000;
/// The clocks of two profilers differ by a little, so this share of a thread's spans may seem not to nest.
const MOST_MISFITS: f64 = 0.1;

/// By the id of one of their lines, the thread of ours whose spans nest most tightly with it. The main thread has the
/// process's id.
pub(super) fn match_by_nesting(
    ours: &BTreeMap<i64, Timeline<'_>>,
    theirs: &BTreeMap<i64, Timeline<'_>>,
    process: Option<u32>,
) -> HashMap<i64, i64> {
    let mut pairs = Vec::new();
    for (&thread, own) in ours {
        let fits = theirs.iter().filter_map(|(&line, timeline)| Some((typical_room(own, timeline)?, line)));
        let mut fits: Vec<_> = fits.collect();
        // A pool's thread works within whatever waits for it, with room to spare. The main thread is no pool's.
        let is_sure = fits.len() == 1 && process.map(i64::from) == Some(thread);
        fits.retain(|&(room_ns, _)| is_sure || room_ns <= ROOM_OF_A_CALL_NS);
        pairs.extend(fits.into_iter().map(|(room_ns, line)| (room_ns, line, thread)));
    }
    pairs.sort_unstable();
    let mut matched = HashMap::default();
    for (_, line, thread) in pairs {
        if !matched.contains_key(&line) && !matched.values().any(|&known| known == thread) {
            matched.insert(line, thread);
        }
    }
    matched
}

/// The median room that our spans have on one of their lines. `None` if too many do not nest there.
fn typical_room(own: &Timeline<'_>, theirs: &Timeline<'_>) -> Option<u64> {
    let mut spans = own.outermost_within(&theirs.extent());
    spans.truncate(MAX_SPANS);
    let shifted = spans.iter().zip(drift::shifts_of_windows(&spans, theirs));
    let nested: Vec<_> =
        shifted.filter_map(|(span, shift)| Some((span, shift, theirs.room_around(span, shift)?))).collect();
    // A line that has nothing open at the time says nothing of a span.
    let touching = nested.iter().filter(|&&(span, shift, _)| theirs.has_spans_around_or_inside(span, shift));
    let mut rooms: Vec<_> = touching.map(|&(.., room)| room).collect();
    rooms.sort_unstable();
    let nests = nested.len() as f64 >= (1.0 - MOST_MISFITS) * spans.len() as f64 && 4 * rooms.len() >= nested.len();
    rooms.get(rooms.len() / 2).copied().filter(|_| nests)
}
