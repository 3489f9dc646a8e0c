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

mod builder;
mod cpu_times;
mod device;
mod error;
mod flight;
mod lockstep;
mod profile;
mod program;
mod rank;
mod recorded;
mod recovered;
mod report;
mod samplers;
mod save;
mod session;
mod whole_run;
mod window;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use tracewright_ring_file::internal::{PROCESSES_FOLDER, replace_links_of_dead_rings};

    pub use crate::builder::{flight_recorder_like, session_in_family, with_open_spans};
    pub use crate::device::cuda::{CUDA, cuda_of_environment};
    pub use crate::flight::{
        Ending, WholeRunInFile, end_flight, has_ring_file, is_ring_running, keeping_whole_run, recorder_in_family,
        snapshot_of_running_ring, with_file_in_log_dir,
    };
    pub use crate::profile::into_space;
    pub use crate::program::{Description, LABELS, RECORD_COMMAND_LINE, wrong_description};
    pub use crate::rank::{JOB, RANK};
    pub use crate::recovered::Recovered;
    pub use crate::report::{save_and_tell, save_quietly};
    pub use crate::samplers::{SAMPLE_HZ, sample_hz_of_environment};
    pub use crate::save::folder::{anchored, check_writable, local_path};
    pub use crate::save::progress::cpu_time_of_saver;
    pub use crate::window::{StandIn, capture_steps_beside};

    /// How a program takes turns with another.
    pub mod lockstep {
        pub use crate::lockstep::*;
    }
}

pub use builder::SessionBuilder;
pub use device::{DeviceTimeline, Launch};
pub use error::SessionError;
pub use flight::{FlightRecorder, FlightRecorderBuilder, TriggerHandle, Triggers};
pub use profile::Profile;
pub use program::set_label;
pub use rank::set_rank;
pub use save::{SaveError, save_run};
pub use session::Session;
pub use window::StepWindow;
