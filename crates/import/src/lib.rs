//! Reads Chrome's trace-event JSON into a profile: PyTorch's, ONNX Runtime's, tracing-chrome's and Tracewright's own.
//!
//! ```
//! let trace = br#"[{"ph": "X", "name": "matmul", "pid": 1, "tid": 1, "ts": 10.001, "dur": 2.5}]"#;
//!
//! let space = tracewright_import::read(&trace[..])?;
//! let event = space.planes()[0].lines().next().unwrap().events().next().unwrap();
//! assert_eq!((event.name(), event.offset_ps(), event.duration_ps()), ("matmul", 10_001_000, 2_500_000));
//! # Ok::<(), tracewright_import::ImportError>(())
//! ```
//!
//! | in the trace | in the profile |
//! |---|---|
//! | a complete event, or a begin and its end | a span on its thread's line |
//! | an asynchronous begin and its end | an activity, or a span if those with one id nest |
//! | an instant, a counter | an instant, a counter track |
//! | a kernel, a copy or a memset | work on a stream of `/device:GPU:<n>`, linked to its launch |
//! | a span of a process that is named after a device | work on a stream of that device |
//! | `ProfilerStep#N`, `model_run` | a step |
//!
//! The trace is read as a stream, and times are exact to the nanosecond. A trace that was cut short gives the events
//! that it has. The profile's warnings say so, and count the events that could not be used. Of the trace's own
//! metadata only known fields are copied, since it can hold its process's environment.

mod arguments;
mod batch;
mod category;
mod counters;
mod devices;
mod document;
mod error;
mod event;
mod header;
mod importer;
mod json;
mod lanes;
mod names;
mod nodes;
mod processes;
mod skim;
mod staged;
mod stream;
mod time;
mod tracks;
mod unusable;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::document::is_json;
    pub use crate::error::MAX_BYTES;
    pub use crate::skim::{Depth, skim};
}

pub use error::ImportError;
pub use importer::read;
