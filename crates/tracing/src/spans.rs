//! A span's life, for the subscriber and the layer alike.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracewright_traceme::__private::{Begun, Site, Stamp};
use tracing_core::Metadata;
use tracing_core::span::{Attributes, Id, Record};

use crate::callsites::{self, Callsite, INDEX_BITS};
use crate::entered::{self, Removal, Slice};
use crate::{fields, foreign_exits, visit};

/// A serial number, whether the span has fields, and its call site's index.
///
/// That is all there is to a span without fields: it has no memory to allocate,
/// count references to or share between threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SpanKey(pub(crate) u64);

const HAS_FIELDS: u64 = 1 << INDEX_BITS;
/// Keeps a key nonzero, whatever its serial number has wrapped to.
const PRESENT: u64 = 1 << 63;

impl SpanKey {
    /// Fields are formatted even while idle, since the span may be entered in a later capture.
    pub(crate) fn create(attributes: &Attributes<'_>) -> Self {
        let metadata = attributes.metadata();
        let key = PRESENT | next_serial() << (INDEX_BITS + 1) | callsites::index_of(metadata) as u64;
        if metadata.fields().is_empty() {
            return Self(key);
        }
        let key = Self(key | HAS_FIELDS);
        fields::create(key, visit::pairs(|visitor| attributes.record(visitor)));
        key
    }

    /// The span that this thread entered last and has not left.
    pub(crate) fn current() -> Option<(Self, &'static Metadata<'static>)> {
        let key = entered::innermost()?;
        Some((key, key.callsite()?.metadata))
    }

    #[inline]
    pub(crate) fn enter(self) {
        static UNKNOWN: Site = Site::with_unique_keys("(unknown call site)", 1);
        let site = self.callsite().map_or(&UNKNOWN, |callsite| &callsite.site);
        entered::push(self, || {
            if !site.is_active() {
                return Slice::UNRECORDED;
            }
            let with_fields = if self.has_fields() { fields::begin(self, site) } else { None };
            with_fields.unwrap_or_else(|| Slice { begun: Begun::span(site, &[]), fields_version: 0 })
        });
    }

    #[inline]
    pub(crate) fn exit(self) {
        let ended = match entered::remove(self) {
            Removal::Own(slice) => {
                slice.begun.end();
                self.catch_up(slice);
                if !foreign_exits::may_be_waiting(self) {
                    return;
                }
                foreign_exits::settle(self, None)
            }
            Removal::NotEnteredHere => foreign_exits::settle(self, Some(Stamp::now())),
            Removal::NoStack => return,
        };
        ended.into_iter().for_each(|slice| self.catch_up(slice));
    }

    /// Gives a slice that has ended what other threads recorded in the meantime.
    #[inline]
    fn catch_up(self, slice: Slice) {
        if self.has_fields() {
            fields::catch_up(self, slice);
        }
    }

    pub(crate) fn record(self, values: &Record<'_>) {
        fields::update(self, visit::pairs(|visitor| values.record(visitor)));
        entered::update(self, |slice| fields::catch_up(self, slice));
    }

    pub(crate) fn retain(self) {
        if self.has_fields() {
            fields::retain(self);
        }
    }

    /// Whether the span is known to have no handle left.
    pub(crate) fn release(self) -> bool {
        self.has_fields() && fields::release(self)
    }

    /// Differs between spans that were made one after another.
    pub(crate) fn serial(self) -> u64 {
        self.0 >> (INDEX_BITS + 1)
    }

    #[inline]
    fn has_fields(self) -> bool {
        self.0 & HAS_FIELDS != 0
    }

    #[inline]
    fn callsite(self) -> Option<&'static Callsite> {
        callsites::get((self.0 & (HAS_FIELDS - 1)) as usize)
    }
}

impl From<&Id> for SpanKey {
    #[inline]
    fn from(id: &Id) -> Self {
        Self(id.into_u64())
    }
}

impl From<SpanKey> for Id {
    fn from(key: SpanKey) -> Self {
        Self::from_u64(key.0)
    }
}

/// Threads take serial numbers in blocks, so that making a span touches nothing shared.
fn next_serial() -> u64 {
    const BLOCK: u64 = 1024;
    static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });

    let serial = Some(NEXT.get())
        .filter(|next| !next.is_multiple_of(BLOCK))
        .unwrap_or_else(|| NEXT_BLOCK.fetch_add(BLOCK, Relaxed));
    NEXT.set(serial + 1);
    serial
}
