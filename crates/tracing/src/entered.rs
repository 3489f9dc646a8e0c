//! The spans that each thread has entered and not left.
//!
//! A thread works on its own stack without a lock. The slots are atomics only so
//! that [an exit on another thread](crate::foreign_exits) can find its slice
//! and take it. The worst that a race with the owner does is to end a slice twice.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tracewright_traceme::__private::Begun;

use crate::foreign_exits::THREADS;
use crate::spans::SpanKey;

const MIN_SLOTS: usize = 16;
/// Beyond this, the oldest entries are taken for forgotten guards and let go.
const MAX_SLOTS: usize = 1 << 16;
const VACANT: u64 = 0;

thread_local! {
    static STACK: RefCell<Stack> = const { RefCell::new(Stack { slots: None, depth: 0 }) };
}

/// One stay inside a span.
#[derive(Clone, Copy)]
pub(crate) struct Slice {
    pub(crate) begun: Begun,
    /// How up to date the slice's arguments are.
    pub(crate) fields_version: u64,
}

impl Slice {
    pub(crate) const UNRECORDED: Self = Self { begun: Begun::NONE, fields_version: 0 };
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
    with_stack(|stack| Some(stack.remove(key).map_or(Removal::NotEnteredHere, Removal::Own)))
        .unwrap_or(Removal::NoStack)
}

pub(crate) fn innermost() -> Option<SpanKey> {
    with_stack(|stack| stack.used().iter().map(|slot| slot.key.load(Relaxed)).rfind(|&key| key != VACANT)).map(SpanKey)
}

/// Gives each of this thread's slices of `key` to `catch_up`, which returns its new version.
pub(crate) fn update(key: SpanKey, catch_up: impl Fn(Slice) -> u64) {
    with_stack(|stack| {
        for slot in stack.used().iter().filter(|slot| slot.holds(key)) {
            slot.fields_version.store(catch_up(slot.slice()), Relaxed);
        }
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

    fn is_taken(&self) -> bool {
        self.key.load(Relaxed) != VACANT
    }
}

struct Stack {
    slots: Option<Arc<[Slot]>>,
    /// Slots from here up are vacant. So may some below be, after exits out of order.
    depth: usize,
}

impl Stack {
    #[inline]
    fn slots(&self) -> &[Slot] {
        self.slots.as_deref().unwrap_or_default()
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

    #[inline]
    fn remove(&mut self, key: SpanKey) -> Option<Slice> {
        let (index, slot) = self.used().iter().enumerate().rfind(|(_, slot)| slot.holds(key))?;
        slot.key.store(VACANT, Relaxed);
        let slice = slot.slice();
        if index + 1 == self.depth {
            self.depth = index;
        }
        Some(slice)
    }

    /// Moves the slots that are taken to the bottom of a stack with as many to
    /// spare, and returns the first vacant one.
    #[cold]
    fn make_room(&mut self) -> Option<&Slot> {
        let mut threads = THREADS.lock()?;
        let taken: Vec<_> = self.used().iter().filter(|slot| slot.is_taken()).collect();
        let taken = &taken[taken.len().saturating_sub(MAX_SLOTS / 2)..];
        let slots: Arc<[Slot]> = (0..MIN_SLOTS.max(2 * taken.len())).map(|_| Slot::default()).collect();
        for (new, old) in slots.iter().zip(taken) {
            new.fill(old.key.load(Relaxed), old.slice());
        }
        threads.replace(self.slots(), &slots);
        (self.depth, self.slots) = (taken.len(), Some(slots));
        self.slots().get(self.depth)
    }
}

impl Drop for Stack {
    /// A slice cannot outlast the thread that it is on.
    fn drop(&mut self) {
        if let Some(mut threads) = THREADS.lock() {
            threads.leave(self.slots());
        }
        self.used().iter().rev().filter(|slot| slot.is_taken()).for_each(|slot| slot.slice().begun.end());
    }
}
