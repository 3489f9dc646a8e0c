use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Value;
use crate::filter::Filter;
use crate::record::{Head, Kind, Values};
use crate::recorder::gate;
use crate::sync::AtomicU64;

/// What is the same on every call of one macro. A record holds only its id.
#[derive(Debug)]
pub struct Site {
    /// Zero until the site's first record.
    pub(crate) id: AtomicU32,
    /// Without one, each record's first value is its name.
    pub(crate) name: Option<&'static str>,
    pub(crate) keys: &'static [&'static str],
    pub(crate) filter: Filter,
    pub(crate) has_unique_keys: bool,
}

impl Site {
    /// Values beyond `keys` are read as pairs of key and value.
    pub const fn new(name: Option<&'static str>, keys: &'static [&'static str], level: u8, mask: u64) -> Self {
        Self { id: AtomicU32::new(0), name, keys, filter: Filter::of_span(level, mask), has_unique_keys: false }
    }

    /// A site whose values are all pairs, and where a key that is added later
    /// replaces the one that a span began with.
    pub const fn with_unique_keys(name: &'static str, level: u8) -> Self {
        Self { has_unique_keys: true, ..Self::new(Some(name), &[], level, 0) }
    }

    /// Whether a recording wants this site's spans.
    #[inline]
    pub fn is_active(&self) -> bool {
        gate::admits(self.filter)
    }

    #[inline]
    pub(crate) fn id(&self) -> u32 {
        self.id.load(Relaxed)
    }

    /// The site of a record, among those registered.
    #[inline]
    pub(crate) fn of(head: Head, sites: &[&'static Self]) -> Option<&'static Self> {
        sites.get((head.site() as usize).wrapping_sub(1)).copied()
    }
}

/// How a record is tagged. One without a site carries its level as its first value.
#[inline]
pub(crate) fn filter_of(site: Option<&Site>, values: &Values) -> Filter {
    if let Some(site) = site {
        return site.filter;
    }
    let level = if let Some(Value::Uint(level)) = values.get(0) { level as u8 } else { 1 };
    Filter::of_span(level, 0)
}

/// The same for the record at the start of `words`, whose values it leaves in `values`.
pub(crate) fn filter_at(words: &[AtomicU64], sites: &[&'static Site], values: &mut Values) -> Filter {
    let head = Head(words[0].load(Relaxed));
    values.clear();
    if head.has_body() && head.kind() != Kind::Amendment {
        values.read_body(&words[head.kind().fixed_words()..]);
    }
    filter_of(Site::of(head, sites), values)
}

/// A record's name, and the index of its first argument.
#[inline]
pub(crate) fn name_of<'a>(site: Option<&'static Site>, values: &'a Values) -> (&'a str, usize) {
    match site.map(|site| site.name) {
        Some(Some(name)) => (name, 0),
        Some(None) => (values.text(0), 1),
        None => (values.text(1), 2),
    }
}
