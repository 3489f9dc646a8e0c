//! What Tracewright needs in order to be a good guest in someone else's process.
//!
//! Its threads take none of the host's signals, its locks survive a `fork`, its memory goes back to the system, it
//! never uses a descriptor of the host's, and its notices never block. Those parts serve Tracewright's other crates. A program meets only [`Listener`],
//! which the Prometheus page and the capture service both return:
//!
//! ```
//! fn announce(listener: &tracewright_process::Listener) {
//!     println!("listening on {}", listener.address());
//! }
//! ```

mod advice;
mod background;
mod command_allocator;
mod cores;
#[cfg_attr(not(unix), path = "descriptor_elsewhere.rs")]
mod descriptor;
mod fork;
mod growth;
mod idle;
mod inert;
mod library;
mod lineage;
mod listener;
mod lock;
mod notices;
mod pages;
mod parallel;
#[cfg(target_os = "linux")]
mod peer;
mod permissions;
mod pool;
mod private_table;
mod rank;
#[cfg_attr(not(target_os = "linux"), path = "relatives_elsewhere.rs")]
mod relatives;
mod sandbox;
mod secret_keys;
mod shared;
mod signals;
mod thread_exit;
mod thread_name;
mod usage;
mod variables;
mod waits;
mod wall_clock;

pub use listener::Listener;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::advice::{add_adviser, advice, note_hidden, why_hidden};
    pub use crate::background::{Background, StopRequest, has_namesake_of_own_thread, is_background, set_background};
    pub use crate::command_allocator::CommandAllocator;
    pub use crate::cores::cores_allowed;
    pub use crate::descriptor::Kept;
    pub use crate::fork::{after_each_fork, has_forked};
    pub use crate::growth::{Growth, write_zeros};
    pub use crate::inert::Inert;
    pub use crate::library::{Library, keep_own_library, static_bytes};
    pub use crate::lineage::{Process, boot};
    pub use crate::listener::{Client, listen};
    pub use crate::lock::{Guard, Lock, locked};
    pub use crate::notices::{has_queued_notices, tell, tell_once, tell_queued, tell_without_allocating};
    pub use crate::pages::{
        Pages, SharedPages, Slab, TrimHeapOnDrop, Zeroable, is_address_space_limited, page_bytes, prefetch,
    };
    #[cfg(target_os = "linux")]
    pub use crate::peer::peer_of;
    pub use crate::permissions::{SHARE, private_file, private_folder};
    pub use crate::pool::{Buffer, FULL_WORDS, MIN_WORDS, Stocker, Supplied, buffer_bytes};
    pub use crate::rank::LockRank;
    pub use crate::relatives::{Call, PortClaim, Post, Relatives};
    pub use crate::sandbox::is_under_gvisor;
    pub use crate::secret_keys::{KeyList, REDACT, REDACTED, is_secret};
    pub use crate::shared::{ReadGuard, Shared, WriteGuard};
    pub use crate::signals::{HostSignals, all_blocked, is_own_thread, with_host_signals, without_write_signals};
    pub use crate::thread_exit::UntilExit;
    pub use crate::thread_name::{learn_about_runtime, own_name};
    #[cfg(all(target_os = "linux", not(tracewright_portable)))]
    pub use crate::usage::clock_id;
    pub use crate::usage::{CpuClock, Usage, cpu_time, own_id, own_usage, process_usage, thread_ids, thread_name};
    pub use crate::waits::{off_the_clock, waits};
    pub use crate::wall_clock::wall_time;

    /// Spreading work over the cores.
    pub mod parallel {
        pub use crate::parallel::{join, map, pipeline, threads_for};
    }

    /// Sleeping while the host does.
    pub mod idle {
        pub use crate::idle::{
            listen, note_work, note_work_of_any_thread, notes, sleep_until_work, time_since_waking, wake_sleepers,
        };
    }

    /// File descriptors that the program cannot see or close.
    pub mod private_table {
        pub use crate::private_table::{is_in_use, run, take};
    }

    /// Environment variables, as people type them.
    pub mod variables {
        pub use crate::variables::{Refusal, is_on, list, number, parsed, setting, switch, text, value};
    }
}
