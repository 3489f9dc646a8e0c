//! Which spans a timer wants, and quick ways to rule out the others.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use tracewright_record::internal::{Head, Kind, NO_SITE, Word, outline_of_first_text};

use crate::recorder::site::Site;

const SIEVE_SITES: usize = 4096;

/// The bits of an entry in the sieve: a site there has a chosen name, or makes its names at run time.
const IS_CHOSEN: u8 = 1;
const IS_NAMED_AT_RUN_TIME: u8 = 2;

/// By a site's id modulo its length: why a timer may want that site's spans. It is never cleared, since a needless
/// entry costs only a look at the name.
static SIEVE: [AtomicU8; SIEVE_SITES] = [const { AtomicU8::new(0) }; SIEVE_SITES];

#[inline(always)]
fn entry(site: u32) -> &'static AtomicU8 {
    &SIEVE[site as usize % SIEVE_SITES]
}

/// False if no timer wants the spans of the site that has this id.
#[inline(always)]
pub(crate) fn may_be_chosen(site: u32) -> bool {
    entry(site).load(Relaxed) != 0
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
        entry(NO_SITE).fetch_or(IS_NAMED_AT_RUN_TIME, Relaxed);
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
        let bits = site.name.map_or(IS_NAMED_AT_RUN_TIME, |name| self.index_of(name).map_or(0, |_| IS_CHOSEN));
        entry(id).fetch_or(bits, Relaxed);
    }

    /// Whether the [`Kind::Span`] at the start of `words` is surely not chosen.
    #[inline(always)]
    pub(super) fn passes_over(&self, words: &[Word]) -> bool {
        match entry(Head(words[0].load(Relaxed)).site()).load(Relaxed) {
            0 => true,
            IS_NAMED_AT_RUN_TIME => !self.may_have_name_in(Kind::Span, &words[Kind::Span.fixed_words()..]),
            _ => false,
        }
    }

    /// False if the name at the start of a record's body is surely not chosen.
    #[inline(always)]
    pub(super) fn may_have_name_in(&self, kind: Kind, body: &[Word]) -> bool {
        let Some((first_byte, len)) = outline_of_first_text(body) else { return true };
        let lengths = self.outlines[usize::from(first_byte)];
        match kind {
            // Its name is only the start of its text, and is trimmed.
            Kind::TextSpan => lengths != 0 || first_byte.is_ascii_whitespace(),
            _ => lengths >> (len % 64) & 1 == 1,
        }
    }
}
