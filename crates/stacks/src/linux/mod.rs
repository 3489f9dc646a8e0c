//! The sampler. There is one for the process, however many sessions and flight recorders want it.
//!
//! Each thread has a [timer](timers) on its own CPU clock. The timer's [signal](signal) copies the thread's registers
//! and [stack](stack) into a [slot](slots), and does nothing else. In *rounds*, the sampler's thread looks for new
//! threads, [unwinds](unwind) the copies, and gives each [subscriber](subscriber) the functions' names.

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
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, mem};

use tracewright_process::internal::{
    Lock, Rank, StopRequest, Worker, WorkerState, is_under_gvisor, private_table, tell_once,
};
use tracewright_record::internal::StackSample;
use tracewright_traceme::internal::{Arena, Clock, ClockFacts, Records, cpu_time, mute_thread, thread_ids};

use self::subscriber::Subscriber;
use self::timers::Timers;
use self::unwind::Unwinder;

/// Waking up costs as much as dozens of samples do, so rounds are far apart.
const USUAL_PAUSE: Duration = Duration::from_millis(100);
/// A thread is sampled only once a round has found it. So the pause is this short at the start and after a round has
/// found one, and grows by an eighth in each round that has not.
const PAUSE_AMONG_NEW_THREADS: Duration = Duration::from_millis(8);
const PAUSE_WHEN_SLOTS_FILL: Duration = Duration::from_millis(1);

/// The sampler that is running, if any. The child of a `fork` has no thread or timer of its parent's.
static RUNNING: Lock<Weak<Worker<State>>> = Lock::reset_in_child(Rank::Source, Weak::new(), |running| {
    mem::forget(mem::take(running));
});

/// Has stacks sampled for one recording until it is dropped.
#[derive(Debug)]
pub struct StackSampling {
    sampler: Arc<Worker<State>>,
    subscriber: u64,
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

impl StackSampling {
    /// Joins the running sampler, or starts one. The recording keeps `history_bytes` of samples, in `file` if it has
    /// one. While several recordings run, all get the highest rate that any asked for.
    ///
    /// # Errors
    ///
    /// If sampling would harm the program here or cannot work, or the program has taken over the sampler's signal.
    pub fn start(hz: u32, history_bytes: usize, file: Option<Arc<Arena>>) -> io::Result<Self> {
        check_system()?;
        // This chooses the clock that samples are stamped with, in case no recording has started yet.
        ClockFacts::read();
        let sampler = running_sampler()?;
        let mut state = sampler.state().ok_or(io::ErrorKind::Deadlock)?;
        state.last_subscriber += 1;
        let (subscriber, own_cpu) = (state.last_subscriber, state.own_cpu);
        state.subscribers.insert(subscriber, Subscriber::new(hz, history_bytes, file, own_cpu));
        if subscriber == 1 {
            state.unwinder.begin_round();
        }
        state.follow_rate();
        state.timers.find_threads();
        drop(state);
        Ok(Self { sampler, subscriber })
    }

    /// Takes the samples that are waiting, and adds them all to a stopped session's records or to a ring's snapshot.
    pub fn add_to(&self, records: &mut Records, is_ring: bool) {
        if let Some(mut state) = self.sampler.state() {
            state.take_samples();
            state.subscribers[&self.subscriber].add_to(records, is_ring, state.own_cpu);
        }
    }
}

impl Drop for StackSampling {
    fn drop(&mut self) {
        if let Some(mut state) = self.sampler.state() {
            state.subscribers.remove(&self.subscriber);
            state.follow_rate();
        }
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

fn running_sampler() -> io::Result<Arc<Worker<State>>> {
    let mut running = RUNNING.lock().ok_or(io::ErrorKind::Deadlock)?;
    slots::prepare()?;
    signal::install()?;
    if let Some(sampler) = running.upgrade() {
        return Ok(sampler);
    }
    slots::discard_all();
    let sampler = Arc::new(Worker::spawn("stacks", State::default(), sample_until_stopped)?);
    *running = Arc::downgrade(&sampler);
    Ok(sampler)
}

fn sample_until_stopped(state: &WorkerState<State>, stop: &StopRequest) {
    // An allocator that records spans must not add this thread to the profile.
    mute_thread();
    private_table::take();
    let mut pause = PAUSE_AMONG_NEW_THREADS;
    while !stop.comes_within(pause) {
        pause = state.lock().take_round(pause);
    }
}

impl State {
    fn follow_rate(&mut self) {
        self.timers.set_rate(self.subscribers.values().map(Subscriber::hz).max());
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
        self.own_cpu = cpu_time(Clock::Own).unwrap_or_default();
        if 2 * samples > slots::count() {
            (last_pause / 2).max(PAUSE_WHEN_SLOTS_FILL)
        } else if has_new_threads {
            last_pause.min(PAUSE_AMONG_NEW_THREADS)
        } else {
            (last_pause + last_pause / 8).min(USUAL_PAUSE)
        }
    }

    /// Returns how many there were.
    fn take_samples(&mut self) -> usize {
        let Self { timers, unwinder, subscribers, lasting_warnings, .. } = self;
        subscribers.values_mut().for_each(Subscriber::begin_batch);
        let mut is_first = true;
        let count = slots::drain(|taken, stack| {
            if mem::take(&mut is_first) {
                unwinder.begin_round();
            }
            let functions = unwinder.functions(taken, stack);
            let sample = StackSample {
                time: taken.stamp,
                thread: taken.thread,
                stack: 0,
                cpu_nanos: taken.periods * timers.period().as_nanos() as u64,
                has_waited: timers.has_waited(taken.thread, taken.waits),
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
