//! The sampler of counters and statistics, for a session or for a flight recorder.

use std::sync::Arc;
use std::time::Duration;

use tracewright_counters::CounterRegistry;
use tracewright_record::internal::Note;
use tracewright_sampler::internal::{Allowance, Sampler, Samples, Thinning};
use tracewright_stats_export::Aggregator;
use tracewright_traceme::internal::Records;

use crate::sources::Sources;
use crate::statistics::Statistics;

/// What to sample, and how often.
#[derive(Debug)]
pub(crate) struct Options {
    pub(crate) counters: CounterRegistry,
    pub(crate) aggregator: Option<Arc<Aggregator>>,
    pub(crate) period: Duration,
}

#[derive(Debug)]
pub(crate) struct CounterSampler {
    sources: Sources,
    statistics: Statistics,
    samples: Samples,
    thinning: Thinning,
    asked_period: Duration,
    period: Duration,
    /// False until the schedule has been told the pause after the first round.
    has_waited: bool,
}

impl CounterSampler {
    /// Takes the first round now.
    pub(crate) fn start(options: &Options, allowance: Allowance) -> Self {
        let statistics = Statistics::new(options.aggregator.clone());
        let mut sampler = Self {
            sources: Sources::new(options.counters.sampler(), statistics.aggregator.clone()),
            statistics,
            thinning: allowance.thinning,
            samples: Samples::new(allowance),
            asked_period: options.period,
            period: options.period,
            has_waited: false,
        };
        sampler.sample();
        sampler.statistics.listen();
        sampler
    }

    fn sample(&mut self) {
        // Once all the samples have been thinned, new ones come as seldom, so that a track stays even.
        if self.samples.begin_round() && self.thinning == Thinning::Evenly {
            self.period = self.period.saturating_mul(2);
        }
        self.sources.sample(&mut self.samples);
    }
}

impl Sampler for CounterSampler {
    fn take_round(&mut self, _: Duration) -> Duration {
        if std::mem::replace(&mut self.has_waited, true) {
            self.sample();
        }
        self.period
    }

    fn add_to(&mut self, records: &mut Records) {
        self.sample();
        self.samples.add_to(records);
        let Self { period, asked_period, .. } = self;
        let mut warnings = self.statistics.warnings();
        if period != asked_period {
            warnings.push(format!(
                "Counter tracks have a sample every {period:?}, not {asked_period:?}, to bound their memory."
            ));
        }
        records.add_notes(warnings.into_iter().map(Note::Warning));
    }
}
