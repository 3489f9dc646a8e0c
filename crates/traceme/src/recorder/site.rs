//! Call sites: what is the same on every call of one macro.
//!
//! A site gets an id with its first record. The hub then writes a note that describes it, so that
//! records need hold only the id.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use once_cell::race::{OnceBox, OnceRef};
use tracewright_process::internal::is_secret;
use tracewright_record::internal::{Filter, MAX_SITE, NO_SITE, Note, Record, RecordReader, Selector, SiteNote};

use super::gate;

const SITES_PER_PAGE: usize = 1024;
const PAGES: usize = (MAX_SITE as usize + 1) / SITES_PER_PAGE;
type Page = [OnceRef<'static, Site>; SITES_PER_PAGE];

/// Every site that has an id. A thread reads it without a lock when it checks a slow span's name.
static BY_ID: [OnceBox<Page>; PAGES] = [const { OnceBox::new() }; PAGES];

/// One call of a macro in the source, or a call site of another library's spans.
#[derive(Debug)]
pub struct Site {
    /// [`NO_SITE`] until the site's first record.
    id: AtomicU32,
    /// Without a name here, each record's first value is its name.
    pub name: Option<&'static str>,
    /// The keys of its records' first values.
    pub keys: &'static [&'static str],
    /// The level and the mask of its spans.
    pub filter: Filter,
    /// Only a site [of `tracing`](Self::of_tracing) has one.
    pub target: Option<&'static str>,
    /// False once the site has its id, if none of its keys is [secret](crate::secrets).
    may_have_secrets: AtomicBool,
}

impl Site {
    /// Values beyond `keys` are read as pairs of key and value.
    pub const fn new(name: Option<&'static str>, keys: &'static [&'static str], level: u8, mask: u64) -> Self {
        Self {
            id: AtomicU32::new(NO_SITE),
            name,
            keys,
            filter: Filter::of_span(level, mask),
            target: None,
            may_have_secrets: AtomicBool::new(true),
        }
    }

    /// A site of `tracing`, where a key that is added later replaces the one that a span began with.
    pub const fn of_tracing(
        name: &'static str,
        target: &'static str,
        keys: &'static [&'static str],
        level: u8,
    ) -> Self {
        Self { target: Some(target), ..Self::new(Some(name), keys, level, 0) }
    }

    /// Whether a recording wants this site's spans.
    #[inline]
    pub fn is_active(&self) -> bool {
        gate::admits(self.filter)
    }

    #[inline]
    pub(crate) fn id(&self) -> u32 {
        self.id.load(Acquire)
    }

    /// Whether text has to be checked against its key before it is recorded here.
    #[inline(always)]
    pub fn may_have_secrets(&self) -> bool {
        self.may_have_secrets.load(Relaxed)
    }

    /// The sites that have been used so far.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        (NO_SITE + 1..).map_while(Self::with_id)
    }

    /// The site that has this id.
    #[inline]
    pub fn with_id(id: u32) -> Option<&'static Self> {
        BY_ID.get(id as usize / SITES_PER_PAGE)?.get()?[id as usize % SITES_PER_PAGE].get()
    }

    /// Only the hub's holder calls this, once it has written the site's [notes](Self::notes).
    pub(crate) fn assign(&'static self, id: u32) {
        let page =
            BY_ID[id as usize / SITES_PER_PAGE].get_or_init(|| Box::new([const { OnceRef::new() }; SITES_PER_PAGE]));
        let _ = page[id as usize % SITES_PER_PAGE].set(self);
        self.may_have_secrets.store(self.keys.iter().any(|key| is_secret(key)), Relaxed);
        self.id.store(id, Release);
    }

    /// Whether a record meets a selector's conditions, by the arguments that it began with.
    pub fn conditions_hold(selector: &Selector, record: &Record<'_>, reader: &mut RecordReader) -> bool {
        !selector.has_conditions() || {
            let site = Self::with_id(record.head.site());
            let arguments = reader.arguments(
                record,
                site.map_or(&[], |site| site.keys),
                site.is_some_and(|site| site.name.is_some()),
            );
            selector.conditions_hold(site.and_then(|site| site.target), || arguments.iter().cloned())
        }
    }

    /// The notes that describe it under this id.
    pub fn notes(&self, id: u32) -> impl Iterator<Item = Note> {
        // A key such as `type` has to be written `r#type`.
        let keys = self.keys.iter().map(|key| key.strip_prefix("r#").unwrap_or(key).into()).collect();
        let site = SiteNote { id, name: self.name.map(Into::into), keys, has_unique_keys: self.target.is_some() };
        self.target.map(|target| Note::Target(id, target.into())).into_iter().chain([Note::Site(site)])
    }
}
