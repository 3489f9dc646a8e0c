//! The spans that each thread has entered and not left.
//!
//! A thread works on a small stack of its own without a lock. The slots are atomics only so that an exit on another
//! thread can find its slice and take it. The worst that a race with the owner does is to end a slice twice.
//!
//! Tasks that hold a guard across `.await` leave any number of spans entered, and exit them in any order. When the
//! stack is full, its older half is therefore [parked](crate::parked), and no search here is ever long.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tracewright_traceme::internal::Begun;

use crate::key::SpanKey;
use crate::parked::{self, StackId};

const SLOTS: usize = 32;
const VACANT: u64 = 0;

pub(crate) type Slots = [Slot; SLOTS];

thread_local! {
    static STACK: RefCell<Stack> = const { RefCell::new(Stack { slots: None, depth: 0, has_parked: false }) };
}

/// One stay inside a span.
#[derive(Clone, Copy)]
pub(crate) struct Slice {
    pub(crate) begun: Begun,
    /// How up to date the slice's arguments are.
    pub(crate) fields_version: u64,
}

impl Slice {
    pub(crate) const UNRECORDED: Self = Self::first(Begun::NONE);

    /// A slice with the values that its span was made with.
    #[inline]
    pub(crate) const fn first(begun: Begun) -> Self {
        Self { begun, fields_version: 0 }
    }
}

/// `None` where there is no stack, in a thread's last destructors.
#[inline]
pub(crate) fn push(key: SpanKey, slice: Slice) -> Option<()> {
    with_stack(|stack| stack.push(key, slice))
}

pub(crate) enum Removal {
    Own(Slice),
    NotEnteredHere,
    /// So the slice was never pushed.
    NoStack,
}

/// Takes this thread's latest slice of `key`.
#[inline]
pub(crate) fn remove(key: SpanKey) -> Removal {
    with_stack(|stack| stack.pop(key)).map_or_else(|| remove_out_of_order(key), Removal::Own)
}

#[inline(never)]
fn remove_out_of_order(key: SpanKey) -> Removal {
    with_stack(|stack| {
        Some(stack.remove(key).or_else(|| stack.unpark(key)).map_or(Removal::NotEnteredHere, Removal::Own))
    })
    .unwrap_or(Removal::NoStack)
}

pub(crate) fn innermost() -> Option<SpanKey> {
    with_stack(|stack| {
        let on_stack = stack.used().iter().map(|slot| slot.key.load(Relaxed)).rfind(|&key| key != VACANT);
        on_stack.map(SpanKey).or_else(|| parked::lock()?.latest(stack.id_if_parked()?))
    })
}

/// This thread's latest slice of `key`, unless that is parked. It takes no lock.
pub(crate) fn slice_of(key: SpanKey) -> Option<Begun> {
    with_stack(|stack| Some(stack.used().iter().rfind(|slot| slot.holds(key))?.slice().begun))
}

/// Gives each of this thread's slices of `key` to `catch_up`, which returns its new version.
pub(crate) fn update(key: SpanKey, catch_up: impl Fn(Slice) -> u64) {
    with_stack(|stack| {
        for slot in stack.used().iter().filter(|slot| slot.holds(key)) {
            slot.fields_version.store(catch_up(slot.slice()), Relaxed);
        }
        // `catch_up` takes a lock of the same rank, so it runs between two visits to the parked slices.
        let id = stack.id_if_parked()?;
        let slices = parked::lock()?.slices_of(key, id);
        let versions: Vec<_> = slices.into_iter().map(|(place, slice)| (place, catch_up(slice))).collect();
        parked::lock()?.set_versions(key, versions);
        Some(())
    });
}

#[inline]
fn with_stack<R>(action: impl FnOnce(&mut Stack) -> Option<R>) -> Option<R> {
    STACK.try_with(|stack| action(&mut *stack.try_borrow_mut().ok()?)).ok()?
}

#[derive(Default)]
pub(crate) struct Slot {
    key: AtomicU64,
    begun: AtomicU64,
    fields_version: AtomicU64,
}

impl Slot {
    #[inline]
    fn fill(&self, key: u64, slice: Slice) {
        self.begun.store(slice.begun.to_bits(), Relaxed);
        self.fields_version.store(slice.fields_version, Relaxed);
        self.key.store(key, Release);
    }

    #[inline]
    fn slice(&self) -> Slice {
        Slice { begun: Begun::from_bits(self.begun.load(Relaxed)), fields_version: self.fields_version.load(Relaxed) }
    }

    #[inline]
    pub(crate) fn holds(&self, key: SpanKey) -> bool {
        self.key.load(Acquire) == key.0
    }

    /// For a thread other than the slot's own.
    pub(crate) fn take(&self, key: SpanKey) -> Option<Slice> {
        let slice = self.holds(key).then(|| self.slice())?;
        self.key.compare_exchange(key.0, VACANT, Relaxed, Relaxed).is_ok().then_some(slice)
    }

    /// Empties the slot, and returns what it held.
    fn drain(&self) -> Option<(SpanKey, Slice)> {
        let key = self.key.swap(VACANT, Relaxed);
        (key != VACANT).then(|| (SpanKey(key), self.slice()))
    }
}

struct Stack {
    /// Made at the thread's first span.
    slots: Option<(StackId, Arc<Slots>)>,
    /// Slots from here up are vacant. So may some below be, after exits out of order.
    depth: usize,
    /// False only if the thread has no parked slice.
    has_parked: bool,
}

impl Stack {
    #[inline]
    fn slots(&self) -> &[Slot] {
        self.slots.as_ref().map_or(&[], |(_, slots)| &slots[..])
    }

    #[inline]
    fn used(&self) -> &[Slot] {
        &self.slots()[..self.depth]
    }

    #[inline]
    fn push(&mut self, key: SpanKey, slice: Slice) -> Option<()> {
        match self.slots().get(self.depth) {
            Some(slot) => slot,
            None => self.make_room()?,
        }
        .fill(key.0, slice);
        self.depth += 1;
        Some(())
    }

    /// `None` unless the span is the one that was entered last.
    #[inline]
    fn pop(&mut self, key: SpanKey) -> Option<Slice> {
        let top = self.depth.wrapping_sub(1);
        let slot = self.slots().get(top).filter(|slot| slot.holds(key))?;
        slot.key.store(VACANT, Relaxed);
        let slice = slot.slice();
        self.depth = top;
        Some(slice)
    }

    fn remove(&self, key: SpanKey) -> Option<Slice> {
        let slot = self.used().iter().rfind(|slot| slot.holds(key))?;
        slot.key.store(VACANT, Relaxed);
        Some(slot.slice())
    }

    fn id_if_parked(&self) -> Option<StackId> {
        self.slots.as_ref().filter(|_| self.has_parked).map(|&(id, _)| id)
    }

    #[cold]
    fn unpark(&mut self, key: SpanKey) -> Option<Slice> {
        let id = self.id_if_parked()?;
        let mut parked = parked::lock()?;
        let slice = parked.take_latest(key, id);
        self.has_parked = parked.latest(id).is_some();
        slice
    }

    /// Moves the newer slices to the bottom of the stack, parks those that would leave it over half full, and
    /// returns the first vacant slot.
    #[cold]
    fn make_room(&mut self) -> Option<&Slot> {
        let mut parked = parked::lock()?;
        let (id, slots) = self.slots.get_or_insert_with(|| parked.add_stack());
        let mut entered: Vec<_> = slots.iter().filter_map(Slot::drain).collect();
        for (key, slice) in entered.drain(..entered.len().saturating_sub(SLOTS / 2)) {
            parked.park(key, *id, slice);
            self.has_parked = true;
        }
        slots.iter().zip(&entered).for_each(|(slot, &(key, slice))| slot.fill(key.0, slice));
        self.depth = entered.len();
        slots.get(self.depth)
    }
}

impl Drop for Stack {
    /// A slice cannot outlast the thread that it is on.
    fn drop(&mut self) {
        let Some((id, slots)) = &self.slots else { return };
        let Some(mut parked) = parked::lock() else { return };
        slots.iter().filter_map(Slot::drain).for_each(|(key, slice)| parked.park(key, *id, slice));
        parked.remove_stack(*id);
    }
}
