//! Says which spans are open right now, for an allocation that may outlive them in a ring.
//!
//! The hot path keeps no stack of spans, and does not start to for this. A span is open while the second word of its
//! record is 0, so a thread's [`Nesting`] reads the records that have been written since it last looked. It looks when
//! it is asked, and before a chunk is left behind. The end of a span in an earlier chunk takes the slow path, which
//! tells it.

use std::borrow::Cow;
use std::cell::Cell;
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tracewright_process::internal::Rank;
use tracewright_record::internal::{Record, RecordReader, split_ended_span};

use super::chunk::{Chunk, Position};
use super::current::Busy;
use super::outlet::Outlet;
use super::site::Site;
use super::text::prefix;
use crate::sync::{Lock, per_thread, shared};

/// Deeper spans are left out, so that forgotten guards cannot fill the memory.
const MAX_DEPTH: usize = 64;
const MAX_NAME_BYTES: usize = 256;
/// Among more threads with spans, looking for the only one with an open span takes too long and seldom succeeds.
const MAX_THREADS_TO_SEARCH: usize = 256;

static IS_FOLLOWED: AtomicBool = AtomicBool::new(false);

shared! {
    /// Only its holder locks another thread's stack, so none is locked by a second thread during a `fork`.
    static THREADS: Lock<Vec<Arc<Mutex<Stack>>>> = Lock::reset_in_child(Rank::Pool, Vec::new(), |threads| {
        mem::forget(mem::take(threads));
        let _ = HAS_STACK.try_with(|has_stack| has_stack.set(false));
    });
}

per_thread! {
    /// Whether the thread is in that list. It spares a thread without spans the setting up of its writer, which an
    /// allocator should not cause.
    static HAS_STACK: Cell<bool> = Cell::new(false);
}

/// A span that has begun and has not ended.
#[derive(Debug)]
pub struct OpenSpan {
    /// It is borrowed if it is in the program's source, so that there are only so many of its kind.
    pub name: Cow<'static, str>,
    position: Position,
    begin: u64,
}

/// From now on, threads keep track of their open spans. Call it before a recording starts.
pub fn follow_open_spans() {
    IS_FOLLOWED.store(true, Relaxed);
}

pub(super) fn is_followed() -> bool {
    IS_FOLLOWED.load(Relaxed)
}

/// Whether the calling thread has had a span since open spans were first followed.
pub(super) fn has_stack() -> Option<bool> {
    HAS_STACK.try_with(Cell::get).ok()
}

/// Passes on the open spans of the only thread that has any.
pub(super) fn with_only_open_spans<R>(action: impl FnOnce(&[OpenSpan]) -> R) -> Option<R> {
    let _busy = Busy::enter()?;
    let threads = THREADS.lock().filter(|threads| threads.len() <= MAX_THREADS_TO_SEARCH)?;
    let mut in_spans = threads.iter().map(|stack| up_to_date(stack)).filter(|stack| !stack.open.is_empty());
    in_spans.next().filter(|_| in_spans.next().is_none()).map(|only| action(&only.open))
}

/// One thread's part. It is empty unless open spans are followed.
pub(super) struct Nesting(Option<Arc<Mutex<Stack>>>);

impl Nesting {
    pub(super) const NEW: Self = Self(None);

    /// Call this when the thread's chunks have changed, before any of the old ones is retired.
    pub(super) fn follow(&mut self, outlets: &[Outlet]) {
        if is_followed() && !outlets.is_empty() && HAS_STACK.try_with(Cell::get).is_ok_and(|has_stack| !has_stack) {
            let stack = self.0.get_or_insert_default();
            THREADS.lock().into_iter().for_each(|mut threads| threads.push(Arc::clone(stack)));
            let _ = HAS_STACK.try_with(|has_stack| has_stack.set(true));
        }
        let Some(mut stack) = self.0.as_deref().map(up_to_date) else { return };
        let chunks = || outlets.iter().filter_map(|outlet| outlet.chunk.as_ref());
        stack.chunks.retain(|(known, _)| chunks().any(|chunk| Arc::ptr_eq(chunk, known)));
        for chunk in chunks() {
            if !stack.chunks.iter().any(|(known, _)| Arc::ptr_eq(chunk, known)) {
                stack.chunks.push((Arc::clone(chunk), chunk.first_index()));
            }
        }
    }

    pub(super) fn with_open_spans<R>(&self, action: impl FnOnce(&[OpenSpan]) -> R) -> Option<R> {
        Some(action(&up_to_date(self.0.as_ref()?).open))
    }

    /// Call this for each end that takes the slow path.
    pub(super) fn end(&self, position: Position) {
        self.0.as_deref().inspect(|stack| up_to_date(stack).open.retain(|span| span.position != position));
    }
}

impl Drop for Nesting {
    fn drop(&mut self) {
        if let Some(own) = &self.0
            && let Some(mut threads) = THREADS.lock()
        {
            threads.retain(|stack| !Arc::ptr_eq(stack, own));
        }
    }
}

#[derive(Default)]
struct Stack {
    /// The chunks that the thread is writing, each with the index of its first record that has not been read.
    chunks: Vec<(Arc<Chunk>, usize)>,
    open: Vec<OpenSpan>,
}

fn up_to_date(stack: &Mutex<Stack>) -> MutexGuard<'_, Stack> {
    let mut guard = stack.lock().unwrap_or_else(PoisonError::into_inner);
    let Stack { chunks, open } = &mut *guard;
    for (chunk, unread) in chunks.iter_mut() {
        open.retain(|span| chunk.index_of(span.position.address()).is_none_or(|at| is_open(chunk, at)));
        *unread = add_open_spans(chunk, *unread, open);
    }
    if chunks.len() > 1 {
        open.sort_by_key(|span| span.begin);
    }
    guard
}

/// A chunk whose recordings have all stopped may have given its memory back, and then reads as zeros.
fn is_open(chunk: &Chunk, at: usize) -> bool {
    chunk.is_open_at(at) && chunk.words[at].load(Relaxed) != 0
}

/// Reads the records from index `from` on, and returns the index after them.
fn add_open_spans(chunk: &Chunk, from: usize, open: &mut Vec<OpenSpan>) -> usize {
    let words = &chunk.words[..chunk.len.load(Acquire)];
    let mut rest = words.get(from..).unwrap_or_default();
    loop {
        while let Some((_, after)) = split_ended_span(rest) {
            rest = after;
        }
        let Some(record) = Record::at(words, words.len() - rest.len()) else { return words.len() };
        rest = &rest[record.words.len()..];
        if record.head.kind().nests() && is_open(chunk, record.at) && open.len() < MAX_DEPTH {
            let own_name =
                || prefix(RecordReader::default().name(&record).unwrap_or_default(), MAX_NAME_BYTES).to_owned().into();
            open.push(OpenSpan {
                name: Site::with_id(record.head.site()).and_then(|site| site.name).map_or_else(own_name, Cow::Borrowed),
                position: Position(chunk.word_zero.0 + record.at as u64),
                begin: chunk.base + record.head.offset(),
            });
        }
    }
}
