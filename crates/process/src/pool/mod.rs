//! Where the recorder's buffers get their memory, and where it goes afterwards.
//!
//! Page faults are most of what a span costs beyond the clock. So fresh buffers are faulted in at once, by a
//! [`Stocker`] if there is one, and used ones are kept in a pool for the next buffer of their
//! size. Buffers of a page or more bypass `malloc`, which would keep them resident, so the pool is all that stays
//! when a recording is over.

mod buffer;
mod stocker;

use std::any::Any;
use std::fmt::Debug;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64 as Word, AtomicUsize, Ordering::Relaxed};
use std::thread::{Thread, ThreadId};

pub use self::buffer::Buffer;
pub use self::stocker::Stocker;
use crate::lock::{Guard, Lock};
use crate::pages::{Pages, Slab, page_bytes};
use crate::rank::LockRank;

/// The least size that is pooled.
pub const MIN_WORDS: usize = 64;
/// The greatest size that is pooled, 64 KiB.
pub const FULL_WORDS: usize = 8192;

const MAX_POOL_BYTES: usize = 32 << 20;
/// Of each size below a page. Each such buffer keeps `malloc` from giving back the page around it.
const MAX_HEAP_BUFFERS: usize = 256;
/// Above this, the pool frees as much as it cannot supply, so that buffers of the wrong size do not add to a budget.
const IDLE_POOL_BYTES: usize = 2 << 20;
/// Recording stops short of a limit on address space by this much, which is left for the host and for saving.
const HEADROOM_BYTES: usize = 32 << 20;
/// Buffers are pooled if their size is a power of two from `MIN_WORDS` to `FULL_WORDS`.
const SIZES: usize = (FULL_WORDS / MIN_WORDS).ilog2() as usize + 1;

const FULL_SIZE: usize = SIZES - 1;
/// A stocker is woken when this few full-sized buffers are left, which last until it is awake.
const LOW_STOCK: usize = 5;
/// The stocker then adds buffers until there are this many.
const FULL_STOCK: usize = 10;

static POOL: Lock<Pool> = Lock::reset_in_child(LockRank::Pool, Pool::EMPTY, |pool| {
    mem::forget(mem::take(&mut pool.sleeping_stockers));
});

static MAPPED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The memory that buffers have taken from the kernel, in use or in the pool.
pub fn buffer_bytes() -> usize {
    MAPPED_BYTES.load(Relaxed)
}

struct Pool {
    /// By size, the buffers that are ready for use.
    warm: [Vec<Memory>; SIZES],
    warm_bytes: usize,
    /// By size, the small buffers that have given their memory back. Unmapping each would cut the address
    /// space into more pieces than the kernel allows a process.
    cold: [Vec<Pages<Word>>; SIZES],
    small_slab: Slab<Word>,
    full_slab: Slab<Word>,
    sleeping_stockers: Vec<Thread>,
}

/// Has a stocker unparked, once, when the full-sized buffers run low.
fn wake_when_low(stocker: Thread) {
    if let Some(mut pool) = POOL.lock() {
        pool.sleeping_stockers.push(stocker);
    }
}

fn stop_waking(stocker: ThreadId) {
    if let Some(mut pool) = POOL.lock() {
        pool.sleeping_stockers.retain(|thread| thread.id() != stocker);
    }
}

/// Adds a fresh full-sized buffer. `None` if there are enough, or there is no memory.
fn add_to_stock() -> Option<()> {
    let pool = POOL.lock().filter(|pool| pool.warm[FULL_SIZE].len() < FULL_STOCK)?;
    let memory = Memory::fresh(pool, FULL_SIZE)?;
    POOL.lock()?.add_warm(FULL_SIZE, memory);
    Some(())
}

/// Memory that a buffer's maker supplies. It is dropped with the buffer.
pub trait Supplied: Any + Debug + Send + Sync {
    /// The words, which may start with any content.
    fn words(&self) -> &[Word];

    /// Whether the supplier needs it back as soon as it lets the buffer go. Whoever else keeps the words takes a copy.
    fn is_lent(&self) -> bool;

    /// Hears that nobody will read it again.
    fn release_memory(&self) {}
}

#[derive(Debug)]
enum Memory {
    Heap(Vec<Word>),
    Mapped(Pages<Word>),
    /// Supplied memory never goes to the pool.
    Supplied(Arc<dyn Supplied>),
}

impl Memory {
    /// New memory with its pages faulted in, which happens away from the lock.
    fn fresh(mut pool: Guard<Pool>, size: usize) -> Option<Self> {
        let words = MIN_WORDS << size;
        let surplus = pool.take_surplus(size);
        let pages = if words * 8 >= page_bytes() { Some(pool.take_pages(size, words)?) } else { None };
        drop(pool);
        surplus.into_iter().for_each(Self::free);
        let Some(pages) = pages else { return Some(Self::Heap(from_heap(words)?)) };
        pages.fault_in();
        Some(Self::mapped(pages))
    }

    fn mapped(pages: Pages<Word>) -> Self {
        MAPPED_BYTES.fetch_add(size_of_val(&*pages), Relaxed);
        Self::Mapped(pages)
    }

    fn words(&self) -> &[Word] {
        match self {
            Self::Heap(words) => words,
            Self::Mapped(pages) => pages,
            Self::Supplied(supplied) => supplied.words(),
        }
    }

    fn free(self) {
        let Self::Mapped(pages) = self else { return };
        MAPPED_BYTES.fetch_sub(size_of_val(&*pages), Relaxed);
        if pages.len() < FULL_WORDS
            && let Some(size) = size_of_pooled(pages.len())
            && pages.release_memory()
            && let Some(mut pool) = POOL.lock()
        {
            pool.cold[size].push(pages);
        }
    }
}

impl Pool {
    const EMPTY: Self = Self {
        warm: [const { Vec::new() }; SIZES],
        warm_bytes: 0,
        cold: [const { Vec::new() }; SIZES],
        small_slab: Slab::EMPTY,
        full_slab: Slab::EMPTY,
        sleeping_stockers: Vec::new(),
    };

    fn add_warm(&mut self, size: usize, memory: Memory) {
        self.warm_bytes += size_of_val(memory.words());
        self.warm[size].push(memory);
    }

    fn take_warm(&mut self, size: usize) -> Option<Memory> {
        let memory = self.warm[size].pop()?;
        self.warm_bytes -= size_of_val(memory.words());
        Some(memory)
    }

    /// Buffers to free in exchange for a fresh one of `size`, from the other size that has the most. A stocker that
    /// freed the size that it adds would never be done.
    fn take_surplus(&mut self, size: usize) -> Vec<Memory> {
        let others = (0..SIZES).filter(|&other| other != size);
        let fullest = others.max_by_key(|&other| self.warm[other].len() << other).unwrap_or(0);
        let count = if self.warm_bytes > IDLE_POOL_BYTES { (1_usize << size).div_ceil(1 << fullest) } else { 0 };
        (0..count).map_while(|_| self.take_warm(fullest)).collect()
    }

    fn take_pages(&mut self, size: usize, words: usize) -> Option<Pages<Word>> {
        let slab = if words == FULL_WORDS { &mut self.full_slab } else { &mut self.small_slab };
        self.cold[size].pop().or_else(|| slab.cut(words, HEADROOM_BYTES))
    }
}

/// The index of this size among those that are pooled.
fn size_of_pooled(words: usize) -> Option<usize> {
    (words.is_power_of_two() && (MIN_WORDS..=FULL_WORDS).contains(&words)).then(|| (words / MIN_WORDS).ilog2() as usize)
}

/// `None` when the system is out of memory, which loses events instead of aborting.
fn from_heap(words: usize) -> Option<Vec<Word>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(words).ok()?;
    buffer.resize_with(words, || Word::new(0));
    Some(buffer)
}
