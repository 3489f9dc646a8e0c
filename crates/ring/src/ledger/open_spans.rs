//! Gives a new recording the spans that are open in a ring, which it would otherwise never see.
//!
//! The recording takes whole chunks, since a thread writes a span's end straight into the chunk where the span began.
//! The decoder then leaves out what had ended before the recording started.

use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::{Address, Word};
use tracewright_traceme::internal::{Adopted, ChunkId, Hub};

use super::entry::Entry;
use super::{RingLedger, moved_amendments_of};

/// The records of the spans that are open in the oldest ring, if one is running.
pub fn open_spans(hub: &mut Hub) -> Option<Adopted> {
    let ring = &*hub.all::<RingLedger>().next()?;
    let is_wanted = |entry: &&Entry| entry.may_hold_open_event() || ring.amends_open_event(entry);
    let wanted: Vec<_> =
        ring.entries.values().filter(|entry| !entry.chunk.has_device_work()).filter(is_wanted).collect();
    let chunks = wanted.iter().map(|entry| entry.chunk.clone()).collect();
    Some(Adopted { chunks, amendments: moved_amendments_of(wanted.into_iter()) })
}

impl RingLedger {
    fn amends_open_event(&self, entry: &Entry) -> bool {
        let own = entry.scan.iter().flat_map(|scan| &scan.outward_amendments);
        own.map(|words| &entry.chunk.words[words.clone()]).any(|amendment| self.is_target_open(amendment))
    }

    fn is_target_open(&self, amendment: &[Word]) -> bool {
        let target = Address(amendment[1].load(Relaxed));
        let entry = self.entries.range(..=ChunkId(target)).next_back().map(|(_, entry)| entry);
        entry.is_some_and(|entry| entry.chunk.index_of(target).is_some_and(|at| entry.chunk.is_open_at(at)))
    }
}
