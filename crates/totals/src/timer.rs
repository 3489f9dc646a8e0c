//! The totals behind histograms of spans, by name.
//!
//! A `tracing` span counts once for each entry, unless it is a future's. Its entries are then polls, and it counts
//! once, from its making to its closing. That may show only when the first span of a call site closes. So each site's
//! slices are added up apart, and are left out for good once the site has a lifetime.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, ptr};

use foldhash::HashMap;
use tracewright_process::internal::{Lock, LockRank};
use tracewright_record::internal::{Durations, Filter, Selector};
use tracewright_traceme::internal::{Plan, Site, Stamp, clock};

use crate::adder::{Adder, Observer, Pace};
use crate::fold::Fold;
use crate::paths::{Footing, Paths, Scope};

/// How long the first slices of a `tracing` call site are held back, in case they turn out to be a future's polls.
const HOLD_TIME: Duration = Duration::from_millis(800);
/// A timer has no worker. Each thread folds its chunk at once, while that chunk is in its cache.
const PACE: Pace = Pace { wake_bytes: usize::MAX, help_bytes: 0, wait_bytes: 4 << 20 };

/// The events of any name that all timers have lost, as of the last `settle_losses`.
pub static LOST_IN_TIMERS: AtomicU64 = AtomicU64::new(0);

/// For each running timer. A thread that holds the bridge's locks may take this one.
static CLOSINGS: Lock<Vec<Closings>> =
    Lock::reset_in_child(LockRank::Hub, Vec::new(), |all| mem::forget(mem::take(all)));
static HAS_HAD_A_TIMER: AtomicBool = AtomicBool::new(false);

/// The `tracing` spans that closed without a lifetime. They count if their site turns out to be async.
struct Closings {
    choice: Arc<Choice>,
    by_site: HashMap<u32, Closed>,
}

#[derive(Clone, Default)]
struct Closed {
    durations: Durations,
    /// Whether one of them was entered just once, as a future never is.
    has_plain_span: bool,
}

#[derive(Debug)]
struct Choice {
    /// Sorted, and each once.
    names: Vec<String>,
    filter: Filter,
}

/// Counts the spans that were forgotten as lost.
struct Forgotten;

impl Observer for Forgotten {
    fn folded(&mut self, fold: &mut Fold) {
        LOST_IN_TIMERS.fetch_add(mem::take(&mut fold.forgotten_spans), Relaxed);
    }
}

/// Counts how long the spans, steps and activities of some names take, until it is dropped.
#[derive(Debug)]
pub struct Timer {
    adder: Adder<Forgotten>,
    choice: Arc<Choice>,
}

impl Timer {
    /// Counts the spans of these names, which may have [conditions](Selector), up to this level.
    pub fn start(level: u8, mut names: Vec<String>) -> Self {
        // The first call measures the clock's rate, which a thread that records must not wait for.
        clock::nanos_per_tick();
        names.sort_unstable();
        names.dedup();
        let plan =
            Plan { filter: Filter { level, ..Filter::DEFAULT }, takes_devices: false, memory_budget: usize::MAX };
        let paths = Paths::new(Scope::Names(names.iter().map(|name| Selector::new(name)).collect()), f64::INFINITY);
        let choice = Arc::new(Choice { names, filter: plan.filter });
        HAS_HAD_A_TIMER.store(true, Relaxed);
        if let Some(mut all) = CLOSINGS.lock() {
            all.push(Closings { choice: Arc::clone(&choice), by_site: HashMap::default() });
        }
        Self { adder: Adder::start(plan, paths, PACE, Forgotten, &LOST_IN_TIMERS), choice }
    }

    /// Sorted, and each once.
    pub fn names(&self) -> &[String] {
        &self.choice.names
    }

    /// For each name, the spans that have ended so far, in the clock's ticks. In the child of a `fork`, there are none.
    pub fn read(&self) -> Vec<Durations> {
        let mut all = vec![Durations::default(); self.names().len()];
        let Some(paths) = self.adder.read(|fold, _| fold.paths.clone()) else { return all };
        let closed = CLOSINGS.lock().and_then(|all| Some(all.iter().find(|found| self.has(found))?.by_site.clone()));
        let (closed, held_since) =
            (closed.unwrap_or_default(), clock::now().saturating_sub(clock::ticks_in(HOLD_TIME)));
        let is_async = |site| paths.ids().any(|id| paths.tracing_site(id) == Some(site) && paths.has_lifetimes(id));
        for id in paths.ids() {
            let mut durations = paths.get(id).durations();
            if let Some(site) = paths.tracing_site(id) {
                let closed = closed.get(&site).cloned().unwrap_or_default();
                if paths.footing(id) != Footing::Lifetime
                    && (is_async(site) || !closed.has_plain_span && paths.get(id).first_end > held_since)
                {
                    continue;
                }
                // The closings' arguments are not known, so they count only where no condition has to hold.
                if paths.footing(id) == Footing::Lifetime && is_async(site) && paths.selection(id).is_none() {
                    durations.merge(&closed.durations);
                }
            }
            for (index, (selector, sum)) in paths.selectors().iter().zip(&mut all).enumerate() {
                if selector.name() == paths.name(id)
                    && paths.selection(id).map_or(!selector.has_conditions(), |selection| selection.has(index))
                {
                    sum.merge(&durations);
                }
            }
        }
        all
    }

    fn has(&self, closings: &Closings) -> bool {
        ptr::eq(&*closings.choice, &*self.choice)
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        if let Some(mut all) = CLOSINGS.lock() {
            all.retain(|closings| !self.has(closings));
        }
    }
}

/// Tells the timers that a `tracing` span of this site has closed without a lifetime, after so many entries.
pub fn closed_without_lifetime(id: u32, made: Stamp, entries: u32) {
    if entries > 0
        && HAS_HAD_A_TIMER.load(Relaxed)
        && let Some(site) = Site::with_id(id)
        && let Some(mut all) = CLOSINGS.lock()
    {
        let ticks = clock::now().saturating_sub(made.0);
        for Closings { choice, by_site } in all.iter_mut() {
            if choice.filter.admits(site.filter)
                && choice.names.iter().any(|name| Some(Selector::new(name).name()) == site.name)
            {
                let closed = by_site.entry(id).or_default();
                closed.durations.add(ticks, ticks as f64 * clock::nanos_per_tick() / 1e9);
                closed.has_plain_span |= entries == 1;
            }
        }
    }
}
