//! Where [slots](crate::slot) come from.
//!
//! A *shelf* is a few slots that only one thread puts new spans in, so taking a slot needs no lock. A span stays in
//! its slot until it closes, on whichever thread. A thread whose shelf is full exchanges it for an emptier one.
//! Shelves are never freed, so a key leads to its slot with no lock either.

use std::cell::Cell;
use std::collections::VecDeque;

use once_cell::race::OnceBox;
use tracewright_process::internal::{Lock, LockRank, UntilExit};

use crate::key::SLOT_BITS;
use crate::key::SpanKey;
use crate::slot::Slot;

const SLOTS_ON_A_SHELF: usize = 16;
const MAX_SHELVES: usize = (1 << SLOT_BITS) / SLOTS_ON_A_SHELF;
/// An exchange looks at this many spare shelves before it makes a new one.
const SHELVES_TO_TRY: usize = 8;

type Shelf = [Slot; SLOTS_ON_A_SHELF];

static SHELVES: [OnceBox<Shelf>; MAX_SHELVES] = [const { OnceBox::new() }; MAX_SHELVES];
static STORE: Lock<Store> = Lock::new(LockRank::Source, Store { spare: VecDeque::new(), made: 0 });

thread_local! {
    static OWN: UntilExit<OwnShelf> = const { UntilExit::new(OwnShelf { shelf: Cell::new(None), next: Cell::new(0) }) };
}

/// The slot of a live span that has one.
#[inline]
pub(crate) fn slot_of(key: SpanKey) -> Option<&'static Slot> {
    slot_named_by(key).filter(|slot| slot.holds(key))
}

/// The slot of a live span, unless that span has state too, which then has its fields.
#[inline]
pub(crate) fn slot_without_state(key: SpanKey) -> Option<&'static Slot> {
    slot_named_by(key).filter(|slot| slot.holds_without_state(key))
}

#[inline]
fn slot_named_by(key: SpanKey) -> Option<&'static Slot> {
    let index = key.slot_index()?;
    Some(&SHELVES[index / SLOTS_ON_A_SHELF].get()?[index % SLOTS_ON_A_SHELF])
}

/// Gives a slot to a new span of this call site, and returns the span's key. `None` if there is none to be had.
#[inline(always)]
pub(crate) fn take_slot(callsite: SpanKey) -> Option<(SpanKey, &'static Slot)> {
    OWN.try_with(|own| own.take_next(callsite).or_else(|| own.search(callsite))).ok()?
}

/// A shelf, and its index.
#[derive(Clone, Copy)]
struct NumberedShelf(&'static Shelf, usize);

struct OwnShelf {
    shelf: Cell<Option<NumberedShelf>>,
    /// The slot that was taken last. Its span has usually closed by the time that the next is made.
    next: Cell<usize>,
}

impl OwnShelf {
    #[inline]
    fn take_next(&self, callsite: SpanKey) -> Option<(SpanKey, &'static Slot)> {
        let (NumberedShelf(shelf, number), at) = (self.shelf.get()?, self.next.get() % SLOTS_ON_A_SHELF);
        let slot = Some(&shelf[at]).filter(|slot| slot.is_vacant())?;
        let key = callsite.in_slot(number * SLOTS_ON_A_SHELF + at);
        slot.occupy(key);
        Some((key, slot))
    }

    #[inline(never)]
    fn search(&self, callsite: SpanKey) -> Option<(SpanKey, &'static Slot)> {
        let on_shelf = || {
            (0..SLOTS_ON_A_SHELF).find_map(|_| {
                self.next.update(|next| next.wrapping_add(1));
                self.take_next(callsite)
            })
        };
        on_shelf().or_else(|| {
            let mut store = STORE.lock()?;
            store.spare.extend(self.shelf.take());
            self.shelf.set(store.take_roomy_shelf());
            on_shelf()
        })
    }
}

impl Drop for OwnShelf {
    fn drop(&mut self) {
        if let Some(mut store) = STORE.lock() {
            store.spare.extend(self.shelf.take());
        }
    }
}

struct Store {
    /// The shelves that no thread has, with the one that has had longest to empty first.
    spare: VecDeque<NumberedShelf>,
    made: usize,
}

impl Store {
    /// A shelf that is at least half empty, so that exchanges stay rare.
    fn take_roomy_shelf(&mut self) -> Option<NumberedShelf> {
        for _ in 0..SHELVES_TO_TRY.min(self.spare.len()) {
            let NumberedShelf(shelf, _) = self.spare[0];
            if shelf.iter().filter(|slot| slot.is_vacant()).count() >= SLOTS_ON_A_SHELF / 2 {
                return self.spare.pop_front();
            }
            self.spare.rotate_left(1);
        }
        let shelf = SHELVES.get(self.made)?.get_or_init(Box::default);
        self.made += 1;
        Some(NumberedShelf(shelf, self.made - 1))
    }
}
