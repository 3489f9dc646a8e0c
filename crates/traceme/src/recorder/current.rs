//! The hot path: writing into the chunk that this thread has now.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::chunk::{Chunk, Position};
use super::draft::{Draft, Source};
use super::gate;
use crate::clock;
use crate::record::{Head, Kind, NO_SITE, OFFSET_BITS, write_body};
use crate::sync::per_thread;

per_thread! {
    /// Null, or the chunk that an `OwnChunk` on this thread holds. Having no
    /// destructor and no borrow flag, it is read with a single load.
    static CURRENT: Cell<*const Chunk> = Cell::new(ptr::null());
}

/// Keeps the current chunk alive. It stays on the thread whose `CURRENT` it sets.
pub(super) struct OwnChunk(Option<Arc<Chunk>>, PhantomData<*const ()>);

impl OwnChunk {
    pub(super) const NONE: Self = Self(None, PhantomData);

    pub(super) fn get(&self) -> Option<&Chunk> {
        self.0.as_deref()
    }

    /// Returns the old chunk, which is no longer current.
    pub(super) fn replace(&mut self, chunk: Option<Arc<Chunk>>) -> Option<Arc<Chunk>> {
        let _ = CURRENT.try_with(|current| current.set(chunk.as_ref().map_or(ptr::null(), Arc::as_ptr)));
        std::mem::replace(&mut self.0, chunk)
    }
}

impl Drop for OwnChunk {
    fn drop(&mut self) {
        self.replace(None);
    }
}

/// `None` if the record cannot go in the current chunk, or its site has no id yet.
#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn append(draft: Draft<'_>) -> Option<Position> {
    // SAFETY: `OwnChunk` repoints `CURRENT` before it lets a chunk go, so the
    // chunk is alive now. Only this thread can do that, and `append_to` does not:
    // it calls no user's code and allocates nothing.
    append_to(unsafe { CURRENT.try_with(Cell::get).ok()?.as_ref() }?, draft)
}

/// `None` if the hub must hear of it: the span did not begin in the current chunk, or may be slow.
#[inline(always)]
#[allow(unsafe_code)]
pub(super) fn end(position: Position, stamp: u64) -> Option<()> {
    // SAFETY: as in `append`; the reference is used for a store and a few loads.
    let chunk = unsafe { CURRENT.try_with(Cell::get).ok()?.as_ref() }?;
    let index = chunk.index_of(position)?;
    chunk.words.get(index)?.store(stamp, Release);
    (stamp <= chunk.calm_until || chunk.ticks_since_begin(index.wrapping_sub(1), stamp) <= chunk.least_limit)
        .then_some(())
}

#[inline(always)]
fn append_to(chunk: &Chunk, draft: Draft<'_>) -> Option<Position> {
    let site = match draft.source {
        Source::Site(site) => Some(site.id()).filter(|&id| id != NO_SITE)?,
        Source::Registered { id, .. } => id,
        Source::Level(_) | Source::Amends(_) => NO_SITE,
    };
    if chunk.epoch != gate::epoch() {
        return None;
    }
    let (start, fixed) = (chunk.len.load(Relaxed), draft.kind.fixed_words());
    let end = start + draft.words();
    let record = chunk.words.get(start..end)?;
    let has_body = !draft.values.is_empty();
    if has_body {
        write_body(&record[fixed..], draft.values);
    }

    let (offset, second_word) = if let Source::Amends(target) = draft.source {
        chunk.amends.store(true, Relaxed);
        (0, target.0)
    } else {
        // Last, so that the span does not include the cost of its arguments.
        let stamp = clock::now();
        (stamp.wrapping_sub(chunk.base), if draft.kind == Kind::Instant { stamp } else { 0 })
    };
    if offset >> OFFSET_BITS != 0 {
        return None;
    }
    record[0].store(Head::new(draft.kind, has_body, site, offset).0, Relaxed);
    record[1].store(second_word, Relaxed);
    if draft.kind == Kind::Activity {
        record[2].store(0, Relaxed);
    }
    chunk.len.store(end, Release);
    Some(Position(chunk.origin + start as u64 + 1))
}
