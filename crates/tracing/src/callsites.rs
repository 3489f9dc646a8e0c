//! A recorder site for each of `tracing`'s call sites, and the way back.

use std::cell::RefCell;
use std::collections::HashMap;

use foldhash::fast::FixedState;
use tracewright_process::internal::{Lock, Rank};
use tracewright_record::internal::NO_SITE;
use tracewright_traceme::internal::Site;
use tracing_core::callsite::Identifier;
use tracing_core::{Level, Metadata};

static ALL: Lock<Callsites> = Lock::new(Rank::Source, Callsites::new());

thread_local! {
    /// The part of `ALL` that this thread has used, which keeps it off the lock.
    static KNOWN: RefCell<Callsites> = const { RefCell::new(Callsites::new()) };
}

type Callsite = (u32, &'static Metadata<'static>);

struct Callsites {
    by_identifier: HashMap<Identifier, Callsite, FixedState>,
    by_site: HashMap<u32, Callsite, FixedState>,
}

impl Callsites {
    const fn new() -> Self {
        Self {
            by_identifier: HashMap::with_hasher(FixedState::with_seed(0)),
            by_site: HashMap::with_hasher(FixedState::with_seed(0)),
        }
    }

    fn add(&mut self, callsite @ (site, metadata): Callsite) -> Callsite {
        self.by_identifier.insert(metadata.callsite(), callsite);
        if site != NO_SITE {
            self.by_site.insert(site, callsite);
        }
        callsite
    }
}

pub(crate) fn recorder_level(metadata: &Metadata<'_>) -> u8 {
    if *metadata.level() <= Level::INFO { 1 } else { 2 }
}

/// The id of the call site's recorder site. [`NO_SITE`] for a new one that is first
/// reached from inside the bridge, or when the recorder has no ids left.
pub(crate) fn site_of(metadata: &'static Metadata<'static>) -> u32 {
    let register = || {
        let site = Site::with_unique_keys(metadata.name(), recorder_level(metadata));
        // A refusal is remembered too, or every span would leak another site.
        Some((Box::leak(Box::new(site)).register().unwrap_or(NO_SITE), metadata))
    };
    find(|known| known.by_identifier.get(&metadata.callsite()).copied(), register).map_or(NO_SITE, |(site, _)| site)
}

pub(crate) fn metadata_of(site: u32) -> Option<&'static Metadata<'static>> {
    find(|known| known.by_site.get(&site).copied(), || None).map(|(_, metadata)| metadata)
}

fn find(
    lookup: impl Fn(&Callsites) -> Option<Callsite>,
    create: impl FnOnce() -> Option<Callsite>,
) -> Option<Callsite> {
    if let Ok(Some(callsite)) = KNOWN.try_with(|known| lookup(&*known.try_borrow().ok()?)) {
        return Some(callsite);
    }
    let callsite = ALL.lock().and_then(|mut all| lookup(&all).or_else(|| Some(all.add(create()?))))?;
    let _ = KNOWN.try_with(|known| known.try_borrow_mut().map(|mut known| known.add(callsite)));
    Some(callsite)
}
