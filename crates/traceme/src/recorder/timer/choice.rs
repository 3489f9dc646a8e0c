//! Which spans a timer wants, and quick ways to rule out the others.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracewright_record::internal::{Kind, NO_SITE, Record, name_outline};

use crate::site::Site;

const SIEVE_SITES: usize = 4096;

/// By a site's id modulo its length: whether a timer may want that site's spans. It is never cleared, since a needless
/// entry costs only a look at the name.
static SIEVE: [AtomicBool; SIEVE_SITES] = [const { AtomicBool::new(false) }; SIEVE_SITES];

/// False if no timer wants the spans of the site that has this id.
#[inline(always)]
pub(crate) fn may_be_chosen(site: u32) -> bool {
    SIEVE[site as usize % SIEVE_SITES].load(Relaxed)
}

/// It never changes, so threads read it without the hub's lock.
#[derive(Debug)]
pub(crate) struct Choice {
    /// Sorted, and each once.
    names: Vec<String>,
    /// By first byte, a bit for each length modulo 64 that a name has.
    outlines: [u64; 256],
    /// The most ticks that each bucket takes, in order. One more bucket takes the rest.
    pub(super) bounds: Vec<u64>,
}

impl Choice {
    pub(crate) fn new(mut names: Vec<String>, bounds: Vec<u64>) -> Self {
        names.sort_unstable();
        names.dedup();
        let mut outlines = [0; 256];
        for name in &names {
            outlines[usize::from(name.bytes().next().unwrap_or(0))] |= 1 << (name.len() % 64);
        }
        SIEVE[NO_SITE as usize].store(true, Relaxed);
        Self { names, outlines, bounds }
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    pub(super) fn index_of(&self, name: &str) -> Option<usize> {
        self.names.binary_search_by(|chosen| chosen.as_str().cmp(name)).ok()
    }

    /// Lets a site through the sieve if its name is chosen, or is made at run time.
    pub(in crate::recorder) fn learn_site(&self, id: u32, site: &Site) {
        if site.name.is_none_or(|name| self.index_of(name).is_some()) {
            SIEVE[id as usize % SIEVE_SITES].store(true, Relaxed);
        }
    }

    /// False if the name that a record holds is surely not chosen.
    #[inline]
    pub(super) fn may_have_name_of(&self, record: &Record<'_>) -> bool {
        let Some((first_byte, len)) = name_outline(record) else { return true };
        let lengths = self.outlines[usize::from(first_byte)];
        match record.head.kind() {
            // Its name is only the start of its text, and is trimmed.
            Kind::TextSpan => lengths != 0 || first_byte.is_ascii_whitespace(),
            _ => lengths >> (len % 64) & 1 == 1,
        }
    }
}
