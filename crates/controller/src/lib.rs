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
//!         self.0.push(Instant::now());
//!         Ok(())
//!     }
//!
//!     fn stop(&mut self) -> Result<(), ProfilerError> {
//!         self.0.push(Instant::now());
//!         Ok(())
//!     }
//!
//!     fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
//!         let [start, stop] = self.0[..] else { return Err(ProfilerError::failed("it never ran")) };
//!         let nanos = data.nanos(start)..data.nanos(stop);
//!         // 0 is this profiler's own key for the line.
//!         data.host_plane().line(0, "stopwatch").add_event("capture", nanos, [("laps", 1.into())]);
//!         Ok(())
//!     }
//! }
//!
//! let mut data = SpaceBuilder::new(Instant::now());
//! let mut stopwatch = ProfilerController::new(Stopwatch::default());
//! assert!(matches!(stopwatch.stop(), Err(ProfilerError::WrongOrder { .. })));
//! stopwatch.start()?;
//! stopwatch.stop()?;
//! stopwatch.collect_data(&mut data)?;
//!
//! let mut file = Vec::new(); // the content of an .xplane.pb file
//! data.finish(Instant::now()).write_to(&mut file)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! In a program, `tracewright::Session` makes those calls: give it a profiler with
//! `Session::builder().profiler(..)`, or give every session one with [`register_factory`].
//! [`ProfilerCollection`] runs several as one, and [`ProfilerLock`] keeps sessions apart.

mod call;
mod collection;
mod controller;
mod error;
mod factory;
mod lock;
mod profiler;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::factory::has_factories;
}

pub use call::Call;
pub use collection::ProfilerCollection;
pub use controller::ProfilerController;
pub use error::ProfilerError;
pub use factory::{ProfileOptions, create_profilers, register_factory};
pub use lock::{LockError, ProfilerLock};
pub use profiler::Profiler;
pub use tracewright_xplane::{LineBuilder, PlaneBuilder, Space, SpaceBuilder, Value};
