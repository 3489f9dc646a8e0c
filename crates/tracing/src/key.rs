//! A span's id, which says enough about the span that most need nothing looked up.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tracewright_record::internal::SITE_BITS;
use tracing_core::span::Id;
use tracing_core::{Level, Metadata};

use crate::callsites;
use crate::habits::Habit;

/// From its low end: the span's recorder site, its level, three flags and a serial number.
///
/// That is all there is to most spans without fields: they have no [state](crate::state) to allocate,
/// count references to, share between threads or look up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SpanKey(pub(crate) u64);

/// The width of a slot's index. With every slot in use, they take 16 MiB.
pub(crate) const SLOT_BITS: u32 = 16;
const IS_LEVEL_2: u64 = 1 << SITE_BITS;
const HAS_FIELDS: u64 = 1 << (SITE_BITS + 1);
const IS_IGNORED: u64 = 1 << (SITE_BITS + 2);
const IS_FOLLOWED: u64 = 1 << (SITE_BITS + 3);
const SERIAL_SHIFT: u32 = SITE_BITS + 4;
/// The serial number's top bit. With it, the number starts with the index of a [slot](crate::slot).
const HAS_SLOT: u64 = 1 << 62;
/// Keeps a key nonzero, whatever its serial number has wrapped to. An id may lack it, as a mark of its own.
pub(crate) const PRESENT: u64 = 1 << 63;

impl SpanKey {
    /// What the spans of one call site share. It has no serial number yet.
    #[inline]
    pub(crate) fn of_callsite(metadata: &'static Metadata<'static>) -> Self {
        let level = if callsites::recorder_level(metadata) == 2 { IS_LEVEL_2 } else { 0 };
        let fields = if metadata.fields().is_empty() { 0 } else { HAS_FIELDS };
        Self(PRESENT | fields | level | u64::from(callsites::site_of(metadata)))
    }

    /// A span that is never recorded, and exists only for the program's logs.
    pub(crate) fn ignored(metadata: &'static Metadata<'static>) -> Self {
        Self(Self::of_callsite(metadata).0 & !HAS_FIELDS | IS_IGNORED).numbered()
    }

    pub(crate) fn followed(self) -> Self {
        Self(self.0 | IS_FOLLOWED)
    }

    #[inline]
    pub(crate) fn numbered(self) -> Self {
        self.with_serial(next_serial())
    }

    /// The rest of the serial number tells the span from the slot's earlier ones.
    #[inline]
    pub(crate) fn in_slot(self, index: usize) -> Self {
        Self(self.with_serial(next_serial() << SLOT_BITS | index as u64).0 | HAS_SLOT)
    }

    #[inline]
    fn with_serial(self, serial: u64) -> Self {
        Self(self.0 | (serial << SERIAL_SHIFT) & (HAS_SLOT - 1))
    }

    #[inline]
    pub(crate) fn slot_index(self) -> Option<usize> {
        (self.0 & HAS_SLOT != 0).then_some(self.serial() as usize % (1 << SLOT_BITS))
    }

    /// Differs between spans that are alive together. That of a followed span is not used again.
    #[inline]
    pub(crate) fn serial(self) -> u64 {
        (self.0 & !PRESENT) >> SERIAL_SHIFT
    }

    pub(crate) fn metadata(self) -> Option<&'static Metadata<'static>> {
        callsites::metadata_of(self.site())
    }

    /// The span's level in `tracing` is this or a more verbose one. Unlike its metadata, that takes no lookup.
    #[inline]
    pub(crate) fn most_severe_level(self) -> Level {
        if self.level() == 1 { Level::ERROR } else { Level::DEBUG }
    }

    #[inline]
    pub(crate) fn habit(self) -> Habit {
        Habit::of(self.site())
    }

    #[inline]
    pub(crate) fn is_followed(self) -> bool {
        self.0 & IS_FOLLOWED != 0
    }

    /// Whether it has neither a slot nor state.
    #[inline]
    pub(crate) fn is_bare(self) -> bool {
        self.0 & (HAS_FIELDS | IS_FOLLOWED) == 0
    }

    #[inline]
    pub(crate) fn has_fields(self) -> bool {
        self.0 & HAS_FIELDS != 0
    }

    #[inline]
    pub(crate) fn is_ignored(self) -> bool {
        self.0 & IS_IGNORED != 0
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
        Self(id.into_u64() | PRESENT)
    }
}

impl From<SpanKey> for Id {
    #[inline]
    fn from(key: SpanKey) -> Self {
        Self::from_u64(key.0)
    }
}

/// Threads take serial numbers in blocks, so that making a span touches nothing shared.
#[inline]
fn next_serial() -> u64 {
    const BLOCK: u64 = 1024;
    static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });

    NEXT.with(|next| {
        let in_block = Some(next.get()).filter(|serial| !serial.is_multiple_of(BLOCK));
        let serial = in_block.unwrap_or_else(|| NEXT_BLOCK.fetch_add(BLOCK, Relaxed));
        next.set(serial + 1);
        serial
    })
}
