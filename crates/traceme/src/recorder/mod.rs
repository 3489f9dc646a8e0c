//! The process-wide recorder.
//!
//! Each thread [writes](current) into a [chunk](chunk) of its own, with no lock
//! and no read-modify-write. It goes to the [hub](hub), which has the only
//! lock, for its next chunk; there the chunk is entered in the
//! [ledger](ledger) of each running recording before its first record. Stopping
//! therefore asks nothing of the threads, whether they are busy, blocked or gone,
//! and nor does a snapshot of a [ring](ring).

pub(crate) mod chunk;
mod current;
pub(crate) mod draft;
#[cfg(all(unix, not(tracewright_loom)))]
pub(crate) mod fork;
#[cfg(not(all(unix, not(tracewright_loom))))]
pub(crate) mod fork {
    pub(crate) fn watch() {}
}
pub(crate) mod gate;
pub(crate) mod hub;
pub(crate) mod ledger;
pub(crate) mod locks;
pub(crate) mod losses;
mod mapping;
mod memory;
pub(crate) mod ring;
pub(crate) mod thread;
pub(crate) mod writer;
