//! The threads that were blocked on locks at a profile's end.

use std::cmp::Reverse;

use tracewright_model::internal::stretch::picos;
use tracewright_model::internal::{Model, Sighting, Vitals};
use tracewright_record::internal::WaitKind;
use tracewright_record::internal::vitals::CPU;

use crate::text::{self, Page, time};
use crate::waits::{blocked_in, thread_name};

const MAX_LISTED: usize = 16;

/// A thread that was blocked on a lock, a channel or a condition when the profile ended.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BlockedThread {
    /// The thread's name.
    pub thread: String,
    /// A mark that is equal for threads that wait for the same mutex. `None` for the other waits, which look like those
    /// of an idle pool.
    pub lock: Option<String>,
    /// With stack samples: the function that waits.
    pub function: Option<String>,
    /// At least how long it had waited.
    pub blocked_ps: u64,
}

/// The wait that a thread was in at the last sample, from when it was first seen there.
pub(super) fn last_wait(os_id: i64, vitals: &Vitals, model: &Model<'_>) -> Option<Sighting> {
    let end = vitals.process(CPU).extent().end;
    let seen = vitals.threads.get(&os_id)?.wait_at(end, &(end..end))?;
    // A recording that was stopped has looked at every thread once more, so any other has exited.
    let is_current = model.space.is_recovered() || seen.nanos.end >= end.saturating_sub(1_000_000);
    is_current.then(|| Sighting { nanos: seen.nanos.start..end.max(seen.nanos.end), wait: seen.wait })
}

impl BlockedThread {
    /// Those that wait for mutexes come first, and then the longest blocked.
    pub(crate) fn all(model: &Model<'_>) -> Vec<Self> {
        let vitals = model.vitals();
        let describe = |&os_id: &i64| {
            let seen = last_wait(os_id, vitals, model)?;
            let wait = Some(&vitals.waits[seen.wait]).filter(|wait| wait.kind.is_lock())?;
            Some(Self {
                thread: thread_name(os_id, model),
                lock: (wait.kind == WaitKind::Mutex).then(|| wait.object.clone()),
                function: blocked_in(os_id, &seen.nanos, model),
                blocked_ps: picos(&seen.nanos).try_into().unwrap_or(u64::MAX),
            })
        };
        let mut all: Vec<_> = vitals.own_threads().map(|(os_id, _)| os_id).filter_map(describe).collect();
        all.sort_by_key(|thread| (thread.lock.is_none(), Reverse(thread.blocked_ps)));
        all
    }

    pub(crate) fn write_all(all: &[Self], page: &mut Page) {
        if !all.is_empty() {
            page.line(text::HEADING, "blocked on locks at the end");
        }
        for Self { thread, lock, function, blocked_ps } in all.iter().take(MAX_LISTED) {
            let lock = lock.as_ref().map_or("a lock or a channel".into(), |mark| format!("lock #{mark}"));
            let function = function.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
            let since = if *blocked_ps > 0 { format!(", for at least {}", time(*blocked_ps)) } else { String::new() };
            page.line(text::PLAIN, &format!("{thread}: on {lock}{function}{since}"));
        }
        if let Some(more @ 1..) = all.len().checked_sub(MAX_LISTED) {
            page.line(text::FAINT, &format!("({more} more)"));
        }
    }
}
