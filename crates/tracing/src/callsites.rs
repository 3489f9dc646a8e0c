//! A recorder site for each of `tracing`'s call sites, and the way back.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use foldhash::fast::FixedState;
use tracewright_process::internal::{Lock, LockRank, UntilExit};
use tracewright_record::internal::{MAX_SITE, NO_SITE, SITE_BITS};
use tracewright_traceme::internal::Site;
use tracing_core::callsite::Identifier;
use tracing_core::{Level, Metadata};

static ALL: Lock<Callsites> = Lock::new(LockRank::Source, Callsites::new());

/// Spares most spans the hash table. An entry has the address of a call site's metadata, divided by its size, above the
/// id of its site. It is written once, so that two sites which want the same entry do not take it from each other.
static BY_ADDRESS: [AtomicU64; 1 << 13] = [const { AtomicU64::new(0) }; 1 << 13];

/// Whether any site here may have secrets. In most programs none does, which spares each text a look at its site.
static HAS_ANY_SECRETS: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The part of `ALL` that this thread has used, which keeps it off the lock.
    static KNOWN: UntilExit<RefCell<Callsites>> = const { UntilExit::new(RefCell::new(Callsites::new())) };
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

#[inline]
pub(crate) fn recorder_level(metadata: &Metadata<'_>) -> u8 {
    if *metadata.level() <= Level::INFO { 1 } else { 2 }
}

/// The id of the call site's recorder site. [`NO_SITE`] for a new one that is first
/// reached from inside the bridge, or when the recorder has no ids left.
#[inline]
pub(crate) fn site_of(metadata: &'static Metadata<'static>) -> u32 {
    let place = ptr::from_ref(metadata).addr() / size_of::<Metadata<'_>>();
    let (entry, place) = (&BY_ADDRESS[place % BY_ADDRESS.len()], place as u64);
    match entry.load(Acquire) {
        known if known >> SITE_BITS == place => known as u32 & MAX_SITE,
        known => {
            let site = look_up(metadata);
            if known == 0 && site != NO_SITE && place.leading_zeros() >= SITE_BITS {
                let _ = entry.compare_exchange(0, place << SITE_BITS | u64::from(site), Release, Relaxed);
            }
            site
        }
    }
}

/// Whether text has to be checked against its key before it is recorded at this site, which may be [`NO_SITE`].
#[inline]
pub(crate) fn may_have_secrets(site: u32) -> bool {
    site == NO_SITE || HAS_ANY_SECRETS.load(Relaxed) && Site::with_id(site).is_none_or(Site::may_have_secrets)
}

#[inline(never)]
fn look_up(metadata: &'static Metadata<'static>) -> u32 {
    let register = || {
        let keys = Vec::from_iter(metadata.fields().iter().map(|field| field.name())).leak();
        let site = Site::of_tracing(metadata.name(), metadata.target(), keys, recorder_level(metadata));
        let site = &*Box::leak(Box::new(site));
        // A refusal is remembered too, or every span would leak another site.
        let id = site.register().unwrap_or(NO_SITE);
        HAS_ANY_SECRETS.fetch_or(site.may_have_secrets(), Relaxed);
        Some((id, metadata))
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
