//! One thread's end of one [stream](super::stream): the chunk that it is writing, and how it gets the next.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_process::internal::{FULL_WORDS, MIN_WORDS};
use tracewright_record::internal::Header;

use super::chunk::{Chunk, Position};
use super::draft::Draft;
use super::hub::Supply;
use super::identity::Identity;
use super::losses::Counts;
use super::stream::StreamId;
use super::{current, gate, hub};
use crate::clock::{self, Clock};
use crate::sync::Buffer;

/// A thread that was refused by a consumer which gets room back asks again after this many records.
const RECORDS_BEFORE_ASKING_AGAIN: u64 = 64;
/// A thread asks again after this many records if the system had no memory, since asking costs a system call.
const RECORDS_BEFORE_ASKING_THE_SYSTEM: u64 = 65_536;

pub(super) struct Outlet {
    pub(super) stream: StreamId,
    pub(super) chunk: Option<Arc<Chunk>>,
    thread: Arc<Identity>,
    refusal: Option<Refusal>,
}

/// That there was no room for a new chunk. It is remembered so that a full budget does not send every span to the lock.
struct Refusal {
    epoch: u64,
    /// Records of this size or more have no chance.
    words: usize,
    records_until_retry: u64,
    loss_counts: Vec<Arc<Counts>>,
}

impl Outlet {
    pub(super) fn new(stream: StreamId, thread: Arc<Identity>) -> Self {
        Self { stream, chunk: None, thread, refusal: None }
    }

    /// [`Position::NONE`] if the record was counted as lost, and `None` if it needs a new chunk.
    #[inline]
    pub(super) fn write_or_count(&mut self, draft: &Draft<'_>) -> Option<Position> {
        if let Some(position) = self.chunk.as_ref().and_then(|chunk| current::append_to(chunk, draft, Clock::Selected))
        {
            return Some(position);
        }
        let refusal =
            self.refusal.as_mut().filter(|refusal| refusal.epoch == gate::epoch() && refusal.words <= draft.words())?;
        refusal.records_until_retry = refusal.records_until_retry.checked_sub(1)?;
        refusal.loss_counts.iter().for_each(|counts| counts.add(draft.kind, self.thread.number()));
        Some(Position::NONE)
    }

    /// Gets a chunk with room for a record of `record_words`, or learns that there is none to be had.
    /// The outer `None` means that the hub is out of reach.
    pub(super) fn next_chunk(&mut self, record_words: usize, epoch: u64) -> Option<Option<Arc<Chunk>>> {
        let thread = Arc::clone(&self.thread);
        let mut header = Header {
            stream: self.stream.0,
            thread_number: thread.number(),
            thread_os_id: thread.os_id(),
            thread_name: thread.name(),
            ..Header::default()
        };
        let needed = header.words() + record_words;
        let offer = hub::lock()?.offer(self.stream);
        let affordable = offer.room.saturating_sub(Chunk::cost(0)) / 8;
        if affordable < needed {
            let retry = if offer.fair_words.is_some() { RECORDS_BEFORE_ASKING_AGAIN } else { u64::MAX };
            return self.refuse((affordable + 1).saturating_sub(header.words()), retry, epoch);
        }
        let wanted = self.next_size(needed, affordable, offer.fair_words);
        let supply = if Chunk::cost(wanted) <= offer.room_to_supply {
            Supply::ByConsumer(needed..=wanted)
        } else if let Some(buffer) = Buffer::new(wanted) {
            Supply::Own(buffer)
        } else {
            for counts in hub::lock()?.loss_counts(self.stream) {
                counts.was_out_of_memory.store(true, Relaxed);
            }
            let words = if needed > FULL_WORDS { record_words } else { 0 };
            return self.refuse(words, RECORDS_BEFORE_ASKING_THE_SYSTEM, epoch);
        };

        header.anchor = clock::anchor();
        let Some(chunk) = hub::lock()?.admit(supply, header, &thread, epoch) else { return Some(None) };
        self.refusal = None;
        Some(Some(chunk))
    }

    fn refuse(&mut self, words: usize, records_until_retry: u64, epoch: u64) -> Option<Option<Arc<Chunk>>> {
        let loss_counts = hub::lock()?.loss_counts(self.stream);
        self.refusal = Some(Refusal { epoch, words, records_until_retry, loss_counts });
        Some(None)
    }

    /// Twice what the last chunk came to hold, so a quiet thread's chunks stay small and thousands of short threads
    /// fit a budget. The size is a power of two,
    /// which the pool keeps, unless only an exact fit will do.
    fn next_size(&self, needed: usize, affordable: usize, fair_words: Option<usize>) -> usize {
        let used = self.chunk.as_ref().map_or(0, |chunk| chunk.len.load(Relaxed));
        let round_down = |words: usize| 1 << words.ilog2();
        let most = fair_words.map_or(FULL_WORDS, |words| round_down(words.clamp(MIN_WORDS, FULL_WORDS)));
        let wanted =
            (2 * used).next_power_of_two().clamp(MIN_WORDS, most).max(needed.next_power_of_two().min(FULL_WORDS));
        // A consumer that gets room back is short of it again and again, and any other only for its last chunk.
        let most_affordable =
            if fair_words.is_some() && affordable >= MIN_WORDS { round_down(affordable) } else { affordable };
        wanted.min(most_affordable).max(needed)
    }
}
