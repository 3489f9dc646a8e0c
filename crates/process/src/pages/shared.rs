//! A shared mapping of a file, whose content outlives the process.
//!
//! The child of a `fork` would inherit both the mapping and the file's lock, and its thread may be about to write the
//! end of a span there. So in the child, fresh private memory takes the mapping's place.
//!
//! A mapping keeps its file's `flock` alive, so the descriptor is closed at once and the program cannot close it.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::File;
use std::ops::{Deref, Range};
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::{io, slice};

use super::page_bytes;
use crate::lock::Lock;
use crate::rank::LockRank;

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

static MAPPINGS: Lock<Vec<Mapping>> =
    Lock::reset_in_child(LockRank::Pool, Vec::new(), |mappings| mappings.drain(..).for_each(Mapping::disconnect));

struct Mapping {
    address: usize,
    bytes: usize,
}

impl Mapping {
    fn disconnect(self) {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED | libc::MAP_NORESERVE;
        // SAFETY: the range is a live mapping of ours, and its atomics may become zeros under a shared reference.
        unsafe { libc::mmap(self.address as *mut c_void, self.bytes, READ_WRITE, flags, -1, 0) };
    }
}

/// The words of a file, which stays locked for as long as they are mapped.
#[derive(Debug)]
pub struct SharedPages {
    start: NonNull<AtomicU64>,
    len: usize,
}

// SAFETY: it owns its mapping, and gives out only shared references to atomics.
unsafe impl Send for SharedPages {}
// SAFETY: the same.
unsafe impl Sync for SharedPages {}

impl SharedPages {
    /// Maps so many bytes of the file that `open` returns, and faults in the pages that it has. A `fork` waits meanwhile,
    /// so that no child gets the file before it is known here. Touch only the words whose room in the file is reserved,
    /// since any other may raise SIGBUS.
    ///
    /// # Errors
    ///
    /// Those of `open`, or if the file cannot be mapped.
    pub fn map(bytes: usize, open: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        let mut mappings = MAPPINGS.lock().ok_or(io::ErrorKind::Deadlock)?;
        let file = open()?;
        let flags = libc::MAP_SHARED | libc::MAP_POPULATE;
        // SAFETY: a new mapping, at an address of the kernel's choice, disturbs no other.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, READ_WRITE, flags, file.as_raw_fd(), 0) };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)?;
        mappings.push(Mapping { address: start.as_ptr() as usize, bytes });
        Ok(Self { start: start.cast(), len: bytes / size_of::<AtomicU64>() })
    }

    /// Gives the file system the whole pages among these words, which must not be used again.
    pub fn release_memory(&self, words: Range<usize>) {
        let page_words = page_bytes() / size_of::<AtomicU64>();
        let pages = words.start.next_multiple_of(page_words)..words.end / page_words * page_words;
        if let Some(pages) = self.get(pages).filter(|pages| !pages.is_empty()) {
            // SAFETY: the range is in this mapping, and atomics may change under a shared reference.
            unsafe { libc::madvise(pages.as_ptr().cast_mut().cast(), size_of_val(pages), libc::MADV_REMOVE) };
        }
    }
}

impl Deref for SharedPages {
    type Target = [AtomicU64];

    fn deref(&self) -> &[AtomicU64] {
        // SAFETY: the pages are aligned and mapped until `drop`, and any bytes are valid atomics.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl Drop for SharedPages {
    fn drop(&mut self) {
        // A mapping that cannot be taken off the list has to stay, since a `fork` would overwrite its successor.
        if let Some(mut mappings) = MAPPINGS.lock() {
            mappings.retain(|mapping| mapping.address != self.start.as_ptr() as usize);
            // SAFETY: these pages are ours alone, and every borrow of them has ended.
            unsafe { libc::munmap(self.start.as_ptr().cast(), self.len * size_of::<AtomicU64>()) };
        }
    }
}
