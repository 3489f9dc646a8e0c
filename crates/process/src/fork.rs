//! Keeps locks usable in the child of a `fork`.
//!
//! The child has only the thread that forked, so a lock that another thread held at that moment would
//! stay locked for good. The forking thread therefore takes every lock first, in order of rank, and
//! releases them on both sides afterwards.

#![cfg_attr(not(unix), allow(dead_code))]

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use crate::rank::{LockRank, Permit};

pub(crate) trait HeldAcrossFork: Sync {
    /// Takes the lock, and returns its guard.
    fn hold(&'static self) -> Box<dyn Any>;

    /// Runs in the child, with the guard that `hold` returned.
    fn enter_child(&'static self, _held: &mut dyn Any) {}
}

/// The one lock behind every [`Shared`](crate::shared::Shared) value.
pub(crate) static ALL_VALUES: RwLock<()> = RwLock::new(());

impl HeldAcrossFork for RwLock<()> {
    fn hold(&'static self) -> Box<dyn Any> {
        Box::new(self.write())
    }
}

type List = Vec<&'static dyn HeldAcrossFork>;

/// Every lock that has ever been taken, by rank. Each rank has a list of its own, because a thread that
/// holds one lock may be about to list a higher one while the forking thread waits for the first.
static LISTS: [Mutex<List>; LockRank::ALL.len()] = [const { Mutex::new(Vec::new()) }; LockRank::ALL.len()];

static IN_PARENT: OnceLock<fn()> = OnceLock::new();
static HAS_FORKED: AtomicBool = AtomicBool::new(false);

/// What the forking thread holds, in the order of release.
struct Everything {
    locks: Vec<(&'static dyn HeldAcrossFork, Box<dyn Any>)>,
    lists: Vec<MutexGuard<'static, List>>,
    /// The highest rank, so that an allocator which records is refused every lock meanwhile.
    _permit: Permit,
}

thread_local! {
    /// It has no destructor, so that it is there even while the thread exits.
    static ACROSS_FORK: Cell<ManuallyDrop<Option<Everything>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

/// Has `lock` held across every later `fork`, unless `is_listed` says that it already is.
#[cold]
pub(crate) fn list(rank: LockRank, lock: &'static dyn HeldAcrossFork, is_listed: &AtomicBool) {
    install_handlers();
    let mut list = LISTS[rank as usize].lock().unwrap_or_else(PoisonError::into_inner);
    if !is_listed.load(Ordering::Relaxed) {
        list.push(lock);
        is_listed.store(true, Ordering::Release);
    }
}

/// Threads that race here may each install the handlers, which is harmless: the second `before` finds the
/// highest rank taken. A `Once` would instead hang a child that was forked in the middle of it.
#[allow(unsafe_code)]
pub(crate) fn install_handlers() {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if !IS_INSTALLED.load(Ordering::Acquire) {
        // SAFETY: the handlers are plain functions that do not unwind. They run outside the
        // allocator's own handlers, which were registered before them.
        #[cfg(unix)]
        unsafe {
            libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child))
        };
        IS_INSTALLED.store(true, Ordering::Release);
    }
}

extern "C" fn before() {
    let Some(permit) = Permit::for_rank(LockRank::Heap) else { return };
    // A thread that forks from inside a lock must leave out the ranks that it may hold.
    let held_before = permit.held_before;
    let mut everything = Everything { locks: Vec::new(), lists: Vec::new(), _permit: permit };
    for rank in LockRank::ALL.into_iter().filter(|&rank| Some(rank) > held_before) {
        let list = LISTS[rank as usize].lock().unwrap_or_else(PoisonError::into_inner);
        everything.locks.extend(list.iter().map(|&lock| (lock, lock.hold())));
        everything.lists.push(list);
        if rank == LockRank::Setup {
            everything.locks.push((&ALL_VALUES, ALL_VALUES.hold()));
        }
    }
    ACROSS_FORK.set(ManuallyDrop::new(Some(everything)));
}

extern "C" fn in_parent() {
    drop(ManuallyDrop::into_inner(ACROSS_FORK.take()));
    HAS_FORKED.store(true, Ordering::Relaxed);
    if let Some(hook) = IN_PARENT.get() {
        hook();
    }
}

/// Has the parent call `hook` after each `fork`. Only the first call counts.
pub fn after_each_fork(hook: fn()) {
    install_handlers();
    let _ = IN_PARENT.set(hook);
}

/// Whether this process has made a copy of itself since it began to record.
pub fn has_forked() -> bool {
    HAS_FORKED.load(Ordering::Relaxed)
}

extern "C" fn in_child() {
    HAS_FORKED.store(false, Ordering::Relaxed);
    if let Some(mut everything) = ManuallyDrop::into_inner(ACROSS_FORK.take()) {
        everything.locks.iter_mut().for_each(|(lock, held)| lock.enter_child(&mut **held));
    }
}
