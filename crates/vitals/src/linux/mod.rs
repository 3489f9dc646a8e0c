//! The sampler. There is one for the process, however many sessions and flight recorders are running.
//!
//! A [round](round) reads the kernel's running totals and lists those that have changed. Each recording has a
//! [subscriber](subscriber), which writes the changes into its own allowance of samples. The [pace](pace) of the
//! rounds keeps their cost under half a percent of one CPU.

mod cgroup;
mod change;
mod depth;
mod files;
mod machine;
mod pace;
mod round;
mod subscriber;
mod thread;
mod threads;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::{io, mem};

use tracewright_process::internal::{Lock, Rank, StopRequest, Worker, WorkerState, private_table};
use tracewright_traceme::internal::{Allowance, Records, Samples, mute_thread};

use self::depth::Depth;
use self::pace::Pace;
use self::round::Kernel;
use self::subscriber::Subscriber;

/// The sampler that is running, if any. The child of a `fork` has no thread of its parent's, and starts its own.
static RUNNING: Lock<Weak<Worker<State>>> = Lock::reset_in_child(Rank::Source, Weak::new(), |running| {
    mem::forget(mem::take(running));
});

/// Has vitals sampled for one recording until it is dropped.
#[derive(Debug)]
pub struct Vitals {
    sampler: Arc<Worker<State>>,
    subscriber: u64,
}

#[derive(Debug, Default)]
struct State {
    /// The first round finds the files, so that starting a session need not.
    kernel: Option<Kernel>,
    subscribers: BTreeMap<u64, Subscriber>,
    last_subscriber: u64,
}

impl Vitals {
    /// Joins the running sampler, or starts one.
    ///
    /// # Errors
    ///
    /// If the system gives no thread.
    pub fn start(allowance: Allowance) -> io::Result<Self> {
        let subscriber = Subscriber::new(Samples::of_vitals(allowance));
        let running = RUNNING.lock().and_then(|running| running.upgrade());
        if let Some(sampler) = running {
            let subscriber = sampler.state().ok_or(io::ErrorKind::Deadlock)?.subscribe(subscriber);
            return Ok(Self { sampler, subscriber });
        }
        // The first round must find its subscriber.
        let mut state = State::default();
        let subscriber = state.subscribe(subscriber);
        let sampler = Arc::new(Worker::spawn("vitals", state, sample_until_stopped)?);
        if let Some(mut running) = RUNNING.lock() {
            *running = Arc::downgrade(&sampler);
        }
        Ok(Self { sampler, subscriber })
    }

    /// Reads everything once more, and adds the tracks to a stopped session's records or to a snapshot.
    pub fn add_to(&self, records: &mut Records) {
        if let Some(mut state) = self.sampler.state() {
            state.take_round(Depth::Everything);
            records.add_samples(state.subscribers[&self.subscriber].samples());
        }
    }
}

impl Drop for Vitals {
    fn drop(&mut self) {
        if let Some(mut state) = self.sampler.state() {
            state.subscribers.remove(&self.subscriber);
        }
    }
}

fn sample_until_stopped(state: &WorkerState<State>, stop: &StopRequest) {
    // An allocator that records spans must not add this thread to the profile.
    mute_thread();
    private_table::take();
    // A new thread often takes its maker's CPU, and the first round would then hold up the start of the session.
    std::thread::yield_now();
    let mut pace = Pace::start();
    state.lock().take_round(Depth::Everything);
    while !stop.comes_within(pace.next_pause()) {
        state.lock().take_round(Depth::WhatIsDue { last_cost: pace.last_cost });
    }
}

impl State {
    fn subscribe(&mut self, subscriber: Subscriber) -> u64 {
        self.last_subscriber += 1;
        self.subscribers.insert(self.last_subscriber, subscriber);
        self.last_subscriber
    }

    fn take_round(&mut self, depth: Depth) {
        let round = self.kernel.get_or_insert_with(Kernel::open).read(depth);
        self.subscribers.values_mut().for_each(|subscriber| subscriber.write(round));
    }
}
