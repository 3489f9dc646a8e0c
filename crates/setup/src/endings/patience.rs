//! Waiting for the [watcher's](super::watcher) save, but not for one that is stuck. A signal's handler may wait too,
//! since nothing here takes a lock or memory.

use std::thread;
use std::time::{Duration, Instant};

use tracewright_session::internal::cpu_time_of_saver;

use super::watcher::Watcher;

const PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Patience {
    pub(super) longest_stall: Duration,
    /// A thread that spins on a lock seems to make progress.
    pub(super) longest_save: Duration,
}

impl Patience {
    /// For a process that is to end, and gives up its profile otherwise.
    pub(super) const AT_THE_END: Self =
        Self { longest_stall: Duration::from_secs(5), longest_save: Duration::from_secs(60) };

    pub(super) fn is_saved_in_time(&self, watcher: Watcher) -> bool {
        let began = Instant::now();
        let (mut progress, mut progressed_at) = ([None; 2], began);
        while super::is_running() {
            let now = [watcher.cpu_time(), cpu_time_of_saver()];
            if now != progress || now[0].is_none() {
                (progress, progressed_at) = (now, Instant::now());
            }
            if progressed_at.elapsed() > self.longest_stall || began.elapsed() > self.longest_save {
                return false;
            }
            thread::sleep(PAUSE);
        }
        true
    }
}
