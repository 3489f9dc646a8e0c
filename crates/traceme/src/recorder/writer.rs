//! The calling thread's side of the recorder: what happens when its
//! [current](super::current) chunk will not do.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::chunk::{Chunk, FULL_WORDS, MIN_WORDS, Position};
use super::current::{self, OwnChunk};
use super::draft::{Draft, Source};
use super::losses::{Losses, STRAYS};
use super::memory::Reserve;
use super::thread::Thread;
use super::{gate, hub};
use crate::record::{Kind, NO_SITE};
use crate::sync::per_thread;
use crate::{Value, clock};

/// A ring gets room back, so a thread that it refused asks again after this many records.
const RING_RETRY: u64 = 64;

per_thread! {
    static WRITER: RefCell<Writer> = RefCell::new(Writer { chunk: OwnChunk::NONE, reserve: Reserve::NONE, thread: None, starved: None, is_muted: false });
}

/// Writes a record, or counts it as lost and returns [`Position::NONE`].
#[inline(always)]
pub(crate) fn write(draft: Draft<'_>) -> Position {
    match current::append(draft) {
        Some(position) => position,
        // The parts go separately, so that the hot path need not build the whole in memory.
        None => write_in_new_chunk(draft.kind, draft.source, draft.values),
    }
}

/// Adds pairs of key and value to the record at `position`.
pub(crate) fn amend(position: Position, pairs: &[Value<'_>]) {
    write(Draft { kind: Kind::Amendment, source: Source::Amends(position), values: pairs });
}

/// Ends a span, which stays on the thread that began it.
#[inline(always)]
pub(crate) fn end(position: Position, stamp: u64) {
    if current::end(position, stamp).is_none() {
        end_through_hub(position, stamp, None);
    }
}

/// Ends an activity, which moves it to this thread.
pub(crate) fn end_activity(position: Position) {
    let stamp = clock::now();
    if current::end(position, stamp).is_none() && crate::is_active(1) {
        end_through_hub(position, stamp, with_writer(Writer::thread).as_ref());
    }
}

/// Leaves a new thread out of every recording. It is for Tracewright's own.
pub fn mute_thread() {
    with_writer(|writer| writer.is_muted = true);
}

#[cold]
fn end_through_hub(position: Position, stamp: u64, ender: Option<&Arc<Thread>>) {
    if crate::is_active(1)
        && let Some(mut hub) = hub::lock()
    {
        hub.end(position, stamp, ender);
    }
}

/// `None` once the thread's storage is gone, or when an instrumented allocator
/// calls back in.
fn with_writer<R>(action: impl FnOnce(&mut Writer) -> R) -> Option<R> {
    WRITER.try_with(|writer| Some(action(&mut *writer.try_borrow_mut().ok()?))).ok()?
}

#[cold]
#[inline(never)]
fn write_in_new_chunk(kind: Kind, source: Source, values: &[Value<'_>]) -> Position {
    let draft = Draft { kind, source, values };
    with_writer(|writer| writer.write(draft)).flatten().unwrap_or_else(|| {
        STRAYS.count(kind, draft.filter(), 0);
        Position::NONE
    })
}

struct Writer {
    chunk: OwnChunk,
    reserve: Reserve,
    thread: Option<Arc<Thread>>,
    starved: Option<Starved>,
    is_muted: bool,
}

/// A refusal, remembered so that a full budget does not send every span to the lock.
struct Starved {
    epoch: u64,
    /// Records of this size or more have no chance.
    words: usize,
    records_until_retry: u64,
    losses: Vec<Arc<Losses>>,
}

impl Writer {
    fn thread(&mut self) -> Arc<Thread> {
        Arc::clone(self.thread.get_or_insert_with(|| Arc::new(Thread::current())))
    }

    /// `None` if the record was neither written nor counted.
    fn write(&mut self, draft: Draft<'_>) -> Option<Position> {
        if self.is_muted {
            return Some(Position::NONE);
        }
        if let Source::Site(site) = draft.source
            && site.id() == NO_SITE
        {
            hub::lock()?.register(site)?;
        }
        // It goes round again only if a recording starts or stops, the clock
        // jumps or another thread takes the room, while the chunk is being made.
        for _ in 0..8 {
            if let Some(position) = current::append(draft) {
                return Some(position);
            }
            if let Some(starved) = &mut self.starved
                && starved.epoch == gate::epoch()
                && starved.words <= draft.words()
                && starved.records_until_retry > 0
            {
                starved.records_until_retry -= 1;
                let thread_number = self.thread.as_ref().map_or(0, |thread| thread.number());
                for losses in &starved.losses {
                    losses.count(draft.kind, draft.filter(), thread_number);
                }
                return Some(Position::NONE);
            }
            self.replace_chunk(draft.words())?;
        }
        None
    }

    /// Gets a chunk with room for `needed` words, or learns that there is none to be had.
    fn replace_chunk(&mut self, needed: usize) -> Option<()> {
        let thread = self.thread();
        thread.note_system_id();
        let (words, recycled) = {
            let mut hub = hub::lock()?;
            let affordable = hub.room().saturating_sub(Chunk::cost(0, &thread)) / 8;
            let fair = hub.fair_chunk_words();
            if affordable < needed {
                let (words, records_until_retry) = (affordable + 1, if fair.is_some() { RING_RETRY } else { u64::MAX });
                self.starved = Some(Starved { epoch: gate::epoch(), words, records_until_retry, losses: hub.losses() });
                return Some(());
            }
            let most = fair.map_or(FULL_WORDS, |words| 1 << words.max(MIN_WORDS).ilog2());
            let words = self.next_chunk_words().min(most).max(needed).min(affordable);
            (words, hub.pool.take(words))
        };
        let buffer = recycled.or_else(|| self.reserve.allocate(words))?;

        let admitted = hub::lock()?.admit(buffer, clock::now(), thread);
        if let Some(chunk) = admitted {
            self.starved = None;
            self.chunk.replace(Some(chunk)).into_iter().for_each(hub::retire);
        }
        Some(())
    }

    /// Twice what the last chunk came to hold, so a quiet thread's chunks stay small.
    fn next_chunk_words(&self) -> usize {
        let current = self.chunk.get().filter(|chunk| chunk.epoch == gate::epoch());
        let used = current.map_or(0, |chunk| chunk.len.load(Relaxed));
        (2 * used).next_power_of_two().clamp(MIN_WORDS, FULL_WORDS)
    }
}

// Loom tears its statics down before the main thread's storage.
#[cfg(not(tracewright_loom))]
impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(thread) = &self.thread {
            thread.note_exit();
        }
        if let Some(chunk) = self.chunk.replace(None) {
            hub::retire(chunk);
        }
    }
}
