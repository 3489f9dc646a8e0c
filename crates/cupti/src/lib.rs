//! Traces the kernels, copies and memsets of NVIDIA GPUs, through NVIDIA's library CUPTI.
//!
//! It builds without CUDA, and finds the driver and CUPTI at run time. A session or a flight recorder starts it when
//! `TRACEWRIGHT_CUDA` or its builder asks, so this crate has no public items.

mod annotations;
mod api;
mod buffers;
mod calls;
mod clock;
mod exit;
mod launches;
mod layout;
mod reader;
mod recording;
mod requests;
mod search;
mod store;
mod tracer;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::api::{BufferCompleted, BufferRequested, Callback, Cupti, Subscription};
    pub use crate::recording::GpuRecording;
    pub use crate::search::{DRIVER, cupti};

    /// Where CUPTI's structures have their fields.
    pub mod layout {
        pub use crate::layout::*;
    }
}
