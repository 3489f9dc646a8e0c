//! Tells a release, without a lock, that its address is not a sample's.
//!
//! It is a counting Bloom filter. Its first count follows the address, so neighbours share cache lines, and only that
//! one is on the hot path. Its pages take no memory until a sample touches them.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

const BITS: u32 = 20;

static COUNTS: [AtomicU8; 1 << BITS] = [const { AtomicU8::new(0) }; 1 << BITS];

#[inline(always)]
fn near(address: usize) -> &'static AtomicU8 {
    &COUNTS[(address >> 4) % COUNTS.len()]
}

fn scattered(address: usize) -> &'static AtomicU8 {
    &COUNTS[((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BITS)) as usize]
}

/// Whoever frees memory has learnt of it from its allocation, and so sees the marks that were made then.
#[inline(always)]
pub(crate) fn may_have(address: usize) -> bool {
    near(address).load(Relaxed) != 0
}

/// Whether both counts say that a sample has this address, which is seldom wrong.
pub(crate) fn likely_has(address: usize) -> bool {
    may_have(address) && scattered(address).load(Relaxed) != 0
}

/// Only the holder of the table's lock calls this, and [`remove`].
pub(crate) fn add(address: usize) {
    change(address, 1);
}

pub(crate) fn remove(address: usize) {
    change(address, -1);
}

/// A count that has reached its limit stays there, since it is not known how far beyond it went.
fn change(address: usize, by: i8) {
    for count in [near(address), scattered(address)] {
        let before = count.load(Relaxed);
        count.store(if before == u8::MAX { before } else { before.saturating_add_signed(by) }, Relaxed);
    }
}
