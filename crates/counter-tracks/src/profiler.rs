//! The options of sampling, and the profiler that samples for one session.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tracewright_controller::{Profiler, ProfilerError, SpaceBuilder};
use tracewright_counters::CounterRegistry;
use tracewright_stats_export::Aggregator;
use tracewright_traceme::internal::{Allowance, Records};
use tracewright_xplane::internal::add_records;

use crate::sampling::{Options, Sampling};

/// A session's allowance of samples, which take up to 16 MB.
const MAX_SAMPLES: usize = 500_000;
const SHORTEST_PERIOD: Duration = Duration::from_micros(100);

/// Samples counters and statistics on a thread of its own, and once more at start and at stop.
///
/// It keeps up to 500,000 samples. Then it drops every second one and samples half as
/// often, so that the tracks always cover the whole session; the profile says so.
#[derive(Debug)]
pub struct CounterTracks {
    options: Options,
    running: Option<Sampling>,
    /// The samples, and the warnings about them.
    finished: Option<(Records, Vec<String>)>,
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

    /// The pause between samples, at least 100 µs.
    #[must_use]
    pub fn period(mut self, period: Duration) -> Self {
        self.options.period = period.max(SHORTEST_PERIOD);
        self
    }
}

/// Samples what `tracks` asks for, and takes the first round of samples now.
///
/// # Errors
///
/// If the system gives no thread.
pub fn start_sampling(tracks: &CounterTracks, allowance: Allowance) -> io::Result<Sampling> {
    Sampling::start(&tracks.options, allowance)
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
        self.running = Some(start_sampling(self, Allowance::of_session(MAX_SAMPLES))?);
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        let Some(sampling) = self.running.take() else { return Ok(()) };
        self.finished = Some(sampling.stop().ok_or_else(|| ProfilerError::failed("its thread panicked"))?);
        Ok(())
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        let Some((records, warnings)) = self.finished.take() else { return Ok(()) };
        let (decoder, origin) = records.into_decoder();
        add_records(data, decoder, origin);
        warnings.into_iter().for_each(|warning| data.add_warning(warning));
        Ok(())
    }
}
