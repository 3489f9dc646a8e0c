//! A profile as tables: its spans with their parents, paths and owners, its steps and requests, the links between
//! them, and its samples and vitals. Every analysis and conversion is a function of those tables.
//!
//! A program meets this crate through `tracewright-analysis`, which re-exports the types that are public here. The
//! chief of those is the [`Selection`], which says what the tables are built for:
//!
//! ```
//! let mut selection = tracewright_model::Selection::default();
//! selection.root = Some("request".into());
//! selection.warmup = 2;
//! selection.question.conditions.push("tokens > 100".parse()?);
//! # Ok::<(), tracewright_model::ConditionError>(())
//! ```

// The tables are for Tracewright's other crates, which never print them.
#![allow(missing_debug_implementations)]

mod arguments;
mod device_times;
mod error;
mod ids;
mod model;
mod names;
mod paths;
mod question;
mod samples;
mod selection;
mod span_path;
mod steps;
mod stretch;
mod table;
mod ties;
mod vitals;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::arguments::{amount_of, is_clipped, number, recorded_arguments, trigger_name};
    pub use crate::ids::{NameId, PathId, SeriesId, SpanId, StepId, ThreadId};
    pub use crate::model::Model;
    pub use crate::names::{Names, readable};
    pub use crate::paths::{PathTable, Paths, SpanPaths};
    pub use crate::question::{Answer, Group, Units};
    pub use crate::samples::{Charge, Samples, is_programs_function};
    pub use crate::span_path::InTable;
    pub use crate::steps::{Phase, Step, StepKind, Steps};
    pub use crate::table::{Ancestors, Census, Duty, Kind, Nesting, Placement, Role, Span, SpanTable, Thread};
    pub use crate::ties::{Link, Ownership, Trail};
    pub use crate::vitals::{Curve, Load, Series, Sighting, ThreadVitals, Vitals};

    /// Arithmetic on stretches of time.
    pub mod stretch {
        pub use crate::stretch::{Coverage, Intervals, length, nanos, overlap, picos, shared};
    }
}

pub use error::SelectionError;
pub use question::{Condition, ConditionError, Question};
pub use selection::Selection;
pub use span_path::SpanPath;
