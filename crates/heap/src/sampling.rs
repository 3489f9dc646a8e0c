//! Chooses the allocations to sample.
//!
//! An allocation of at least the *interval* is always a sample, and stands for its own size. The smaller ones of a
//! thread are laid end to end and cut into stretches of the interval. The one that holds a random byte of each stretch
//! is a sample, and stands for that stretch. So no pattern of allocations can hide, and the estimates have no bias.
//!
//! The interval is short when a recording starts and then grows, so that a brief capture has enough samples too.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use tracewright_process::internal::{idle, is_own_thread, own_id};
use tracewright_traceme::internal::clock;

use crate::era::{ERA, SAMPLES_TAKEN};
use crate::{account, table};

const FIRST_INTERVAL: u64 = 16 << 10;
const DOUBLINGS: u64 = 5;
const LAST_INTERVAL: u64 = FIRST_INTERVAL << DOUBLINGS;
const SAMPLES_FOR_EACH_DOUBLING: u64 = 1024;

thread_local! {
    static STRETCH: Cell<Stretch> = const { Cell::new(Stretch { era: 0, thread: 0, end: 0, len: 0, chosen: 0 }) };
    /// Taking a sample allocates.
    static IS_SAMPLING: Cell<bool> = const { Cell::new(false) };
}

/// A thread's current stretch. Its places count the bytes that the thread has allocated.
#[derive(Clone, Copy)]
struct Stretch {
    era: u64,
    /// The system's id of the thread, which takes a system call to learn.
    thread: u32,
    end: u64,
    len: u64,
    chosen: u64,
}

impl Stretch {
    fn starting_at(self, start: u64) -> Self {
        let len = FIRST_INTERVAL << (SAMPLES_TAKEN.load(Relaxed) / SAMPLES_FOR_EACH_DOUBLING).min(DOUBLINGS);
        let seed = clock::now() ^ start.rotate_left(32);
        Self { end: start + len, len, chosen: start + fastrand::Rng::with_seed(seed).u64(..len), ..self }
    }

    /// Moves on by an allocation that covers the bytes up to `after`, and returns the bytes that it stands for.
    fn take(&mut self, size: u64, after: u64) -> u64 {
        if size >= self.len {
            (self.end, self.chosen) = (self.end + size, self.chosen + size);
            return size;
        }
        let mut bytes = 0;
        while self.chosen < after {
            bytes += self.len;
            if self.len < LAST_INTERVAL {
                SAMPLES_TAKEN.fetch_add(1, Relaxed);
            }
            *self = self.starting_at(self.end);
        }
        bytes
    }
}

/// A null `pointer` counts for nothing. Returns `pointer`, so that the hot path need not keep it.
#[cold]
#[inline(never)]
pub(crate) fn count_and_sample(pointer: *mut u8, size: usize) -> *mut u8 {
    if !pointer.is_null() {
        take_slow_path(pointer.addr(), size);
    }
    pointer
}

fn take_slow_path(address: usize, size: usize) {
    let Some(before) = account::count(size) else { return };
    let (era, after) = (ERA.load(Relaxed), before + size as u64);
    if era == 0 || is_own_thread() {
        return account::set_due(after + LAST_INTERVAL);
    }
    let mut stretch = STRETCH.get();
    if stretch.era != era {
        stretch = Stretch { era, thread: own_id() as u32, ..stretch }.starting_at(before);
    }
    let bytes = stretch.take(size as u64, after);
    STRETCH.set(stretch);
    // The second bound brings each large allocation here.
    account::set_due((stretch.chosen + 1).min(after + stretch.len));
    if bytes > 0 && !IS_SAMPLING.replace(true) {
        idle::note_work();
        table::add(address, bytes, stretch.thread);
        IS_SAMPLING.set(false);
    }
}
