//! A span's life, for the subscriber and the layer alike.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracewright_record::internal::{NO_SITE, SITE_BITS};
use tracewright_traceme::internal::{Begun, Stamp};
use tracewright_traceme::{ToValue, Value, is_active};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Level, Metadata};

use crate::entered::{self, Removal, Slice};
use crate::habits::Habit;
use crate::life::{Life, Parent};
use crate::state::{self, State};
use crate::{callsites, parked, visit};

/// A serial number, whether the span is ignored, followed or has fields, its level and its recorder site.
///
/// That is all there is to most spans without fields: they have no [state](State) to allocate,
/// count references to, share between threads or look up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SpanKey(pub(crate) u64);

const IS_LEVEL_2: u64 = 1 << SITE_BITS;
const HAS_FIELDS: u64 = 1 << (SITE_BITS + 1);
const IS_IGNORED: u64 = 1 << (SITE_BITS + 2);
const IS_FOLLOWED: u64 = 1 << (SITE_BITS + 3);
const SERIAL_SHIFT: u32 = SITE_BITS + 4;
/// Keeps a key nonzero, whatever its serial number has wrapped to.
const PRESENT: u64 = 1 << 63;

impl SpanKey {
    /// Fields are formatted even while idle, since the span may be entered in a later capture.
    ///
    /// `given_parent` is the one that the program named, if it did.
    pub(crate) fn create(attributes: &Attributes<'_>, given_parent: Option<Self>) -> Self {
        let metadata = attributes.metadata();
        let mut key = Self::new(metadata, if metadata.fields().is_empty() { 0 } else { HAS_FIELDS });
        let is_recorded = is_active(key.level()) && key.site() != NO_SITE;
        let is_followed = is_recorded && (given_parent.is_some() || key.habit().needs_following());
        key.0 |= if is_followed { IS_FOLLOWED } else { 0 };
        if key.has_state() {
            let pairs = visit::pairs(|visitor| attributes.record(visitor));
            let life = is_followed.then(|| {
                key.habit().saw_new_span();
                let parent = if attributes.is_contextual() { entered::innermost() } else { given_parent };
                Life::begin(parent.map(Self::as_parent))
            });
            state::create(key, pairs, life);
        }
        key
    }

    fn as_parent(self) -> Parent {
        let on_another_thread = || {
            self.habit().saw_link();
            state::with(self, |state| state.latest_slice.begun).unwrap_or(Begun::NONE)
        };
        Parent { key: self, slice: entered::slice_of(self).unwrap_or_else(on_another_thread) }
    }

    /// A span that is never recorded, and exists only for the program's logs.
    pub(crate) fn ignored(metadata: &'static Metadata<'static>) -> Self {
        Self::new(metadata, IS_IGNORED)
    }

    fn new(metadata: &'static Metadata<'static>, flags: u64) -> Self {
        let level = if callsites::recorder_level(metadata) == 2 { IS_LEVEL_2 } else { 0 };
        Self(PRESENT | next_serial() << SERIAL_SHIFT | flags | level | u64::from(callsites::site_of(metadata)))
    }

    pub(crate) fn metadata(self) -> Option<&'static Metadata<'static>> {
        callsites::metadata_of(self.site())
    }

    /// The span that this thread entered last and has not left.
    pub(crate) fn current() -> Option<(Self, &'static Metadata<'static>)> {
        let key = entered::innermost()?;
        Some((key, key.metadata()?))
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
        if !is_active(self.level()) || self.0 & IS_IGNORED != 0 {
            Slice::UNRECORDED
        } else if self.has_fields() || self.site() == NO_SITE || (self.has_state() && !self.habit().is_reused()) {
            self.begin_slice_with_values()
        } else {
            Slice { begun: Begun::span(self.site(), self.level(), &[]), fields_version: 0 }
        }
    }

    #[inline(never)]
    fn begin_slice_with_values(self) -> Slice {
        let bare =
            |values: &[Value<'_>]| Slice { begun: Begun::span(self.site(), self.level(), values), fields_version: 0 };
        if self.site() == NO_SITE {
            // A record without a site starts with its name.
            return bare(&["(unknown call site)".to_value()]);
        }
        state::with(self, State::begin_slice).unwrap_or_else(|| bare(&[]))
    }

    #[inline]
    pub(crate) fn exit(self) {
        match entered::remove(self) {
            Removal::Own(slice) => {
                slice.begun.end();
                self.catch_up(slice);
                if parked::may_be_waiting(self) {
                    self.settle(None);
                }
            }
            Removal::NotEnteredHere => self.settle(Some(Stamp::now())),
            Removal::NoStack => {}
        }
    }

    #[cold]
    fn settle(self, exit: Option<Stamp>) {
        parked::settle(self, exit).into_iter().for_each(|slice| self.catch_up(slice));
    }

    /// Gives a slice that has ended what other threads recorded in the meantime.
    #[inline]
    fn catch_up(self, slice: Slice) {
        if self.has_fields() {
            self.catch_up_fields(slice);
        }
    }

    /// Returns the version of the fields that the slice then has.
    fn catch_up_fields(self, slice: Slice) -> u64 {
        let caught_up = (slice.begun != Begun::NONE).then(|| state::with(self, |state| state.catch_up(slice)));
        caught_up.flatten().unwrap_or(slice.fields_version)
    }

    pub(crate) fn record(self, values: &Record<'_>) {
        if !self.has_fields() {
            return;
        }
        let pairs = visit::pairs(|visitor| values.record(visitor));
        state::with(self, |state| state.record(pairs));
        entered::update(self, |slice| self.catch_up_fields(slice));
    }

    /// Makes a link from `cause` to this span.
    pub(crate) fn follow_from(self, cause: Self) {
        if !is_active(self.level()) {
            return;
        }
        // A span without state has only the slice that is open here, so the sites' later spans are given state.
        [self, cause].into_iter().for_each(|key| key.habit().saw_link());
        let link = state::with(cause, State::produce).or_else(|| Some(entered::slice_of(cause)?.produce(None)));
        let (link, open_slice) = (link.unwrap_or_default(), entered::slice_of(self));
        if state::with(self, |state| state.consume(link, open_slice)).is_none() {
            open_slice.inspect(|slice| slice.consume(link));
        }
    }

    pub(crate) fn retain(self) {
        if self.has_state() {
            state::with(self, State::retain);
        }
    }

    /// Whether the span is known to have no handle left.
    pub(crate) fn release(self) -> bool {
        self.has_state() && state::release(self)
    }

    /// The span's level in `tracing` is this or a more verbose one. Unlike its metadata, that takes no lookup.
    #[inline]
    pub(crate) fn most_severe_level(self) -> Level {
        if self.level() == 1 { Level::ERROR } else { Level::DEBUG }
    }

    /// Differs between spans that were made one after another.
    pub(crate) fn serial(self) -> u64 {
        (self.0 & !PRESENT) >> SERIAL_SHIFT
    }

    #[inline]
    pub(crate) fn habit(self) -> Habit {
        Habit::of(self.site())
    }

    #[inline]
    fn has_state(self) -> bool {
        self.0 & (HAS_FIELDS | IS_FOLLOWED) != 0
    }

    #[inline]
    fn has_fields(self) -> bool {
        self.0 & HAS_FIELDS != 0
    }

    #[inline]
    pub(crate) fn level(self) -> u8 {
        1 + u8::from(self.0 & IS_LEVEL_2 != 0)
    }

    #[inline]
    pub(crate) fn site(self) -> u32 {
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
