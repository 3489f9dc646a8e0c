//! The order of Tracewright's [locks](crate::lock), and which of them the calling thread may still take.

use std::cell::Cell;
use std::sync::atomic::{Ordering, compiler_fence};

/// The order in which locks are taken, outermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockRank {
    /// Set-up and reporting. Its holder may use a [`Shared`](crate::shared::Shared) value.
    Setup,
    /// The state of a source of records, such as the `tracing` bridge. Its holder may record.
    Source,
    /// The recorder's hub.
    Hub,
    /// The recorder's spare memory.
    Pool,
    /// The counting allocator's tables. It is the innermost, since the holder of any other lock may free memory.
    Heap,
}

impl LockRank {
    pub(crate) const ALL: [Self; 5] = [Self::Setup, Self::Source, Self::Hub, Self::Pool, Self::Heap];

    /// Whether the calling thread would be refused a lock of this rank.
    pub fn is_reached(self) -> bool {
        HIGHEST_HELD.get() >= Some(self)
    }
}

thread_local! {
    /// The highest rank that this thread holds.
    static HIGHEST_HELD: Cell<Option<LockRank>> = const { Cell::new(None) };
}

/// A thread's right to take a lock of one rank. It remembers the rank that the thread held before.
#[derive(Debug)]
pub(crate) struct Permit {
    pub(crate) held_before: Option<LockRank>,
}

impl Permit {
    pub(crate) fn for_rank(rank: LockRank) -> Option<Self> {
        let held_before = HIGHEST_HELD.get();
        (held_before < Some(rank)).then(|| {
            HIGHEST_HELD.set(Some(rank));
            // A signal handler on this thread must see the rank before it can see the lock taken.
            compiler_fence(Ordering::SeqCst);
            Self { held_before }
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        compiler_fence(Ordering::SeqCst);
        HIGHEST_HELD.set(self.held_before);
    }
}
