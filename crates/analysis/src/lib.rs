//! Answers from an XSpace profile, ours or any other producer's.
//!
//! | question | use |
//! |---|---|
//! | Where did the time go? | [`Summary`], and [`RunSummary`] for several hosts |
//! | Which functions took it, and which spans hold the memory? | The same, with [options](summary::SummaryOptions) |
//! | Why was that step or request slow? | [`Slowest`] |
//! | Did a change make it slower? | [`Diff`], and a [gate](diff::Gate) to fail a build |
//! | What does it look like? | [`convert`] |
//!
//! Each result is plain values. It has [findings](Finding), and displays as those and its
//! tables, which is what the `tracewright` command prints with `--full`. Times are in picoseconds, as in the file.
//!
//! ```
//! use std::time::Instant;
//! use tracewright_analysis::Summary;
//! use tracewright_xplane::SpaceBuilder;
//!
//! let mut builder = SpaceBuilder::new(Instant::now());
//! let mut line = builder.host_plane().line(0, "main");
//! line.add_event("layer", 0..1_000, []);
//! line.add_event("matmul", 100..800, []);
//!
//! let summary = Summary::of(&builder.finish(Instant::now()));
//! let layer = &summary.planes[0].rows[0];
//! assert_eq!((layer.path.name(), layer.self_ps), ("layer", 300_000));
//! println!("{summary}");
//! ```
//!
//! The feature `serde` makes the results `Serialize`, `flamegraph` adds that conversion, and `demangle` makes text
//! spell kernels' mangled names as their source does.

mod arguments;
pub mod convert;
pub mod diff;
mod digest;
mod finding;
mod flame;
mod health;
mod held;
mod hint;
mod incidents;
mod interval;
mod join;
mod least;
mod names;
mod native_memory;
mod open;
mod percentile;
mod program;
mod rank;
mod selection;
mod sharing;
pub mod slowest;
pub mod summary;
mod text;
mod waits;
mod whole_run;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::diff::pairs::{PairedRun, Pairs};
    pub use crate::diff::text::{comparison_findings, comparison_text};
    pub use crate::digest::*;
    pub use crate::finding::{InParts, Topic, note};
    pub use crate::health::is_routine;
    pub use crate::join::{Family, Member, Misfit, alone, is_ours, title_of};
    pub use crate::sharing::commands::differences as differences_of_commands;
    pub use crate::slowest::hosts::text_of_hosts as slowest_of_hosts;
    pub use crate::slowest::waterfall::{Calls, Waterfall, WaterfallRow};
    pub use crate::text::{
        Block, Grid, GridRow, Tone, amount, bytes, distinct_labels, label, percent, prose, time, whole,
    };

    /// What the incidents in many profiles have in common.
    pub mod incidents {
        pub use crate::incidents::*;
    }
}

#[doc(inline)]
pub use diff::Diff;
pub use finding::Finding;
pub use health::Health;
pub use hint::Hint;
pub use program::Program;
pub use rank::Rank;
pub use sharing::for_sharing;
#[doc(inline)]
pub use slowest::Slowest;
#[doc(inline)]
pub use summary::{RunSummary, Summary};
pub use text::TextStyle;
pub use tracewright_model::{Condition, ConditionError, Question, Selection, SelectionError, SpanPath};
pub use whole_run::WholeRun;
