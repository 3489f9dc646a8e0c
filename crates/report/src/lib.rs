//! The pages that `tracewright report` writes, and that `diff` and `compare` write with `--html`.
//!
//! A page is one file that needs no network. Its findings and charts are HTML and inline SVG, and its one script only
//! sorts, searches and zooms.
//!
//! ```
//! use std::time::Instant;
//! use tracewright_report::Report;
//! use tracewright_xplane::SpaceBuilder;
//!
//! let mut builder = SpaceBuilder::new(Instant::now());
//! builder.host_plane().line(0, "main").add_event("matmul", 0..1_000, []);
//!
//! let page = Report::of(&builder.finish(Instant::now())).page("tonight's run");
//! assert!(page.contains("matmul"));
//! ```

mod blocks;
mod charts;
mod comparison;
mod flame;
mod incidents;
mod names;
mod page;
mod report;
mod rows;
mod run;
mod waterfall;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::report::longest_trigger_ps;
    pub use crate::run::page_with_context;
}

pub use comparison::page_of_comparison;
pub use report::Report;
pub use run::page_of_run;
