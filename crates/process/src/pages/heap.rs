//! The portable stand-in for mapped pages: buffers from the heap.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::AtomicU64;

use super::Zeroable;

/// The unit that buffers come in.
pub fn page_bytes() -> usize {
    4096
}

/// This system does not say.
pub fn is_address_space_limited() -> bool {
    false
}

/// A buffer that starts as zeros.
#[derive(Debug)]
pub struct Pages<T>(Box<[T]>);

impl<T: Zeroable> Pages<T> {
    /// A buffer of `len` items.
    pub fn new(len: usize, _headroom_bytes: usize) -> Option<Self> {
        let mut items = Vec::new();
        items.try_reserve_exact(len).ok()?;
        items.resize_with(len, T::default);
        Some(Self(items.into_boxed_slice()))
    }

    /// Does nothing, since the buffer has been written already.
    pub fn fault_in(&self) {}
}

impl Pages<AtomicU64> {
    /// Returns `false`: the heap takes memory back only with its address.
    pub fn release_memory(&self) -> bool {
        false
    }
}

impl<T> Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

/// A source of buffers.
#[derive(Debug)]
pub struct Slab<T>(PhantomData<T>);

impl<T: Zeroable> Slab<T> {
    /// A slab that has taken nothing yet.
    pub const EMPTY: Self = Self(PhantomData);

    /// A buffer of `len` items.
    pub fn cut(&mut self, len: usize, headroom_bytes: usize) -> Option<Pages<T>> {
        Pages::new(len, headroom_bytes)
    }
}

/// This system maps no file, so there is never one of these.
#[derive(Debug)]
pub struct SharedPages(Infallible);

impl SharedPages {
    /// Cannot be called.
    pub fn release_memory(&self, _words: Range<usize>) {
        match self.0 {}
    }
}

impl Deref for SharedPages {
    type Target = [AtomicU64];

    fn deref(&self) -> &[AtomicU64] {
        match self.0 {}
    }
}
