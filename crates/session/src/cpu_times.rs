//! The CPU time that each thread of the process used during a capture, instrumented or not.

use std::cmp::Reverse;
use std::time::Duration;

use foldhash::HashMap;
use tracewright_process::internal::{CpuClock, cpu_time, thread_ids, thread_name};
use tracewright_record::internal::{Note, ThreadCpu};
use tracewright_traceme::internal::Records;

/// The running totals at one moment.
#[derive(Debug)]
pub(crate) struct CpuTimes {
    process: Duration,
    /// By the system's id, each thread's total and name.
    threads: HashMap<u64, (Duration, String)>,
    /// In the order in which the system lists them.
    ids: Vec<u64>,
}

// The process is read last at the start and first at the stop, so that what it
// used beyond its threads is never just the time that reading them took.
impl CpuTimes {
    /// `None` where the system does not say.
    pub(crate) fn at_start() -> Option<Self> {
        let ids: Vec<_> = thread_ids()?.collect();
        Some(Self { threads: totals(&ids, |_| String::new()), process: cpu_time(CpuClock::Process)?, ids })
    }

    pub(crate) fn at_stop() -> Option<Self> {
        let (process, ids) = (cpu_time(CpuClock::Process)?, Vec::from_iter(thread_ids()?));
        Some(Self { process, threads: totals(&ids, thread_name), ids })
    }

    /// What each thread used between `start` and this reading. `records` say which threads recorded anything.
    pub(crate) fn since(self, start: &Self, records: &Records) -> impl Iterator<Item = Note> + use<> {
        let entry = |id, total: Duration, name: &str, has_spans| {
            let before = start.threads.get(&id).map_or(Duration::ZERO, |&(time, _)| time);
            // A total that fell is that of a new thread with the same id.
            ThreadCpu { id, name: name.into(), time: total.checked_sub(before).unwrap_or(total), has_spans }
        };
        let mut live = self.threads;
        let mut threads = Vec::new();
        let mut writers: Vec<_> = records.writers().collect();
        // Latest first, since only the latest to have an id can still have it.
        writers.sort_unstable_by_key(|thread| Reverse(thread.number()));
        writers.dedup_by_key(|thread| thread.number());
        for traced in writers {
            let total = live.remove(&traced.os_id()).map(|(time, _)| time).or(traced.cpu_time_at_exit());
            threads.extend(total.map(|total| entry(traced.os_id(), total, traced.name(), true)));
        }
        let others = self.ids.iter().filter_map(|id| live.get_key_value(id));
        threads.extend(others.map(|(&id, (total, name))| entry(id, *total, name, false)));

        let seen: Duration = threads.iter().map(|thread| thread.time).sum();
        let unseen = self.process.checked_sub(start.process + seen).filter(|time| !time.is_zero());
        threads.extend(unseen.map(|time| entry(0, time, "(threads that exited)", false)));
        threads.into_iter().map(Note::ThreadCpu)
    }
}

fn totals(ids: &[u64], name: fn(u64) -> String) -> HashMap<u64, (Duration, String)> {
    ids.iter().filter_map(|&id| Some((id, (cpu_time(CpuClock::Thread(id))?, name(id))))).collect()
}
