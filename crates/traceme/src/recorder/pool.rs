//! Where chunks get their memory, and where it goes afterwards.
//!
//! Page faults are most of what a span costs beyond the clock. So fresh buffers are faulted in at once, by a
//! [stocker](crate::store::Stocker) if there is one, and used ones are kept in a pool for the next chunk of their
//! size. Buffers of a page or more bypass `malloc`, which would keep them resident, so the pool is all that stays
//! when a recording is over.

use std::mem;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{Thread, ThreadId};

use tracewright_process::internal::{Guard, Lock, Pages, Rank, Slab, page_bytes};
use tracewright_record::internal::Word;

use super::file::{Block, Unfiled};
use super::words::{FULL_WORDS, MIN_WORDS, from_heap};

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
/// It then adds buffers until there are this many.
const FULL_STOCK: usize = 10;

static POOL: Lock<Pool> = Lock::reset_in_child(Rank::Pool, Pool::EMPTY, |pool| {
    mem::forget(mem::take(&mut pool.sleeping_stockers));
});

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
pub(crate) fn wake_when_low(stocker: Thread) {
    if let Some(mut pool) = POOL.lock() {
        pool.sleeping_stockers.push(stocker);
    }
}

pub(crate) fn stop_waking(stocker: ThreadId) {
    if let Some(mut pool) = POOL.lock() {
        pool.sleeping_stockers.retain(|thread| thread.id() != stocker);
    }
}

/// Adds a fresh full-sized buffer. `None` if there are enough, or there is no memory.
pub(crate) fn add_to_stock() -> Option<()> {
    let pool = POOL.lock().filter(|pool| pool.warm[FULL_SIZE].len() < FULL_STOCK)?;
    let memory = Memory::fresh(pool, FULL_SIZE)?;
    POOL.lock()?.add_warm(FULL_SIZE, memory);
    Some(())
}

#[derive(Debug)]
enum Memory {
    Heap(Vec<Word>),
    Mapped(Pages<Word>),
    /// It never goes to the pool.
    InFile(Box<Block>),
}

/// Words that go back to the pool, or to their ring's file, when they are dropped. They may start with any content.
#[derive(Debug)]
pub(super) struct Buffer {
    /// The words of `memory`, so that a span reaches them without asking what kind of memory that is.
    words: NonNull<[Word]>,
    memory: Memory,
    _unfiled: Option<Unfiled>,
    is_pooled: AtomicBool,
}

// SAFETY: the pointer is only a shared borrow of `memory`, which is `Send` and `Sync`.
#[allow(unsafe_code)]
unsafe impl Send for Buffer {}
// SAFETY: the same.
#[allow(unsafe_code)]
unsafe impl Sync for Buffer {}

impl Buffer {
    /// `None` when the system is out of memory.
    pub(super) fn new(words: usize) -> Option<Self> {
        let Some(size) = size_of_pooled(words) else { return Self::unpooled(words) };
        let mut pool = POOL.lock()?;
        let warm = pool.take_warm(size);
        let is_low = size == FULL_SIZE && pool.warm[size].len() <= LOW_STOCK;
        let stocker = is_low.then(|| pool.sleeping_stockers.pop()).flatten();
        drop(pool);
        stocker.inspect(Thread::unpark);
        let memory = warm.or_else(|| Memory::fresh(POOL.lock()?, size))?;
        Some(Self::of(memory, true))
    }

    /// A buffer that takes no lock, and is freed when it is dropped.
    pub(super) fn unpooled(words: usize) -> Option<Self> {
        let memory = if words >= FULL_WORDS {
            Memory::Mapped(Pages::new(words, HEADROOM_BYTES)?)
        } else {
            Memory::Heap(from_heap(words)?.into())
        };
        Some(Self::of(memory, false))
    }

    /// Room in a ring's file. It is `None` only in loom's model.
    pub(super) fn in_block(block: Block) -> Option<Self> {
        Some(Self::of(Memory::InFile(block.into()), false))
    }

    fn of(memory: Memory, is_pooled: bool) -> Self {
        Self { words: memory.words().into(), memory, _unfiled: None, is_pooled: is_pooled.into() }
    }

    pub(super) fn holding(mut self, unfiled: Unfiled) -> Self {
        self._unfiled = Some(unfiled);
        self
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub(super) fn words(&self) -> &[Word] {
        // SAFETY: no kind of memory has its words inside itself, so they stay where they are until `drop` takes it.
        unsafe { self.words.as_ref() }
    }

    pub(super) fn block(&self) -> Option<&Block> {
        if let Memory::InFile(block) = &self.memory { Some(block) } else { None }
    }

    pub(super) fn keep_out_of_pool(&self) {
        self.is_pooled.store(false, Relaxed);
    }

    /// Gives the system what memory it can take back from a buffer that nobody will read again.
    pub(super) fn release_memory(&self) {
        if let Memory::Mapped(pages) = &self.memory {
            pages.release_memory();
            self.keep_out_of_pool();
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let memory = mem::replace(&mut self.memory, Memory::Heap(Vec::new()));
        let bytes = size_of_val(memory.words());
        if let Some(size) = size_of_pooled(bytes / 8).filter(|_| *self.is_pooled.get_mut())
            && let Some(mut pool) = POOL.lock()
            && pool.warm_bytes + bytes <= MAX_POOL_BYTES
            && (matches!(memory, Memory::Mapped(_)) || pool.warm[size].len() < MAX_HEAP_BUFFERS)
        {
            pool.add_warm(size, memory);
        } else {
            memory.free();
        }
    }
}

impl Memory {
    /// New memory with its pages faulted in, which happens away from the lock.
    fn fresh(mut pool: Guard<Pool>, size: usize) -> Option<Self> {
        let words = MIN_WORDS << size;
        let surplus = pool.take_surplus(size);
        let pages = if words * 8 >= page_bytes() { Some(pool.take_pages(size, words)?) } else { None };
        drop(pool);
        surplus.into_iter().for_each(Self::free);
        match pages.inspect(Pages::fault_in) {
            Some(pages) => Some(Self::Mapped(pages)),
            None => from_heap(words).map(|words| Self::Heap(words.into())),
        }
    }

    fn words(&self) -> &[Word] {
        match self {
            Self::Heap(words) => words,
            Self::Mapped(pages) => pages,
            Self::InFile(block) => block.chunk(),
        }
    }

    fn free(self) {
        if let Self::Mapped(pages) = self
            && let Some(size) = size_of_pooled(pages.len()).filter(|_| pages.len() < FULL_WORDS)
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
        self.warm[size].pop().inspect(|memory| self.warm_bytes -= size_of_val(memory.words()))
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
