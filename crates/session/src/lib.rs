//! Captures a profile, and saves it where XProf looks for it.
//!
//! ```
//! use tracewright_session::Session;
//! use tracewright_traceme::trace_me;
//!
//! let session = Session::start()?;
//! drop(trace_me!("matmul", m = 512));
//! let profile = session.stop()?;
//!
//! println!("{}", profile.summary());
//! # let logs = tempfile::tempdir()?;
//! let file = profile.save(&logs)?; // then: xprof --logdir <logs>
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A session holds the host's spans, the work reported to any
//! [`DeviceTimeline`], and the data of any other profiler that is
//! [added](SessionBuilder::profiler) or registered. A [`StepWindow`] is a session that counts
//! steps, and a [`FlightRecorder`] records for ever and keeps the recent past.

mod background;
mod builder;
mod device;
mod error;
mod flight;
mod host;
mod profile;
mod report;
mod save;
mod session;
mod thread_cpu;
mod window;

/// What `init` and the command share with this crate. None of it is public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::flight::save_last_snapshot;
    pub use crate::report::{save_and_tell, tell};
    pub use crate::save::{anchored, check_writable};
}

pub use builder::SessionBuilder;
pub use device::{DeviceTimeline, Launch};
pub use error::SessionError;
pub use flight::{FlightRecorder, FlightRecorderBuilder, Triggers};
pub use profile::Profile;
pub use save::{SaveError, save_run};
pub use session::Session;
pub use window::StepWindow;
