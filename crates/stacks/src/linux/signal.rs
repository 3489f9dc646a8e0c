//! The sampler's signal and its handler, which takes no lock, allocates nothing and does not unwind.
//!
//! The signal is SIGURG and not SIGPROF. A program's own profiler then keeps its signal, whenever it sets up. And by
//! default SIGURG is ignored, so a stray one after an `exec` or a reset of all handlers cannot end the process.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{io, mem, ptr};

use tracewright_process::internal::{has_namesake_of_own_thread, own_usage};
use tracewright_record::internal::SAMPLED_BY_ANOTHER_LIBRARY;
use tracewright_traceme::internal::clock;

use super::registers::Registers;
use super::slots::{self, Taken};
use super::{loader, signal_stacks, stack, timers};
use crate::internal::SIGNAL_TAG;

pub(super) const SIGNAL: c_int = libc::SIGURG;
pub(super) const TAKEN_OVER: &str = "Stack samples stopped when the program set its own action for SIGURG, which is \
                                     their signal. Set that action before the recording starts.";

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// The program's own action, which gets every signal that is not from a timer of ours.
static EARLIER_HANDLER: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);
static EARLIER_TAKES_INFO: AtomicBool = AtomicBool::new(false);
static EARLIER_WANTS_SIGNAL_STACK: AtomicBool = AtomicBool::new(false);
static WAS_INSTALLED: AtomicBool = AtomicBool::new(false);

/// The handler stays for good, since a signal may still be on its way when sampling stops. Call this under a lock.
pub(super) fn install() -> io::Result<()> {
    if is_installed() {
        return Ok(());
    }
    let earlier = current_action();
    // A handler that has replaced ours may pass signals on to ours, and the two would then go round for ever.
    if WAS_INSTALLED.swap(true, Release) && is_function(earlier.sa_sigaction) {
        return Err(io::Error::other("the program has replaced the handler for SIGURG, which is their signal"));
    }
    // Every release of Tracewright samples on a thread of this name.
    if is_function(earlier.sa_sigaction) && has_namesake_of_own_thread("slow-samplers") {
        return Err(io::Error::other(SAMPLED_BY_ANOTHER_LIBRARY));
    }
    stack::prepare();
    loader::prepare();
    EARLIER_WANTS_SIGNAL_STACK.store(earlier.sa_flags & libc::SA_ONSTACK != 0, Release);
    EARLIER_TAKES_INFO.store(earlier.sa_flags & libc::SA_SIGINFO != 0, Release);
    EARLIER_HANDLER.store(earlier.sa_sigaction, Release);

    let mut action = earlier;
    action.sa_sigaction = handle as Handler as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
    // A program with a handler of its own may count on the signal to interrupt a call.
    action.sa_flags |=
        if is_function(earlier.sa_sigaction) { earlier.sa_flags & libc::SA_RESTART } else { libc::SA_RESTART };
    // SAFETY: the pointers are to a live action, whose handler keeps to what a handler may do.
    let result = unsafe {
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(SIGNAL, &action, ptr::null_mut())
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub(super) fn is_installed() -> bool {
    current_action().sa_sigaction == handle as Handler as usize
}

fn current_action() -> libc::sigaction {
    // SAFETY: the structure is plain data, and a null new action only asks.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(SIGNAL, ptr::null(), &mut action);
        action
    }
}

fn is_function(handler: usize) -> bool {
    handler != libc::SIG_DFL && handler != libc::SIG_IGN
}

/// The start of a `siginfo_t` from a timer, which the C library's binding does not spell out.
#[repr(C)]
struct TimerInfo {
    _signal_and_error: [c_int; 2],
    code: c_int,
    _padding: c_int,
    id: c_int,
    overruns: c_int,
    value: u64,
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a whole `siginfo_t` and a context, which is this handler's to change. A later handler
    // that passes a signal on may give null.
    match unsafe { (info.cast::<TimerInfo>().as_ref(), context.cast::<libc::ucontext_t>().as_mut()) } {
        (Some(timer), Some(interrupted)) if timer.code == libc::SI_TIMER && timer.value >> 32 == SIGNAL_TAG >> 32 => {
            let periods = 1 + timer.overruns.max(0) as u64;
            // SAFETY: the C library returns the address of this thread's `errno`.
            unsafe {
                let errno = *libc::__errno_location();
                slots::fill(periods, || take_sample(timer, periods, interrupted));
                *libc::__errno_location() = errno;
            }
        }
        (_, interrupted) => {
            let own_stack = interrupted.and_then(|interrupted| stack_that_was_left(interrupted));
            pass_on(signal, info, context, own_stack);
        }
    }
}

fn take_sample(timer: &TimerInfo, periods: u64, interrupted: &mut libc::ucontext_t) -> Taken {
    let (stamp, thread, registers) = (clock::now(), timer.value as u32, Registers::of(&interrupted.uc_mcontext));
    if Registers::show_interrupted_call(&interrupted.uc_mcontext) {
        timers::stop_for_good(timer.id, timers::Exemption::InterruptedCall);
    } else if !signal_stacks::give(thread, &mut interrupted.uc_stack) {
        timers::stop_for_good(timer.id, timers::Exemption::NoRoom);
    }
    let fingerprint = loader::fingerprint_of_file_at(registers.instruction);
    Taken {
        stamp,
        thread,
        periods,
        waits: own_usage().map_or(0, |usage| usage.voluntary_switches),
        registers,
        fingerprint,
    }
}

/// Where the interrupted stack is free, if the kernel has left that stack for the signal stack.
fn stack_that_was_left(interrupted: &libc::ucontext_t) -> Option<usize> {
    let free = stack::first_address(Registers::of(&interrupted.uc_mcontext));
    let is_on_signal_stack =
        |address: usize| address.wrapping_sub(interrupted.uc_stack.ss_sp.addr()) < interrupted.uc_stack.ss_size;
    (is_on_signal_stack(ptr::from_ref(interrupted).addr()) && !is_on_signal_stack(free)).then_some(free)
}

/// A handler that did not ask for the signal stack runs on the stack that it would have had, which has more room.
fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void, own_stack: Option<usize>) {
    let handler = EARLIER_HANDLER.load(Acquire);
    if !is_function(handler) {
        return;
    }
    // SAFETY: it is the function that the program gave to `sigaction`, of the type that its flags said.
    let mut call = || unsafe {
        if EARLIER_TAKES_INFO.load(Acquire) {
            mem::transmute::<usize, Handler>(handler)(signal, info, context);
        } else {
            mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal);
        }
    };
    match own_stack {
        // SAFETY: the interrupted code uses nothing below that address, and this handler's mask has every signal.
        Some(top) if !EARLIER_WANTS_SIGNAL_STACK.load(Acquire) => unsafe { signal_stacks::call_on(top, &mut call) },
        _ => call(),
    }
}
