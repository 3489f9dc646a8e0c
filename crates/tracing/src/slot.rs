//! The fields that a span was made with, kept without an allocation or a lock.
//!
//! Most spans with fields are made, entered, left and closed, and their fields never change. So the fields are
//! encoded once, as a record's body, and each entry copies those words. A span to which more happens, such as a
//! field that is recorded later, gets [state](crate::state) as well, and from then on that has its fields.
//!
//! Every part is an atomic, so a program that uses an id after its span has closed can at worst mix up fields.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use tracewright_record::internal::{BodyWriter, EncodedBody, Word};
use tracewright_traceme::internal::Begun;

use crate::key::{PRESENT, SpanKey};

/// This makes a slot 256 bytes.
const BODY_WORDS: usize = 29;
const VACANT: u64 = 0;

#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Slot {
    /// The span's key, whose [`PRESENT`] bit is cleared once the span has state.
    key: AtomicU64,
    latest_slice: AtomicU64,
    handles: AtomicU32,
    body_words: AtomicU8,
    body: [Word; BODY_WORDS],
}

impl Slot {
    #[inline]
    pub(crate) fn is_vacant(&self) -> bool {
        self.key.load(Acquire) == VACANT
    }

    #[inline]
    pub(crate) fn holds(&self, key: SpanKey) -> bool {
        self.key.load(Relaxed) | PRESENT == key.0
    }

    #[inline]
    pub(crate) fn holds_without_state(&self, key: SpanKey) -> bool {
        self.key.load(Relaxed) == key.0
    }

    /// Only the thread that has the slot's [shelf](crate::shelves) calls this.
    #[inline]
    pub(crate) fn occupy(&self, key: SpanKey) {
        self.key.store(key.0, Relaxed);
        self.latest_slice.store(Begun::NONE.to_bits(), Relaxed);
        self.handles.store(1, Relaxed);
    }

    /// Any thread may call this.
    #[inline]
    pub(crate) fn vacate(&self) {
        self.key.store(VACANT, Release);
    }

    #[inline]
    pub(crate) fn begin_body(&self) -> BodyWriter<'_> {
        BodyWriter::new(&self.body)
    }

    #[inline]
    pub(crate) fn finish_body(&self, writer: BodyWriter<'_>) {
        self.body_words.store(writer.finish().len() as u8, Relaxed);
    }

    #[inline]
    pub(crate) fn body(&self) -> EncodedBody<'_> {
        EncodedBody(&self.body[..usize::from(self.body_words.load(Relaxed)).min(BODY_WORDS)])
    }

    #[inline]
    pub(crate) fn set_latest_slice(&self, slice: Begun) {
        self.latest_slice.store(slice.to_bits(), Relaxed);
    }

    /// Notes that the span has state from now on, and returns its latest slice for that to start with. `None` if the
    /// span has closed, as it may when the caller has only its id.
    pub(crate) fn hand_over_to_state(&self, key: SpanKey) -> Option<Begun> {
        self.key.compare_exchange(key.0, key.0 & !PRESENT, Relaxed, Relaxed).ok()?;
        Some(Begun::from_bits(self.latest_slice.load(Relaxed)))
    }

    pub(crate) fn retain(&self) {
        self.handles.fetch_add(1, Relaxed);
    }

    /// Whether that was the last handle. Nobody can copy the only handle while it is being dropped, so that one
    /// needs no read-modify-write.
    #[inline]
    pub(crate) fn release(&self) -> bool {
        self.handles.load(Acquire) == 1 || self.handles.fetch_sub(1, AcqRel) == 1
    }
}
