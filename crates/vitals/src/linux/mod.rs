//! The sampler. There is one for the process, however many sessions and flight recorders are running.
//!
//! A [round](round) reads the kernel's running totals and lists those that have changed. Each recording has a
//! [subscriber](subscriber), which writes the changes into its own allowance of samples. The [pace](pace) of the
//! rounds keeps their cost under half a percent of one CPU.

mod call;
mod cgroup;
mod change;
mod depth;
mod files;
mod machine;
mod pace;
mod peers;
mod round;
mod sleep;
mod subscriber;
mod thread;
mod threads;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tracewright_process::internal::{is_address_space_limited, locked};
use tracewright_sampler::internal::{Allowance, OnePerProcess, Sampler, Samples};
use tracewright_traceme::internal::Records;

pub use self::cgroup::memory_limit;
use self::depth::Depth;
use self::pace::{LONGEST_PAUSE, Pace};
use self::peers::Peers;
use self::round::Kernel;
use self::subscriber::Subscriber;

static SHARED: OnePerProcess<Mutex<State>> = OnePerProcess::none();

/// One recording's part in the sampling of vitals.
#[derive(Debug)]
pub struct Vitals {
    state: Arc<Mutex<State>>,
    subscriber: u64,
}

#[derive(Debug, Default)]
struct State {
    /// The first round finds the files, so that starting a session need not.
    kernel: Option<Kernel>,
    /// It waits here for the first round.
    peers: Option<Peers>,
    pace: Pace,
    /// Oldest first, each with its number.
    subscribers: Vec<(u64, Subscriber)>,
    last_subscriber: u64,
}

impl Vitals {
    /// Subscribes a recording.
    ///
    /// # Errors
    ///
    /// If this thread is inside Tracewright already.
    pub fn start(allowance: Allowance) -> io::Result<Self> {
        let shared = SHARED.get_or_make(|| {
            // A thread's stack and heap would come out of the host's address space.
            let peers = if is_address_space_limited() { None } else { Peers::start().ok() };
            Ok(Mutex::new(State { peers, ..State::default() }))
        })?;
        let mut state = locked(&shared);
        state.last_subscriber += 1;
        let subscriber = state.last_subscriber;
        state.subscribers.push((subscriber, Subscriber::new(Samples::of_vitals(allowance))));
        drop(state);
        Ok(Self { state: shared, subscriber })
    }
}

impl Sampler for Vitals {
    /// The oldest subscriber takes the rounds for all.
    fn take_round(&mut self, waking_cost: Duration) -> Duration {
        let state = &mut *locked(&self.state);
        if state.subscribers[0].0 != self.subscriber {
            return LONGEST_PAUSE;
        }
        let own_cpu = state.pace.begin_round();
        state.read(if state.kernel.is_some() { Depth::WhatIsDue { own_cpu } } else { Depth::Everything });
        state.pace.pause_after_round(waking_cost)
    }

    fn add_to(&mut self, records: &mut Records) {
        let mut state = locked(&self.state);
        state.read(Depth::Everything);
        if let Some((_, own)) = state.subscribers.iter().find(|&&(number, _)| number == self.subscriber) {
            own.samples().add_to(records);
        }
    }
}

impl Drop for Vitals {
    fn drop(&mut self) {
        locked(&self.state).subscribers.retain(|&(number, _)| number != self.subscriber);
    }
}

impl State {
    fn read(&mut self, depth: Depth) {
        let round = self.kernel.get_or_insert_with(|| Kernel::open(self.peers.take())).read(depth);
        for (_, subscriber) in &mut self.subscribers {
            subscriber.write(round);
        }
    }
}
