//! The process-wide recorder.
//!
//! Each thread [writes](current) into a [chunk](chunk) of its own, with no lock and no read-modify-write.
//! It goes to the [hub](hub), which has the recorder's lock, for its next chunk. There the chunk is given to each
//! running [consumer](consumer) that wants it, before its first record. A consumer can therefore stop, or say what it
//! has so far, without asking anything of the threads, whether they are busy, blocked or gone.
//!
//! The hub's lock is held for bookkeeping only. Whatever has to be known about a chunk's records is
//! worked out beforehand, in one [scan](scan), by the thread that wrote them.

pub(crate) mod chunk;
pub(crate) mod consumer;
mod current;
pub(crate) mod draft;
pub(crate) mod follower;
pub(crate) mod gate;
pub(crate) mod heir;
pub(crate) mod hub;
pub(crate) mod identity;
pub(crate) mod ledger;
mod loans;
pub(crate) mod log;
pub(crate) mod losses;
pub(crate) mod mirror;
mod outlet;
pub(crate) mod plan;
pub(crate) mod scan;
pub(crate) mod site;
pub(crate) mod stream;
pub(crate) mod writer;
