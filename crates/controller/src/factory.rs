//! Profilers that join every session without being named in it.

use std::sync::{Arc, Mutex, PoisonError};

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
        Self { level: 2, mask: 0, device_level: 1, memory_budget: 256 << 20 }
    }
}

type Factory = dyn Fn(&ProfileOptions) -> Option<Box<dyn Profiler>> + Send + Sync;

static FACTORIES: Mutex<Vec<Arc<Factory>>> = Mutex::new(Vec::new());

/// Adds a factory for the rest of the process. It is asked for a profiler
/// whenever a session starts, and may decline.
pub fn register_factory(factory: impl Fn(&ProfileOptions) -> Option<Box<dyn Profiler>> + Send + Sync + 'static) {
    FACTORIES.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::new(factory));
}

/// Runs the factories in the order of registration. One that panics gives a
/// profiler that fails to start.
pub fn create_profilers(options: &ProfileOptions) -> Vec<ProfilerController> {
    // A copy, so that a factory may register another.
    let factories = FACTORIES.lock().unwrap_or_else(PoisonError::into_inner).clone();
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
