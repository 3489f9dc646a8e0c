//! Chunks that have a single owner, and are outside every budget.
//!
//! The notes about call sites, a capture's closing notes and samples are kept so. Their records are
//! never amended, so they need no addresses.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::{Anchor, Body, Head, Header, Kind, Note, OFFSET_BITS, Word};

use super::buffer::Buffer;
use super::chunk::{Chunk, Claim, Written, copy_words};
use super::file::Arena;
use super::words::{FULL_WORDS, MIN_WORDS};
use crate::Value;

/// The high half of a rank falls each time that a log is rewritten, and the low half counts its chunks. So if the
/// process dies halfway, the rewritten samples are read before the rest of the old ones.
const FIRST_RANK: u64 = 1 << 63;
const RANKS_OF_A_REWRITING: u64 = 1 << 32;

/// Each method that writes returns `None` if there was no memory.
#[derive(Debug)]
pub(crate) struct Log {
    chunks: Vec<Claim>,
    /// The ring file that its chunks go in.
    file: Option<Arc<Arena>>,
    next_rank: u64,
}

impl Log {
    pub(crate) const EMPTY: Self = Self::new(None);

    pub(crate) const fn new(file: Option<Arc<Arena>>) -> Self {
        Self { chunks: Vec::new(), file, next_rank: FIRST_RANK }
    }

    /// Begins an empty log with a chunk that says no more than what time it is.
    pub(crate) fn add_anchor(&mut self, anchor: Anchor) -> Option<()> {
        self.chunk_with_room(0, None, anchor).map(drop)
    }

    pub(crate) fn add_note(&mut self, note: &Note) -> Option<()> {
        let (id, values) = note.encode();
        let chunk = self.chunk_with_room(Kind::Note.fixed_words() + values.words(), None, Anchor::default())?;
        Header::mark_for_search(&chunk.words);
        append(chunk, Head::new(Kind::Note, true, id, 0), 0, &values);
        Some(())
    }

    /// Begins an empty log with a chunk that has room for so many words of notes.
    pub(crate) fn reserve(&mut self, words: usize) -> Option<()> {
        self.chunk_with_room(words, None, Anchor::default()).map(drop)
    }

    /// Adds a note to the last chunk if it fits there, which takes no lock. Returns the index of its head.
    pub(crate) fn add_reserved_note(&mut self, note: &Note) -> Option<usize> {
        let words = Kind::Note.fixed_words() + note.encode().1.words();
        let at = self.chunks.last().filter(|chunk| fits(chunk, words, None))?.len.load(Relaxed);
        self.add_note(note).map(|()| at)
    }

    /// The words of the last chunk.
    pub(crate) fn last_words(&self) -> &[Word] {
        self.chunks.last().map_or(&[], |chunk| &chunk.words)
    }

    /// The memory that its chunks take.
    pub(crate) fn bytes(&self) -> usize {
        self.chunks.iter().map(|chunk| size_of_val(&*chunk.words)).sum()
    }

    /// Adds a sample that was taken at `stamp`. If it needs a new chunk, that gets `anchor`, which must be
    /// from the same moment or shortly before.
    pub(crate) fn add_sample(
        &mut self,
        track: u32,
        stamp: u64,
        anchor: Anchor,
        value: f64,
        count: Option<u64>,
    ) -> Option<()> {
        let count = count.map(Value::Uint);
        let chunk = self.chunk_with_room(Kind::Sample.fixed_words() + count.as_slice().words(), Some(stamp), anchor)?;
        let head = Head::new(Kind::Sample, count.is_some(), track, stamp - chunk.base);
        append(chunk, head, value.to_bits(), count.as_slice());
        Some(())
    }

    /// Adds an amendment that was written elsewhere.
    pub(super) fn add_amendment(&mut self, record: &[Word]) -> Option<()> {
        let chunk = self.chunk_with_room(record.len(), None, Anchor::default())?;
        Header::mark_for_search(&chunk.words);
        let start = chunk.len.load(Relaxed);
        copy_words(record.iter(), &chunk.words[start..]);
        chunk.publish(start + record.len());
        Some(())
    }

    /// Rewrites a log of samples, with only those for which `keep` is true of the track. Readers keep the old chunks.
    pub(crate) fn retain_samples(&mut self, mut keep: impl FnMut(u32) -> bool) {
        self.next_rank = (self.next_rank / RANKS_OF_A_REWRITING - 1) * RANKS_OF_A_REWRITING;
        for old in std::mem::take(&mut self.chunks).into_iter().map(|chunk| chunk.written()) {
            let anchor = Header::anchor_of(&old);
            for record in old.records().filter(|record| keep(record.head.site())) {
                let stamp = old.claim.base + record.head.offset();
                // The count is the one value of the body, after its tags.
                let count = record.words.get(3).map(|count| count.load(Relaxed));
                self.add_sample(record.head.site(), stamp, anchor, f64::from_bits(record.second()), count);
            }
        }
    }

    pub(crate) fn written(&self) -> impl Iterator<Item = Written> {
        self.chunks.iter().map(|chunk| chunk.written().out_of_file())
    }

    fn chunk_with_room(&mut self, words: usize, stamp: Option<u64>, anchor: Anchor) -> Option<&Chunk> {
        if !self.chunks.last().is_some_and(|chunk| fits(chunk, words, stamp)) {
            let header = Header { anchor, ..Header::default() };
            let doubled = self.chunks.last().map_or(MIN_WORDS, |chunk| 2 * chunk.len.load(Relaxed).next_power_of_two());
            let needed = header.words() + words;
            let chunk = Chunk::new(self.buffer(needed, doubled.min(FULL_WORDS).max(needed))?, &header, None);
            chunk.list(self.next_rank);
            self.next_rank += 1;
            self.chunks.push(Claim::new(Arc::new(chunk)));
        }
        self.chunks.last().map(|chunk| &**chunk)
    }

    fn buffer(&self, needed: usize, wanted: usize) -> Option<Buffer> {
        self.file.as_ref().map_or_else(|| Buffer::unpooled(wanted), |file| Buffer::in_file(file, needed..=wanted))
    }
}

fn fits(chunk: &Chunk, words: usize, stamp: Option<u64>) -> bool {
    chunk.len.load(Relaxed) + words <= chunk.words.len()
        && stamp.is_none_or(|stamp| stamp.wrapping_sub(chunk.base) >> OFFSET_BITS == 0)
}

fn append(chunk: &Chunk, head: Head, second_word: u64, values: &[Value<'_>]) {
    let start = chunk.len.load(Relaxed);
    let record = &chunk.words[start..start + head.kind().fixed_words() + values.words()];
    record[0].store(head.0, Relaxed);
    record[1].store(second_word, Relaxed);
    if head.has_body() {
        values.write(&record[2..]);
    }
    chunk.publish(start + record.len());
}
