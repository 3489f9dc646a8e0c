//! The recording behind histograms of spans.

use std::sync::Arc;
use std::time::Duration;

use super::{Durations, Stamp};
use crate::clock;
use crate::recorder::hub;
use crate::recorder::plan::{Plan, RecordingId};
use crate::recorder::site::Site;
use crate::recorder::timer::{Choice, Origin, Scan, may_be_chosen};

/// How long the first slices of a `tracing` call site are held back, in case they turn out to be a future's polls.
const HOLD_TIME: Duration = Duration::from_millis(800);

/// Counts how long the spans, steps and activities of some names take, until it is dropped.
#[derive(Debug)]
pub struct Timer {
    id: Option<RecordingId>,
    choice: Arc<Choice>,
}

impl Timer {
    /// `bounds` are the most seconds that each bucket takes, in order. One more bucket takes the rest.
    pub fn start(level: u8, names: Vec<String>, bounds: impl Iterator<Item = f64>) -> Self {
        super::prepare_to_record();
        let bounds = bounds.map(|seconds| (seconds * 1e9 / clock::nanos_per_tick()) as u64);
        let (choice, mut plan) = (Arc::new(Choice::new(names, bounds.collect())), Plan::default());
        plan.filter.level = level;
        Self { id: hub::lock().map(|mut hub| hub.start_timer(plan, Arc::clone(&choice))), choice }
    }

    /// Sorted, and each once.
    pub fn names(&self) -> &[String] {
        self.choice.names()
    }

    /// For each name, the spans that have ended so far. It waits for no other thread. In the child of a `fork`, there
    /// are none.
    pub fn read(&self) -> Vec<Durations> {
        let so_far = self.id.and_then(|id| Some(hub::lock()?.timer(id)?.so_far()));
        let (mut sums, unfinished) = so_far.unwrap_or_default();
        unfinished.iter().for_each(|chunk| sums.merge(&Scan::of(&chunk.claim, chunk, &self.choice).ended));
        sums.by_name(&self.choice, clock::now().saturating_sub(clock::ticks_in(HOLD_TIME)))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        super::settle_losses();
        let ledger = self.id.and_then(|id| hub::lock()?.stop_timer(id));
        drop(ledger);
    }
}

impl Durations {
    /// Their time together.
    pub fn seconds(&self) -> f64 {
        self.ticks as f64 * clock::nanos_per_tick() / 1e9
    }
}

/// Tells the timers that a `tracing` span of this site has closed without a lifetime, after so many entries.
pub fn closed_without_lifetime(site: u32, made: Stamp, entries: u32) {
    let origin = if entries == 1 { Origin::EnteredOnce(site) } else { Origin::EnteredAgain(site) };
    if let Some(site) = Site::with_id(site).filter(|_| entries > 0 && may_be_chosen(site)) {
        let stamps = made.0..clock::now();
        hub::lock().into_iter().for_each(|mut hub| hub.add_to_timers(site, origin, stamps.clone()));
    }
}
