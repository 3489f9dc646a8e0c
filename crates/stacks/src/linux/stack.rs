//! Copies the stack of an interrupted thread, without ever reading memory that is not there.
//!
//! A handler cannot ask where its thread's stack is. But the C library puts a thread's descriptor at the top of its
//! stack, and the kernel puts some random bytes at the top of the main thread's. A stack has a gap or a guard below it.
//! So if every page from the stack pointer up to one of those two can be read, they are all the thread's own, and no
//! other thread can unmap them. Otherwise the thread is on another stack, such as a coroutine's, and only its current
//! page is known to be safe.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::{io, ptr};

use tracewright_record::internal::checksum;

use super::registers::Registers;

/// No system has smaller pages.
const PAGE_BYTES: usize = 4096;
/// Testing more pages than a stack of this depth has would hold the thread up.
const MAX_DEPTH_BYTES: usize = 1 << 20;
const PAGES_BITS: u32 = 10;

/// By a thread's id: a hash of that id and of its stack's top, and then how many pages below the top have been tested.
static TESTED: [AtomicU64; 512] = [const { AtomicU64::new(0) }; 512];
static TOP_OF_MAIN_STACK: AtomicUsize = AtomicUsize::new(0);

pub(super) fn prepare() {
    // SAFETY: the call only reads what the kernel gave the process at its start.
    TOP_OF_MAIN_STACK.store(unsafe { libc::getauxval(libc::AT_RANDOM) } as usize, Relaxed);
}

/// The address of the first word that [`copy`] takes. The kernel has put the signal's frame below it.
pub(super) fn first_address(registers: Registers) -> usize {
    (registers.stack as usize).saturating_sub(Registers::RED_ZONE_BYTES) & !7
}

/// Fills as much of `to` as it can from the calling thread's interrupted stack, and returns the number of words. No
/// other thread may use `to` meanwhile.
pub(super) fn copy(thread: u32, registers: Registers, to: &[AtomicU64]) -> usize {
    let (first, pointer) = (first_address(registers), registers.stack as usize);
    // SAFETY: the call only reads a register.
    let tops = [unsafe { libc::pthread_self() } as usize, TOP_OF_MAIN_STACK.load(Relaxed)];
    let top = tops.into_iter().filter(|&top| top.wrapping_sub(pointer) < MAX_DEPTH_BYTES).min();
    let end_of_page = || pointer.checked_next_multiple_of(PAGE_BYTES).filter(|&end| are_readable(first, end));
    let Some(end) = top.filter(|&top| is_own_stack(thread, first, top)).or_else(end_of_page) else { return 0 };
    let len = to.len().min((end - first) / 8);
    // SAFETY: the source is in pages that were just found readable, and that this thread keeps mapped. It is no object
    // of this function's, so the C library reads it. The caller has the only access to `to`, whose words are in cells.
    unsafe { libc::memcpy(to.as_ptr().cast_mut().cast(), ptr::with_exposed_provenance(first), 8 * len) };
    len
}

/// A thread's stack stays where it is, so the pages that one sample has tested need no test in the next.
fn is_own_stack(thread: u32, first: usize, top: usize) -> bool {
    let (entry, pages) = (&TESTED[thread as usize % TESTED.len()], (top / PAGE_BYTES - first / PAGE_BYTES) as u64);
    let stack = checksum([thread.into(), top as u64]) << PAGES_BITS;
    let known = entry.load(Relaxed) ^ stack;
    if (pages..1 << PAGES_BITS).contains(&known) {
        return true;
    }
    let is_own = are_readable(first, top);
    if is_own {
        entry.store(stack | pages, Relaxed);
    }
    is_own
}

fn are_readable(first: usize, end: usize) -> bool {
    (first & !(PAGE_BYTES - 1)..end).step_by(PAGE_BYTES).all(is_readable)
}

/// The kernel reads a new signal mask before it looks at how to apply it. With a wrong "how", the call therefore
/// changes nothing, and its error says whether the read worked. Every sandbox allows this call.
fn is_readable(address: usize) -> bool {
    // SAFETY: the kernel checks the address, and nothing is written.
    address != 0
        && unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0_usize, 8_usize) } == -1
        && io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}
