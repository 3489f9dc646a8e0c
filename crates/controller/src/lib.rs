//! The [`Profiler`] trait, and what keeps its calls in order.
//!
//! A profiler is started, stopped and asked for its data: once each, in that
//! order. [`ProfilerController`] enforces that, so an implementation need not.
//!
//! ```
//! use std::time::Instant;
//! use tracewright_controller::{Profiler, ProfilerController, ProfilerError, SpaceBuilder};
//!
//! /// Puts one span, as long as the capture, on a line of its own.
//! #[derive(Default)]
//! struct Stopwatch(Vec<Instant>);
//!
//! impl Profiler for Stopwatch {
//!     fn start(&mut self) -> Result<(), ProfilerError> {
//!         Ok(self.0.push(Instant::now()))
//!     }
//!     fn stop(&mut self) -> Result<(), ProfilerError> {
//!         Ok(self.0.push(Instant::now()))
//!     }
//!     fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
//!         let nanos = data.nanos(self.0[0])..data.nanos(self.0[1]);
//!         Ok(data.host_plane().line(0, "stopwatch").add_event("capture", nanos, []))
//!     }
//! }
//!
//! let mut data = SpaceBuilder::new(Instant::now());
//! let mut stopwatch = ProfilerController::new(Stopwatch::default());
//! assert!(matches!(stopwatch.stop(), Err(ProfilerError::WrongOrder { .. })));
//! stopwatch.start()?;
//! stopwatch.stop()?;
//! stopwatch.collect_data(&mut data)?;
//! # Ok::<(), ProfilerError>(())
//! ```

mod collection;
mod controller;
mod error;
mod factory;
mod lock;
mod profiler;

pub use collection::ProfilerCollection;
pub use controller::ProfilerController;
pub use error::ProfilerError;
pub use factory::{ProfileOptions, create_profilers, register_factory};
pub use lock::{LockError, ProfilerLock};
pub use profiler::{Call, Profiler};
pub use tracewright_xplane::{SpaceBuilder, Stat};
