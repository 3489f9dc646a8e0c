//! The recording behind histograms of spans.

use std::sync::Arc;
use std::time::Duration;

use tracewright_traceme::internal::{ConsumerId, Plan, Site, Stamp, clock, prepare_to_record, settle_losses, with_hub};

use crate::choice::{Choice, HAS_OTHER_NAME, sift};
use crate::durations::Durations;
use crate::gather::gather;
use crate::ledger::TimerLedger;
use crate::sums::Origin;

/// How long the first slices of a `tracing` call site are held back, in case they turn out to be a future's polls.
const HOLD_TIME: Duration = Duration::from_millis(800);

/// Counts how long the spans, steps and activities of some names take, until it is dropped.
#[derive(Debug)]
pub struct Timer {
    id: Option<ConsumerId>,
    choice: Arc<Choice>,
}

impl Timer {
    /// Counts the spans of these names, up to this level.
    pub fn start(level: u8, names: Vec<String>) -> Self {
        prepare_to_record();
        // The first call measures the clock's rate, which a thread that records must not wait for.
        clock::nanos_per_tick();
        let (choice, mut plan) = (Arc::new(Choice::new(names)), Plan::default());
        plan.filter.level = level;
        Self { id: with_hub(|hub| Some(hub.start(plan, |_| TimerLedger::new(plan, Arc::clone(&choice))))), choice }
    }

    /// Sorted, and each once.
    pub fn names(&self) -> &[String] {
        self.choice.names()
    }

    /// For each name, the spans that have ended so far. It waits for no other thread. In the child of a `fork`, there
    /// are none.
    pub fn read(&self) -> Vec<Durations> {
        let so_far = with_hub(|hub| Some(hub.get::<TimerLedger>(self.id?)?.so_far()));
        let (mut sums, unfinished) = so_far.unwrap_or_default();
        for chunk in &unfinished {
            let (_, found) = gather(&chunk.claim, chunk.len(), &self.choice);
            for (series, durations) in &found.ended {
                sums.of(*series).merge(durations);
            }
        }
        sums.by_name(self.names().len(), clock::now().saturating_sub(clock::ticks_in(HOLD_TIME)))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        settle_losses();
        drop(with_hub(|hub| hub.stop::<TimerLedger>(self.id?)));
    }
}

/// Tells the timers that a `tracing` span of this site has closed without a lifetime, after so many entries.
pub fn closed_without_lifetime(site: u32, made: Stamp, entries: u32) {
    let origin = match entries {
        _ if sift(site) & !HAS_OTHER_NAME == 0 => return,
        0 => return,
        1 => Origin::EnteredOnce(site),
        _ => Origin::EnteredAgain(site),
    };
    let stamps = made.0..clock::now();
    with_hub(|hub| {
        for timer in hub.all::<TimerLedger>() {
            timer.add(Site::with_id(site)?, origin, stamps.clone());
        }
        Some(())
    });
}
