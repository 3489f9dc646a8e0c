//! The excerpts that a recording keeps, within a share of its memory.

use std::sync::Arc;

use tracewright_record::internal::Address;
use tracewright_ring::internal::Arena;
use tracewright_traceme::internal::Records;
use tracewright_xplane::internal::whole_run::{FiledContent, KeptRequest};

use super::excerpts::Excerpt;
use super::filing::Filed;

const LEAST_BYTES: usize = 512 << 10;
/// The store has room for so many of the largest excerpts.
const LARGEST_EXCERPTS: usize = 12;

/// What the excerpts may take beside a ring of this size.
pub(super) fn share_of_ring(ring_bytes: usize) -> usize {
    LEAST_BYTES.max(ring_bytes / 4)
}

/// What the excerpts and the checkpoints take of the file of a ring of this size.
pub(crate) fn bytes_in_file(ring_bytes: usize) -> usize {
    share_of_ring(ring_bytes).saturating_add(share_of_ring(ring_bytes) / 4)
}

pub(super) struct Store {
    max_bytes: usize,
    file: Option<Arc<Arena>>,
    /// The one that would be missed most comes first.
    kept: Vec<(Excerpt, Option<Filed>)>,
}

impl Store {
    pub(super) fn new(max_bytes: usize, file: Option<Arc<Arena>>) -> Self {
        Self { max_bytes, file, kept: Vec::new() }
    }

    pub(super) fn max_excerpt_bytes(&self) -> usize {
        self.max_bytes / LARGEST_EXCERPTS
    }

    /// Keeps as many of the old and the new excerpts as fit, in the order of `ranking`.
    pub(super) fn add(&mut self, excerpts: Vec<Excerpt>, ranking: &[Address]) {
        let place = |excerpt: &Excerpt| ranking.iter().position(|address| address.0 == excerpt.request.id);
        self.kept.extend(excerpts.into_iter().map(|excerpt| (excerpt, None)));
        self.kept.sort_by_cached_key(|(excerpt, _)| place(excerpt));
        self.kept.dedup_by_key(|(excerpt, _)| excerpt.request.id);
        let mut room = self.max_bytes;
        self.kept.retain(|(excerpt, _)| {
            let fits = place(excerpt).is_some() && excerpt.request.profile.len() <= room;
            if fits {
                room -= excerpt.request.profile.len();
            }
            fits
        });
        if let Some(file) = &self.file {
            for (excerpt, filed) in self.kept.iter_mut().filter(|(_, filed)| filed.is_none()) {
                *filed = Filed::write(file, FiledContent::KeptRequest(excerpt.request.clone()));
            }
        }
    }

    /// The requests that a profile of these records may not have whole.
    pub(super) fn lacking_in(&self, records: &Records) -> Vec<KeptRequest> {
        let window = &records.window;
        let is_there = |Excerpt { stamps, .. }: &Excerpt| {
            // A thread that has exited leaves no horizon, so nothing is sure once the ring has overwritten an event.
            records.overwritten_events == 0
                && window
                    .not_before
                    .map_or(records.lost.events == 0, |since| since <= stamps.start && stamps.end <= window.stop.stamp)
        };
        self.kept.iter().filter(|(excerpt, _)| !is_there(excerpt)).map(|(excerpt, _)| excerpt.request.clone()).collect()
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("kept", &self.kept.len()).finish_non_exhaustive()
    }
}
