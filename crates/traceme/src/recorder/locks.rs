//! Locks that instrumentation may take without ever hanging its host.
//!
//! There are two ranks: any one outer [`Lock`], and inside it the hub's. A thread
//! that asks out of rank, as an instrumented allocator makes it do, is refused.
//! All of them are held across a `fork`.

use std::any::Any;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::sync::per_thread;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    None,
    Outer,
    Hub,
}

per_thread! {
    static HELD: Cell<Rank> = Cell::new(Rank::None);
}

/// A thread's right to take a lock of one rank. It remembers the rank before.
#[derive(Debug)]
pub(super) struct Permit(Rank);

impl Permit {
    pub(super) fn for_rank(rank: Rank) -> Option<Self> {
        HELD.try_with(|held| (held.get() < rank).then(|| Self(held.replace(rank)))).ok()?
    }

    /// Keeps the rank for as long as the lock.
    pub(super) fn with<G>(self, locked: G) -> Guard<G> {
        Guard { locked, _permit: self }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let _ = HELD.try_with(|held| held.set(self.0));
    }
}

/// Every outer lock that has ever been taken.
pub(super) static OUTER_LOCKS: Mutex<Vec<&'static dyn Hold>> = Mutex::new(Vec::new());

/// A mutex for a `static`, under which spans may be recorded.
#[derive(Debug)]
pub struct Lock<T> {
    mutex: Mutex<T>,
    is_listed: AtomicBool,
}

/// A mutex's guard, and the permit that it was taken with.
#[derive(Debug)]
pub struct Guard<G> {
    locked: G,
    _permit: Permit,
}

impl<T: Send> Lock<T> {
    /// An unlocked lock.
    pub const fn new(value: T) -> Self {
        Self { mutex: Mutex::new(value), is_listed: AtomicBool::new(false) }
    }

    /// `None` if this thread holds another such lock, or the hub's.
    pub fn lock(&'static self) -> Option<Guard<MutexGuard<'static, T>>> {
        let permit = Permit::for_rank(Rank::Outer)?;
        if !self.is_listed.load(Ordering::Acquire) {
            self.list();
        }
        Some(permit.with(self.mutex.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    #[cold]
    fn list(&'static self) {
        super::fork::watch();
        let mut locks = OUTER_LOCKS.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.is_listed.load(Ordering::Relaxed) {
            locks.push(self);
            self.is_listed.store(true, Ordering::Release);
        }
    }
}

impl<G: Deref> Deref for Guard<G> {
    type Target = G::Target;

    fn deref(&self) -> &G::Target {
        &self.locked
    }
}

impl<G: DerefMut> DerefMut for Guard<G> {
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.locked
    }
}

#[cfg_attr(not(all(unix, not(tracewright_loom))), allow(dead_code))]
pub(super) trait Hold: Sync {
    fn hold(&'static self) -> Box<dyn Any>;
}

impl<T: Send> Hold for Lock<T> {
    fn hold(&'static self) -> Box<dyn Any> {
        Box::new(self.mutex.lock())
    }
}
