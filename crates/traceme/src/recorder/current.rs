//! The hot path: writing into the chunk that this thread has now.
//!
//! A signal handler or an allocator may record a span while its thread is halfway through another. So a
//! thread is marked [`Busy`] while it is inside the recorder, and a span that finds the mark is counted as lost.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::compiler_fence;

use tracewright_process::internal::prefetch;
use tracewright_record::internal::{Body, Head, Header, Kind, OFFSET_BITS};

use super::chunk::{Chunk, PREFETCH_WORDS, Position};
use super::draft::{Draft, Source};
use super::gate;
use super::stream::Topic;
use crate::clock::{self, Clock};
use crate::sync::per_thread;

struct Current {
    /// Null, or the chunk that a [`HotChunk`] on this thread holds.
    chunk: Cell<*const Chunk>,
    /// That chunk if the clock is the CPU's counter, and otherwise null. Reading the system's clock is a call, around
    /// which every span would have to save its registers, so the quickest path tests this in place of the clock.
    chunk_by_counter: Cell<*const Chunk>,
    is_busy: Cell<bool>,
}

per_thread! {
    /// Having no destructor and no borrow flag, it is read with a single load.
    static CURRENT: Current = Current {
        chunk: Cell::new(ptr::null()),
        chunk_by_counter: Cell::new(ptr::null()),
        is_busy: Cell::new(false),
    };
}

/// Proof that this thread has come into the recorder once, and not again on top of that.
pub(super) struct Busy(PhantomData<*const ()>);

impl Busy {
    /// A handler that runs between the test and the store has left again before this goes on.
    #[inline(always)]
    pub(super) fn enter() -> Option<Self> {
        let was_idle = CURRENT.try_with(|current| !current.is_busy.replace(true)).ok()?;
        compiler_fence(SeqCst);
        was_idle.then(|| Self(PhantomData))
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    fn hot_chunk(&self, clock: Clock) -> Option<&Chunk> {
        let pointer = |current: &Current| match clock {
            Clock::Counter => current.chunk_by_counter.get(),
            Clock::Selected => current.chunk.get(),
        };
        // SAFETY: `HotChunk` repoints `CURRENT` before it lets a chunk go. That happens only on this thread,
        // either under an exclusive borrow of its one `Busy`, or in its destructors.
        unsafe { CURRENT.try_with(pointer).ok()?.as_ref() }
    }
}

impl Drop for Busy {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        let _ = CURRENT.try_with(|current| current.is_busy.set(false));
    }
}

/// Keeps alive the chunk that the hot path writes in. It stays on the thread whose `CURRENT` it sets.
pub(super) struct HotChunk(Option<Arc<Chunk>>, PhantomData<*const ()>);

impl HotChunk {
    pub(super) const NONE: Self = Self(None, PhantomData);

    pub(super) fn set(&mut self, chunk: Option<&Arc<Chunk>>, _: &mut Busy) {
        if self.0.as_ref().map(Arc::as_ptr) != chunk.map(Arc::as_ptr) {
            point_at(chunk.map_or(ptr::null(), Arc::as_ptr));
            self.0 = chunk.cloned();
        }
    }
}

impl Drop for HotChunk {
    fn drop(&mut self) {
        point_at(ptr::null());
    }
}

fn point_at(chunk: *const Chunk) {
    let _ = CURRENT.try_with(|current| {
        current.chunk.set(chunk);
        current.chunk_by_counter.set(if clock::is_counter() { chunk } else { ptr::null() });
    });
    compiler_fence(SeqCst);
}

/// `None` if the record cannot go in the hot chunk.
#[inline(always)]
pub(super) fn append<B: Body + ?Sized>(draft: &Draft<'_, B>, clock: Clock) -> Option<Position> {
    let busy = Busy::enter()?;
    let chunk = busy.hot_chunk(clock)?;
    let belongs = match (draft.topic(), draft.source) {
        (Topic::Devices, _) => false,
        _ if !gate::is_split(chunk.epoch) => true,
        (_, Source::Amends(target, _)) => target.stream() == chunk.word_zero.stream(),
        (topic, _) => topic == chunk.topic,
    };
    if belongs { append_to(chunk, draft, clock) } else { None }
}

pub(super) enum Ending {
    Done,
    /// The span has this end, and its chunk is old enough for it to be long.
    MayBeLong(u64),
}

/// Ends a span now. `None` unless the clock is the counter and the span began in the hot chunk.
#[inline(always)]
pub(super) fn end_by_counter(position: Position) -> Option<Ending> {
    let busy = Busy::enter()?;
    let chunk = busy.hot_chunk(Clock::Counter)?;
    let end = chunk.words.get(usize::try_from(position.0.wrapping_sub(chunk.word_zero.0).wrapping_add(1)).ok()?)?;
    let stamp = Clock::Counter.now();
    end.store(stamp, Release);
    Some(if stamp <= chunk.calm_until { Ending::Done } else { Ending::MayBeLong(stamp) })
}

/// `None` if the span did not begin in the hot chunk, or may be long.
#[inline(always)]
pub(super) fn end(position: Position, stamp: u64) -> Option<()> {
    end_in(Busy::enter()?.hot_chunk(Clock::Selected)?, position, stamp)
}

/// `None` if the hub must hear of it: the span did not begin in this chunk, or may be long.
#[inline(always)]
pub(super) fn end_in(chunk: &Chunk, position: Position, stamp: u64) -> Option<()> {
    let at = usize::try_from(position.0.wrapping_sub(chunk.word_zero.0)).ok()?;
    chunk.words.get(at..)?.get(1)?.store(stamp, Release);
    (stamp <= chunk.calm_until || chunk.ticks_since_begin(at, stamp) <= chunk.long_ticks).then_some(())
}

/// `None` if the chunk is full or stale, or the record's site has no id yet.
#[inline(always)]
pub(super) fn append_to<B: Body + ?Sized>(chunk: &Chunk, draft: &Draft<'_, B>, clock: Clock) -> Option<Position> {
    let site = draft.site_id()?;
    if !gate::is_current(chunk.epoch) {
        return None;
    }
    // A chunk is far shorter than a `u32` can say, and knowing that spares the compiler a test for overflow.
    let start = chunk.len.load(Relaxed) as u32 as usize;
    let end = start + draft.words();
    let words = &*chunk.words;
    let record = words.get(start..end)?;
    prefetch(record.as_ptr().wrapping_add(PREFETCH_WORDS));
    let has_body = draft.body_words > 0;
    if has_body {
        draft.body.write(&record[draft.kind.fixed_words()..]);
    }

    let (offset, second_word) = match draft.source {
        Source::Amends(target, _) => (0, target.address().0),
        _ => {
            // Last, so that the span does not include the cost of its arguments.
            let stamp = clock.now();
            (stamp.wrapping_sub(chunk.base), if draft.kind == Kind::Instant { stamp } else { 0 })
        }
    };
    if offset >> OFFSET_BITS != 0 {
        return None;
    }
    record[0].store(Head::new(draft.kind, has_body, site, offset).0, Relaxed);
    record[1].store(second_word, Relaxed);
    match draft.kind {
        Kind::Activity => record[2].store(0, Relaxed),
        Kind::Amendment | Kind::Note => Header::mark_for_search(words),
        _ => {}
    }
    // This is `Chunk::publish`, without its loading the words again.
    Header::publish_len(words, end);
    chunk.len.store(end, Release);
    Some(Position(chunk.word_zero.0 + start as u64))
}
