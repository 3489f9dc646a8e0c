//! Says where the time went in an XSpace profile.
//!
//! ```
//! use std::time::{Duration, Instant};
//! use tracewright_analysis::Summary;
//! use tracewright_xplane::SpaceBuilder;
//!
//! let mut builder = SpaceBuilder::new(Instant::now());
//! let mut line = builder.host_plane().line(0, "main");
//! line.add_event("layer", 0..1_000, []);
//! line.add_event("matmul", 100..800, []);
//!
//! let summary = Summary::of(&builder.finish(Instant::now()));
//! let layer = summary.planes()[0].rows().next().unwrap();
//! assert_eq!(layer.self_time(), Duration::from_nanos(300));
//! println!("{summary}");
//! ```

mod summary;
mod table;
mod tree;

pub use summary::{PlaneSummary, Row, Summary};
