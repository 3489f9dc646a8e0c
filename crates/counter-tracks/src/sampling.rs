//! The thread that samples into the store, for a session or for a flight recorder.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tracewright_counters::CounterRegistry;
use tracewright_process::internal::Background;
use tracewright_stats_export::Aggregator;
use tracewright_traceme::internal::{Allowance, Records, Samples, Thinning};

use crate::sources::Sources;
use crate::statistics::Statistics;

/// What to sample, and how often.
#[derive(Debug)]
pub(crate) struct Options {
    pub(crate) counters: CounterRegistry,
    pub(crate) aggregator: Option<Arc<Aggregator>>,
    pub(crate) period: Duration,
}

/// Samples until it is stopped or dropped.
#[derive(Debug)]
pub struct Sampling {
    thread: Background<()>,
    state: Arc<Mutex<State>>,
}

#[derive(Debug)]
struct State {
    sources: Sources,
    statistics: Statistics,
    samples: Samples,
    thinning: Thinning,
    asked_period: Duration,
    period: Duration,
}

impl Sampling {
    pub(crate) fn start(options: &Options, allowance: Allowance) -> io::Result<Self> {
        let statistics = Statistics::new(options.aggregator.clone());
        let mut state = State {
            sources: Sources::new(options.counters.sampler(), statistics.aggregator.clone()),
            statistics,
            thinning: allowance.thinning,
            samples: Samples::new(allowance),
            asked_period: options.period,
            period: options.period,
        };
        state.sample();
        state.statistics.listen();

        let mut period = state.period;
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        let thread = Background::spawn("counter-tracks", move |stop| {
            while !stop.comes_within(period) {
                period = locked(&shared).sample();
            }
        })?;
        Ok(Self { thread, state })
    }

    /// Takes one more round, and adds the tracks to a snapshot. Returns the warnings about them. Do not call it in
    /// the child of a `fork`.
    pub fn add_to(&self, snapshot: &mut Records) -> Vec<String> {
        let mut state = locked(&self.state);
        state.sample();
        snapshot.add_samples(&state.samples);
        state.warnings()
    }

    /// Takes a last round. `None` if the thread panicked.
    pub(crate) fn stop(mut self) -> Option<(Records, Vec<String>)> {
        self.thread.stop()?;
        let mut state = Arc::into_inner(self.state)?.into_inner().ok()?;
        state.sample();
        let warnings = state.warnings();
        Some((state.samples.into_records(), warnings))
    }
}

fn locked(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    /// Takes one round, and returns the pause before the next.
    fn sample(&mut self) -> Duration {
        // Once all the samples have been thinned, new ones come as seldom, so that a track stays even.
        if self.samples.begin_round() && self.thinning == Thinning::Evenly {
            self.period = self.period.saturating_mul(2);
        }
        self.sources.sample(&mut self.samples);
        self.period
    }

    fn warnings(&self) -> Vec<String> {
        let Self { period, asked_period, .. } = self;
        let mut warnings = self.statistics.warnings();
        if period != asked_period {
            warnings.push(format!(
                "Counter tracks have a sample every {period:?}, not {asked_period:?}, to bound their memory."
            ));
        }
        warnings
    }
}
