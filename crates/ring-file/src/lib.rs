//! The file that keeps a flight recorder's ring after its process has died.
//!
//! This crate makes such a file, tells whether its owner still lives, and reads it back. The recorder writes the
//! chunks in it. A flight recorder and `tracewright recover` do all of that by themselves, so this crate has no public
//! items.

mod blocks;
mod contents;
#[cfg(all(target_os = "linux", not(tracewright_portable)))]
mod create;
mod dead;
mod error;
mod header;
mod links;
mod names;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::contents::{Contents, Damage};
    #[cfg(all(target_os = "linux", not(tracewright_portable)))]
    pub use crate::create::create;
    pub use crate::dead::{DeadRing, RingView, starts_like_a_ring};
    pub use crate::error::ReadError;
    pub use crate::header::{HEADER_WORDS, Owner, Room};
    pub use crate::links::replace_links_of_dead_rings;
    pub use crate::names::{PROCESSES_FOLDER, has_exited, is_named_like_a_ring, name_after_exit};

    /// A file that has just been made for this process. It stays locked for as long as it is mapped.
    #[derive(Debug)]
    pub struct NewRing {
        /// Where it is.
        pub path: std::path::PathBuf,
        /// What stands for it in the folder that was asked for, if that is on a network file system.
        pub link: Option<std::path::PathBuf>,
        /// All of its words. The arena begins after the first [`HEADER_WORDS`].
        pub pages: tracewright_process::internal::SharedPages,
        /// What its blocks are to be sealed with.
        pub key: u64,
        /// Which of those words may be touched.
        pub growth: tracewright_process::internal::Growth,
        /// Whether its file system is not in memory, so that writing back can stall a span.
        pub is_on_disk: bool,
    }

    /// Makes nothing on this system.
    ///
    /// # Errors
    ///
    /// Always.
    #[cfg(not(all(target_os = "linux", not(tracewright_portable))))]
    pub fn create(
        _folder: &std::path::Path,
        _arena_bytes: usize,
        _room: Room,
        _owner: Owner,
    ) -> std::io::Result<NewRing> {
        Err(std::io::Error::new(std::io::ErrorKind::Unsupported, "only Linux has ring files"))
    }
}
