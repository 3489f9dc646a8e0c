//! A span's life, for the subscriber and the layer alike.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracewright_traceme::__private::{Begun, SITE_BITS, Stamp};
use tracewright_traceme::{ToValue, Value, is_active};
use tracing_core::Metadata;
use tracing_core::span::{Attributes, Id, Record};

use crate::callsites::{self, NO_SITE};
use crate::entered::{self, Removal, Slice};
use crate::{fields, foreign_exits, visit};

/// A serial number, whether the span has fields, its level and its recorder site.
///
/// That is all there is to a span without fields: it has no memory to allocate,
/// count references to, share between threads or look up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SpanKey(pub(crate) u64);

const IS_LEVEL_2: u64 = 1 << SITE_BITS;
const HAS_FIELDS: u64 = 1 << (SITE_BITS + 1);
const SERIAL_SHIFT: u32 = SITE_BITS + 2;
/// Keeps a key nonzero, whatever its serial number has wrapped to.
const PRESENT: u64 = 1 << 63;

impl SpanKey {
    /// Fields are formatted even while idle, since the span may be entered in a later capture.
    pub(crate) fn create(attributes: &Attributes<'_>) -> Self {
        let metadata = attributes.metadata();
        let level = if callsites::recorder_level(metadata) == 2 { IS_LEVEL_2 } else { 0 };
        let key = PRESENT | next_serial() << SERIAL_SHIFT | level | u64::from(callsites::site_of(metadata));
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
        Some((key, callsites::metadata_of(key.site())?))
    }

    #[inline]
    pub(crate) fn enter(self) {
        let slice = self.begin_slice();
        if entered::push(self, slice).is_none() {
            // No exit could find it.
            slice.begun.end();
        }
    }

    #[inline(always)]
    fn begin_slice(self) -> Slice {
        if !is_active(self.level()) {
            Slice::UNRECORDED
        } else if self.has_fields() || self.site() == NO_SITE {
            self.begin_slice_with_values()
        } else {
            Slice { begun: Begun::span(self.site(), self.level(), &[]), fields_version: 0 }
        }
    }

    #[inline(never)]
    fn begin_slice_with_values(self) -> Slice {
        let begin = |values: &[Value<'_>]| Begun::span(self.site(), self.level(), values);
        let bare = |values: &[Value<'_>]| Slice { begun: begin(values), fields_version: 0 };
        if self.site() == NO_SITE {
            // A record without a site starts with its level and name.
            return bare(&[self.level().to_value(), "(unknown call site)".to_value()]);
        }
        fields::begin(self, begin).unwrap_or_else(|| bare(&[]))
    }

    #[inline]
    pub(crate) fn exit(self) {
        match entered::remove(self) {
            Removal::Own(slice) => {
                slice.begun.end();
                self.catch_up(slice);
                if foreign_exits::may_be_waiting(self) {
                    self.settle(None);
                }
            }
            Removal::NotEnteredHere => self.settle(Some(Stamp::now())),
            Removal::NoStack => {}
        }
    }

    #[cold]
    fn settle(self, exit: Option<Stamp>) {
        foreign_exits::settle(self, exit).into_iter().for_each(|slice| self.catch_up(slice));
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
        self.0 >> SERIAL_SHIFT
    }

    #[inline]
    fn has_fields(self) -> bool {
        self.0 & HAS_FIELDS != 0
    }

    #[inline]
    fn level(self) -> u8 {
        1 + u8::from(self.0 & IS_LEVEL_2 != 0)
    }

    #[inline]
    fn site(self) -> u32 {
        (self.0 & (IS_LEVEL_2 - 1)) as u32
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
