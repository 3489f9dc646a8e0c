//! One stay inside a span, and its slot on a thread's [stack](crate::entered).

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tracewright_traceme::internal::Begun;

use crate::key::SpanKey;

pub(crate) const SLOTS: usize = 32;

pub(crate) const VACANT: u64 = 0;

pub(crate) type Slots = [Slot; SLOTS];

/// One stay inside a span.
#[derive(Clone, Copy)]
pub(crate) struct Slice {
    pub(crate) begun: Begun,
    /// How up to date the slice's arguments are.
    pub(crate) fields_version: u64,
}

impl Slice {
    /// For a span without fields, whose state would not hear of the exit otherwise.
    pub(crate) fn with_exit_to_tell(begun: Begun) -> Self {
        Self { begun, fields_version: 1 }
    }

    pub(crate) const UNRECORDED: Self = Self::first(Begun::NONE);

    /// A slice with the values that its span was made with.
    #[inline]
    pub(crate) const fn first(begun: Begun) -> Self {
        Self { begun, fields_version: 0 }
    }
}

#[derive(Default)]
pub(crate) struct Slot {
    pub(crate) key: AtomicU64,
    begun: AtomicU64,
    pub(crate) fields_version: AtomicU64,
}

impl Slot {
    #[inline]
    pub(crate) fn fill(&self, key: u64, slice: Slice) {
        self.begun.store(slice.begun.to_bits(), Relaxed);
        self.fields_version.store(slice.fields_version, Relaxed);
        self.key.store(key, Release);
    }

    #[inline]
    pub(crate) fn slice(&self) -> Slice {
        Slice { begun: Begun::from_bits(self.begun.load(Relaxed)), fields_version: self.fields_version.load(Relaxed) }
    }

    #[inline]
    pub(crate) fn holds(&self, key: SpanKey) -> bool {
        self.key.load(Acquire) == key.0
    }

    /// For the slot's own thread.
    #[inline]
    pub(crate) fn vacate(&self) -> Slice {
        self.key.store(VACANT, Relaxed);
        self.slice()
    }

    /// For a thread other than the slot's own.
    pub(crate) fn take(&self, key: SpanKey) -> Option<Slice> {
        let slice = self.holds(key).then(|| self.slice())?;
        self.key.compare_exchange(key.0, VACANT, Relaxed, Relaxed).is_ok().then_some(slice)
    }

    /// Empties the slot, and returns what it held.
    pub(crate) fn drain(&self) -> Option<(SpanKey, Slice)> {
        let key = self.key.swap(VACANT, Relaxed);
        (key != VACANT).then(|| (SpanKey(key), self.slice()))
    }
}
