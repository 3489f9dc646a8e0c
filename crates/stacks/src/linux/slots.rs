//! The memory in which handlers leave their samples for the sampler's thread.
//!
//! A slot changes hands by its state, with no lock. The slots are never freed, since a signal may come at any time.
//! Handlers take the first free one, so most of their pages are never touched.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use tracewright_process::internal::{Pages, cores_allowed, idle};

use super::registers::Registers;
use super::{signal_stacks, stack};

/// 64 KiB. Of a deeper stack, the outer frames are not known.
const SLOT_WORDS: usize = 8192;
/// 16 KiB, which is enough to find the function that waits.
const SPARE_WORDS: usize = 2048;
const HEAD_WORDS: usize = 10;
/// The handler's own stack, which follows each slot.
const HANDLER_WORDS: usize = 4096;
const STRIDE_WORDS: usize = SLOT_WORDS + HANDLER_WORDS;
/// At 199 samples a second, a busy core fills 20 in a usual round.
const SLOTS_FOR_EACH_CORE: usize = 64;
const MIN_SLOTS: usize = 128;
const MAX_SLOTS: usize = 4096;
/// A host that takes more samples than this between two rounds is at work, even if it has no spans.
const SLOTS_FILLED_WHILE_IDLE: usize = 2;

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
    /// The timer's periods that it stands for. The kernel looks at timers only when it ticks. It is 0 for a thread
    /// that is [blocked](super::blocked).
    pub(super) periods: u64,
    /// How many times the thread had gone to sleep.
    pub(super) waits: u64,
    pub(super) registers: Registers,
    /// The [fingerprint](super::loader) of the file that the thread was running, or 0.
    pub(super) fingerprint: u64,
}

impl Slots {
    /// Takes each full slot in turn, and gives its state and its words.
    fn claim_full(&self) -> impl Iterator<Item = (&AtomicU8, &[AtomicU64])> {
        self.states.iter().zip(self.words.chunks_exact(STRIDE_WORDS)).filter(|(state, _)| claim(state, FULL))
    }
}

#[inline(always)]
fn claim(state: &AtomicU8, from: u8) -> bool {
    state.load(Relaxed) == from && state.compare_exchange(from, IN_USE, Acquire, Relaxed).is_ok()
}

/// Call this under a lock that a `fork` waits for.
pub(super) fn prepare() -> io::Result<()> {
    if SLOTS.get().is_none() {
        let count = (cores_allowed().unwrap_or(1) * SLOTS_FOR_EACH_CORE).clamp(MIN_SLOTS, MAX_SLOTS);
        let words = Pages::new(count * STRIDE_WORDS, 0).ok_or(io::ErrorKind::OutOfMemory)?;
        SLOTS.get_or_init(|| Slots { states: (0..count).map(|_| AtomicU8::new(FREE)).collect(), words });
    }
    Ok(())
}

pub(super) fn count() -> usize {
    SLOTS.get().map_or(0, |slots| slots.states.len())
}

/// Leaves the sample that `take` returns, or counts `periods` as lost. It is for a handler that has every signal blocked,
/// and uses next to none of that handler's stack.
#[allow(unsafe_code)]
pub(super) fn fill(periods: u64, mut take: impl FnMut() -> Taken) {
    let Some(slots) = SLOTS.get() else { return };
    let mut index = 0;
    while index < slots.states.len() && !claim(&slots.states[index], FREE) {
        index += 1;
    }
    if index == slots.states.len() {
        LOST.fetch_add(periods, Relaxed);
        return;
    }
    let words = &slots.words[index * STRIDE_WORDS..][..STRIDE_WORDS];
    // SAFETY: this thread has claimed the slot, and nothing else uses the words at its end.
    unsafe {
        signal_stacks::call_on(words.as_ptr_range().end.expose_provenance(), &mut || {
            write(take(), &words[..SLOT_WORDS]);
            if index >= SLOTS_FILLED_WHILE_IDLE {
                idle::note_work_of_any_thread();
            }
        })
    };
    slots.states[index].store(FULL, Release);
}

/// Leaves a sample of another thread, unless that would take one of the slots that handlers are likely to need.
pub(super) fn fill_spare(taken: Taken) {
    let Some(slots) = SLOTS.get() else { return };
    if let Some(index) = (slots.states.len() / 2..slots.states.len()).find(|&index| claim(&slots.states[index], FREE)) {
        write(taken, &slots.words[index * STRIDE_WORDS..][..SPARE_WORDS]);
        slots.states[index].store(FULL, Release);
    }
}

fn write(Taken { stamp, thread, periods, waits, registers, fingerprint }: Taken, words: &[AtomicU64]) {
    let (head, rest) = words.split_at(HEAD_WORDS);
    let Registers { instruction, stack, frame, link } = registers;
    let len = stack::copy(registers, rest) as u64;
    let values = [stamp, thread.into(), periods, waits, instruction, stack, frame, link, fingerprint, len];
    head.iter().zip::<[u64; HEAD_WORDS]>(values).for_each(|(word, value)| word.store(value, Relaxed));
}

/// Passes each waiting sample and its stack to `each`, oldest first.
pub(super) fn drain(mut each: impl FnMut(&Taken, &[AtomicU64])) {
    let mut full: Vec<_> = SLOTS.get().into_iter().flat_map(|slots| slots.claim_full()).collect();
    full.sort_by_key(|(_, words)| words[0].load(Relaxed));
    for (state, words) in &full {
        let [stamp, thread, periods, waits, instruction, stack, frame, link, fingerprint, len]: [u64; HEAD_WORDS] =
            std::array::from_fn(|index| words[index].load(Relaxed));
        let registers = Registers { instruction, stack, frame, link };
        each(
            &Taken { stamp, thread: thread as u32, periods, waits, registers, fingerprint },
            &words[HEAD_WORDS..][..len as usize],
        );
        state.store(FREE, Release);
    }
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
