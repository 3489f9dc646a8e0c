//! What sets a flight recorder's last snapshot apart from its others.
//!
//! The thread that ends the recorder takes that snapshot and saves it, by the same code as any other. So this thread
//! carries the difference.

use std::cell::Cell;
use std::thread;

use tracewright_xplane::internal::LastSnapshot;

thread_local! {
    static IS_SAVING: Cell<bool> = const { Cell::new(false) };
    static IS_OUTRANKED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `save`, which returns whether it has saved. Returns whether the ring is spare now.
///
/// A ring whose snapshot was worth too little to be saved is spare too. The next start would take it for a crash, and
/// give it the room of the very runs that were worth more.
pub(crate) fn save(save: impl FnOnce() -> bool) -> bool {
    IS_SAVING.set(true);
    IS_OUTRANKED.set(false);
    let is_saved = save();
    IS_SAVING.set(false);
    is_saved || (IS_OUTRANKED.get() && !thread::panicking())
}

/// `None` unless the calling thread is saving a last snapshot.
pub(crate) fn kind() -> Option<LastSnapshot> {
    let kind = if thread::panicking() { LastSnapshot::AtPanic } else { LastSnapshot::AtEnd };
    IS_SAVING.get().then_some(kind)
}

pub(crate) fn note_outranked() {
    IS_OUTRANKED.set(true);
}
