//! Makes room in a ring.
//!
//! A span's end is written in the chunk where the span began. So when a chunk is overwritten, each span that
//! outlived the chunk is first copied out. The *copy* is a chunk of one record, at the same address. It stays
//! while the span is open, and after that as long as the chunk which was being written when the span ended:
//!
//! ```text
//! [request.....................................]     the copy, whole
//!  overwritten | overwritten |  chunk  |  chunk  |   the copy goes with the last of these
//! ```
//!
//! Nothing here parses a chunk: its scan says where the records to keep are.

use std::mem;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::{Address, Kind, Word};
use tracewright_traceme::internal::{Buffer, Chunk, ChunkId, OpenEvent, clock};

use super::entry::{Entry, MovedAmendment};
use super::{RingLedger, Trigger, entry_at};

/// What it costs to keep an amendment by itself, beyond its words.
const AMENDMENT_OVERHEAD: usize = 40;
/// What it costs in a ring with a file, where the amendment also has a block with a prefix and a header.
const FILED_AMENDMENT_OVERHEAD: usize = 280;

/// How long a copy is kept. When the copies outgrow their half of the ring, they are let go in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Retention {
    /// The span has ended, and its copy goes when this chunk is overwritten.
    AsLongAs(ChunkId),
    Open,
    /// The span is open, and a limit is set for its name.
    OpenAndWatched,
}

impl RingLedger {
    pub(super) fn make_room(&mut self) {
        while self.bytes.all > self.budget || self.bytes.copies > self.budget / 2 {
            if self.bytes.copies <= self.budget / 2 && self.overwrite_least_wanted() {
                continue;
            }
            match self.copies.first().copied() {
                Some(ended @ (Retention::AsLongAs(_), _)) => {
                    self.overwritten_events += 1;
                    self.remove_copy(ended);
                }
                Some(open) => self.give_up(open),
                None => break,
            }
        }
    }

    /// Returns whether there was a chunk to overwrite.
    pub(super) fn overwrite_least_wanted(&mut self) -> bool {
        let stale_before = clock::now().saturating_sub(self.max_age_ticks);
        let Some(id) = self.histories.take_least_wanted(self.budget, stale_before) else { return false };
        self.overwrite(id);
        true
    }

    /// A ring's [file](super::filing) depends on the order of these steps.
    fn overwrite(&mut self, id: ChunkId) {
        let Some(mut entry) = self.remove_entry(id) else { return };
        let scan = entry.scan.clone().unwrap_or_default();
        for event in &scan.open {
            self.copy_out(&entry, event);
        }
        for moved in mem::take(&mut entry.moved_amendments) {
            // An amendment of one of the chunk's own records stays in the file until that chunk has gone.
            self.pay_for_amendment(&moved.words).unwrap_or(&mut entry).moved_amendments.push(moved);
        }
        for words in &scan.outward_amendments {
            self.move_amendment(&entry.chunk, words.clone());
        }
        self.overwritten_events += scan.events - scan.open.len() as u64;
        self.raise_horizon(entry.chunk.thread_number(), scan.last_end);
        self.unfile(entry.chunk);

        let retention = Retention::AsLongAs(id);
        while let Some(&copy @ (_, id)) =
            self.copies.range((retention, ChunkId::default())..).next().filter(|copy| copy.0 == retention)
        {
            self.overwritten_events += 1;
            if let Some(entry) = self.entries.get(&id).filter(|entry| entry.nests) {
                self.raise_horizon(entry.chunk.thread_number(), entry.end_of_copy());
            }
            self.remove_copy(copy);
        }
    }

    fn copy_out(&mut self, from: &Entry, event: &OpenEvent) {
        let limit = event.mark_of(self.id);
        let in_file = self.excerpt_for_file(&from.chunk, event.words.clone());
        let Some(excerpt) = in_file.or_else(|| from.chunk.excerpt(event.words.clone(), Buffer::unpooled)) else {
            return self.losses.count(event.kind);
        };
        let copy = from.copy_of(event, excerpt, limit);
        let owner = copy.chunk.thread_number();
        let retention = match copy.end_of_copy() {
            0 if limit.is_some() => Retention::OpenAndWatched,
            0 => Retention::Open,
            end => self.retention_after_end(copy.enders.keys().next().copied().unwrap_or(owner), owner, end),
        };
        self.bytes.all += copy.bytes();
        self.bytes.copies += copy.chunk_bytes();
        self.copies.insert((retention, copy.chunk.id()));
        if copy.nests {
            self.histories.add_copy(owner, copy.chunk.id());
        }
        self.insert_entry(copy);
    }

    /// For a span that thread `owner` began, and that thread `ender` ended at `end`.
    pub(super) fn retention_after_end(&self, ender: u64, owner: u64, end: u64) -> Retention {
        let newest = || self.entries.last_key_value().map(|(&id, _)| id).unwrap_or_default();
        let chunk = self.histories.chunk_at(ender, end).or_else(|| self.histories.chunk_at(owner, end));
        Retention::AsLongAs(chunk.unwrap_or_else(newest))
    }

    /// Lets go of a span that is still open. It is lost rather than old, and this is its last chance to be slow.
    fn give_up(&mut self, copy @ (_, id): (Retention, ChunkId)) {
        if let Some(Entry { chunk, limit: Some(limit), .. }) = self.entries.get(&id)
            && let ticks = chunk.ticks_since_begin(chunk.first_index(), clock::now())
            && ticks > self.watch.limits().ticks(*limit)
        {
            self.raise(Trigger::of_span(id.0, ticks, *limit, self.watch.limits()));
        }
        self.remove_copy(copy);
        self.losses.count(Kind::Span);
    }

    fn remove_copy(&mut self, copy @ (_, id): (Retention, ChunkId)) {
        self.copies.remove(&copy);
        if let Some(entry) = self.remove_entry(id) {
            self.bytes.copies -= entry.chunk_bytes();
            if entry.nests {
                self.histories.remove_copy(entry.chunk.thread_number(), id);
                // The copy may have been the one to carry the horizon in the file.
                self.raise_horizon(entry.chunk.thread_number(), 0);
            }
            self.unfile(entry.chunk);
        }
    }

    fn remove_entry(&mut self, id: ChunkId) -> Option<Entry> {
        let entry = self.entries.remove(&id)?;
        self.watched.remove(&id);
        self.bytes.all -= entry.bytes();
        self.bytes.moved_amendments -= entry.moved_bytes;
        Some(entry)
    }

    /// Puts one of a chunk's amendments beside the record that it amends, if the ring still has that record.
    fn move_amendment(&mut self, chunk: &Chunk, words: Range<usize>) {
        let record = &chunk.words[words.clone()];
        let Some(target) = self.pay_for_amendment(record).map(|target| target.chunk.id()) else { return };
        let moved = MovedAmendment {
            words: record.iter().map(|word| Word::new(word.load(Relaxed))).collect(),
            _in_file: self.excerpt_for_file(chunk, words).map(|excerpt| Box::new(excerpt.words)),
        };
        if let Some(target) = self.entries.get_mut(&target) {
            target.moved_amendments.push(moved);
        }
    }

    /// The entry to keep an amendment in, which has been charged for it. `None` if the amendment is to go.
    fn pay_for_amendment(&mut self, record: &[Word]) -> Option<&mut Entry> {
        let budget = self.budget;
        let (target, _) = entry_at(&mut self.entries, Address(record[1].load(Relaxed)))?;
        // A span that is added to for ever must not take the ring over. Its share holds about as many with a file.
        let (overhead, share) = if self.filing.is_some() {
            (FILED_AMENDMENT_OVERHEAD, budget / 8)
        } else {
            (AMENDMENT_OVERHEAD, budget / 32)
        };
        let bytes = size_of_val(record) + overhead;
        if target.moved_bytes + bytes > share || self.bytes.moved_amendments > budget / 4 {
            self.losses.count(Kind::Amendment);
            return None;
        }
        target.moved_bytes += bytes;
        self.bytes.moved_amendments += bytes;
        self.bytes.all += bytes;
        Some(target)
    }
}
