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
//! [added](SessionBuilder::profiler) or registered.

mod device;
mod host;
mod profile;
mod save;
mod session;
mod thread_cpu;

pub use device::{DeviceTimeline, Launch};
pub use profile::Profile;
pub use save::{SaveError, save_run};
pub use session::{Session, SessionBuilder, SessionError};
