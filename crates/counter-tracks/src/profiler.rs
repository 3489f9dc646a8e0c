use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tracewright_controller::{Profiler, ProfilerError, SpaceBuilder};
use tracewright_counters::CounterRegistry;
use tracewright_stats_export::Aggregator;

use crate::history::{History, MAX_SAMPLES};
use crate::sources::Sources;
use crate::statistics::Statistics;

const SHORTEST_PERIOD: Duration = Duration::from_micros(100);

/// Samples counters and statistics on a thread of its own, and once more at start and at stop.
///
/// It keeps up to 500,000 samples. Then it drops every second one and samples half as
/// often, so that the tracks always cover the whole session; the profile says so.
#[derive(Debug)]
pub struct CounterTracks {
    counters: CounterRegistry,
    aggregator: Option<Arc<Aggregator>>,
    period: Duration,
    running: Option<Running>,
    finished: Option<Finished>,
}

#[derive(Debug)]
struct Running {
    /// Dropping it ends the thread.
    alive: Sender<()>,
    thread: JoinHandle<Finished>,
}

#[derive(Debug)]
struct Finished {
    history: History,
    warnings: Vec<String>,
}

impl CounterTracks {
    /// Samples the process's counters, and the statistics reported to [`stats`](tracewright_stats_export::stats)
    /// during the session, every 10 ms.
    pub fn new() -> Self {
        let counters = CounterRegistry::global().clone();
        Self { counters, aggregator: None, period: Duration::from_millis(10), running: None, finished: None }
    }

    /// Samples this registry instead.
    #[must_use]
    pub fn counters(mut self, registry: &CounterRegistry) -> Self {
        self.counters = registry.clone();
        self
    }

    /// Samples an aggregator that you have registered, which also knows the levels from before the session.
    #[must_use]
    pub fn statistics(mut self, aggregator: Arc<Aggregator>) -> Self {
        self.aggregator = Some(aggregator);
        self
    }

    /// The pause between samples, at least 100 µs.
    #[must_use]
    pub fn period(mut self, period: Duration) -> Self {
        self.period = period.max(SHORTEST_PERIOD);
        self
    }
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
        let mut statistics = Statistics::new(self.aggregator.clone());
        let (mut sources, mut history) =
            (Sources::new(self.counters.sampler(), statistics.aggregator.clone()), History::default());
        sources.sample(&mut history);
        statistics.listen();
        let (asked, (alive, stopped)) = (self.period, mpsc::channel());
        let run = move || {
            let mut period = asked;
            while stopped.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                sources.sample(&mut history);
                if history.thin_beyond(MAX_SAMPLES) {
                    period = period.saturating_mul(2);
                }
            }
            sources.sample(&mut history);
            let mut warnings = statistics.warnings();
            if period != asked {
                warnings.push(format!(
                    "Counter tracks have a sample every {period:?}, not {asked:?}, to bound their memory."
                ));
            }
            Finished { history, warnings }
        };
        let thread = thread::Builder::new().name("counter-tracks".into()).spawn(run)?;
        self.running = Some(Running { alive, thread });
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        let Some(Running { alive, thread }) = self.running.take() else { return Ok(()) };
        drop(alive);
        self.finished = Some(thread.join().map_err(|_| ProfilerError::failed("its thread panicked"))?);
        Ok(())
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        let Some(Finished { history, warnings }) = self.finished.take() else { return Ok(()) };
        history.write(data);
        warnings.into_iter().for_each(|warning| data.add_warning(warning));
        Ok(())
    }
}
