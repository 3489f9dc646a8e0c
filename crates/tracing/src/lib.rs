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
//!
//! # Which spans are async
//!
//! `tracing` does not say which spans are futures, so the bridge goes by how a span is entered, and never by time:
//!
//! | a span that was made while recording, and | is |
//! |---|---|
//! | is entered as a task's is: its handle is on the heap, and no span but its parent is around it | Presumed async from that entry on, so the very first request can hang or be in a crash. This is not done at `TRACE`, which models use, nor at `DEBUG` for spans that are made in a row and entered later on the same thread. |
//! | has a trigger's name, is entered as soon as it is made, and lives on after it is left | Presumed async too, since `block_on` polls a future on its own stack. |
//! | is entered once more from another place and then closed, as happens when a future is dropped | Async. The later spans of its call site have their lifetimes from the start. |
//! | is entered where it is made and then moves, as tower-http's does into a response | The same |
//! | is entered as soon as it is made, and again later, up to 256 times | Async, once three spans of its call site have closed so |
//! | anything else | Only slices. So a span that is made once and entered on every pass, as candle's are, never looks hung. |
//!
//! A presumed lifetime is taken back if the span closes after one entry or turns up inside another span. It is also
//! taken back after 8 entries if the call site has had no other span, and otherwise after 256. Until then `tracing`
//! tells a subscriber exactly the same of a span that a struct keeps as of a future that waits. A trigger with that
//! span's name takes it for the request.
//!
//! A lifetime ends when its future or its response is dropped, even if a clone of the span lives on in a task or a job.
//! `tracing-subscriber` tells a layer only of a future's drop, so there a response ends with its span's last clone.
//!
//! # The bridge as a layer
//!
//! With the feature `layer`, `.with(TracingBridge::new().layer())` records what the other layers take, and changes
//! nothing for them. A filter at `INFO` then hides a model from it, and a notice says so. Like any other layer, it
//! formats each `?` or `%` value for itself. Add it last. Earlier, it makes the stack forget the level of a filter of
//! the whole stack, as any filtered layer does, so a directive such as `[request]=debug` may pass a `TRACE` span of
//! that name.
//!
//! `TracingBridge::new().target("candle").layer()` enables that target's spans for the whole stack, unless a filter
//! that was added with `with` rejects them. It has to raise the stack's level for that, and so does a layer inside
//! `and_then` or a `reload` layer. No line is lost, but `Span::current()` can then be a span that no filter passes, and
//! `log` evaluates the arguments of records that it drops. Inside a `reload` layer it cannot ask what the other layers
//! take, so it keeps only short text.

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
