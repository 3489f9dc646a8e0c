//! Copies the stack of an interrupted thread, without ever reading memory that is not there.
//!
//! A handler cannot ask where its thread's stack is. But the C library puts a thread's descriptor at the top of its stack,
//! and the kernel puts some random bytes at the top of the main thread's. A stack has a gap or a guard below it. So if
//! every page from the stack pointer up to one of those two can be read, they are all the thread's own, and no other
//! thread can unmap them. Otherwise the thread is on another stack, such as a coroutine's, and only its current page is
//! known to be safe.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::{io, ptr};

use super::registers::Registers;

/// No system has smaller pages.
const PAGE_BYTES: usize = 4096;
/// Testing more pages than a stack of this depth has would hold the thread up.
const MAX_DEPTH_BYTES: usize = 1 << 20;

static TOP_OF_MAIN_STACK: AtomicUsize = AtomicUsize::new(0);

pub(super) fn prepare() {
    // SAFETY: the call only reads what the kernel gave the process at its start.
    TOP_OF_MAIN_STACK.store(unsafe { libc::getauxval(libc::AT_RANDOM) } as usize, Relaxed);
}

/// The address of the first word that [`copy`] takes. The kernel has put the signal's frame below it.
pub(super) fn first_address(registers: Registers) -> usize {
    (registers.stack as usize).saturating_sub(Registers::RED_ZONE_BYTES) & !7
}

/// Fills as much of `to` as it can from the calling thread's interrupted stack, and returns the number of words.
pub(super) fn copy(registers: Registers, to: &[AtomicU64]) -> usize {
    let (first, pointer) = (first_address(registers), registers.stack as usize);
    // SAFETY: the call only reads a register.
    let tops = [unsafe { libc::pthread_self() } as usize, TOP_OF_MAIN_STACK.load(Relaxed)];
    let top = tops.into_iter().filter(|&top| top.wrapping_sub(pointer) < MAX_DEPTH_BYTES).min();
    let is_whole = |end: &usize| (first & !(PAGE_BYTES - 1)..*end).step_by(PAGE_BYTES).all(is_readable);
    let Some(end) = top.filter(is_whole).or_else(|| pointer.checked_next_multiple_of(PAGE_BYTES).filter(is_whole))
    else {
        return 0;
    };
    let len = to.len().min((end - first) / 8);
    for (index, word) in to[..len].iter().enumerate() {
        // SAFETY: the address is aligned, and in a page that was just found readable and that this thread keeps mapped.
        // The read is volatile because the memory is no object of this function's.
        word.store(unsafe { ptr::with_exposed_provenance::<u64>(first + 8 * index).read_volatile() }, Relaxed);
    }
    len
}

/// The kernel reads a new signal mask before it looks at how to apply it. With a wrong "how", the call therefore changes
/// nothing, and its error says whether the read worked. Every sandbox allows this call.
fn is_readable(address: usize) -> bool {
    // SAFETY: the kernel checks the address, and nothing is written.
    address != 0
        && unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0_usize, 8_usize) } == -1
        && io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
}
