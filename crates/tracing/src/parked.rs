//! Slices that are open away from the fast path, and exits on a thread that did not enter, which `tracing` allows.
//!
//! A slice is *parked* here when its thread's [stack](crate::entered) is full. It is then found by its span, so the
//! cost of an exit does not grow with the number of spans that are entered.
//!
//! An exit on another thread names only the span, and several threads may be inside one span. So that exit *waits*,
//! with its time, until the others have left: the slices that remain when there is an exit waiting for each are the
//! ones that were meant.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::fast::FixedState;
use tracewright_process::internal::{Guard, Lock, LockRank};
use tracewright_traceme::internal::Stamp;

use crate::key::SpanKey;
use crate::slice::{Slice, Slots};

/// Beyond this many on one thread, the oldest slices are taken for forgotten guards and let go.
const MAX_PARKED: usize = 1 << 16;
const WAITING_BITS: usize = 64;

static PARKED: Lock<Parked> = Lock::new(LockRank::Source, Parked::EMPTY);

/// A bit for each span that has a waiting exit, so that most other spans' exits pass by without the lock.
static WAITING: AtomicU64 = AtomicU64::new(0);

/// Names one thread's stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StackId(u64);

/// A parked slice's thread, and a number that is higher for later slices.
type Place = (StackId, u64);

pub(crate) struct Parked {
    stacks: BTreeMap<StackId, Stack>,
    slices: BTreeMap<(SpanKey, Place), Slice>,
    spans: HashMap<SpanKey, Span, FixedState>,
    /// For each bit of `WAITING`, how many exits wait.
    waiting_counts: [usize; WAITING_BITS],
    last_number: u64,
}

struct Stack {
    slots: Arc<Slots>,
    /// The spans of the thread's parked slices, by the slices' numbers.
    parked: BTreeMap<u64, SpanKey>,
}

#[derive(Default)]
struct Span {
    parked_slices: usize,
    /// Never more than the span has open slices.
    waiting_exits: Vec<Stamp>,
}

pub(crate) fn lock() -> Option<Guard<Parked>> {
    PARKED.lock()
}

/// Where a span's slices are, for the threads from `first` to `last`.
fn places(key: SpanKey, first: StackId, last: StackId) -> RangeInclusive<(SpanKey, Place)> {
    (key, (first, 0))..=(key, (last, u64::MAX))
}

#[inline]
fn bit_of(key: SpanKey) -> usize {
    key.serial() as usize % WAITING_BITS
}

#[inline]
pub(crate) fn may_be_waiting(key: SpanKey) -> bool {
    WAITING.load(Relaxed) >> bit_of(key) & 1 != 0
}

/// Adds an exit, if there is one, then ends and returns the slices that are now certain.
pub(crate) fn settle(key: SpanKey, exit: Option<Stamp>) -> Vec<Slice> {
    lock().map(|mut parked| parked.settle(key, exit)).unwrap_or_default()
}

impl Parked {
    const EMPTY: Self = Self {
        stacks: BTreeMap::new(),
        slices: BTreeMap::new(),
        spans: HashMap::with_hasher(FixedState::with_seed(0)),
        waiting_counts: [0; WAITING_BITS],
        last_number: 0,
    };

    pub(crate) fn add_stack(&mut self) -> (StackId, Arc<Slots>) {
        self.last_number += 1;
        let slots = Arc::<Slots>::default();
        self.stacks.insert(StackId(self.last_number), Stack { slots: Arc::clone(&slots), parked: BTreeMap::new() });
        (StackId(self.last_number), slots)
    }

    /// Ends the parked slices of a thread that is exiting. A slice whose span has a waiting exit is the one that
    /// the exit meant.
    pub(crate) fn remove_stack(&mut self, id: StackId) {
        let Some(stack) = self.stacks.remove(&id) else { return };
        for (number, key) in stack.parked.into_iter().rev() {
            let exit = self.take_exits(key, 1).pop();
            self.take(key, (id, number)).inspect(|slice| slice.begun.end_at(exit.unwrap_or_else(Stamp::now)));
        }
    }

    pub(crate) fn park(&mut self, key: SpanKey, id: StackId, slice: Slice) {
        let Some(stack) = self.stacks.get_mut(&id) else { return };
        self.last_number += 1;
        stack.parked.insert(self.last_number, key);
        self.slices.insert((key, (id, self.last_number)), slice);
        self.spans.entry(key).or_default().parked_slices += 1;
        if stack.parked.len() > MAX_PARKED
            && let Some((&number, &oldest)) = stack.parked.first_key_value()
        {
            self.take(oldest, (id, number));
        }
    }

    /// The span of a thread's latest parked slice.
    pub(crate) fn latest(&self, id: StackId) -> Option<SpanKey> {
        self.stacks.get(&id)?.parked.last_key_value().map(|(_, &key)| key)
    }

    /// Takes a thread's latest parked slice of a span.
    pub(crate) fn take_latest(&mut self, key: SpanKey, id: StackId) -> Option<Slice> {
        let (&(_, place), _) = self.slices.range(places(key, id, id)).next_back()?;
        self.take(key, place)
    }

    pub(crate) fn slices_of(&self, key: SpanKey, id: StackId) -> Vec<(Place, Slice)> {
        self.slices.range(places(key, id, id)).map(|(&(_, place), &slice)| (place, slice)).collect()
    }

    pub(crate) fn set_versions(&mut self, key: SpanKey, versions: Vec<(Place, u64)>) {
        for (place, version) in versions {
            if let Some(slice) = self.slices.get_mut(&(key, place)) {
                slice.fields_version = version;
            }
        }
    }

    fn take(&mut self, key: SpanKey, place @ (id, number): Place) -> Option<Slice> {
        self.stacks.get_mut(&id).map(|stack| stack.parked.remove(&number));
        let slice = self.slices.remove(&(key, place))?;
        self.spans.get_mut(&key)?.parked_slices -= 1;
        self.forget_if_idle(key);
        Some(slice)
    }

    fn settle(&mut self, key: SpanKey, exit: Option<Stamp>) -> Vec<Slice> {
        if let Some(stamp) = exit {
            self.spans.entry(key).or_default().waiting_exits.push(stamp);
            self.waiting_counts[bit_of(key)] += 1;
            WAITING.fetch_or(1 << bit_of(key), Relaxed);
        }
        let Some(span) = self.spans.get(&key).filter(|span| span.waiting_exits.len() >= span.parked_slices.max(1))
        else {
            return Vec::new();
        };
        let on_stacks = || self.stacks.values().flat_map(|stack| stack.slots.iter().rev());
        if on_stacks().filter(|slot| slot.holds(key)).count() + span.parked_slices > span.waiting_exits.len() {
            return Vec::new();
        }
        let mut slices: Vec<_> = on_stacks().filter_map(|slot| slot.take(key)).collect();
        let on_any_thread = self.slices.range(places(key, StackId(0), StackId(u64::MAX)));
        let places: Vec<_> = on_any_thread.rev().map(|(&(_, place), _)| place).collect();
        let exits = self.take_exits(key, usize::MAX);
        slices.extend(places.into_iter().filter_map(|place| self.take(key, place)));
        let mut exits = exits.into_iter();
        slices.iter().for_each(|slice| slice.begun.end_at(exits.next().unwrap_or_else(Stamp::now)));
        slices
    }

    /// Takes up to `most` of a span's waiting exits, the latest ones.
    fn take_exits(&mut self, key: SpanKey, most: usize) -> Vec<Stamp> {
        let Some(Span { waiting_exits, .. }) = self.spans.get_mut(&key) else { return Vec::new() };
        let exits = waiting_exits.split_off(waiting_exits.len().saturating_sub(most));
        self.waiting_counts[bit_of(key)] -= exits.len();
        if self.waiting_counts[bit_of(key)] == 0 {
            WAITING.fetch_and(!(1 << bit_of(key)), Relaxed);
        }
        self.forget_if_idle(key);
        exits
    }

    fn forget_if_idle(&mut self, key: SpanKey) {
        if self.spans.get(&key).is_some_and(|span| span.parked_slices == 0 && span.waiting_exits.is_empty()) {
            self.spans.remove(&key);
        }
    }
}
