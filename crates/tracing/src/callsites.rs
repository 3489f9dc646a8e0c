//! A recorder site for each of `tracing`'s call sites.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use once_cell::sync::Lazy;
use tracewright_traceme::__private::Site;
use tracing_core::callsite::Identifier;
use tracing_core::{Level, Metadata};

pub(crate) const INDEX_BITS: u32 = 20;
/// The index of every call site after the last that fits. It finds nothing.
const OVERFLOW: usize = (1 << INDEX_BITS) - 1;

pub(crate) struct Callsite {
    pub(crate) site: Site,
    pub(crate) metadata: &'static Metadata<'static>,
}

/// Append-only, and read without a lock.
static CALLSITES: boxcar::Vec<Callsite> = boxcar::Vec::new();
static INDICES: Lazy<Mutex<HashMap<Identifier, usize>>> = Lazy::new(Mutex::default);

thread_local! {
    /// Keeps threads that create spans off the lock.
    static KNOWN: RefCell<HashMap<Identifier, usize>> = RefCell::default();
}

pub(crate) fn recorder_level(metadata: &Metadata<'_>) -> u8 {
    if *metadata.level() <= Level::INFO { 1 } else { 2 }
}

#[inline]
pub(crate) fn get(index: usize) -> Option<&'static Callsite> {
    CALLSITES.get(index)
}

pub(crate) fn index_of(metadata: &'static Metadata<'static>) -> usize {
    let cached = KNOWN.try_with(|known| {
        Some(*known.try_borrow_mut().ok()?.entry(metadata.callsite()).or_insert_with(|| register(metadata)))
    });
    cached.ok().flatten().unwrap_or_else(|| register(metadata))
}

fn register(metadata: &'static Metadata<'static>) -> usize {
    *INDICES.lock().unwrap_or_else(PoisonError::into_inner).entry(metadata.callsite()).or_insert_with(|| {
        if CALLSITES.count() == OVERFLOW {
            return OVERFLOW;
        }
        CALLSITES.push(Callsite { site: Site::new(Some(metadata.name()), &[], recorder_level(metadata), 0), metadata })
    })
}
