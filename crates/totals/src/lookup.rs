//! Finds a record's path without reading its name, as a rule.
//!
//! A *key* stands for a parent and a call site, and for a name that is made at run time also for that name's hash. A
//! small table has the paths of recent keys, and a map behind it has those of more.

use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use tracewright_record::internal::keys::IS_STEP;
use tracewright_record::internal::{Head, Kind, Record, RecordReader, SITE_BITS, Selector, Word, first_short_text};
use tracewright_traceme::internal::Site;

use crate::paths::{Footing, MAX_PATHS, NewPath, PathId, Paths, Selection};

const RECENT_BITS: u32 = 12;
const MAX_KEYS: usize = 4 * MAX_PATHS;
/// The odd number nearest to 2⁶⁴ divided by the golden ratio.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
/// The keys of names have this bit, and the keys of sites do not.
const KEY_OF_A_NAME: u64 = 1 << 63;
/// What the key of a site has for a path, if each of its records holds its own name.
const BY_NAME: PathId = PathId(u32::MAX);

pub(crate) struct Lookup {
    recent: Box<[(u64, PathId); 1 << RECENT_BITS]>,
    known: HashMap<u64, PathId>,
    reader: RecordReader,
}

impl Lookup {
    pub(crate) fn new() -> Self {
        let recent = vec![(u64::MAX, PathId::NONE); 1 << RECENT_BITS].try_into().expect("it has that length");
        Self { recent, known: HashMap::default(), reader: RecordReader::default() }
    }

    /// The path of the span whose record starts `words`, if it is among the recent ones. This makes no call.
    #[inline(always)]
    pub(crate) fn recent_path(&self, parent: PathId, head: Head, words: &[Word]) -> Option<PathId> {
        let find = |key: u64| Some(self.recent[slot(key)]).filter(|&(found, _)| found == key).map(|(_, path)| path);
        let key = key_of_site(parent, head);
        match find(key)? {
            BY_NAME if head.has_body() => find(key_of_name(key, false, words.get(Kind::Span.fixed_words()..)?)?),
            BY_NAME => None,
            path => Some(path),
        }
    }

    /// The path of an event.
    pub(crate) fn path(&mut self, parent: PathId, record: &Record<'_>, paths: &mut Paths) -> PathId {
        let (head, key) = (record.head, key_of_site(parent, record.head));
        let of_site = self.remembered(key, |_| match Site::with_id(head.site()).and_then(|site| site.name) {
            Some(_) if head.kind() == Kind::Instant && !paths.counts_instants() => PathId::NONE,
            Some(name) => paths.child(parent, new_path(head, name, true)),
            // Such an instant is as a rule a log's message, which is neither a span nor fit to be kept.
            None if head.kind() == Kind::Instant => PathId::NONE,
            None => BY_NAME,
        });
        if of_site != BY_NAME {
            return of_site;
        }
        let mut by_name = |reader: &mut RecordReader| {
            paths.child(parent, new_path(head, reader.name(record).unwrap_or_default(), false))
        };
        match key_of_name(key, head.kind() == Kind::TextSpan, &record.words[head.kind().fixed_words()..]) {
            Some(key) => self.remembered(key, by_name),
            None => by_name(&mut self.reader),
        }
    }

    #[inline(always)]
    fn remembered(&mut self, key: u64, find: impl FnOnce(&mut RecordReader) -> PathId) -> PathId {
        let recent = &mut self.recent[slot(key)];
        if recent.0 != key {
            let path = self.known.get(&key).copied().unwrap_or_else(|| {
                let path = find(&mut self.reader);
                if self.known.len() < MAX_KEYS {
                    self.known.insert(key, path);
                }
                path
            });
            *recent = (key, path);
        }
        recent.1
    }

    /// Which of the scope's selectors take an event of this path, if any for its name has conditions.
    pub(crate) fn selection(&mut self, path: PathId, record: &Record<'_>, paths: &Paths) -> Option<Selection> {
        let takes = |selector: &Selector| {
            selector.name() == paths.name(path) && Site::conditions_hold(selector, record, &mut self.reader)
        };
        paths.get(path).has_conditions.then(|| Selection::of(paths.selectors().iter().map(takes)))
    }

    /// The stamp at which an event began. A lifetime may be written long after that.
    pub(crate) fn begin(&mut self, record: &Record<'_>, base: u64) -> u64 {
        let backdated = if footing(record.head) == Footing::Lifetime { self.reader.began_at(record) } else { None };
        backdated.unwrap_or(base + record.head.offset())
    }
}

#[inline(always)]
fn key_of_site(parent: PathId, head: Head) -> u64 {
    // The low bits of a head are its site and its kind.
    u64::from(parent.0) << 32 | head.0 & ((1 << (SITE_BITS + 4)) - 1)
}

#[inline(always)]
fn slot(key: u64) -> usize {
    (key.wrapping_mul(MULTIPLIER) >> (u64::BITS - RECENT_BITS)) as usize
}

fn tracing_site(head: Head) -> Option<u32> {
    Site::with_id(head.site())?.target.and(Some(head.site()))
}

fn footing(head: Head) -> Footing {
    match head.kind() {
        Kind::Activity if tracing_site(head).is_some() => Footing::Lifetime,
        Kind::Activity => Footing::Activity,
        _ => Footing::Nested,
    }
}

fn new_path(head: Head, name: &str, is_literal: bool) -> NewPath<'_> {
    let is_step = Site::with_id(head.site()).is_some_and(|site| site.keys.first() == Some(&IS_STEP));
    NewPath { name, is_literal, footing: footing(head), is_step, tracing_site: tracing_site(head) }
}

/// `None` if the name is empty or long.
#[inline(always)]
fn key_of_name(key_of_site: u64, is_text_form: bool, body: &[Word]) -> Option<u64> {
    let (len, text) = first_short_text(body)?;
    // In `name#key=value#` the name ends at the first `#`, and the rest differs from span to span.
    let last_byte = || text[text.len() - 1].load(Relaxed).to_le_bytes()[(len - 1) % 8];
    let has_arguments = is_text_form && last_byte() == b'#';
    let mix = |hash: u64, word: u64| {
        let product = u128::from(hash ^ word) * u128::from(MULTIPLIER);
        product as u64 ^ (product >> 64) as u64
    };
    let mut hash = key_of_site.wrapping_mul(MULTIPLIER);
    for word in text.iter().map(|word| word.load(Relaxed)) {
        if has_arguments && let Some(end) = word.to_le_bytes().iter().position(|&byte| byte == b'#') {
            return Some(mix(hash, word & ((1 << (8 * end)) - 1)) | KEY_OF_A_NAME);
        }
        hash = mix(hash, word);
    }
    Some(hash.wrapping_add(len as u64) | KEY_OF_A_NAME)
}
