//! Spreads the reading of a large profile over the cores.
//!
//! The calling thread does its share, and does all of the work if no other thread can start. No thread outlives a call.

use std::sync::{LazyLock, Mutex, PoisonError, mpsc};
use std::{panic, thread};

use crate::signals::all_blocked;

/// A thread pays for its start only if it gets about this many events.
const EVENTS_FOR_A_THREAD: usize = 20_000;
static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
const WAITING_BATCHES: usize = 8;

/// Gives the result of `work` for each job, in the jobs' order. `events` is about how many the jobs have together.
pub fn map<J: Send, R: Send>(events: usize, jobs: impl IntoIterator<Item = J>, work: impl Fn(J) -> R + Sync) -> Vec<R> {
    let jobs = Vec::from_iter(jobs);
    let threads = threads_for(events).min(jobs.len());
    if threads <= 1 {
        return jobs.into_iter().map(work).collect();
    }
    let waiting = Mutex::new(jobs.into_iter().enumerate());
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    let take_jobs = || std::iter::from_fn(next).map(|(place, job)| (place, work(job))).collect::<Vec<_>>();
    let mut results = thread::scope(|scope| {
        let start = |_| all_blocked(|| thread::Builder::new().spawn_scoped(scope, take_jobs)).ok();
        let others: Vec<_> = (1..threads).filter_map(start).collect();
        let mut results = take_jobs();
        for other in others {
            results.extend(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    });
    results.sort_by_key(|&(place, _)| place);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs two pieces of work side by side, if there are enough `events` for that to pay.
pub fn join<A: Send, B: Send>(
    events: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut of_first, mut of_second) = (None, None);
    let jobs: [Box<dyn FnOnce() + Send>; 2] =
        [Box::new(|| of_first = Some(first())), Box::new(|| of_second = Some(second()))];
    map(events, jobs, |job| job());
    of_first.zip(of_second).expect("every job has run")
}

/// Gives each batch that `produce` hands over to `consume`, in order. From the second batch on, `consume` runs on another
/// thread, while `produce` stays on this one.
pub fn pipeline<B: Send, R>(produce: impl FnOnce(&mut dyn FnMut(B)) -> R, consume: impl FnMut(B) + Send) -> R {
    let consume = Mutex::new(consume);
    let consume = &|batch| consume.lock().unwrap_or_else(PoisonError::into_inner)(batch);
    thread::scope(|scope| {
        let (mut batches, mut queue) = (0_usize, None);
        produce(&mut |batch| {
            batches += 1;
            if batches == 2 && threads_for(usize::MAX) > 1 {
                let (sender, receiver) = mpsc::sync_channel(WAITING_BATCHES);
                let take_batches = move || receiver.into_iter().for_each(consume);
                if all_blocked(|| thread::Builder::new().spawn_scoped(scope, take_batches)).is_ok() {
                    queue = Some(sender);
                }
            }
            match &queue {
                // That fails only if the other thread has panicked, which the scope passes on.
                Some(queue) => _ = queue.send(batch),
                None => consume(batch),
            }
        })
    })
}

/// How many threads share the work on so many events.
pub fn threads_for(events: usize) -> usize {
    match events / EVENTS_FOR_A_THREAD {
        0 | 1 => 1,
        wanted => wanted.min(*CORES),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_come_in_the_order_of_their_jobs() {
        for events in [0, usize::MAX] {
            assert_eq!(super::map(events, 0..1000, |job| job * 2), Vec::from_iter((0..2000).step_by(2)));
            assert_eq!(super::join(events, || 1, || "two"), (1, "two"));
        }
    }

    #[test]
    fn a_pipeline_keeps_the_order_and_has_ended_when_it_returns() {
        let mut consumed = Vec::new();
        super::pipeline(|hand_over| (0..1000).for_each(hand_over), |batch| consumed.push(batch));
        assert_eq!(consumed, Vec::from_iter(0..1000));
    }
}
