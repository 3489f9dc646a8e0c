//! The pages that `tracewright report` writes, and that `diff` and `compare` write with `--html`.
//!
//! A page is one file. Its findings and charts are HTML and inline SVG, and its one script only sorts, searches and
//! zooms. Programs get a page by running the command, so this crate has no public items.

mod blocks;
mod charts;
mod comparison;
mod flame;
mod page;
mod rows;
mod run;
mod waterfall;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::comparison::of_comparison;
    pub use crate::run::{MAX_BYTES, MAX_SLOW_STEPS, of_run};
}
