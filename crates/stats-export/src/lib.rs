//! Statistics by key, for code that does not know who wants them.
//!
//! A runtime reports to a [`StatsRegistry`], which stores nothing: it hands each
//! call to every registered [`StatsExporter`]. With none, a call is one load and one
//! branch. The [`Aggregator`] is an exporter that keeps counters and histograms.
//!
//! ```
//! use std::sync::Arc;
//! use tracewright_stats_export::{Aggregator, stats};
//!
//! let aggregator = Arc::new(Aggregator::new());
//! stats().register(aggregator.clone());
//!
//! stats().increment_counter("requests", 1); // a total
//! stats().set_counter("queue.depth", 3); // a level, or gauge
//! stats().add_time_series_value("request.seconds", 0.012); // a histogram
//!
//! assert_eq!(aggregator.counter("requests").unwrap().value(), 1);
//! assert_eq!(aggregator.time_series("request.seconds").unwrap().histogram().max(), Some(0.012));
//! ```
//!
//! The feature `metrics` adds `MetricsForwarder`, an exporter to the `metrics` facade.
//!
//! It serves versions 0.24 and 0.25 of `metrics`. A key is a counter there until it is first set or lowered, and from
//! then on a gauge that is set to the key's whole value.
//!
//! # Coming from Glow
//!
//! | | Glow | Tracewright |
//! |---|---|---|
//! | registering or revoking during a call | Undefined | Safe, from within the call too |
//! | an exporter's lifetime | The caller's to keep | Shared through an `Arc` |
//! | an exporter that fails | Throws into the caller | Its panic is counted, and the others are still called |
//! | an increment | Has a default amount of 1 | Always names its amount |
//! | registries | One | One for the process, and private ones |

mod aggregator;
mod exporter;
#[cfg(feature = "metrics")]
mod forwarder;
mod keys;
mod nesting;
mod registration;
mod registry;

pub use aggregator::{Aggregator, CounterStatistic, Histogram, TimeSeries};
pub use exporter::StatsExporter;
#[cfg(feature = "metrics")]
pub use forwarder::MetricsForwarder;
pub use registration::Registration;
pub use registry::{StatsRegistry, stats};
