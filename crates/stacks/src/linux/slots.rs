//! The memory in which handlers leave their samples for the sampler's thread.
//!
//! A slot changes hands by its state, with no lock. The slots are never freed, since a signal may come at any time.
//! Handlers take the first free one, so most of their pages are never touched.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use tracewright_process::internal::{Pages, cores_allowed};

use super::registers::Registers;
use super::stack;

/// 64 KiB. Of a deeper stack, the outer frames are not known.
const SLOT_WORDS: usize = 8192;
const HEAD_WORDS: usize = 9;
/// At 199 samples a second, a busy core fills 20 in a usual round.
const SLOTS_FOR_EACH_CORE: usize = 64;
const MIN_SLOTS: usize = 128;
const MAX_SLOTS: usize = 4096;

const FREE: u8 = 0;
const IN_USE: u8 = 1;
const FULL: u8 = 2;

static SLOTS: OnceLock<Slots> = OnceLock::new();
static LOST: AtomicU64 = AtomicU64::new(0);

struct Slots {
    states: Box<[AtomicU8]>,
    words: Pages<AtomicU64>,
}

/// What a handler notes beside the stack.
#[derive(Clone, Copy, Debug)]
pub(super) struct Taken {
    pub(super) stamp: u64,
    pub(super) thread: u32,
    /// The timer's periods that it stands for. The kernel looks at timers only when it ticks.
    pub(super) periods: u64,
    /// How many times the thread had gone to sleep.
    pub(super) waits: u64,
    pub(super) registers: Registers,
}

impl Slots {
    /// Takes each slot in that state in turn, and gives its state and its words.
    fn claim(&self, from: u8) -> impl Iterator<Item = (&AtomicU8, &[AtomicU64])> {
        self.states.iter().zip(self.words.chunks_exact(SLOT_WORDS)).filter(move |(state, _)| {
            state.load(Relaxed) == from && state.compare_exchange(from, IN_USE, Acquire, Relaxed).is_ok()
        })
    }
}

/// Call this under a lock that a `fork` waits for.
pub(super) fn prepare() -> io::Result<()> {
    if SLOTS.get().is_none() {
        let count = (cores_allowed().unwrap_or(1) * SLOTS_FOR_EACH_CORE).clamp(MIN_SLOTS, MAX_SLOTS);
        let words = Pages::new(count * SLOT_WORDS, 0).ok_or(io::ErrorKind::OutOfMemory)?;
        SLOTS.get_or_init(|| Slots { states: (0..count).map(|_| AtomicU8::new(FREE)).collect(), words });
    }
    Ok(())
}

pub(super) fn count() -> usize {
    SLOTS.get().map_or(0, |slots| slots.states.len())
}

/// Leaves a sample of the calling thread, or counts it as lost. A signal handler may call this.
pub(super) fn fill(taken: &Taken) {
    let Some((state, words)) = SLOTS.get().and_then(|slots| slots.claim(FREE).next()) else {
        LOST.fetch_add(taken.periods, Relaxed);
        return;
    };
    let (head, rest) = words.split_at(HEAD_WORDS);
    let &Taken { stamp, thread, periods, waits, registers } = taken;
    let Registers { instruction, stack, frame, link } = registers;
    let len = stack::copy(thread, registers, rest) as u64;
    let values: [u64; HEAD_WORDS] = [stamp, thread.into(), periods, waits, instruction, stack, frame, link, len];
    head.iter().zip(values).for_each(|(word, value)| word.store(value, Relaxed));
    state.store(FULL, Release);
}

/// Passes each waiting sample and its stack to `each`, oldest first, and returns how many there were.
pub(super) fn drain(mut each: impl FnMut(&Taken, &[AtomicU64])) -> usize {
    let mut full: Vec<_> = SLOTS.get().into_iter().flat_map(|slots| slots.claim(FULL)).collect();
    full.sort_by_key(|(_, words)| words[0].load(Relaxed));
    for (state, words) in &full {
        let [stamp, thread, periods, waits, instruction, stack, frame, link, len]: [u64; HEAD_WORDS] =
            std::array::from_fn(|index| words[index].load(Relaxed));
        let registers = Registers { instruction, stack, frame, link };
        each(&Taken { stamp, thread: thread as u32, periods, waits, registers }, &words[HEAD_WORDS..][..len as usize]);
        state.store(FREE, Release);
    }
    full.len()
}

/// The periods whose samples found no slot since the last call.
pub(super) fn take_lost() -> u64 {
    LOST.swap(0, Relaxed)
}

/// Throws away what an earlier sampler left, or the parent of a `fork`.
pub(super) fn discard_all() {
    drain(|_, _| ());
    take_lost();
}
