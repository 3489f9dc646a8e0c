//! The child of a `fork` has one thread, so a lock that another held would stay
//! locked for good. The forking thread therefore holds them all across the call.

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{Once, PoisonError};

use super::hub::{self, HubGuard};
use super::locks::{OUTER_LOCKS, Permit, Rank};

/// In the order of release.
struct Everything {
    hub: Option<HubGuard>,
    _outer: Option<(Vec<Box<dyn Any>>, Permit)>,
}

thread_local! {
    /// Without a destructor, so that it is there even while the thread exits.
    static ACROSS_FORK: Cell<ManuallyDrop<Option<Everything>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

/// Call this with no lock held: it waits for a `fork` in progress.
#[allow(unsafe_code)]
pub(crate) fn watch() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the handlers are plain functions that do not unwind. They run
        // outside the allocator's own, which were registered before them.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    });
}

extern "C" fn before() {
    let outer = Permit::for_rank(Rank::Outer).map(|permit| {
        let list = OUTER_LOCKS.lock().unwrap_or_else(PoisonError::into_inner);
        let mut held: Vec<_> = list.iter().map(|lock| lock.hold()).collect();
        held.push(Box::new(list));
        (held, permit)
    });
    ACROSS_FORK.set(ManuallyDrop::new(Some(Everything { hub: hub::lock(), _outer: outer })));
}

extern "C" fn in_parent() {
    drop(ManuallyDrop::into_inner(ACROSS_FORK.take()));
}

extern "C" fn in_child() {
    if let Some(Everything { hub: Some(hub), .. }) = &mut ManuallyDrop::into_inner(ACROSS_FORK.take()) {
        hub.abandon_recordings();
    }
}
