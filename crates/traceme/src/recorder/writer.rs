//! The calling thread's side of the recorder: the hot path and its way out.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::chunk::{Chunk, FULL_WORDS, MIN_WORDS, Position};
use super::losses::{Losses, STRAYS};
use super::thread::Thread;
use super::{gate, hub, memory};
use crate::filter::Filter;
use crate::record::{Head, Kind, NO_SITE, OFFSET_BITS, body_words, write_body};
use crate::site::Site;
use crate::sync::per_thread;
use crate::{Value, clock};

/// A chunk's base lies this far in the past, so that a core whose counter is
/// slightly behind does not need a new chunk.
const BASE_SLACK: u64 = 1 << 32;

per_thread! {
    static WRITER: RefCell<Writer> = RefCell::new(Writer { chunk: None, thread: None, starved: None });
}

/// One record to be written.
#[derive(Clone, Copy)]
pub(crate) struct Draft<'a> {
    pub(crate) kind: Kind,
    pub(crate) source: Source,
    pub(crate) values: &'a [Value<'a>],
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Site(&'static Site),
    /// The values start with this level and the name.
    Level(u8),
    /// An amendment of the record at this position.
    Amends(Position),
}

impl Draft<'_> {
    #[inline(always)]
    fn words(&self) -> usize {
        self.kind.fixed_words() + body_words(self.values)
    }

    fn filter(&self) -> Filter {
        match self.source {
            Source::Site(site) => site.filter,
            Source::Level(level) => Filter::of_span(level, 0),
            Source::Amends(_) => Filter::of_span(1, 0),
        }
    }
}

/// Writes a record, or counts it as lost and returns [`Position::NONE`].
#[inline(always)]
pub(crate) fn write(draft: Draft<'_>) -> Position {
    let written = with_chunk(
        #[inline(always)]
        |chunk| append(chunk, draft),
    );
    match written {
        Some(position) => position,
        // The parts go separately, so that the hot path need not build the whole in memory.
        None => write_in_new_chunk(draft.kind, draft.source, draft.values),
    }
}

/// Ends a span, which stays on the thread that began it.
#[inline(always)]
pub(crate) fn end(position: Position, stamp: u64) {
    if end_in_own_chunk(position, stamp).is_none() {
        end_through_hub(position, stamp, None);
    }
}

/// Ends an activity, which moves it to this thread.
pub(crate) fn end_activity(position: Position) {
    let stamp = clock::now();
    if end_in_own_chunk(position, stamp).is_none() && crate::is_active(1) {
        end_through_hub(position, stamp, with_writer(Writer::thread).as_ref());
    }
}

#[inline(always)]
fn end_in_own_chunk(position: Position, stamp: u64) -> Option<()> {
    with_chunk(
        #[inline(always)]
        |chunk| {
            chunk.words.get(chunk.index_of(position)?)?.store(stamp, Relaxed);
            Some(())
        },
    )
}

#[cold]
fn end_through_hub(position: Position, stamp: u64, ender: Option<&Arc<Thread>>) {
    if crate::is_active(1)
        && let Some(mut hub) = hub::lock()
    {
        hub.end(position, stamp, ender);
    }
}

#[inline(always)]
fn with_chunk<R>(action: impl FnOnce(&Chunk) -> Option<R>) -> Option<R> {
    WRITER
        .try_with(
            #[inline(always)]
            |writer| action(writer.try_borrow().ok()?.chunk.as_deref()?),
        )
        .ok()?
}

/// `None` once the thread's storage is gone, or when an instrumented allocator
/// calls back in.
fn with_writer<R>(action: impl FnOnce(&mut Writer) -> R) -> Option<R> {
    WRITER.try_with(|writer| Some(action(&mut *writer.try_borrow_mut().ok()?))).ok()?
}

/// `None` if the record cannot go in this chunk, or its site has no id yet.
#[inline(always)]
fn append(chunk: &Chunk, draft: Draft<'_>) -> Option<Position> {
    let site = match draft.source {
        Source::Site(site) => Some(site.id()).filter(|&id| id != NO_SITE)?,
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
    chunk: Option<Arc<Chunk>>,
    thread: Option<Arc<Thread>>,
    starved: Option<Starved>,
}

/// A refusal, remembered so that a full budget does not send every span to the lock.
struct Starved {
    epoch: u64,
    /// Records of this size or more have no chance.
    words: usize,
    losses: Vec<Arc<Losses>>,
}

impl Writer {
    fn thread(&mut self) -> Arc<Thread> {
        Arc::clone(self.thread.get_or_insert_with(|| Arc::new(Thread::current())))
    }

    /// `None` if the record was neither written nor counted.
    fn write(&mut self, draft: Draft<'_>) -> Option<Position> {
        if let Source::Site(site) = draft.source
            && site.id() == NO_SITE
        {
            hub::lock()?.register(site)?;
        }
        // It goes round again only if a recording starts or stops, the clock
        // jumps or another thread takes the room, while the chunk is being made.
        for _ in 0..8 {
            if let Some(position) = self.chunk.as_deref().and_then(|chunk| append(chunk, draft)) {
                return Some(position);
            }
            if let Some(starved) = &self.starved
                && starved.epoch == gate::epoch()
                && starved.words <= draft.words()
            {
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
        let (words, recycled) = {
            let mut hub = hub::lock()?;
            let affordable = hub.room().saturating_sub(Chunk::cost(0, &thread)) / 8;
            if affordable < needed {
                self.starved = Some(Starved { epoch: gate::epoch(), words: affordable + 1, losses: hub.losses() });
                return Some(());
            }
            let words = self.next_chunk_words().max(needed).min(affordable);
            (words, hub.pool.take(words))
        };
        let buffer = recycled.or_else(|| memory::allocate(words))?;

        let mut hub = hub::lock()?;
        if let Some(chunk) = hub.admit(buffer, clock::now().saturating_sub(BASE_SLACK), thread)
            && let Some(finished) = self.chunk.replace(chunk)
        {
            hub.retire(finished);
        }
        Some(())
    }

    /// Twice what the last chunk came to hold, so a quiet thread's chunks stay small.
    fn next_chunk_words(&self) -> usize {
        let current = self.chunk.as_ref().filter(|chunk| chunk.epoch == gate::epoch());
        let used = current.map_or(0, |chunk| chunk.len.load(Relaxed));
        (2 * used).next_power_of_two().clamp(MIN_WORDS, FULL_WORDS)
    }
}

// Loom tears its statics down before the main thread's storage.
#[cfg(not(tracewright_loom))]
impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(chunk) = self.chunk.take()
            && let Some(mut hub) = hub::lock()
        {
            hub.retire(chunk);
        }
    }
}
