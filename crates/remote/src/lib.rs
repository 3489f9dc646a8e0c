//! Captures a running program from outside, by XProf's gRPC protocol.
//!
//! A [`CaptureService`] answers XProf's Capture Profile button, `python -m jax.collect_profile` and
//! `tracewright capture`. It also hands out snapshots of a flight recorder, to XProf and to `tracewright snapshot`.
//! A [`Capture`] is the client behind `tracewright capture`, for our servers and for JAX's. Each runs on a
//! thread of its own, so it works whether or not the program has an async runtime.
//!
//! ```
//! use std::time::Duration;
//! use tracewright_remote::{Capture, CaptureService};
//!
//! let listener = CaptureService::new().listen(0)?; // usually 9012
//!
//! let mut profiles = Capture::lasting(Duration::from_millis(50)).run(&[listener.address().to_string()]);
//! let profile = profiles.remove(0)?;
//! # assert!(profile.started().is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The protocol has neither authentication nor encryption. On Linux, a service on loopback serves only the
//! program's own user and root. At any other address, whoever can reach the port can read every span's arguments, and
//! make the program pay for a capture. The service writes no file.

mod client;
#[allow(clippy::all)]
#[rustfmt::skip]
mod proto;
mod server;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::client::snapshots;
}

pub use client::{Capture, CaptureError};
pub use server::CaptureService;
pub use tracewright_process::Listener;

/// The entry of `tool_data` that XProf's client saves as the profile.
const PROFILE_ENTRY: &str = "xplane.pb";
