//! The thread that gives samplers their rounds. It wakes once for all that are due together, and sleeps when the host does.
//!
//! While the host is idle, each pause is as long as the host has been idle, up to a second. The host's next span,
//! counter or sample ends the pause at once, and every sampler that is overdue then has its round.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use tracewright_process::internal::{Background, CpuClock, StopRequest, cpu_time, idle, locked, private_table};
use tracewright_traceme::internal::{clock, mute_thread};

use crate::host::Host;
use crate::one_per_process::OnePerProcess;
use crate::sampler::Sampler;

/// Only the CPU clock shows work that records nothing, and a ring's file needs a sign of life.
const LONGEST_IDLE_PAUSE: Duration = Duration::from_secs(1);
/// One thread is enough to watch the CPU clock, and it wakes the other.
const LONGEST_PAUSE_OF_SECOND_THREAD: Duration = Duration::from_secs(8);
/// A round may wait for up to one part in so many of its pause, for a waking that another sampler needs anyway.
const LATE_BY_ONE_PART_IN: u32 = 2;
/// A waking is put off by up to one part in so many of its sampler's pause, so that it serves others too.
const PUT_OFF_BY_ONE_PART_IN: u32 = 8;
/// A longer pause is cut to this, so that its end is a time that the system can name.
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 60 * 60);

static FOR_QUICK_SAMPLERS: OnePerProcess<Schedule> = OnePerProcess::none();
static FOR_SAMPLERS_THAT_BLOCK: OnePerProcess<Schedule> = OnePerProcess::none();

/// A sampler, until its recording takes it out to drop it.
pub(crate) type Slot = Arc<Mutex<Option<Box<dyn Sampler>>>>;

/// Dropping it stops the thread, and waits for it.
#[derive(Debug)]
pub(crate) struct Schedule {
    thread: Background<()>,
    arrivals: Arc<Mutex<Vec<Slot>>>,
}

impl Schedule {
    /// Joins the running thread for samplers of this kind, or starts it.
    pub(crate) fn for_kind<S: Sampler>() -> io::Result<Arc<Self>> {
        let may_block = S::may_block();
        let (shared, name) =
            if may_block { (&FOR_SAMPLERS_THAT_BLOCK, "slow-samplers") } else { (&FOR_QUICK_SAMPLERS, "samplers") };
        shared.get_or_make(|| {
            let arrivals = Arc::<Mutex<Vec<Slot>>>::default();
            let own = Arc::clone(&arrivals);
            Ok(Self { thread: Background::spawn(name, move |stop| run(&own, stop, may_block))?, arrivals })
        })
    }

    /// The sampler has its first round at once.
    pub(crate) fn add(&self, slot: Slot) {
        locked(&self.arrivals).push(slot);
        if let Some(thread) = self.thread.thread() {
            thread.unpark();
        }
    }
}

struct Entry {
    slot: Slot,
    due: Instant,
    pause: Duration,
}

impl Entry {
    /// Returns whether the sampler is still there. One that panics has no more rounds, and the others go on.
    fn take_round(&mut self, waking_cost: Duration) -> bool {
        let round = || Some(locked(&self.slot).as_mut()?.take_round(waking_cost).min(LONGEST_PAUSE));
        let Ok(Some(pause)) = catch_unwind(AssertUnwindSafe(round)) else { return false };
        (self.due, self.pause) = (Instant::now() + pause, pause);
        true
    }
}

fn run(arrivals: &Mutex<Vec<Slot>>, stop: &StopRequest, may_block: bool) {
    mute_thread();
    private_table::take();
    // A new thread often takes its maker's CPU, and the first rounds would then hold up the start of the recording.
    thread::yield_now();
    let own_cpu = || cpu_time(CpuClock::Own).unwrap_or_default();
    let (mut entries, mut host, mut cpu_before_sleep) = (Vec::new(), Host::new(), own_cpu());
    while !stop.is_made() {
        let (new, now) = (mem::take(&mut *locked(arrivals)), Instant::now());
        entries.extend(new.into_iter().map(|slot| Entry { slot, due: now, pause: Duration::ZERO }));
        let waking_cost = own_cpu().saturating_sub(cpu_before_sleep);
        // Only this thread has the slot of a sampler that has gone.
        entries.retain_mut(|entry| {
            Arc::strong_count(&entry.slot) > 1 && (now < entry.due || entry.take_round(waking_cost))
        });
        // The first call waits to measure the rate, which no thread of the host should have to.
        clock::nanos_per_tick();

        let now = Instant::now();
        let (idle_since, next) = (host.idle_since(now), next_waking(&entries).unwrap_or(now + LONGEST_PAUSE));
        cpu_before_sleep = own_cpu();
        // A round may have used up this thread's wake-up.
        if stop.is_made() || !locked(arrivals).is_empty() {
            continue;
        }
        let Some(idle_since) = idle_since else {
            thread::park_timeout(next.saturating_duration_since(now).min(LONGEST_IDLE_PAUSE));
            continue;
        };
        let deadlines = entries.iter().filter_map(|entry| locked(&entry.slot).as_ref()?.deadline(idle_since));
        let is_backed_up = may_block && FOR_QUICK_SAMPLERS.is_in_use();
        let longest = if is_backed_up { LONGEST_PAUSE_OF_SECOND_THREAD } else { LONGEST_IDLE_PAUSE };
        let until = deadlines.fold(next.max(now + (now - idle_since)).min(now + longest), Instant::min);
        idle::sleep_until_work(host.notes, until.saturating_duration_since(now));
    }
    // The other thread may be counting on this one.
    idle::wake_sleepers();
}

/// The sampler that can wait least decides when to wake. Waking costs far more than most rounds do.
fn next_waking(entries: &[Entry]) -> Option<Instant> {
    let first = entries.iter().min_by_key(|entry| entry.due + entry.pause / LATE_BY_ONE_PART_IN)?;
    let latest = first.due + first.pause / PUT_OFF_BY_ONE_PART_IN;
    entries.iter().map(|entry| entry.due).filter(|&due| due <= latest).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_waking_serves_the_rounds_that_are_due_close_together() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let entry = |(due, pause)| Entry { slot: Slot::default(), due: at(due), pause: Duration::from_millis(pause) };
        assert_eq!(next_waking(&[(19, 19), (20, 20), (22, 50)].map(entry)), Some(at(20)));
        assert_eq!(next_waking(&[(19, 19), (10, 50)].map(entry)), Some(at(19)));
        assert_eq!(next_waking(&[(90, 100), (10, 50)].map(entry)), Some(at(10)));
    }
}
