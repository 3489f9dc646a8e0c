//! The options of sampling, and the profiler that samples for one session.

use std::sync::Arc;
use std::time::Duration;

use tracewright_controller::{Profiler, ProfilerError, SpaceBuilder};
use tracewright_counters::CounterRegistry;
use tracewright_record::internal::Anchor;
use tracewright_sampler::internal::{Allowance, Samplers};
use tracewright_stats_export::Aggregator;
use tracewright_traceme::internal::{Holdings, Records, clock};
use tracewright_xplane::internal::add_records;

use crate::sampling::{CounterSampler, Options};

/// A session's allowance of samples, which take up to 16 MB.
const MAX_SAMPLES: usize = 500_000;
const SHORTEST_PERIOD: Duration = Duration::from_micros(100);

/// Samples counters and statistics on a background thread, and once more at start and at stop.
///
/// It keeps up to 500,000 samples. Then it drops every second one and samples half as
/// often, so that the tracks always cover the whole session; the profile says so.
#[derive(Debug)]
pub struct CounterTracks {
    options: Options,
    /// With the moment of the start.
    running: Option<(Samplers, Anchor)>,
    finished: Option<Records>,
}

impl CounterTracks {
    /// Samples the process's counters, and the statistics reported to [`stats`](tracewright_stats_export::stats)
    /// during the session, every 10 ms.
    pub fn new() -> Self {
        let counters = CounterRegistry::global().clone();
        let options = Options { counters, aggregator: None, period: Duration::from_millis(10) };
        Self { options, running: None, finished: None }
    }

    /// Samples this registry instead.
    #[must_use]
    pub fn counters(mut self, registry: &CounterRegistry) -> Self {
        self.options.counters = registry.clone();
        self
    }

    /// Samples an aggregator that you have registered, which also knows the levels from before the session.
    #[must_use]
    pub fn statistics(mut self, aggregator: Arc<Aggregator>) -> Self {
        self.options.aggregator = Some(aggregator);
        self
    }

    /// The pause between samples, at least 100 µs. While the program is idle and no value changes, they are further apart.
    #[must_use]
    pub fn period(mut self, period: Duration) -> Self {
        self.options.period = period.max(SHORTEST_PERIOD);
        self
    }
}

/// Adds a sampler of what `tracks` asks for, which takes its first round now.
pub fn start_sampling(tracks: &CounterTracks, allowance: Allowance, samplers: &mut Samplers) {
    samplers.start("counter tracks", || Ok(CounterSampler::start(&tracks.options, allowance)));
}

impl Default for CounterTracks {
    fn default() -> Self {
        Self::new()
    }
}

impl Profiler for CounterTracks {
    fn name(&self) -> &str {
        "counter tracks"
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        clock::select();
        let (mut samplers, start) = (Samplers::default(), clock::anchor());
        start_sampling(self, Allowance::of_session(MAX_SAMPLES), &mut samplers);
        self.running = Some((samplers, start));
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        let Some((samplers, start)) = self.running.take() else { return Ok(()) };
        let mut records = Records::new(Holdings::default(), start, start);
        samplers.add_to(&mut records);
        // The tracks end with their last round.
        records.window.stop = clock::anchor();
        self.finished = Some(records);
        Ok(())
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        let Some(records) = self.finished.take() else { return Ok(()) };
        let (decoder, origin) = records.into_decoder();
        for warning in add_records(data, decoder, origin).warnings {
            data.add_warning(warning);
        }
        Ok(())
    }
}
