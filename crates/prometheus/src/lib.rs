//! Counters, statistics and the latency of spans, as a page for Prometheus to scrape.
//!
//! ```
//! use tracewright_prometheus::ScrapePage;
//! use tracewright_stats_export::stats;
//!
//! let page = ScrapePage::new();
//! stats().increment_counter("requests", 2);
//!
//! // As text for a server of your own ...
//! assert!(page.render().contains("\nrequests_total 2\n"));
//! // ... or on a listener. Port 0 takes any that is free.
//! let listener = page.listen(0)?;
//! println!("http://{}/metrics", listener.address());
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! | source | on the page |
//! |---|---|
//! | a statistic's positive increments, or a delta counter's rises | the counter `NAME_total`, which never falls |
//! | a statistic that has been set or lowered, an absolute counter, or a delta counter that has fallen | the gauge `NAME` |
//! | a time series | the histogram `NAME` |
//! | the spans that are [chosen](ScrapePage::spans) | the histogram `tracewright_span_seconds`, by `span` |
//!
//! `NAME` is the key, or the category and name, in lower case with `_` for all that is not a letter or
//! a digit. Labels keep apart those that come out alike: `key` wherever the name is not the key
//! itself, and `category`, `counter` and `core` for the registry's counters.
//!
//! # The profiler's own counts
//!
//! | counter | its label | what it counts |
//! |---|---|---|
//! | `tracewright_events_lost_total` | `recording`: `session`, `flight_recorder` or `span_seconds` | Events that a recording asked for and could not keep |
//! | `tracewright_triggers_total` | `cause`: `slow_span`, `hang` or `call` | A flight recorder's triggers, with those that came too soon to save a snapshot |
//! | `tracewright_snapshots_total` | `outcome`: `saved` or `failed` | Snapshots that a flight recorder tried to save |
//! | `tracewright_statistics_dropped_total` | `reason`: `key` or `not_finite` | Statistics that the aggregator refused |
//!
//! With `TRACEWRIGHT_METRICS`, the gauge `tracewright_silent_processes` appears if some of the program's processes did not
//! answer a scrape in time.

mod families;
mod http;
mod listener;
mod names;
mod page;
mod relatives;
mod spans;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::page::add_fine_bounds;
    pub use crate::relatives::SharedPage;
}

pub use page::ScrapePage;
pub use tracewright_process::Listener;
