//! Gives a new recording the spans that are open in a ring, which it would otherwise never see.
//!
//! The recording takes whole chunks, since a thread writes a span's end straight into the chunk where the span began.
//! The decoder then leaves out what had ended before the recording started.

use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::{Address, Word};

use super::entry::Entry;
use super::{RingLedger, moved_amendments_of};
use crate::recorder::chunk::{ChunkId, Claim, Written};
use crate::recorder::stream::Topic;

impl RingLedger {
    /// The chunks that may hold an open span or an amendment of one, in order of id. Second come the amendments of
    /// those spans whose own chunks have been overwritten.
    pub(in crate::recorder) fn chunks_of_open_spans(&self) -> (Vec<Claim>, Vec<Written>) {
        let is_wanted = |entry: &&Entry| entry.may_hold_open_event() || self.amends_open_event(entry);
        let of_spans = self.entries.values().filter(|entry| entry.chunk.topic != Topic::Devices);
        let wanted: Vec<_> = of_spans.filter(is_wanted).collect();
        (wanted.iter().map(|entry| entry.chunk.clone()).collect(), moved_amendments_of(wanted.into_iter()))
    }

    fn amends_open_event(&self, entry: &Entry) -> bool {
        let own = entry.survey.iter().flat_map(|survey| &survey.outward_amendments);
        own.map(|words| &entry.chunk.words[words.clone()]).any(|amendment| self.is_target_open(amendment))
    }

    fn is_target_open(&self, amendment: &[Word]) -> bool {
        let target = Address(amendment[1].load(Relaxed));
        let entry = self.entries.range(..=ChunkId(target)).next_back().map(|(_, entry)| entry);
        entry.is_some_and(|entry| entry.chunk.index_of(target).is_some_and(|at| entry.chunk.is_open_at(at)))
    }
}
