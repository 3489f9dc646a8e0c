//! Copies the stack of an interrupted thread.
//!
//! A handler cannot ask where its thread's stack is. But the C library puts a thread's descriptor at the top of its
//! stack, and the kernel puts some random bytes at the top of the main thread's. The copy ends at the nearer of the
//! two. They only keep it short, since the [kernel makes the copy](memory) and ends it where memory ends.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::memory;
use super::registers::Registers;

static TOP_OF_MAIN_STACK: AtomicUsize = AtomicUsize::new(0);

pub(super) fn prepare() {
    // SAFETY: the call only reads what the kernel gave the process at its start.
    TOP_OF_MAIN_STACK.store(unsafe { libc::getauxval(libc::AT_RANDOM) } as usize, Relaxed);
}

/// The address of the first word that [`copy`] takes.
pub(super) fn first_address(registers: Registers) -> usize {
    (registers.stack as usize).saturating_sub(Registers::RED_ZONE_BYTES) & !7
}

/// Fills as much of `to` as it can from the calling thread's interrupted stack, and returns the number of words. No
/// other thread may use `to` meanwhile.
pub(super) fn copy(registers: Registers, to: &[AtomicU64]) -> usize {
    let first = first_address(registers);
    // SAFETY: the call only reads a register.
    let tops = [unsafe { libc::pthread_self() } as usize, TOP_OF_MAIN_STACK.load(Relaxed)];
    let words = tops.into_iter().map(|top| top.wrapping_sub(first) / 8).fold(to.len(), usize::min);
    memory::read_words(first, &to[..words])
}
