//! Keeps a ring's chunks in a file, where they outlive the process.
//!
//! A thread writes a chunk in the file just as it writes any other. The [arena](arena) hands out the file's room, and
//! lists each chunk for as long as the ring holds it, so at every instant the file can be read by itself.
//!
//! The file has a greatest size, and the ring needs an overwritten chunk's room back at once. So whoever else holds such a
//! chunk gets a copy in ordinary memory instead: a session when the ring overwrites the chunk, and a snapshot as it is taken.

mod arena;
mod extents;
mod memory;

pub use self::arena::Arena;
pub(crate) use self::arena::Block;
pub use self::memory::{FileMemory, log_in};
pub(crate) use self::memory::{block_of, buffer_in, list, supplied, unfiled};
