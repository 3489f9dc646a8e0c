//! The sampler. There is one for the process, however many sessions and flight recorders want it.
//!
//! Each thread has a [timer](timers) on its own CPU clock. The timer's [signal](signal) copies the thread's registers
//! and [stack](stack) into a [slot](slots), and does nothing else. In *rounds*, the sampler's thread looks for new
//! threads, [unwinds](unwind) the copies, and gives each [subscriber](subscriber) the functions' names.

mod blocked;
mod elf;
mod loader;
mod maps;
mod memory;
mod registers;
mod section;
mod signal;
mod signal_stacks;
mod slots;
mod stack;
mod subscriber;
mod symbols;
mod timers;
mod unwind;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, mem};

use tracewright_process::internal::{
    CpuClock, Lock, LockRank, cpu_time, is_under_gvisor, locked, tell_once, thread_ids,
};
use tracewright_record::internal::StackSample;
use tracewright_sampler::internal::{Allowance, OnePerProcess, Sampler};
use tracewright_traceme::internal::{Records, clock};

use self::subscriber::Subscriber;
use self::timers::Timers;
use self::unwind::Unwinder;

/// Waking up costs as much as dozens of samples do, so rounds are far apart.
const USUAL_PAUSE: Duration = Duration::from_millis(100);
/// A thread is sampled only once a round has found it. So the pause is this short at the start and after a round has
/// found one, and grows by an eighth in each round that has not.
const PAUSE_AMONG_NEW_THREADS: Duration = Duration::from_millis(8);
const PAUSE_WHEN_SLOTS_FILL: Duration = Duration::from_millis(1);

static SHARED: OnePerProcess<Mutex<State>> = OnePerProcess::none();

/// One recording's part in the sampling of stacks.
#[derive(Debug)]
pub struct StackSampler {
    state: Arc<Mutex<State>>,
    subscriber: u64,
    pause: Duration,
}

#[derive(Debug, Default)]
struct State {
    timers: Timers,
    unwinder: Unwinder,
    subscribers: BTreeMap<u64, Subscriber>,
    last_subscriber: u64,
    /// They say which kinds of thread are exempt.
    lasting_warnings: Vec<&'static str>,
    /// The CPU time of the sampler's thread, as of its last round.
    own_cpu: Duration,
}

impl StackSampler {
    /// Subscribes a recording, which keeps `history_bytes` of samples where `allowance` says. While several recordings
    /// run, all get the highest rate that any asked for.
    ///
    /// # Errors
    ///
    /// If sampling would harm the program here or cannot work, or the program has taken over the sampler's signal.
    pub fn start(hz: u32, history_bytes: usize, allowance: &Allowance) -> io::Result<Self> {
        check_system()?;
        // This chooses the clock that samples are stamped with, in case no recording has started yet.
        clock::select();
        install()?;
        let shared = SHARED.get_or_make(|| {
            slots::discard_all();
            Ok(Mutex::default())
        })?;
        let mut state = locked(&shared);
        state.last_subscriber += 1;
        let (subscriber, own_cpu) = (state.last_subscriber, state.own_cpu);
        state.subscribers.insert(subscriber, Subscriber::new(hz, history_bytes, allowance, own_cpu));
        if subscriber == 1 {
            state.unwinder.begin_round();
        }
        state.follow_rate();
        state.timers.find_threads();
        drop(state);
        Ok(Self { state: shared, subscriber, pause: PAUSE_AMONG_NEW_THREADS })
    }
}

impl Sampler for StackSampler {
    /// The oldest subscriber takes the rounds for all.
    fn take_round(&mut self, _: Duration) -> Duration {
        let mut state = locked(&self.state);
        let is_oldest = state.subscribers.keys().next() == Some(&self.subscriber);
        self.pause = if is_oldest { state.take_round(self.pause) } else { USUAL_PAUSE };
        self.pause
    }

    fn add_to(&mut self, records: &mut Records) {
        let mut state = locked(&self.state);
        state.take_samples();
        state.subscribers[&self.subscriber].add_to(records, state.own_cpu);
    }

    /// Reading a large library's symbols takes long, and the loader's list is behind the lock that `dlopen` holds.
    fn may_block() -> bool {
        true
    }
}

impl Drop for StackSampler {
    fn drop(&mut self) {
        let mut state = locked(&self.state);
        state.subscribers.remove(&self.subscriber);
        state.follow_rate();
    }
}

fn check_system() -> io::Result<()> {
    let refusal = if is_under_gvisor() {
        "under gVisor their signal would interrupt the program's blocking calls"
    } else if thread_ids().is_none() {
        "the threads cannot be listed, since /proc is hidden or no file can be opened; mount /proc"
    } else if !memory::can_be_read() {
        "a filter refuses the system call `process_vm_readv`, which copies a stack safely; allow it"
    } else {
        return Ok(());
    };
    Err(io::Error::new(io::ErrorKind::Unsupported, refusal))
}

fn install() -> io::Result<()> {
    static INSTALLING: Lock<()> = Lock::new(LockRank::Source, ());
    let _installing = INSTALLING.lock().ok_or(io::ErrorKind::Deadlock)?;
    slots::prepare()?;
    signal::install()
}

impl State {
    fn follow_rate(&mut self) {
        self.timers.set_rate(self.subscribers.values().map(Subscriber::hz).max());
        blocked::set_wanted(!self.subscribers.is_empty());
    }

    /// Returns the pause before the next round.
    fn take_round(&mut self, last_pause: Duration) -> Duration {
        if !signal::is_installed() {
            self.timers.set_rate(None);
            self.subscribers.values_mut().for_each(|subscriber| subscriber.warn(signal::TAKEN_OVER));
        }
        let has_new_threads = self.timers.find_threads_if_affordable();
        let samples = self.take_samples();
        self.timers.check_calls();
        self.own_cpu = cpu_time(CpuClock::Own).unwrap_or_default();
        if 2 * samples > slots::count() {
            (last_pause / 2).max(PAUSE_WHEN_SLOTS_FILL)
        } else if has_new_threads {
            last_pause.min(PAUSE_AMONG_NEW_THREADS)
        } else {
            (last_pause + last_pause / 8).min(USUAL_PAUSE)
        }
    }

    /// Returns how many the handlers had left.
    fn take_samples(&mut self) -> usize {
        let Self { timers, unwinder, subscribers, lasting_warnings, .. } = self;
        subscribers.values_mut().for_each(Subscriber::begin_batch);
        let mut is_first = true;
        let mut count = 0;
        slots::drain(|taken, stack| {
            count += usize::from(taken.periods > 0);
            if mem::take(&mut is_first) {
                unwinder.begin_round();
            }
            let functions = unwinder.functions(taken, stack);
            let sample = StackSample {
                time: taken.stamp,
                thread: taken.thread,
                stack: 0,
                cpu_nanos: taken.periods * timers.period().as_nanos() as u64,
                has_waited: taken.periods == 0 || timers.has_waited(taken.thread, taken.waits),
            };
            subscribers.values_mut().for_each(|subscriber| subscriber.add(sample, functions));
        });
        let lost = slots::take_lost();
        for warning in timers::take_warnings() {
            tell_once(warning);
            if !lasting_warnings.contains(&warning) {
                lasting_warnings.push(warning);
            }
        }
        for subscriber in subscribers.values_mut() {
            for warning in unwinder.stripped_program().into_iter().chain(lasting_warnings.iter().copied()) {
                subscriber.warn(warning);
            }
            subscriber.end_batch(lost, timers.period());
        }
        count
    }
}
