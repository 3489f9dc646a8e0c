//! Notes in a ring's file whose numbers are changed in place, so that they are current whenever the process dies.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::{Anchor, Body, Kind, Note};
use tracewright_ring::internal::{Arena, FileMemory, log_in};
use tracewright_traceme::internal::Log;

/// A board takes all of its room at the start. So only making and dropping it take a lock, and an allocator can write to it.
#[derive(Debug)]
pub struct Board(Log<FileMemory>);

/// Where one of a [`Board`]'s notes is.
#[derive(Clone, Copy, Debug)]
pub struct Place(usize);

impl Board {
    /// `None` if there is no memory for it.
    pub fn new(file: Arc<Arena>, bytes: usize) -> Option<Self> {
        let mut log = log_in(Some(file));
        log.chunk_with_room(bytes / 8, None, Anchor::default())?;
        Some(Self(log))
    }

    /// `None` if the board is full.
    pub fn add(&mut self, note: &Note) -> Option<Place> {
        let chunk = self.0.chunks.last()?;
        let head = chunk.written_len();
        if head + Kind::Note.fixed_words() + note.encode().1.words() > chunk.words.len() {
            return None;
        }
        self.0.add_note(note).map(|()| Place(head))
    }

    /// Replaces a note's first values, which must be at most seven unsigned integers.
    pub fn update(&self, Place(head): Place, numbers: &[u64]) {
        // One word of tags comes before them.
        let values = &self.0.chunks[0].words[head + Kind::Note.fixed_words() + 1..];
        for (word, &number) in values.iter().zip(numbers) {
            word.store(number, Relaxed);
        }
    }
}
