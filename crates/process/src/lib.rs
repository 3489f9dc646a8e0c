//! What Tracewright needs in order to be a good guest in someone else's process.
//!
//! Its threads take none of the host's signals, its locks survive a `fork`, and its memory goes back
//! to the system. Those parts serve Tracewright's other crates. A program meets only [`Listener`],
//! which the Prometheus page and the capture service both return:
//!
//! ```
//! fn announce(listener: &tracewright_process::Listener) {
//!     println!("listening on {}", listener.address());
//! }
//! ```

mod background;
mod cores;
mod fork;
mod listener;
mod lock;
mod pages;
mod rank;
mod shared;
mod signals;
mod worker;

pub use listener::Listener;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::background::{Background, StopRequest};
    pub use crate::cores::cores_allowed;
    pub use crate::listener::{bind, listener};
    pub use crate::lock::{Guard, Lock};
    pub use crate::pages::{
        Pages, SharedPages, Slab, TrimHeapOnDrop, Zeroable, is_address_space_limited, page_bytes, prefetch,
    };
    pub use crate::rank::Rank;
    pub use crate::shared::{ReadGuard, Shared, WriteGuard};
    pub use crate::signals::{HostSignals, all_blocked, is_own_thread, with_host_signals, without_file_size_signal};
    pub use crate::worker::{Worker, WorkerState};
}
