//! Tracewright as a library that a Python program loads with `ctypes`, for `pytorch.py` and the tests.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::mem;
use std::sync::Mutex;

use tracewright::{InitGuard, annotated_trace_me, step};
use tracewright_process::internal::locked;

use crate::bare;

static GUARD: Mutex<Option<InitGuard>> = Mutex::new(None);

thread_local!(static OPEN: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) });

/// Starts what the environment asks for, and returns whether it could.
#[unsafe(no_mangle)]
pub extern "C" fn start() -> bool {
    let mut guard = locked(&GUARD);
    *guard = tracewright::init().ok();
    guard.is_some()
}

/// Subscribes to CUPTI and does nothing more, which costs the least that any tracer can. Returns whether it could.
#[unsafe(no_mangle)]
pub extern "C" fn start_bare() -> bool {
    bare::Tracer::start(false).map(mem::forget).is_ok()
}

/// Saves the profile.
#[unsafe(no_mangle)]
pub extern "C" fn stop() {
    drop(locked(&GUARD).take());
}

/// Opens a step.
#[unsafe(no_mangle)]
pub extern "C" fn enter_step(number: i64) {
    OPEN.with_borrow_mut(|open| open.push(Box::new(step!("step", number))));
}

/// Opens a span that annotates the work launched in it.
///
/// # Safety
///
/// The name must end with a zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn enter(name: *const c_char) {
    // SAFETY: the caller vouches for the name.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    OPEN.with_borrow_mut(|open| open.push(Box::new(annotated_trace_me!(name: &name))));
}

/// Ends the thread's innermost step or span.
#[unsafe(no_mangle)]
pub extern "C" fn leave() {
    OPEN.with_borrow_mut(Vec::pop);
}
