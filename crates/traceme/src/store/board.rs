//! Notes in a ring's file whose numbers are changed in place, so that they are current whenever the process dies.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_record::internal::{Kind, Note};

use super::Arena;
use crate::recorder::log::Log;

/// It takes all of its room at the start. So only making and dropping it take a lock, and an allocator can write to it.
#[derive(Debug)]
pub struct Board(Log);

/// Where one of a [`Board`]'s notes is.
#[derive(Clone, Copy, Debug)]
pub struct Place(usize);

impl Board {
    /// `None` if there is no memory for it.
    pub fn new(file: Arc<Arena>, bytes: usize) -> Option<Self> {
        let mut log = Log::new(Some(file));
        log.reserve(bytes / 8).map(|()| Self(log))
    }

    /// `None` if the board is full.
    pub fn add(&mut self, note: &Note) -> Option<Place> {
        self.0.add_reserved_note(note).map(Place)
    }

    /// Replaces a note's first values, which must be at most seven unsigned integers.
    pub fn update(&self, Place(head): Place, numbers: &[u64]) {
        // One word of tags comes before them.
        let values = &self.0.last_words()[head + Kind::Note.fixed_words() + 1..];
        values.iter().zip(numbers).for_each(|(word, &number)| word.store(number, Relaxed));
    }
}
