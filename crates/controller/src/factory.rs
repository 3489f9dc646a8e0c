//! Profilers that join every session without being named in it.

use std::sync::Arc;

use tracewright_process::internal::{Lock, LockRank};
use tracewright_record::internal::{DEFAULT_DEVICE_LEVEL, DEFAULT_MEMORY_BUDGET, Filter};

use crate::error::contain;
use crate::{Profiler, ProfilerController, ProfilerError, SpaceBuilder};

/// What a capture asks of its profilers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProfileOptions {
    /// The highest level of host spans to record. The default is 2; 0 records none.
    pub level: u8,
    /// The categories of host spans to record. The default, 0, filters nothing.
    pub mask: u64,
    /// The detail of device work. The default is 1; 0 records none.
    pub device_level: u8,
    /// Bytes of recording memory. The default is 256 MiB.
    pub memory_budget: usize,
}

impl Default for ProfileOptions {
    fn default() -> Self {
        let Filter { level, mask } = Filter::DEFAULT;
        Self { level, mask, device_level: DEFAULT_DEVICE_LEVEL, memory_budget: DEFAULT_MEMORY_BUDGET }
    }
}

type Factory = dyn Fn(&ProfileOptions) -> Option<Box<dyn Profiler>> + Send + Sync;

static FACTORIES: Lock<Vec<Arc<Factory>>> = Lock::new(LockRank::Setup, Vec::new());

/// Adds a factory for the rest of the process. It is asked for a profiler
/// whenever a session starts, and may decline.
pub fn register_factory(factory: impl Fn(&ProfileOptions) -> Option<Box<dyn Profiler>> + Send + Sync + 'static) {
    let factory = Arc::new(factory);
    if let Some(mut factories) = FACTORIES.lock() {
        factories.push(factory);
    }
}

/// Whether any factory has been registered.
pub fn has_factories() -> bool {
    FACTORIES.lock().is_some_and(|factories| !factories.is_empty())
}

/// Runs the factories in the order of registration. One that panics gives a
/// profiler that fails to start.
pub fn create_profilers(options: &ProfileOptions) -> Vec<ProfilerController> {
    // A copy, so that a factory may register another.
    let factories = FACTORIES.lock().map(|factories| factories.clone()).unwrap_or_default();
    let create = |factory: &Arc<Factory>| {
        contain(|| factory(options).map(ProfilerController::new))
            .unwrap_or_else(|panic| Some(ProfilerController::new(FailedFactory(Some(panic)))))
    };
    factories.iter().filter_map(create).collect()
}

/// Stands in for the profiler of a factory that panicked.
struct FailedFactory(Option<ProfilerError>);

impl Profiler for FailedFactory {
    fn name(&self) -> &str {
        "registered factory"
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        self.0.take().map_or(Ok(()), Err)
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        Ok(())
    }

    fn collect_data(&mut self, _: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        Ok(())
    }
}
