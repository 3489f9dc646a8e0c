//! Process-wide mutexes that instrumentation may take without ever hanging its host.
//!
//! Each lock has a [`Rank`], and a thread may only take a lock of a higher rank than those it holds.
//! Tracewright's own code keeps to that order. A thread breaks it only by coming back in, through an
//! allocator or a signal handler that records spans, and it is then refused instead of deadlocked.
//! Every lock is also [held across a `fork`](crate::fork).

use std::any::Any;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::fork;

/// The order in which locks are taken, outermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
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

impl Rank {
    pub(crate) const ALL: [Self; 5] = [Self::Setup, Self::Source, Self::Hub, Self::Pool, Self::Heap];

    /// Whether the calling thread would be refused a lock of this rank.
    pub fn is_reached(self) -> bool {
        HIGHEST_HELD.get() >= Some(self)
    }
}

thread_local! {
    /// The highest rank that this thread holds.
    static HIGHEST_HELD: Cell<Option<Rank>> = const { Cell::new(None) };
}

/// A thread's right to take a lock of one rank. It remembers the rank that the thread held before.
#[derive(Debug)]
pub(crate) struct Permit {
    pub(crate) held_before: Option<Rank>,
}

impl Permit {
    pub(crate) fn for_rank(rank: Rank) -> Option<Self> {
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

/// A mutex for a `static`.
#[derive(Debug)]
pub struct Lock<T> {
    mutex: Mutex<T>,
    rank: Rank,
    reset_in_child: Option<fn(&mut T)>,
    /// Whether `fork` knows of it yet.
    is_listed: AtomicBool,
}

/// Access to the value of a [`Lock`].
#[derive(Debug)]
pub struct Guard<T: 'static> {
    // In this order, so that the thread keeps the rank for as long as the lock.
    value: MutexGuard<'static, T>,
    _permit: Permit,
}

impl<T: Send> Lock<T> {
    /// A lock whose value the child of a `fork` inherits as it is.
    pub const fn new(rank: Rank, value: T) -> Self {
        Self { mutex: Mutex::new(value), rank, reset_in_child: None, is_listed: AtomicBool::new(false) }
    }

    /// A lock whose value goes through `reset` in the child of a `fork`. `reset` can take no lock.
    pub const fn reset_in_child(rank: Rank, value: T, reset: fn(&mut T)) -> Self {
        Self { mutex: Mutex::new(value), rank, reset_in_child: Some(reset), is_listed: AtomicBool::new(false) }
    }

    /// Waits for the lock. `None` if this thread already holds a lock of this rank or a higher one.
    pub fn lock(&'static self) -> Option<Guard<T>> {
        let permit = Permit::for_rank(self.rank)?;
        if !self.is_listed.load(Ordering::Acquire) {
            fork::list(self.rank, self, &self.is_listed);
        }
        Some(Guard { value: self.mutex.lock().unwrap_or_else(PoisonError::into_inner), _permit: permit })
    }
}

impl<T: Send> fork::HeldAcrossFork for Lock<T> {
    fn hold(&'static self) -> Box<dyn Any> {
        Box::new(self.mutex.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn enter_child(&'static self, held: &mut dyn Any) {
        if let (Some(reset), Some(value)) = (self.reset_in_child, held.downcast_mut::<MutexGuard<'static, T>>()) {
            reset(value);
        }
    }
}

impl<T> Deref for Guard<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Guard<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
