//! The exact totals. Each thread adds to an account of its own with plain stores, and a reader sums the accounts.
//!
//! A thread frees memory until its very end, after its destructors have run, so it never gives its account back. A new
//! thread takes over the account of one that the kernel no longer knows, and goes on from its totals.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use tracewright_process::internal::{CpuClock, Lock, LockRank, cpu_time, own_id};

const MAX_ACCOUNTS: usize = 4096;
/// A new thread asks about so many accounts' owners before it takes a fresh one.
const OWNERS_TO_ASK_ABOUT: usize = 4;

/// Each has a cache line to itself.
#[derive(Debug)]
#[repr(align(64))]
pub(crate) struct Account {
    allocated: AtomicU64,
    released: AtomicU64,
    /// An allocation that takes `allocated` this far goes to the slow path.
    due: AtomicU64,
    /// The system's id of its thread, or 0 where the system has none.
    owner: AtomicU64,
}

static ACCOUNTS: [Account; MAX_ACCOUNTS] = [const { Account::new() }; MAX_ACCOUNTS];
static ACCOUNTS_IN_USE: AtomicUsize = AtomicUsize::new(0);
/// Threads without an account add to this one, with read-modify-writes.
static SHARED: Account = Account::new();
/// The index of the next account to ask about. The thread that forks has another id in the child.
static CLAIMING: Lock<usize> = Lock::reset_in_child(LockRank::Heap, 0, |_| {
    if let Some(account) = OWN.get() {
        account.owner.store(own_id(), Relaxed);
    }
});

thread_local! {
    static OWN: Cell<Option<&'static Account>> = const { Cell::new(None) };
    /// Once there was no account for the thread, what it has allocated since.
    static WITHOUT_ACCOUNT: Cell<Option<u64>> = const { Cell::new(None) };
}

impl Account {
    const fn new() -> Self {
        const { Self { allocated: zero(), released: zero(), due: zero(), owner: zero() } }
    }

    fn is_abandoned(&self) -> bool {
        let owner = self.owner.load(Relaxed);
        owner != 0 && cpu_time(CpuClock::Thread(owner)).is_none()
    }
}

const fn zero() -> AtomicU64 {
    AtomicU64::new(0)
}

/// Whether anything has been allocated through a counting allocator.
pub fn is_counting() -> bool {
    ACCOUNTS_IN_USE.load(Relaxed) > 0
}

/// Counts an allocation and returns `true`, unless it is one for the slow path.
#[inline(always)]
pub(crate) fn count_quickly(size: usize) -> bool {
    let Some(account) = OWN.get() else { return false };
    let allocated = account.allocated.load(Relaxed).wrapping_add(size as u64);
    let is_quick = allocated < account.due.load(Relaxed);
    if is_quick {
        account.allocated.store(allocated, Relaxed);
    }
    is_quick
}

/// Counts a release and returns `true`, unless the thread has no account.
#[inline(always)]
pub(crate) fn count_release_quickly(size: usize) -> bool {
    let add =
        |account: &Account| account.released.store(account.released.load(Relaxed).wrapping_add(size as u64), Release);
    OWN.get().map(add).is_some()
}

#[inline]
pub(crate) fn count_release(size: usize) {
    if !count_release_quickly(size) {
        own_or_new().unwrap_or(&SHARED).released.fetch_add(size as u64, Release);
    }
}

/// Counts an allocation on the slow path. Returns what the thread had allocated before it, unless that is not
/// known yet.
pub(crate) fn count(size: usize) -> Option<u64> {
    let own = own_or_new();
    let before = own.unwrap_or(&SHARED).allocated.fetch_add(size as u64, Relaxed);
    own.map(|_| before).or_else(|| WITHOUT_ACCOUNT.replace(WITHOUT_ACCOUNT.get().map(|bytes| bytes + size as u64)))
}

/// Has this thread's allocations take the slow path again once they add up to `total`.
pub(crate) fn set_due(total: u64) {
    if let Some(account) = OWN.get() {
        account.due.store(total, Relaxed);
    }
}

/// Has every thread's next allocation take the slow path.
pub(crate) fn make_all_due() {
    all().for_each(|account| account.due.store(0, Relaxed));
}

fn own_or_new() -> Option<&'static Account> {
    if OWN.get().is_none() && WITHOUT_ACCOUNT.get().is_none() {
        let mut next = CLAIMING.lock()?;
        let in_use = ACCOUNTS_IN_USE.load(Relaxed);
        let asked = if in_use < MAX_ACCOUNTS { in_use.min(OWNERS_TO_ASK_ABOUT) } else { MAX_ACCOUNTS };
        let mut in_turn = (0..asked).map(|_| {
            *next = (*next + 1) % in_use;
            &ACCOUNTS[*next]
        });
        let fresh = || {
            let account = ACCOUNTS.get(in_use)?;
            ACCOUNTS_IN_USE.store(in_use + 1, Release);
            Some(account)
        };
        let account = in_turn.find(|account| account.is_abandoned()).or_else(fresh);
        if let Some(account) = account {
            account.owner.store(own_id(), Relaxed);
            account.due.store(0, Relaxed);
        }
        OWN.set(account);
        WITHOUT_ACCOUNT.set(account.is_none().then_some(0));
    }
    OWN.get()
}

fn all() -> impl Iterator<Item = &'static Account> {
    ACCOUNTS[..ACCOUNTS_IN_USE.load(Acquire)].iter().chain([&SHARED])
}

/// The bytes of all threads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Totals {
    pub(crate) allocated: u64,
    pub(crate) live: u64,
}

impl Totals {
    /// Threads go on while they are summed. Releases are read first, so that this can only overstate what is live, and
    /// the lesser of two readings leaves out one in which the reader lost its CPU.
    pub(crate) fn read() -> Self {
        let read = || {
            let released = all().fold(0_u64, |sum, account| sum.wrapping_add(account.released.load(Acquire)));
            let allocated = all().fold(0_u64, |sum, account| sum.wrapping_add(account.allocated.load(Relaxed)));
            Self { allocated, live: (allocated.wrapping_sub(released) as i64).max(0) as u64 }
        };
        std::cmp::min_by_key(read(), read(), |totals| totals.live)
    }
}
