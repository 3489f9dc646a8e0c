//! The latest batches of one sampler, in an allowance of their own beside the memory budget.
//!
//! Unlike a counter's samples, these cannot be thinned without losing what they count. So they are kept in a few pages,
//! and a new page pushes out the oldest.

use std::collections::VecDeque;
use std::sync::Arc;

use tracewright_record::internal::Note;
use tracewright_ring::internal::{Arena, FileMemory, log_in};
use tracewright_traceme::internal::{Log, Records};

const PAGES: usize = 4;
/// A page is full only once a chunk has taken it past its size, and a batch may need a large chunk.
const PAGE_OVERSHOOT_BYTES: usize = 128 << 10;

/// Notes that hold samples.
#[derive(Debug)]
pub struct History {
    /// The oldest first, each with its number of samples.
    pages: VecDeque<(Log<FileMemory>, u64)>,
    page_bytes: usize,
    bytes_of_last_page: usize,
    file: Option<Arc<Arena>>,
    dropped_samples: u64,
}

impl History {
    /// A history that keeps about `bytes`, in `file` if there is one.
    pub fn new(bytes: usize, file: Option<Arc<Arena>>) -> Self {
        Self { pages: VecDeque::new(), page_bytes: bytes / PAGES, bytes_of_last_page: 0, file, dropped_samples: 0 }
    }

    /// What a history of that size takes of a ring's file.
    pub const fn bytes_in_file(bytes: usize) -> usize {
        bytes.saturating_add(PAGES * PAGE_OVERSHOOT_BYTES)
    }

    /// Call this before each batch. Returns whether a new page has begun, whose notes may refer to no earlier ones.
    pub fn make_room(&mut self) -> bool {
        let is_due = self.needs_new_page();
        if is_due {
            if self.pages.len() == PAGES {
                self.dropped_samples += self.pages.pop_front().map_or(0, |(_, samples)| samples);
            }
            self.pages.push_back((log_in(self.file.clone()), 0));
            self.bytes_of_last_page = 0;
        }
        is_due
    }

    /// Whether [`make_room`](Self::make_room) would push out the oldest page.
    pub fn is_full(&self) -> bool {
        self.pages.len() == PAGES && self.needs_new_page()
    }

    fn needs_new_page(&self) -> bool {
        self.pages.is_empty() || self.bytes_of_last_page > self.page_bytes
    }

    /// Adds a note that holds so many samples to the last page. `None` if there was no memory for it.
    pub fn add(&mut self, note: &Note, samples: u64) -> Option<()> {
        let (log, count) = self.pages.back_mut()?;
        let earlier_chunks = log.chunks.len();
        log.add_note(note)?;
        self.bytes_of_last_page +=
            log.chunks[earlier_chunks..].iter().map(|chunk| size_of_val(&*chunk.words)).sum::<usize>();
        *count += samples;
        Some(())
    }

    /// The samples in the pages that have been pushed out.
    pub fn dropped_samples(&self) -> u64 {
        self.dropped_samples
    }

    /// Adds the samples as they are now. Those that lie in the records' time are decoded.
    pub fn add_to(&self, records: &mut Records) {
        records.add_chunks(self.pages.iter().flat_map(|(log, _)| log.written()));
    }
}
