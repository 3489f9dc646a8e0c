//! Puts counters and statistics in a profile, as the graphs that XProf draws above the threads.
//!
//! [`CounterTracks`] is a [`Profiler`](tracewright_controller::Profiler): give it to
//! `Session::builder().profiler(..)`. `tracewright::init()` and a flight recorder have one by themselves.
//!
//! ```
//! use std::time::Instant;
//! use tracewright_controller::{Profiler, SpaceBuilder};
//! use tracewright_counter_tracks::CounterTracks;
//! use tracewright_stats_export::stats;
//!
//! let (mut tracks, mut data) = (CounterTracks::new(), SpaceBuilder::new(Instant::now()));
//! tracks.start()?;
//! stats().set_counter("queue.depth", 3);
//! tracks.stop()?;
//! tracks.collect_data(&mut data)?;
//! assert!(!data.is_empty());
//! # Ok::<(), tracewright_controller::ProfilerError>(())
//! ```
//!
//! | source | its track shows |
//! |---|---|
//! | a delta counter, or a statistic that only rises | its total since the session began |
//! | an absolute counter, or a statistic that is set or lowered | its value |
//! | a time series | the mean of the values since the last sample |

mod profiler;
mod sampling;
mod sources;
mod statistics;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::profiler::start_sampling;
}

pub use profiler::CounterTracks;
