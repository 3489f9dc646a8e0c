//! Finds where the history of a ring's snapshot begins.

use super::Window;
use super::chunks::Chunk;
use crate::layout::records;

/// Moves the window's horizons past what is too old, and returns the stamp that times count from.
pub(super) fn find(window: &mut Window, chunks: &[Chunk<'_>]) -> u64 {
    let Some(not_before) = window.not_before else { return window.start.stamp };
    let mut first = None;
    for chunk in chunks {
        let mut horizon = window.horizon(chunk.thread);
        for record in records(chunk.words(), chunk.first_index).filter(|record| record.head.kind().is_event()) {
            let kind = record.head.kind();
            let begin = chunk.base.saturating_add(record.head.offset());
            if window.hides(kind, record.second(), horizon) {
                horizon = horizon.max(if kind.nests() { record.second() } else { 0 });
                continue;
            }
            first = Some(begin.min(first.unwrap_or(begin)));
            if begin >= not_before {
                break;
            }
        }
        if horizon > 0 {
            window.horizons.insert(chunk.thread, horizon);
        }
    }
    first.unwrap_or(not_before)
}
