//! Says which spans are open right now, for an allocation that may outlive their records.
//!
//! The hot path keeps no stack of spans, and does not start to for this. A span is open while the second word of its
//! record is 0, so [`Nesting`] takes the open spans from the scan of each finished chunk. When it is asked,
//! it scans what has been written since. The end of a span in an earlier chunk takes the slow path, which tells it.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use tracewright_process::internal::{Lock, LockRank, locked};
use tracewright_record::internal::{Address, Record, RecordReader, prefix};
use tracewright_traceme::internal::{Chunk, Follower, Scan, Site, unless_busy};

/// Deeper spans are left out, so that forgotten guards cannot fill the memory.
const MAX_DEPTH: usize = 64;
const MAX_NAME_BYTES: usize = 256;
/// Among more threads with spans, looking for the only one with an open span takes too long and seldom succeeds.
const MAX_THREADS_TO_SEARCH: usize = 256;

/// Only its holder locks another thread's stack, so none is locked by a second thread during a `fork`.
static THREADS: Lock<Vec<Arc<Mutex<Stack>>>> = Lock::reset_in_child(LockRank::Pool, Vec::new(), |threads| {
    mem::forget(mem::take(threads));
    // The forking thread's spans stay open in the child.
    IS_LISTED.set(false);
});

thread_local! {
    /// `None` until the thread has a span. It has no destructor, which an allocator could not register.
    static OWN: ManuallyDrop<RefCell<Option<Arc<Mutex<Stack>>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
    /// Whether the thread's stack is among [`THREADS`].
    static IS_LISTED: Cell<bool> = const { Cell::new(false) };
}

/// A span that has begun and has not ended.
#[derive(Debug)]
pub(crate) struct Enclosing {
    /// The name is borrowed if it is in the program's source, so that there are only so many of its kind.
    pub(crate) name: Cow<'static, str>,
    address: Address,
    begin: u64,
}

/// Passes the calling thread's open spans to `action`, outermost first. A thread that has never had a span gets those
/// of the only thread that has any open, along with `true`. `None` if they are not known.
pub(crate) fn with_open_spans<R>(action: impl FnOnce(&[Enclosing], bool) -> R) -> Option<R> {
    unless_busy(|| {
        if IS_LISTED.get() {
            return with_own(|stack| action(&up_to_date(stack).open, false));
        }
        let threads = THREADS.lock().filter(|threads| threads.len() <= MAX_THREADS_TO_SEARCH)?;
        let mut in_spans = threads.iter().map(|stack| up_to_date(stack)).filter(|stack| !stack.open.is_empty());
        let only = in_spans.next()?;
        in_spans.next().is_none().then(|| action(&only.open, true))
    })
}

fn with_own<R>(action: impl FnOnce(&Mutex<Stack>) -> R) -> Option<R> {
    OWN.with(|own| own.borrow().as_deref().map(action))
}

/// Keeps each thread's stack of open spans.
pub(crate) struct Nesting;

impl Follower for Nesting {
    fn begin(&self, chunk: &Arc<Chunk>) {
        let stack = OWN.with(|own| Arc::clone(own.borrow_mut().get_or_insert_default()));
        locked(&stack).chunks.push((Arc::clone(chunk), chunk.first_index()));
        if !IS_LISTED.replace(true)
            && let Some(mut threads) = THREADS.lock()
        {
            threads.push(stack);
        }
    }

    fn finish(&self, chunk: &Arc<Chunk>, scan: &Scan) {
        with_own(|stack| {
            let mut stack = locked(stack);
            if let Some(index) = stack.chunks.iter().position(|(known, _)| Arc::ptr_eq(known, chunk)) {
                let (_, unread) = stack.chunks.remove(index);
                take_in(chunk, scan, unread, &mut stack.open);
            }
        });
    }

    fn end(&self, span: Address) {
        with_own(|stack| up_to_date(stack).open.retain(|open| open.address != span));
    }

    fn exit(&self) {
        IS_LISTED.set(false);
        if let Some(own) = OWN.with(|own| own.take())
            && let Some(mut threads) = THREADS.lock()
        {
            threads.retain(|stack| !Arc::ptr_eq(stack, &own));
        }
    }
}

#[derive(Default)]
struct Stack {
    /// The chunks that the thread is writing, each with the index of its first record that has not been read.
    chunks: Vec<(Arc<Chunk>, usize)>,
    open: Vec<Enclosing>,
}

fn up_to_date(stack: &Mutex<Stack>) -> MutexGuard<'_, Stack> {
    let mut guard = locked(stack);
    let Stack { chunks, open } = &mut *guard;
    for (chunk, unread) in chunks {
        if *unread == chunk.written_len() {
            drop_ended(chunk, open);
        } else {
            let scan = Scan::of(chunk, *unread);
            take_in(chunk, &scan, mem::replace(unread, scan.len), open);
        }
    }
    guard
}

/// Drops the chunk's spans that have ended from `open`, and adds those that `scan` has from index `unread` on.
fn take_in(chunk: &Chunk, scan: &Scan, unread: usize, open: &mut Vec<Enclosing>) {
    drop_ended(chunk, open);
    let new = scan.open.iter().filter(|event| event.kind.nests() && event.words.start >= unread);
    let room = MAX_DEPTH.saturating_sub(open.len());
    for record in new.filter_map(|event| Record::at(&chunk.words[..event.words.end], event.words.start)).take(room) {
        let own_name =
            || prefix(RecordReader::default().name(&record).unwrap_or_default(), MAX_NAME_BYTES).to_owned().into();
        open.push(Enclosing {
            name: Site::with_id(record.head.site()).and_then(|site| site.name).map_or_else(own_name, Cow::Borrowed),
            address: chunk.address_of(record.at),
            begin: chunk.base + record.head.offset(),
        });
    }
    // The thread's streams are read one after the other.
    if !scan.open.is_empty() {
        open.sort_by_key(|span| span.begin);
    }
}

fn drop_ended(chunk: &Chunk, open: &mut Vec<Enclosing>) {
    // A chunk whose consumers have all stopped may have given its memory back, and then reads as zeros.
    let is_open = |at| chunk.is_open_at(at) && chunk.words[at].load(Relaxed) != 0;
    open.retain(|span| chunk.index_of(span.address).is_none_or(is_open));
}
