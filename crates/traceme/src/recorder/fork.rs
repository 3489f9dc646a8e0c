//! A child of `fork` has one thread, so a lock that another held would stay
//! locked for good. The forking thread therefore holds the hub across the call.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Once;

use super::hub::{self, HubGuard};

thread_local! {
    /// Without a destructor, so that it is there even while the thread exits.
    static HELD: Cell<ManuallyDrop<Option<HubGuard>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

#[allow(unsafe_code)]
pub(super) fn prepare_once() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the handlers are plain functions that do not unwind, and the
        // child's neither allocates nor waits.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    });
}

fn take_held() -> Option<HubGuard> {
    ManuallyDrop::into_inner(HELD.take())
}

extern "C" fn before() {
    HELD.set(ManuallyDrop::new(hub::lock()));
}

extern "C" fn in_parent() {
    drop(take_held());
}

extern "C" fn in_child() {
    if let Some(mut hub) = take_held() {
        hub.abandon_recordings();
    }
}
