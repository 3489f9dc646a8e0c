//! Which spans a timer wants, and quick ways to rule out the others.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use tracewright_record::internal::{Kind, NO_SITE, Record, RecordReader, Word, first_short_text};
use tracewright_traceme::internal::Site;

const SIEVE_SITES: usize = 4096;

/// The bits of an entry in the sieve: a site there has a chosen name, makes its names at run time, or has another name.
const IS_CHOSEN: u8 = 1;
pub(crate) const IS_NAMED_AT_RUN_TIME: u8 = 2;
pub(crate) const HAS_OTHER_NAME: u8 = 4;

/// By a site's id modulo its length: whether a timer may want that site's spans. It is never cleared, since a needless
/// entry costs only a look at the name.
static SIEVE: [AtomicU8; SIEVE_SITES] = [const { AtomicU8::new(0) }; SIEVE_SITES];

#[inline(always)]
fn entry(site: u32) -> &'static AtomicU8 {
    &SIEVE[site as usize % SIEVE_SITES]
}

/// The bits of the site that has this id, and of any others that share its entry.
#[inline(always)]
pub(crate) fn sift(site: u32) -> u8 {
    entry(site).load(Relaxed)
}

/// The chosen names. They never change, so threads read them without the hub's lock.
#[derive(Debug)]
pub(crate) struct Choice {
    /// Sorted, and each once.
    names: Vec<String>,
    /// By first byte, a bit for each length modulo 64 that a name has.
    outlines: [u64; 256],
    /// Each name's bytes, as the words of a record hold them.
    encoded: Vec<Vec<u64>>,
}

impl Choice {
    pub(crate) fn new(mut names: Vec<String>) -> Self {
        names.sort_unstable();
        names.dedup();
        let mut outlines = [0; 256];
        for name in &names {
            outlines[usize::from(name.bytes().next().unwrap_or(0))] |= 1 << (name.len() % 64);
        }
        entry(NO_SITE).fetch_or(IS_NAMED_AT_RUN_TIME, Relaxed);
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let encoded = names.iter().map(|name| name.as_bytes().chunks(8).map(word).collect()).collect();
        Self { names, outlines, encoded }
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    pub(crate) fn index_of(&self, name: &str) -> Option<usize> {
        self.names.binary_search_by(|chosen| chosen.as_str().cmp(name)).ok()
    }

    /// Enters a site in the sieve.
    pub(crate) fn learn_site(&self, id: u32, site: &Site) {
        let bits =
            site.name.map_or(IS_NAMED_AT_RUN_TIME, |name| self.index_of(name).map_or(HAS_OTHER_NAME, |_| IS_CHOSEN));
        entry(id).fetch_or(bits, Relaxed);
    }

    /// The index of the name that is this [short text](first_short_text).
    #[inline(always)]
    pub(crate) fn index_of_text(&self, (len, words): (usize, &[Word])) -> Option<usize> {
        if self.outlines[usize::from(words.first()?.load(Relaxed) as u8)] >> (len % 64) & 1 == 0 {
            return None;
        }
        self.names.iter().zip(&self.encoded).position(|(name, encoded)| {
            name.len() == len && encoded.iter().zip(words).all(|(&own, word)| own == word.load(Relaxed))
        })
    }

    /// The index of the name that a record holds itself, since its site has none.
    pub(crate) fn index_of_name_in(&self, record: &Record<'_>, reader: &mut RecordReader) -> Option<usize> {
        let kind = record.head.kind();
        match first_short_text(&record.words[kind.fixed_words()..]) {
            Some(text) if kind != Kind::TextSpan => return self.index_of_text(text),
            // The name is only the start of such a text, and is trimmed.
            Some((_, [first, ..])) => {
                let first_byte = first.load(Relaxed) as u8;
                if self.outlines[usize::from(first_byte)] == 0 && !first_byte.is_ascii_whitespace() {
                    return None;
                }
            }
            _ => {}
        }
        self.index_of(reader.name(record)?)
    }
}
