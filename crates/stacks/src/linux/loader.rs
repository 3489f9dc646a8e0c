//! Knows when a library may have taken another's place, so that a waiting sample never gets the wrong one's names.
//!
//! The loader counts its loads and unloads, and appends each new object to its list. After an unload, samples from
//! before the next look are *in doubt* wherever a newly loaded object might be. Where the C library can say which file
//! an address is in, the handler also takes a *fingerprint* of that file, which lifts the doubt for one that matches.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{mem, ptr, slice};

use tracewright_process::internal::{Lock, LockRank, page_bytes};
use tracewright_record::internal::checksum;
use tracewright_traceme::internal::clock;

use super::memory;

/// A file's first bytes have its layout and its build's id.
pub(super) const FINGERPRINT_BYTES: usize = 1024;

/// glibc's `_dl_find_object`, which a signal handler may call, or 0.
static FIND_OBJECT: AtomicUsize = AtomicUsize::new(0);
/// A `fork` waits for this, so that no child inherits the loader's lock from the sampler.
static LOOKING: Lock<()> = Lock::new(LockRank::Source, ());

pub(super) fn prepare() {
    // SAFETY: the name ends with a zero.
    FIND_OBJECT
        .store(unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"_dl_find_object".as_ptr()) }.expose_provenance(), Relaxed);
}

pub(super) fn fingerprint(start_of_file: &[u8; FINGERPRINT_BYTES]) -> u64 {
    checksum(start_of_file.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))) | 1
}

/// The fingerprint of the loaded file that starts at this address, or 0.
pub(super) fn fingerprint_at(start: u64) -> u64 {
    let mut bytes = [0; FINGERPRINT_BYTES];
    if memory::read(start as usize, &mut bytes) == bytes.len() { fingerprint(&bytes) } else { 0 }
}

/// The fingerprint of the library that has this code, or 0. A signal handler may call this.
pub(super) fn fingerprint_of_file_at(code: u64) -> u64 {
    // The structure has flags, the object's start and end, and less than this after them.
    type Found = [u64; 16];
    let (function, mut found): (_, Found) = (FIND_OBJECT.load(Relaxed), [0; 16]);
    if function == 0 {
        return 0;
    }
    // SAFETY: it is the function of that name, and the pointer is to more room than it fills.
    let result =
        unsafe { mem::transmute::<usize, extern "C" fn(u64, &mut Found) -> c_int>(function)(code, &mut found) };
    // The file that has the sampler itself cannot go.
    let is_own_file = (found[1]..found[2]).contains(&(prepare as *const () as u64));
    if result != 0 || is_own_file { 0 } else { fingerprint_at(found[1]) }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Counts {
    loads: u64,
    unloads: u64,
}

#[derive(Debug)]
struct Doubt {
    until: u64,
    /// The objects that have certainly stayed where they are.
    trusted: Vec<Range<u64>>,
}

#[derive(Debug, Default)]
pub(super) struct Loader {
    counts: Counts,
    /// The unloads as of the last two rounds' beginnings. A sample waits for no longer than that.
    earlier_unloads: [u64; 2],
    /// Those of the last round, and then those of this one.
    doubts: [Vec<Doubt>; 2],
    /// The objects that may have been loaded anew, since this was last emptied.
    pub(super) newcomers: Vec<Range<u64>>,
}

impl Loader {
    pub(super) fn begin_round(&mut self) {
        self.earlier_unloads = [self.earlier_unloads[1], self.counts.unloads];
        self.doubts = [mem::take(&mut self.doubts[1]), Vec::new()];
    }

    /// Call this after anything that depends on where the libraries are.
    pub(super) fn look(&mut self) -> Counts {
        let mut listing = Listing { known: self.counts, counts: self.counts, objects: Vec::new(), lasting: 1 };
        let _no_fork = LOOKING.lock();
        // SAFETY: the callback gets the pointer back only during this call.
        unsafe { libc::dl_iterate_phdr(Some(list_object), (&raw mut listing).cast()) };
        let Listing { known, counts, mut objects, lasting } = listing;
        if known == Counts::default() {
            self.earlier_unloads = [counts.unloads; 2];
        } else if counts.loads != known.loads && counts.unloads != self.earlier_unloads[0] {
            let old = objects.len().saturating_sub((counts.loads - known.loads) as usize).max(lasting);
            self.newcomers.extend(objects.drain(old..));
            self.doubts[1].push(Doubt { until: clock::now(), trusted: objects });
        }
        self.counts = counts;
        counts
    }

    pub(super) fn is_in_doubt(&self, address: u64, sampled_at: u64) -> bool {
        let mut doubts = self.doubts.iter().flatten().filter(|doubt| sampled_at <= doubt.until);
        doubts.any(|doubt| !doubt.trusted.iter().any(|object| object.contains(&address)))
    }
}

struct Listing {
    known: Counts,
    counts: Counts,
    /// In the order of loading. It stays empty if the counts are the known ones.
    objects: Vec<Range<u64>>,
    /// The objects up to the loader's own were there at the start, and cannot be unloaded.
    lasting: usize,
}

unsafe extern "C" fn list_object(info: *mut libc::dl_phdr_info, _size: usize, listing: *mut c_void) -> c_int {
    // SAFETY: the loader passes an object's description with its headers, and the pointer that `look` gave it.
    let (info, listing) = unsafe { (&*info, &mut *listing.cast::<Listing>()) };
    listing.counts = Counts { loads: info.dlpi_adds, unloads: info.dlpi_subs };
    if listing.counts == listing.known {
        return 1;
    }
    let headers = ptr::NonNull::new(info.dlpi_phdr.cast_mut()).map_or(&[][..], |first| {
        // SAFETY: the description says that there are this many.
        unsafe { slice::from_raw_parts(first.as_ptr(), info.dlpi_phnum.into()) }
    });
    let segments = || headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
    let start = segments().map(|segment| segment.p_vaddr).min().unwrap_or(0) & !(page_bytes() as u64 - 1);
    let end = segments().map(|segment| segment.p_vaddr + segment.p_memsz).max().unwrap_or(0);
    listing.objects.push(info.dlpi_addr.wrapping_add(start)..info.dlpi_addr.wrapping_add(end));
    // SAFETY: the call only reads what the kernel gave the process at its start.
    if info.dlpi_addr == unsafe { libc::getauxval(libc::AT_BASE) } {
        listing.lasting = listing.objects.len();
    }
    0
}
