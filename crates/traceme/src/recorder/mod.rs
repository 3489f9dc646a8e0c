//! The process-wide recorder.
//!
//! Each thread [writes](current) into a [chunk](chunk) of its own, with no lock and no read-modify-write.
//! It goes to the [hub](hub), which has the recorder's lock, for its next chunk. There the chunk is entered
//! in the [ledger](ledger) of each running recording that wants it, before its first record. Stopping
//! therefore asks nothing of the threads, whether they are busy, blocked or gone, and nor does a snapshot
//! of a [ring](ring) or the reading of a [timer](timer).
//!
//! The hub's lock is held for bookkeeping only. Whatever has to be known about a chunk's records is
//! worked out beforehand, in a [survey](survey), by the thread that wrote them.
//! The one exception is a chunk in a ring's [file](file), which the hub may have to copy.

mod buffer;
pub(crate) mod chunk;
mod current;
pub(crate) mod draft;
pub(crate) mod file;
pub(crate) mod gate;
pub(crate) mod hub;
pub(crate) mod identity;
pub(crate) mod incidents;
pub(crate) mod ledger;
pub(crate) mod limits;
mod loans;
pub(crate) mod log;
pub(crate) mod losses;
pub(crate) mod nesting;
mod outlet;
pub(crate) mod plan;
#[cfg(not(tracewright_loom))]
pub(crate) mod pool;
pub(crate) mod ring;
pub(crate) mod site;
pub(crate) mod stream;
mod survey;
mod text;
pub(crate) mod timer;
mod words;
pub(crate) mod writer;
