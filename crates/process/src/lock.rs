//! Process-wide mutexes that instrumentation may take without ever hanging its host.
//!
//! Each lock has a [`LockRank`], and a thread may only take a lock of a higher rank than those it holds.
//! Tracewright's own code keeps to that order. A thread breaks it only by coming back in, through an
//! allocator or a signal handler that records spans, and it is then refused instead of deadlocked.
//! Every lock is also [held across a `fork`](crate::fork).

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::fork;
use crate::rank::{LockRank, Permit};

/// A mutex for a `static`.
#[derive(Debug)]
pub struct Lock<T> {
    mutex: Mutex<T>,
    rank: LockRank,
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
    pub const fn new(rank: LockRank, value: T) -> Self {
        Self { mutex: Mutex::new(value), rank, reset_in_child: None, is_listed: AtomicBool::new(false) }
    }

    /// A lock whose value goes through `reset` in the child of a `fork`. `reset` can take no lock.
    pub const fn reset_in_child(rank: LockRank, value: T, reset: fn(&mut T)) -> Self {
        Self { mutex: Mutex::new(value), rank, reset_in_child: Some(reset), is_listed: AtomicBool::new(false) }
    }

    /// Waits for the lock. `None` if this thread already holds a lock of this rank or a higher one.
    pub fn lock(&'static self) -> Option<Guard<T>> {
        let permit = Permit::for_rank(self.rank)?;
        if !self.is_listed.load(Ordering::Acquire) {
            fork::list(self.rank, self, &self.is_listed);
        }
        Some(Guard { value: locked(&self.mutex), _permit: permit })
    }
}

impl<T: Send> fork::HeldAcrossFork for Lock<T> {
    fn hold(&'static self) -> Box<dyn Any> {
        Box::new(locked(&self.mutex))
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

/// Locks an ordinary mutex, even if its last holder panicked. That panic must not spread to the host's threads.
pub fn locked<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
