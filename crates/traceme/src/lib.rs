//! Spans that cost little more than reading the clock.
//!
//! A library that only wants to be instrumented depends on this crate alone.
//! While nobody records, a span is one load and one branch, and its arguments
//! are not evaluated.
//!
//! ```
//! use tracewright_traceme::recording::Recording;
//! use tracewright_traceme::{step, trace_me};
//!
//! let recording = Recording::start();
//! for n in 0..3_u64 {
//!     let _step = step!("infer", n);
//!     let span = trace_me!("matmul", m = 512, dtype = "f32");
//!     span.append("flops", || 2.0e9);
//! }
//!
//! let mut names = Vec::new();
//! recording.stop().visit(|event| names.push(event.name().to_owned()));
//! assert_eq!(names, ["infer", "matmul"].repeat(3));
//! ```
//!
//! Programs usually record through `tracewright::Session`, which saves a file.
//!
//! | to record | use |
//! |---|---|
//! | a scope | [`trace_me!`] |
//! | one inference or iteration | [`step!`] |
//! | a moment | [`instant!`] |
//! | something that ends on another thread | [`activity!`] |
//! | a hand-over between spans | [`Link`] |
//! | each poll of a future | [`TracePolls`] |
//! | a scope that also labels device work | [`annotated_trace_me!`] |

mod clock;
mod filter;
mod future;
mod guards;
mod link;
mod macros;
mod observer;
mod record;
mod recorder;
pub mod recording;
mod ring;
mod site;
mod sync;
mod trace;
mod usage;
mod value;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

pub use future::{TracePolls, Traced};
pub use guards::{Activity, AnnotatedTraceMe, Step, TraceMe};
pub use link::Link;
pub use value::{ToValue, Value};

/// Whether spans of this level are being recorded. One load.
///
/// Levels count from 1: critical, info, verbose, and so on up.
#[inline(always)]
pub fn is_active(level: u8) -> bool {
    __private::is_active(level, 0)
}
