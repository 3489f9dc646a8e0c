//! The spans that each thread has entered and not left.
//!
//! A thread works on a small stack of its own without a lock. The slots are atomics only so that an exit on another
//! thread can find its slice and take it. The worst that a race with the owner does is to end a slice twice.
//!
//! Tasks that hold a guard across `.await` leave any number of spans entered, and exit them in any order. When the
//! stack is full, its older half is therefore [parked](crate::parked), and no search here is ever long.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use tracewright_process::internal::UntilExit;
use tracewright_traceme::internal::Begun;

use crate::key::SpanKey;
use crate::parked::{self, StackId};
use crate::slice::{SLOTS, Slice, Slot, Slots, VACANT};

thread_local! {
    static STACK: UntilExit<Stack> =
        const { UntilExit::new(Stack { slots: OnceCell::new(), depth: Cell::new(0), has_parked: Cell::new(false) }) };
}

/// `None` if the stack has no room yet.
#[inline(always)]
pub(crate) fn try_push(key: SpanKey, slice: Slice) -> Option<()> {
    with_stack(|stack| stack.push(key, slice))
}

/// Makes room first. `None` where there can be no stack, as in a thread's last destructors.
pub(crate) fn push(key: SpanKey, slice: Slice) -> Option<()> {
    with_stack(|stack| stack.make_room().and_then(|()| stack.push(key, slice)))
}

/// `None` unless the span is the one that this thread entered last.
#[inline(always)]
pub(crate) fn pop(key: SpanKey) -> Option<Slice> {
    with_stack(|stack| stack.pop(key))
}

pub(crate) enum Removal {
    Own(Slice),
    NotEnteredHere,
    /// So the slice was never pushed.
    NoStack,
}

/// Takes this thread's latest slice of `key`.
pub(crate) fn remove(key: SpanKey) -> Removal {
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

#[inline(always)]
fn with_stack<R>(action: impl FnOnce(&Stack) -> Option<R>) -> Option<R> {
    STACK.try_with(|stack| action(stack)).ok()?
}

/// A signal handler or an allocator may enter and leave spans in the middle of any of its methods. They then use
/// the slots above `depth`, and are refused the lock of the parked slices if this thread has it.
struct Stack {
    /// Made at the thread's first span.
    slots: OnceCell<(StackId, Arc<Slots>)>,
    /// Slots from here up are vacant. So may some below be, after exits out of order.
    depth: Cell<usize>,
    /// False only if the thread has no parked slice.
    has_parked: Cell<bool>,
}

impl Stack {
    #[inline(always)]
    fn slot(&self, index: usize) -> Option<&Slot> {
        self.slots.get()?.1.get(index)
    }

    fn used(&self) -> &[Slot] {
        self.slots.get().map_or(&[], |(_, slots)| &slots[..self.depth.get()])
    }

    #[inline(always)]
    fn push(&self, key: SpanKey, slice: Slice) -> Option<()> {
        let depth = self.depth.get();
        let slot = self.slot(depth)?;
        self.depth.set(depth + 1);
        compiler_fence(SeqCst);
        slot.fill(key.0, slice);
        Some(())
    }

    #[inline(always)]
    fn pop(&self, key: SpanKey) -> Option<Slice> {
        let top = self.depth.get().wrapping_sub(1);
        let slice = self.slot(top).filter(|slot| slot.holds(key))?.vacate();
        compiler_fence(SeqCst);
        self.depth.set(top);
        Some(slice)
    }

    fn remove(&self, key: SpanKey) -> Option<Slice> {
        self.used().iter().rfind(|slot| slot.holds(key)).map(Slot::vacate)
    }

    fn id_if_parked(&self) -> Option<StackId> {
        self.slots.get().filter(|_| self.has_parked.get()).map(|&(id, _)| id)
    }

    #[cold]
    fn unpark(&self, key: SpanKey) -> Option<Slice> {
        let id = self.id_if_parked()?;
        let mut parked = parked::lock()?;
        let slice = parked.take_latest(key, id);
        self.has_parked.set(parked.latest(id).is_some());
        slice
    }

    /// Moves the newer slices to the bottom of the stack, and parks those that would leave it over half full.
    #[cold]
    fn make_room(&self) -> Option<()> {
        let mut parked = parked::lock()?;
        let (id, slots) = self.slots.get_or_init(|| {
            // The stack looks full until the end, so that a span from the allocator does not use it meanwhile.
            self.depth.set(SLOTS);
            parked.add_stack()
        });
        let mut entered: Vec<_> = slots.iter().filter_map(Slot::drain).collect();
        for (key, slice) in entered.drain(..entered.len().saturating_sub(SLOTS / 2)) {
            parked.park(key, *id, slice);
            self.has_parked.set(true);
        }
        slots.iter().zip(&entered).for_each(|(slot, &(key, slice))| slot.fill(key.0, slice));
        compiler_fence(SeqCst);
        self.depth.set(entered.len());
        Some(())
    }
}

impl Drop for Stack {
    /// A slice cannot outlast the thread that it is on.
    fn drop(&mut self) {
        let Some((id, slots)) = self.slots.get() else { return };
        let Some(mut parked) = parked::lock() else { return };
        slots.iter().filter_map(Slot::drain).for_each(|(key, slice)| parked.park(key, *id, slice));
        parked.remove_stack(*id);
    }
}
