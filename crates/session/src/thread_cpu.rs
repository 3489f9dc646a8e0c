//! The CPU time that each thread of the process used during a capture, instrumented or not.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use tracewright_traceme::__private::{process_cpu_time, thread_cpu_time};
use tracewright_traceme::recording::Trace;
use tracewright_xplane::__private::ThreadCpu;

const THREADS: &str = "/proc/self/task";

/// The running totals at one moment.
pub(crate) struct Reading {
    process: Duration,
    threads: BTreeMap<u64, (Duration, String)>,
}

// The process is read last at the start and first at the stop, so that what it
// used beyond its threads is never just the time that reading them took.
impl Reading {
    /// `None` where the system does not say.
    pub(crate) fn at_start() -> Option<Self> {
        Some(Self { threads: live_threads(|_| String::new())?, process: process_cpu_time()? })
    }

    pub(crate) fn at_stop() -> Option<Self> {
        let name = |id| {
            let line = fs::read(format!("{THREADS}/{id}/comm")).unwrap_or_default();
            String::from_utf8_lossy(line.trim_ascii_end()).into()
        };
        Some(Self { process: process_cpu_time()?, threads: live_threads(name)? })
    }

    /// What each thread used between `start` and this reading.
    pub(crate) fn since(self, start: &Self, trace: &Trace) -> Vec<ThreadCpu> {
        let entry = |id, total: Duration, name: &str, has_spans| {
            let before = start.threads.get(&id).map_or(Duration::ZERO, |&(time, _)| time);
            // A total that fell is that of a new thread with the same id.
            ThreadCpu { id, name: name.into(), time: total.checked_sub(before).unwrap_or(total), has_spans }
        };
        let (mut live, mut threads) = (self.threads, Vec::new());
        // Latest first, since only the latest to have an id can still have it.
        for traced in trace.threads().rev() {
            let total = live.remove(&traced.system_id()).map(|(time, _)| time).or(traced.cpu_time_at_exit());
            threads.extend(total.map(|total| entry(traced.system_id(), total, traced.name(), true)));
        }
        threads.extend(live.iter().map(|(&id, (total, name))| entry(id, *total, name, false)));

        let seen: Duration = threads.iter().map(|thread| thread.time).sum();
        let unseen = self.process.checked_sub(start.process + seen).filter(|time| !time.is_zero());
        threads.extend(unseen.map(|time| entry(0, time, "(threads that exited)", false)));
        threads
    }
}

fn live_threads(name: impl Fn(u64) -> String) -> Option<BTreeMap<u64, (Duration, String)>> {
    let ids = fs::read_dir(THREADS).ok()?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Some(ids.filter_map(|id| Some((id, (thread_cpu_time(id)?, name(id))))).collect())
}
