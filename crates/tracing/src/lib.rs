//! Records the spans of the `tracing` crate, so that code which is already
//! instrumented, such as candle's models, needs no change.
//!
//! ```
//! use tracewright_traceme::recording::Recording;
//! use tracewright_tracing::TracingBridge;
//!
//! TracingBridge::new().install()?;
//! let span = tracing::trace_span!("linear", width = 384); // made once, while idle
//!
//! let recording = Recording::start();
//! span.in_scope(|| ());
//! span.in_scope(|| ());
//! assert_eq!(recording.stop().visit(|_| ()).events, 2);
//! # Ok::<(), tracewright_tracing::BridgeError>(())
//! ```
//!
//! Each enter and exit is one slice on the entering thread, with the span's
//! fields as typed arguments. A field that is recorded while the span is entered
//! goes to that slice; otherwise to the next, or to the last if the span closes
//! first. The span of a future also gets a lifetime: an activity from its making
//! to its closing, with those slices as its polls.
//!
//! A program that has a subscriber of its own wraps that in [`TracingBridge::around`].

mod around;
mod bridge;
mod by_id;
mod callsites;
mod entered;
mod entry;
mod fields;
mod first_values;
mod formatted;
mod habits;
mod install;
mod instants;
mod interests;
mod key;
#[cfg(feature = "layer")]
mod layer;
mod life;
mod logs;
mod nature;
mod outlook;
mod parked;
mod probes;
mod relay;
mod roots;
mod shards;
mod shelves;
mod slice;
mod slot;
mod spans;
mod standby;
mod state;
mod subscriber;
mod visit;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::around::keep_log_level;
    pub use crate::outlook::{Outlook, stand_by};
    pub use crate::roots::observe_spans;
}

pub use bridge::TracingBridge;
pub use install::BridgeError;
pub use tracing_core::Level;
