//! A value that is split among threads, so that each updates its own part with plain stores.
//!
//! A thread holds one of 63 seats from its first statistic until it exits, and the
//! next holder carries on with the same parts. Any further threads share one last
//! part, with atomic operations. So memory does not grow with the number of threads.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use once_cell::race::OnceBox;

use crate::nesting::Level;

const SEATS: usize = u64::BITS as usize;
const SHARED: u8 = SEATS as u8 - 1;
const UNSEATED: u8 = u8::MAX;

/// A bit for each seat that has a holder.
static TAKEN: AtomicU64 = AtomicU64::new(1 << SHARED);

thread_local! {
    /// Apart from `HOLDER`, since a value without a destructor is quicker to reach.
    static SEAT: Cell<u8> = const { Cell::new(UNSEATED) };
    static HOLDER: Holder = const { Holder };
}

struct Holder;

impl Drop for Holder {
    fn drop(&mut self) {
        let seat = SEAT.replace(SHARED);
        if seat < SHARED {
            // Pairs with the next holder's acquire, who must see this thread's stores.
            TAKEN.fetch_and(!(1 << seat), Release);
        }
    }
}

#[cold]
fn take_seat() -> u8 {
    SEAT.set(SHARED);
    let take = |taken: u64| (taken != u64::MAX).then(|| taken | 1 << taken.trailing_ones());
    if let Ok(Ok(taken)) = HOLDER.try_with(|_| TAKEN.fetch_update(Acquire, Relaxed, take)) {
        SEAT.set(taken.trailing_ones() as u8);
    }
    SEAT.get()
}

/// How this thread may write to its part.
#[derive(Clone, Copy)]
pub(super) struct Access {
    is_shared: bool,
}

impl Access {
    #[inline]
    pub(super) fn add(self, cell: &AtomicU64, amount: u64) {
        if self.is_shared {
            cell.fetch_add(amount, Release);
        } else {
            cell.store(cell.load(Relaxed).wrapping_add(amount), Release);
        }
    }

    /// `change` returns `None` to leave the value.
    #[inline]
    pub(super) fn update_float(self, cell: &AtomicU64, change: impl Fn(f64) -> Option<f64>) {
        let change = |bits| change(f64::from_bits(bits)).map(f64::to_bits);
        if self.is_shared {
            let _ = cell.fetch_update(Release, Relaxed, change);
        } else if let Some(bits) = change(cell.load(Relaxed)) {
            cell.store(bits, Release);
        }
    }
}

pub(super) struct Shards<T> {
    /// A bit for each part that exists.
    used: AtomicU64,
    parts: [OnceBox<CachePadded<T>>; SEATS],
}

impl<T> Default for Shards<T> {
    fn default() -> Self {
        Self { used: AtomicU64::new(0), parts: [const { OnceBox::new() }; SEATS] }
    }
}

impl<T: Default> Shards<T> {
    /// `None` if it has to be allocated, and this call came from within the allocator.
    #[inline]
    pub(super) fn mine(&self) -> Option<(&T, Access)> {
        let seat = Some(SEAT.get()).filter(|&seat| seat <= SHARED).unwrap_or_else(take_seat);
        let index = usize::from(seat) % SEATS;
        let part = self.parts[index].get().or_else(|| self.allocate(index))?;
        Some((part, Access { is_shared: seat == SHARED }))
    }

    #[cold]
    fn allocate(&self, index: usize) -> Option<&CachePadded<T>> {
        let _level = Level::of_allocation()?;
        self.used.fetch_or(1 << index, Relaxed);
        Some(self.parts[index].get_or_init(Box::default))
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        let bound = SEATS - self.used.load(Relaxed).leading_zeros() as usize;
        self.parts[..bound].iter().filter_map(|part| Some(&**part.get()?))
    }
}
