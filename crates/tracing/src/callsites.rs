//! A recorder site for each of `tracing`'s call sites.

use std::cell::RefCell;
use std::collections::hash_map::{Entry, HashMap};

use foldhash::fast::FixedState;
use tracewright_traceme::__private::{Lock, Site};
use tracing_core::callsite::Identifier;
use tracing_core::{Level, Metadata};

pub(crate) const INDEX_BITS: u32 = 20;
/// The index of a call site that could not be registered. It finds nothing.
const UNKNOWN: usize = (1 << INDEX_BITS) - 1;

pub(crate) struct Callsite {
    pub(crate) site: Site,
    pub(crate) metadata: &'static Metadata<'static>,
}

type Indices = HashMap<Identifier, usize, FixedState>;

/// Append-only, and read without a lock.
static CALLSITES: boxcar::Vec<Callsite> = boxcar::Vec::new();
static INDICES: Lock<Indices> = Lock::new(Indices::with_hasher(FixedState::with_seed(0)));

thread_local! {
    /// Keeps threads that create spans off the lock.
    static KNOWN: RefCell<Indices> = RefCell::default();
}

pub(crate) fn recorder_level(metadata: &Metadata<'_>) -> u8 {
    if *metadata.level() <= Level::INFO { 1 } else { 2 }
}

#[inline]
pub(crate) fn get(index: usize) -> Option<&'static Callsite> {
    CALLSITES.get(index)
}

pub(crate) fn index_of(metadata: &'static Metadata<'static>) -> usize {
    let cached = KNOWN.try_with(|known| match known.try_borrow_mut().ok()?.entry(metadata.callsite()) {
        Entry::Occupied(entry) => Some(*entry.get()),
        Entry::Vacant(entry) => Some(*entry.insert(register(metadata)?)),
    });
    cached.ok().flatten().or_else(|| register(metadata)).unwrap_or(UNKNOWN)
}

fn register(metadata: &'static Metadata<'static>) -> Option<usize> {
    Some(*INDICES.lock()?.entry(metadata.callsite()).or_insert_with(|| {
        if CALLSITES.count() == UNKNOWN {
            return UNKNOWN;
        }
        CALLSITES.push(Callsite { site: Site::with_unique_keys(metadata.name(), recorder_level(metadata)), metadata })
    }))
}
