use crate::{ProfilerError, SpaceBuilder};

/// A source of events for a profile.
pub trait Profiler: Send {
    /// What error messages call this profiler. The default is its type's name.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }

    /// Begins to record.
    ///
    /// # Errors
    ///
    /// Under a controller, a profiler that fails here is never stopped, so it
    /// must leave nothing running.
    fn start(&mut self) -> Result<(), ProfilerError>;

    /// Stops recording. Slow work belongs in [`collect_data`](Self::collect_data),
    /// since other profilers are still running.
    ///
    /// # Errors
    ///
    /// Under a controller, a profiler that fails here is not asked for its data.
    fn stop(&mut self) -> Result<(), ProfilerError>;

    /// Adds what was recorded to `data`, in that builder's time base.
    ///
    /// # Errors
    ///
    /// Under a controller, what it added before failing is discarded.
    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError>;
}

impl<P: Profiler + ?Sized> Profiler for Box<P> {
    fn name(&self) -> &str {
        (**self).name()
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        (**self).start()
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        (**self).stop()
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        (**self).collect_data(data)
    }
}
