//! The program's side of a comparison: before a step, it waits until the other program has had its turn.
//!
//! The command stops the whole process while it waits, and the wait is left out of the profile's time axis. So a span
//! around the steps, or on another thread, does not include it.

use std::cell::Cell;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{process, thread};

use tracewright_process::internal::{Kept, locked, off_the_clock};
use tracewright_traceme::internal::{StepObserver, clock, observe_steps};

use super::{Order, SOCKET, VERSION, Waiting};

/// A turn does not end while another thread or task is in a step, since that step's sleeps would run on unmeasured. Steps that
/// always overlap would then never end it, so after this long it ends all the same.
const LONGEST_TURN: Duration = Duration::from_millis(250);

thread_local! {
    static OWN_OPEN_STEPS: Cell<usize> = const { Cell::new(0) };
}

/// A program's connection to `tracewright compare`.
#[derive(Debug)]
pub struct Turns {
    socket: Kept<UnixStream>,
    /// It is held during a wait, so that no other thread begins a step meanwhile.
    state: Mutex<State>,
    has_left: AtomicBool,
    save: fn(),
    process: u32,
}

#[derive(Debug)]
struct State {
    steps: u64,
    open_steps: usize,
    turn_began: Instant,
}

impl Turns {
    /// Connects to the command whose folder this is, and has every `step!` wait for its turn. If the command ends the
    /// run early, it calls `save`, which must end with [`leave`](Self::leave).
    ///
    /// # Errors
    ///
    /// If nothing listens there, as when another process has connected first.
    pub fn join(folder: &Path, save: fn()) -> io::Result<Arc<Self>> {
        let mut socket = UnixStream::connect(folder.join(SOCKET))?;
        socket.write_all(&VERSION.to_le_bytes())?;
        let state = Mutex::new(State { steps: 0, open_steps: 0, turn_began: Instant::now() });
        let socket = Kept::new(socket);
        let turns = Arc::new(Self { socket, state, has_left: AtomicBool::new(false), save, process: process::id() });
        observe_steps(Some(turns.clone()));
        Ok(turns)
    }

    /// Tells the command that the profile is saved. Later steps do not wait.
    pub fn leave(&self) {
        observe_steps(None);
        self.has_left.store(true, Relaxed);
        let _ = self.socket.get().and_then(|socket| socket.shutdown(Shutdown::Write));
    }

    /// `None` in the child of a `fork`, whose steps are not recorded, and once the profile is saved.
    fn state(&self) -> Option<MutexGuard<'_, State>> {
        let takes_turns = self.process == process::id() && !self.has_left.load(Relaxed);
        takes_turns.then(|| locked(&self.state))
    }

    fn wait(&self, steps: u64, interrupts_a_step: bool) -> io::Result<Order> {
        let socket = self.socket.get()?;
        Waiting { steps, interrupts_a_step, cpu: cpus::current() }.send(socket)?;
        let order = Order::receive(socket)?;
        if let Order::Go { cpu: Some(cpu) } = order {
            cpus::move_to(cpu);
        }
        Ok(order)
    }
}

impl StepObserver for Turns {
    fn begins(&self) -> bool {
        let Some(mut state) = self.state() else { return false };
        let interrupts_a_step = state.open_steps > OWN_OPEN_STEPS.get();
        if !interrupts_a_step || state.turn_began.elapsed() > LONGEST_TURN {
            // Without the command, the program runs on by itself.
            if off_the_clock(clock::now, || self.wait(state.steps, interrupts_a_step))
                .is_ok_and(|order| order == Order::Finish)
            {
                (self.save)();
                loop {
                    thread::park();
                }
            }
            state.turn_began = Instant::now();
        }
        state.steps += 1;
        state.open_steps += 1;
        self.resumed();
        true
    }

    /// A `tracing` span may be left on another thread, or have been entered before there was an observer.
    fn ended(&self) {
        self.suspended();
        if let Some(mut state) = self.state() {
            state.open_steps = state.open_steps.saturating_sub(1);
        }
    }

    fn suspended(&self) {
        OWN_OPEN_STEPS.set(OWN_OPEN_STEPS.get().saturating_sub(1));
    }

    fn resumed(&self) {
        OWN_OPEN_STEPS.set(OWN_OPEN_STEPS.get() + 1);
    }
}

/// CPUs differ in who else is using them, so a step begins on the CPU where the other program's ended.
#[cfg(target_os = "linux")]
mod cpus {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

    pub(super) fn current() -> Option<u64> {
        Some(sched_getcpu() as u64)
    }

    /// The thread then gets all its CPUs back, so the program's pools keep their size and the system may still move it.
    pub(super) fn move_to(cpu: u64) {
        let (cpu, mut only) = (cpu as usize, CpuSet::new());
        if cpu < CpuSet::MAX_CPU
            && cpu != sched_getcpu()
            && let Some(allowed) = sched_getaffinity(None).ok().filter(|allowed| allowed.is_set(cpu))
        {
            only.set(cpu);
            let _ = sched_setaffinity(None, &only).and_then(|()| sched_setaffinity(None, &allowed));
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod cpus {
    pub(super) fn current() -> Option<u64> {
        None
    }

    pub(super) fn move_to(_: u64) {}
}
