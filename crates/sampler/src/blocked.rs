//! Lets the sampler of vitals, which finds threads that are blocked, ask the sampler of stacks where they are.

use std::sync::OnceLock;

/// A thread that is asleep in the kernel, with the two registers that the kernel tells.
#[derive(Clone, Copy, Debug)]
pub struct Blocked {
    /// The system's id of the thread.
    pub thread: u64,
    /// Its stack pointer.
    pub stack: u64,
    /// Its instruction pointer.
    pub instruction: u64,
}

static TAKER: OnceLock<fn(Blocked)> = OnceLock::new();

impl Blocked {
    /// Has `take` called with each thread that is offered from now on. Only the first call counts.
    pub fn give_all_to(take: fn(Self)) {
        TAKER.get_or_init(|| take);
    }

    /// Has its stack sampled, if stacks are.
    pub fn offer(self) {
        if let Some(take) = TAKER.get() {
            take(self);
        }
    }
}
