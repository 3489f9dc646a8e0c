//! Tells whether the host is idle: it records nothing, and uses next to no CPU time.

use std::time::{Duration, Instant};

use tracewright_process::internal::{CpuClock, cpu_time, idle};
use tracewright_traceme::internal::{LULL, listen_for_work};

/// A host that records nothing is at work if it uses a CPU for more than one part in so many of the time.
const BUSY_ABOVE_ONE_PART_IN: u32 = 50;

pub(crate) struct Host {
    /// The [notes](idle::notes) of work that this thread knows of.
    pub(crate) notes: u64,
    last_check: Instant,
    state: State,
}

/// The CPU clock is read only once nothing is recorded, since reading it takes long among hundreds of threads.
#[derive(Clone, Copy)]
enum State {
    Recording,
    Listening,
    /// The host has recorded nothing since the check before the last, and had used this CPU time at the last.
    Silent {
        cpu: Duration,
        idle_since: Option<Instant>,
    },
}

impl Host {
    pub(crate) fn new() -> Self {
        listen_for_work();
        Self { notes: idle::notes(), last_check: Instant::now(), state: State::Recording }
    }

    /// Since when the host has been idle, if it is.
    pub(crate) fn idle_since(&mut self, now: Instant) -> Option<Instant> {
        let notes = idle::notes();
        if notes != self.notes {
            (self.notes, self.state) = (notes, State::Recording);
        }
        if now - self.last_check >= LULL {
            listen_for_work();
            self.state = self.next_state(now);
            self.last_check = now;
        }
        if let State::Silent { idle_since, .. } = self.state { idle_since } else { None }
    }

    fn next_state(&self, now: Instant) -> State {
        match self.state {
            State::Recording => State::Listening,
            State::Listening => State::Silent { cpu: cpu_of_other_threads(), idle_since: None },
            State::Silent { cpu: before, idle_since } => {
                let cpu = cpu_of_other_threads();
                let is_idle = cpu.saturating_sub(before) <= (now - self.last_check) / BUSY_ABOVE_ONE_PART_IN;
                if !is_idle && idle_since.is_some() {
                    idle::wake_sleepers();
                }
                State::Silent { cpu, idle_since: is_idle.then(|| idle_since.unwrap_or(self.last_check)) }
            }
        }
    }
}

/// Zero where the system does not say.
fn cpu_of_other_threads() -> Duration {
    let [own, process] = [CpuClock::Own, CpuClock::Process].map(|clock| cpu_time(clock).unwrap_or_default());
    process.saturating_sub(own)
}
