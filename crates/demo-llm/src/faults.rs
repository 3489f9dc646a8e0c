//! The faults that can be planted inside the server.

use std::hint::black_box;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use tracewright::trace_me;

/// Large enough that the allocator maps it anew each time.
const SCRATCH_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "fault", rename_all = "snake_case")]
pub enum Fault {
    /// Another thread holds the weights' lock, while it sleeps or computes.
    Lock { millis: u64, computes: bool },
    /// The next decoding step allocates and frees memory for this long.
    Storm { millis: u64 },
    /// The next request's lookup of its user takes this long.
    Await { millis: u64 },
}

#[derive(Default)]
pub struct Faults {
    weights: Mutex<()>,
    storm: Mutex<Duration>,
    lookup: Mutex<Duration>,
}

impl Faults {
    pub fn plant(self: Arc<Self>, fault: Fault) {
        match fault {
            Fault::Lock { millis, computes } => {
                thread::spawn(move || self.swap_adapter(Duration::from_millis(millis), computes));
            }
            Fault::Storm { millis } => *locked(&self.storm) = Duration::from_millis(millis),
            Fault::Await { millis } => *locked(&self.lookup) = Duration::from_millis(millis),
        }
    }

    /// A step holds this lock.
    pub fn lock_weights(&self) -> MutexGuard<'_, ()> {
        locked(&self.weights)
    }

    pub fn run_any_storm(&self) {
        let until = Instant::now() + std::mem::take(&mut *locked(&self.storm));
        while Instant::now() < until {
            black_box(vec![1_u8; SCRATCH_BYTES]);
        }
    }

    pub fn lookup_time(&self) -> Duration {
        std::mem::take(&mut locked(&self.lookup))
    }

    fn swap_adapter(&self, time: Duration, computes: bool) {
        let _span = trace_me!("swap adapter");
        let _weights = locked(&self.weights);
        let until = Instant::now() + time;
        while computes && Instant::now() < until {
            std::hint::spin_loop();
        }
        thread::sleep(until.saturating_duration_since(Instant::now()));
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
