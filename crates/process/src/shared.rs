//! A reader-writer lock for values that are not in a `static`, such as private counter registries.
//!
//! The forking thread cannot find such values to lock them one by one. So they all stand behind one
//! process-wide lock, which it can [hold across a `fork`](crate::fork).

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::panic::RefUnwindSafe;
use std::sync::{PoisonError, RwLockReadGuard, RwLockWriteGuard};

use crate::fork::{self, ALL_VALUES};

/// A value that threads read together and change alone. A thread may hold only one guard at a time, over
/// all such values.
#[derive(Debug, Default)]
pub struct Shared<T>(UnsafeCell<T>);

// SAFETY: every access to the value is under `ALL_VALUES`, so these are the bounds of `RwLock<T>`.
unsafe impl<T: Send + Sync> Sync for Shared<T> {}

impl<T> RefUnwindSafe for Shared<T> {}

impl<T> Shared<T> {
    /// Waits until no thread changes any shared value.
    #[inline]
    pub fn read(&self) -> ReadGuard<'_, T> {
        fork::install_handlers();
        ReadGuard { shared: self, _lock: ALL_VALUES.read().unwrap_or_else(PoisonError::into_inner) }
    }

    /// Waits until no thread uses any shared value.
    pub fn write(&self) -> WriteGuard<'_, T> {
        fork::install_handlers();
        WriteGuard { shared: self, _lock: ALL_VALUES.write().unwrap_or_else(PoisonError::into_inner) }
    }
}

/// The right to read a [`Shared`] value.
#[derive(Debug)]
pub struct ReadGuard<'a, T> {
    shared: &'a Shared<T>,
    _lock: RwLockReadGuard<'static, ()>,
}

/// The right to change a [`Shared`] value.
#[derive(Debug)]
pub struct WriteGuard<'a, T> {
    shared: &'a Shared<T>,
    _lock: RwLockWriteGuard<'static, ()>,
}

impl<T> Deref for ReadGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the guard's read lock keeps out every writer.
        unsafe { &*self.shared.0.get() }
    }
}

impl<T> Deref for WriteGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the guard's write lock keeps out every other thread.
        unsafe { &*self.shared.0.get() }
    }
}

impl<T> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and the guard is borrowed exclusively.
        unsafe { &mut *self.shared.0.get() }
    }
}
