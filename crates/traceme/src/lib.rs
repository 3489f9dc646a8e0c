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
//!
//! # Coming from TensorFlow
//!
//! | | TensorFlow | Tracewright |
//! |---|---|---|
//! | memory | No bound | A budget, with losses counted |
//! | a span or activity open at stop | Dropped | Kept, clipped and marked |
//! | arguments | Text, parsed at collection | Typed; the text form has its own constructor |
//! | a guard | May move to another thread, and be stopped twice | Stays; an activity moves. `stop` consumes it. |
//! | partial overlaps | On one line, where XProf drops them | On sibling lines |
//! | recordings | One at a time | Several may overlap; sessions are one at a time |
//! | taking data without stopping | Flush, which removes it | A flight recorder's snapshot, which leaves it |
//! | a remote capture's file | Written by the server, where the client says | Sent in the reply |
//! | annotations | One string, split at `::` | Frames that stay apart; popping a stale mark does nothing |
//! | switching annotations on or off | In the 2019 interface, leaves the stacks as they are | Empties every thread's stack, as later TensorFlow does |
//! | a span's annotation | Has the span's arguments | Is its name alone |
//! | range ids | Hold a thread number | Unique, and otherwise opaque |
//! | a failing profiler | Logged | Also reported in the profile; a panic is a failure too |
//! | turning profiling off | `TF_DISABLE_PROFILING` | `TRACEWRIGHT_DISABLE` |

mod arguments;
mod clock;
mod future;
mod guards;
mod link;
mod macros;
mod observer;
mod recorder;
pub mod recording;
mod secrets;
mod store;
mod sync;
mod to_value;
mod type_test;

/// What the macros expand to. It is not public API.
#[doc(hidden)]
#[path = "expansion.rs"]
pub mod __private;

/// How Tracewright's other crates write to the store and read it. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::observer::{StepObserver, observe_steps};
    pub use crate::store::*;

    /// The recorder's clock.
    pub mod clock {
        pub use crate::clock::{anchor, instant_at, nanos_per_tick, nanos_per_tick_so_far, now, select, ticks_in};
    }
}

pub use future::{TracePolls, Traced};
pub use guards::{Activity, AnnotatedTraceMe, Step, TraceMe};
pub use link::Link;
pub use to_value::ToValue;
pub use tracewright_record::Value;

/// Whether spans of this level are being recorded. One load.
///
/// Levels count from 1: critical, info, verbose, and so on up.
#[inline(always)]
pub fn is_active(level: u8) -> bool {
    __private::is_active(level, 0)
}
