//! The books in the hub: the chunks that have not been [folded](crate::fold) to their end.
//!
//! A chunk is here from its making until a batch has taken it finished. A span that ends after that has a *late end*.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use tracewright_record::internal::Address;
use tracewright_traceme::internal::{
    Chunk, ChunkId, Claim, Consumer, Identity, Losses, Others, Reader, Scan, Written, clock,
};

/// With more chunks than this, a batch has only the threads that have finished one, unless it is asked for all.
const CHUNKS_THAT_ARE_FEW: usize = 256;
/// What a finished chunk costs beyond its memory: its entries here, in a batch and in a ring, and the gaps that they
/// leave on the heap. It matters among thousands of threads, whose chunks are small.
const ENTRY_BYTES: usize = 2048;

pub(crate) struct Backlog {
    losses: Losses,
    reader: Arc<dyn Reader>,
    room: usize,
    chunks: BTreeMap<ChunkId, Entry>,
    by_thread: BTreeSet<(u64, ChunkId)>,
    threads_with_finished_chunks: BTreeSet<u64>,
    pub(crate) finished_bytes: usize,
    /// What all its chunks so far would cost a budget.
    entered_bytes: u64,
    late_ends: Vec<(Address, u64)>,
    /// From its first chunk's start to its last chunk's end.
    addresses: Option<std::ops::Range<Address>>,
}

struct Entry {
    claim: Claim,
    is_finished: bool,
    /// Its length when a batch last took it.
    taken_len: usize,
}

/// What is to be folded next.
pub(crate) struct Batch {
    /// By thread, and then oldest first. Each says whether it is finished.
    pub(crate) chunks: Vec<(Written, bool)>,
    pub(crate) late_ends: Vec<(Address, u64)>,
    /// Every record of those threads that was written before this stamp is in the batch or in an earlier one.
    pub(crate) stamp: u64,
    /// If the batch has every thread, the address from which on no chunk had been made.
    pub(crate) unwritten_from: Option<Address>,
    pub(crate) entered_bytes: u64,
}

impl Backlog {
    /// `room` is the most that one chunk may cost.
    pub(crate) fn new(losses: Losses, reader: Arc<dyn Reader>, room: usize) -> Self {
        Self {
            losses,
            reader,
            room,
            chunks: BTreeMap::new(),
            by_thread: BTreeSet::new(),
            threads_with_finished_chunks: BTreeSet::new(),
            finished_bytes: 0,
            entered_bytes: 0,
            late_ends: Vec::new(),
            addresses: None,
        }
    }

    /// Whether a record has been written since the last batch.
    pub(crate) fn has_news(&self) -> bool {
        let has_news = |entry: &Entry| entry.is_finished || entry.claim.written_len() > entry.taken_len;
        !self.late_ends.is_empty() || self.chunks.values().any(has_news)
    }

    pub(crate) fn take(&mut self, wants_every_thread: bool) -> Batch {
        let (stamp, threads) = (clock::now(), mem::take(&mut self.threads_with_finished_chunks));
        let has_every_thread = wants_every_thread || self.chunks.len() <= CHUNKS_THAT_ARE_FEW;
        let of_thread = |thread| self.by_thread.range((thread, ChunkId::default())..(thread + 1, ChunkId::default()));
        let keys: Vec<_> = if has_every_thread {
            self.by_thread.iter().copied().collect()
        } else {
            threads.into_iter().flat_map(of_thread).copied().collect()
        };
        let mut chunks = Vec::with_capacity(keys.len());
        for key @ (_, id) in keys {
            let Some(entry) = self.chunks.get_mut(&id) else { continue };
            let written = entry.claim.written();
            entry.taken_len = written.len();
            chunks.push((written, entry.is_finished));
            if entry.is_finished {
                self.chunks.remove(&id);
                self.by_thread.remove(&key);
            }
        }
        self.finished_bytes = 0;
        let unwritten_from = self.addresses.as_ref().map_or(Address::default(), |addresses| addresses.end);
        Batch {
            chunks,
            late_ends: mem::take(&mut self.late_ends),
            stamp,
            unwritten_from: has_every_thread.then_some(unwritten_from),
            entered_bytes: self.entered_bytes,
        }
    }
}

impl Consumer for Backlog {
    fn losses(&mut self) -> &mut Losses {
        &mut self.losses
    }

    fn room(&self) -> usize {
        self.room
    }

    fn enter(&mut self, chunk: &Claim, _: &mut Others<'_>) {
        self.chunks.insert(chunk.id(), Entry { claim: chunk.clone(), is_finished: false, taken_len: 0 });
        self.by_thread.insert((chunk.thread_number(), chunk.id()));
        self.entered_bytes += Chunk::cost(chunk.words.len()) as u64;
        self.addresses.get_or_insert(chunk.id().0..chunk.id().0).end = chunk.address_of(chunk.words.len());
    }

    fn end(&mut self, span: Address, stamp: u64, ender: Option<&Arc<Identity>>) -> Option<&Claim> {
        if let Some((_, entry)) = self.chunks.range(..=ChunkId(span)).next_back()
            && let Some(at) = entry.claim.index_of(span)
        {
            entry.claim.fill_end(at, stamp, ender);
        } else if self.addresses.as_ref().is_some_and(|addresses| addresses.contains(&span)) {
            self.late_ends.push((span, stamp));
        }
        None
    }

    fn reader(&self) -> Option<Arc<dyn Reader>> {
        Some(Arc::clone(&self.reader))
    }

    fn retire(&mut self, id: ChunkId, _: Option<&Arc<Scan>>) {
        if let Some(entry) = self.chunks.get_mut(&id) {
            entry.is_finished = true;
            self.finished_bytes += Chunk::cost(entry.claim.words.len()) + ENTRY_BYTES;
            self.threads_with_finished_chunks.insert(entry.claim.thread_number());
        }
    }

    fn replace(&mut self, original: &Claim, copy: &Claim) {
        if let Some(entry) = self.chunks.get_mut(&original.id()) {
            entry.claim.replace(original, copy);
        }
    }
}
