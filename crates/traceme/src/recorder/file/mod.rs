//! Keeps a ring's chunks in a file, where they outlive the process.
//!
//! A thread writes a chunk in the file just as it writes any other. The [arena](arena) hands out the file's room, and
//! lists each chunk for as long as the ring holds it, so at every instant the file can be read by itself.
//!
//! The file has a fixed size, and the ring needs an overwritten chunk's room back at once. So whoever else holds such a
//! chunk gets a copy in ordinary memory instead: a session when the ring overwrites the chunk, and a snapshot through
//! a [loan](super::loans).

mod arena;
mod extents;

pub use self::arena::Arena;
pub(super) use self::arena::{Block, Unfiled};
