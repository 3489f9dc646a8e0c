//! Keeps the sampler's signal off the stack that it interrupts, which may be a coroutine's or nearly full.
//!
//! The kernel puts a signal's frame on the thread's *signal stack*, if it has one. Rust gives its own threads one, with
//! hardly more room than that frame takes, so the handler [moves on](call_on) to a stack of its own at once. Any other
//! thread is [given one](give) at its first span. Failing that it is at its first signal, which it gets only if it
//! [has room](has_room) for it.

#![allow(unsafe_code)]

use std::arch::asm;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::{mem, process, ptr};

use tracewright_traceme::internal::on_first_record;

use super::maps::GuardedRegions;
use super::memory;

/// The program's own handlers may ask for the signal stack too. It is not memory until it is used.
const STACK_BYTES: usize = 256 << 10;
/// No system has larger pages.
const GUARD_BYTES: usize = 64 << 10;
/// The largest frame, which has the registers of Intel's matrix unit, is about 12 KiB.
const NEEDED_BYTES: usize = 16 << 10;
const MAX_STACKS: usize = 4096;
const NOBODY: u64 = 0;

/// The stacks that have been given out. An owner is the id of a process above that of a thread.
static OWNERS: [AtomicU64; MAX_STACKS] = [const { AtomicU64::new(NOBODY) }; MAX_STACKS];
static ADDRESSES: [AtomicUsize; MAX_STACKS] = [const { AtomicUsize::new(0) }; MAX_STACKS];

static IS_SAMPLING: AtomicBool = AtomicBool::new(false);

/// While sampling is on, a thread takes a signal stack when it first records.
pub(super) fn set_sampling(is_on: bool) {
    static HOOK: fn() = || {
        if IS_SAMPLING.load(Relaxed) {
            give_outside_handler();
        }
    };
    on_first_record(&HOOK);
    IS_SAMPLING.store(is_on, Relaxed);
}

fn give_outside_handler() {
    // SAFETY: the structure is plain data, each pointer is null or to that structure, and `give` fills it with a stack
    // that lasts as long as the thread.
    unsafe {
        let mut current: libc::stack_t = mem::zeroed();
        let has_none = libc::sigaltstack(ptr::null(), &mut current) == 0 && current.ss_size == 0;
        if has_none && give(libc::syscall(libc::SYS_gettid) as u32, &mut current) {
            libc::sigaltstack(&current, ptr::null_mut());
        }
    }
}

/// Calls `work` with the stack pointer at `top`.
///
/// # Safety
///
/// There must be room for `work` below `top` that nothing else uses, and every signal must be blocked.
#[inline(always)]
pub(super) unsafe fn call_on<F: FnMut()>(top: usize, work: &mut F) {
    extern "C" fn call<F: FnMut()>(work: &mut F) {
        work();
    }
    let (function, top) = (call::<F> as extern "C" fn(&mut F), top & !15);
    // SAFETY: the callee keeps the register that holds the stack pointer, and does not unwind.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "mov r12, rsp", "mov rsp, {top}", "call {function}", "mov rsp, r12",
            top = in(reg) top, function = in(reg) function, in("rdi") ptr::from_mut(work), out("r12") _, clobber_abi("C"),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "mov x20, sp", "mov sp, {top}", "blr {function}", "mov sp, x20",
            top = in(reg) top, function = in(reg) function, in("x0") ptr::from_mut(work), out("x20") _, clobber_abi("C"),
        );
    }
}

/// Puts a signal stack for the calling thread in `current` if that has none, and returns whether it then has one. In a
/// handler, `current` is in its context, from which the kernel sets the thread's signal stack when the handler returns.
pub(super) fn give(thread: u32, current: &mut libc::stack_t) -> bool {
    if current.ss_size != 0 {
        return true;
    }
    let owner = u64::from(process::id()) << 32 | u64::from(thread);
    let take = |entry: &AtomicU64| entry.compare_exchange(NOBODY, owner, AcqRel, Relaxed).is_ok();
    let Some(index) = OWNERS.iter().position(take) else { return false };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new mapping, at an address of the kernel's choice, disturbs no other, and the second call stays in it.
    unsafe {
        let guard = libc::mmap(ptr::null_mut(), GUARD_BYTES + STACK_BYTES, libc::PROT_NONE, flags, -1, 0);
        if guard == libc::MAP_FAILED {
            return false;
        }
        ADDRESSES[index].store(guard.expose_provenance(), Release);
        let stack = guard.byte_add(GUARD_BYTES);
        if libc::mprotect(stack, STACK_BYTES, libc::PROT_READ | libc::PROT_WRITE) != 0 {
            return false;
        }
        (current.ss_sp, current.ss_size, current.ss_flags) = (stack, STACK_BYTES, 0);
    }
    true
}

/// Frees the stacks of threads that have exited. Only one thread may call this at a time.
pub(super) fn free_unused() {
    for (entry, address) in OWNERS.iter().zip(&ADDRESSES) {
        let owner = entry.load(Acquire);
        if owner == NOBODY {
            continue;
        }
        // The child of a `fork` has its parent's list, and its one thread may be using any stack there.
        let is_inherited = (owner >> 32) as u32 != process::id();
        // SAFETY: signal 0 is not sent, and only asks whether the thread exists.
        let has_exited = || unsafe { libc::syscall(libc::SYS_tgkill, process::id(), owner as u32, 0) } != 0
            && std::io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH);
        if is_inherited || has_exited() {
            let guard = ptr::with_exposed_provenance_mut::<c_void>(address.swap(0, AcqRel));
            if !is_inherited && !guard.is_null() {
                // SAFETY: `give` made this mapping, and the only thread that could use it is gone.
                unsafe { libc::munmap(guard, GUARD_BYTES + STACK_BYTES) };
            }
            entry.store(NOBODY, Release);
        }
    }
}

/// False if the thread has ever come near the end of its stack, where a first signal might not fit.
pub(super) fn has_room(thread: u32, regions: &GuardedRegions) -> bool {
    // glibc tells the kernel of a list in each thread's descriptor, which is at the top of that thread's stack.
    let (mut list, mut list_bytes) = (0_usize, 0_usize);
    // SAFETY: each pointer is to a live word.
    unsafe { libc::syscall(libc::SYS_get_robust_list, thread, &raw mut list, &raw mut list_bytes) };
    // The main thread's descriptor is elsewhere, and its stack grows.
    let (Some(stack), false) = (regions.around(list as u64), thread == process::id()) else { return true };
    let mut lowest = vec![0; NEEDED_BYTES];
    memory::read(stack.start as usize, &mut lowest);
    lowest.iter().fold(0, |bits, byte| bits | byte) == 0
}
