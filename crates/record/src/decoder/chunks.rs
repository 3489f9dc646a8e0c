//! The chunks being decoded, and the amendments in them.
//!
//! A chunk is released as soon as its events have been decoded, so that the records and the profile that
//! is made of them are never both in memory. An amendment, though, may be for an event in a chunk that
//! comes later. A chunk that still has such amendments shrinks to just those.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;

use super::Findings;
use super::descriptions::Descriptions;
use crate::layout::header::Header;
use crate::layout::note::Note;
use crate::layout::values::Values;
use crate::layout::{Address, Kind, Word, records};

/// The written part of one chunk. Its type is hidden, so that the decoder is compiled once.
pub(super) type Words<'c> = Box<dyn Deref<Target = [Word]> + 'c>;

pub(super) struct Chunk<'c> {
    content: Content<'c>,
    /// The index of its first record, and that record's address.
    pub(super) first_index: usize,
    first_address: Address,
    pub(super) base: u64,
    pub(super) thread: u64,
    pub(super) stream: u8,
    /// How many of its amendments have not been used yet.
    unused_amendments: Cell<u32>,
}

enum Content<'c> {
    Whole(Words<'c>),
    /// Its events have been decoded, and this is what remains.
    Amendments(Box<[Word]>),
}

impl Chunk<'_> {
    #[inline]
    pub(super) fn words(&self) -> &[Word] {
        match &self.content {
            Content::Whole(words) => words,
            Content::Amendments(words) => words,
        }
    }

    #[inline]
    pub(super) fn address_of(&self, index: usize) -> Address {
        Address(self.first_address.0.wrapping_add((index - self.first_index) as u64))
    }
}

/// Where an amendment is. The derived order is by target, and then the order of writing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Amendment {
    target: Address,
    chunk: u32,
    at: u32,
}

pub(super) struct Chunks<'c> {
    /// In order of address.
    pub(super) all: Vec<Chunk<'c>>,
    /// Sorted.
    amendments: Vec<Amendment>,
    is_used: Vec<Cell<bool>>,
    /// Chunks that had shrunk to their amendments, and whose last amendment has now been used.
    spent: Cell<Vec<u32>>,
}

impl<'c> Chunks<'c> {
    /// Reads every header and note into `descriptions`, and finds the amendments.
    pub(super) fn new(chunks: Vec<Words<'c>>, descriptions: &mut Descriptions, findings: &mut Findings) -> Self {
        let mut values = Values::default();
        let mut all = Vec::with_capacity(chunks.len());
        for words in chunks {
            let Some((header, first_index)) = Header::read(&words, &mut values) else {
                findings.damaged_chunks += 1;
                continue;
            };
            descriptions.add_header(&header);
            all.push(Chunk {
                content: Content::Whole(words),
                first_index,
                first_address: header.first,
                base: header.base(),
                thread: header.thread_number,
                stream: header.stream,
                unused_amendments: Cell::new(0),
            });
        }
        all.sort_by_key(|chunk| chunk.first_address);

        let mut amendments = Vec::new();
        for (chunk, index) in all.iter().zip(0..).filter(|(chunk, _)| Header::is_marked_for_search(chunk.words())) {
            for record in records(chunk.words(), chunk.first_index) {
                match record.head.kind() {
                    Kind::Note => {
                        Note::decode(&record, &mut values).into_iter().for_each(|note| descriptions.add_note(note))
                    }
                    Kind::Amendment if amendments.try_reserve(1).is_ok() => {
                        amendments.push(Amendment {
                            target: Address(record.second()),
                            chunk: index,
                            at: record.at as u32,
                        });
                        chunk.unused_amendments.update(|count| count + 1);
                    }
                    Kind::Amendment => findings.dropped_arguments += 1,
                    _ => {}
                }
            }
        }
        amendments.sort_unstable();
        Self { all, is_used: vec![Cell::new(false); amendments.len()], amendments, spent: Cell::default() }
    }

    /// Where to start looking for the amendments of the records from `address` on.
    pub(super) fn first_amendment_from(&self, address: Address) -> usize {
        self.amendments.partition_point(|amendment| amendment.target < address)
    }

    /// The first record from `from` on that has an amendment. `next` is as for [`next_amendment`](Self::next_amendment).
    #[inline]
    pub(super) fn next_amended(&self, from: Address, next: &mut usize) -> Option<Address> {
        while self.amendments.get(*next)?.target < from {
            *next += 1;
        }
        Some(self.amendments[*next].target)
    }

    /// Hands out the next amendment of the record at `target`, as words that start with its head. `next` comes
    /// from [`first_amendment_from`](Self::first_amendment_from), and `target` must not fall from call to call.
    #[inline]
    pub(super) fn next_amendment(&self, target: Address, next: &mut usize) -> Option<&[Word]> {
        loop {
            let amendment = self.amendments.get(*next).filter(|amendment| amendment.target <= target)?;
            *next += 1;
            if amendment.target == target && !self.is_used[*next - 1].replace(true) {
                return self.use_up(*amendment);
            }
        }
    }

    fn use_up(&self, amendment: Amendment) -> Option<&[Word]> {
        let chunk = &self.all[amendment.chunk as usize];
        chunk.unused_amendments.update(|count| count - 1);
        if chunk.unused_amendments.get() == 0 && matches!(chunk.content, Content::Amendments(_)) {
            let mut spent = self.spent.take();
            spent.push(amendment.chunk);
            self.spent.set(spent);
        }
        chunk.words().get(amendment.at as usize..)
    }

    /// Lets go of a chunk whose events have been decoded, and of any that only its events were waiting for.
    pub(super) fn release(&mut self, index: u32) {
        let remaining =
            if self.all[index as usize].unused_amendments.get() > 0 { self.copy_unused(index) } else { Vec::new() };
        self.all[index as usize].content = Content::Amendments(remaining.into());
        for spent in self.spent.get_mut().drain(..) {
            self.all[spent as usize].content = Content::Amendments(Box::default());
        }
    }

    /// Copies out a chunk's unused amendments, and points their entries at the copy.
    fn copy_unused(&mut self, index: u32) -> Vec<Word> {
        let chunk = &self.all[index as usize];
        let mut copy = Vec::new();
        for record in records(chunk.words(), chunk.first_index).filter(|record| record.head.kind() == Kind::Amendment) {
            let wanted = Amendment { target: Address(record.second()), chunk: index, at: record.at as u32 };
            if let Ok(entry) = self.amendments.binary_search(&wanted) {
                // Entries move down in the order that they were written, so they stay sorted.
                self.amendments[entry].at = copy.len() as u32;
                if !self.is_used[entry].get() {
                    copy.extend(record.words.iter().map(|word| Word::new(word.load(Relaxed))));
                }
            }
        }
        copy
    }
}
