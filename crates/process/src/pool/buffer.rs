//! Words from the pool, from the system or from a supplier, which are all reached in the same way.

use std::any::Any;
use std::mem;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{
    FULL_SIZE, FULL_WORDS, HEADROOM_BYTES, LOW_STOCK, MAX_HEAP_BUFFERS, MAX_POOL_BYTES, Memory, POOL, Supplied, Word,
    from_heap, size_of_pooled,
};
use crate::pages::Pages;

/// Words that go back to the pool, or to their supplier, when they are dropped. They may start with any content.
#[derive(Debug)]
pub struct Buffer {
    /// The words of `memory`, so that a span reaches them without asking what kind of memory that is.
    words: NonNull<[Word]>,
    memory: Memory,
    is_pooled: AtomicBool,
}

// SAFETY: the pointer is only a shared borrow of `memory`, which is `Send` and `Sync`.
#[allow(unsafe_code)]
unsafe impl Send for Buffer {}
// SAFETY: the pointer is only a shared borrow of `memory`, which is `Sync`.
#[allow(unsafe_code)]
unsafe impl Sync for Buffer {}

impl Buffer {
    /// `None` when the system is out of memory.
    pub fn new(words: usize) -> Option<Self> {
        let Some(size) = size_of_pooled(words) else { return Self::unpooled(words) };
        let mut pool = POOL.lock()?;
        let warm = pool.take_warm(size);
        let is_low = size == FULL_SIZE && pool.warm[size].len() <= LOW_STOCK;
        let stocker = is_low.then(|| pool.sleeping_stockers.pop()).flatten();
        drop(pool);
        if let Some(stocker) = stocker {
            stocker.unpark();
        }
        let memory = warm.or_else(|| Memory::fresh(POOL.lock()?, size))?;
        Some(Self::of(memory, true))
    }

    /// A buffer that takes no lock, and is freed when it is dropped.
    pub fn unpooled(words: usize) -> Option<Self> {
        let memory = if words >= FULL_WORDS {
            Memory::mapped(Pages::new(words, HEADROOM_BYTES)?)
        } else {
            Memory::Heap(from_heap(words)?)
        };
        Some(Self::of(memory, false))
    }

    /// A buffer of its maker's own memory.
    pub fn supplied(memory: impl Supplied) -> Self {
        Self::of(Memory::Supplied(Arc::new(memory)), false)
    }

    fn of(memory: Memory, is_pooled: bool) -> Self {
        Self { words: memory.words().into(), memory, is_pooled: is_pooled.into() }
    }

    /// The memory that it was [made of](Self::supplied), if that has this type.
    pub fn made_of<S: Supplied>(&self) -> Option<&S> {
        let Memory::Supplied(supplied) = &self.memory else { return None };
        (&**supplied as &dyn Any).downcast_ref()
    }

    /// Whether its memory is only [lent](Supplied::is_lent).
    pub fn is_lent(&self) -> bool {
        matches!(&self.memory, Memory::Supplied(supplied) if supplied.is_lent())
    }

    /// Has its memory go back to the system when it is dropped.
    pub fn keep_out_of_pool(&self) {
        self.is_pooled.store(false, Relaxed);
    }

    /// Gives the system what memory it can take back from a buffer that nobody will read again.
    pub fn release_memory(&self) {
        match &self.memory {
            Memory::Mapped(pages) => {
                pages.release_memory();
                self.keep_out_of_pool();
            }
            Memory::Supplied(supplied) => supplied.release_memory(),
            Memory::Heap(_) => {}
        }
    }
}

impl Deref for Buffer {
    type Target = [Word];

    #[inline(always)]
    #[allow(unsafe_code)]
    fn deref(&self) -> &[Word] {
        // SAFETY: every kind of memory has its words behind a pointer, so they stay where they are until `drop` takes it.
        unsafe { self.words.as_ref() }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let memory = mem::replace(&mut self.memory, Memory::Heap(Vec::new()));
        let bytes = size_of_val(memory.words());
        if *self.is_pooled.get_mut()
            && let Some(size) = size_of_pooled(bytes / 8)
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
