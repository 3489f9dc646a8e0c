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
//!
//! # The protocol
//!
//! - The service has the calls `Profile` and `Terminate`, and those for snapshots below. `Monitor` answers
//!   `UNIMPLEMENTED`.
//! - A capture honours a request's host and device levels, filter mask, start time and duration. It takes
//!   `override_hostname` as the profile's host name, and ignores the other fields. A start time that has passed means
//!   now.
//! - A capture is a session, so it is refused while another session runs. XProf then shows only a general error, while
//!   `tracewright capture` shows the reason.
//! - A client that hangs up ends its capture. If the program ends first, the client has 5 seconds to take what was
//!   recorded.
//! - An idle program gives a profile that says why it is empty.
//!
//! XProf's own client, `xprof.api.continuous_profiling_snapshot`, makes the same calls:
//!
//! | call | if the program has a flight recorder | otherwise |
//! |---|---|---|
//! | `start_continuous_profiling` | Succeeds, and changes nothing. | Starts one, with the levels and mask that a capture would have. That client always sends a host level of 0, which counts as the default here. A second start is `ALREADY_EXISTS`. |
//! | `get_snapshot` | What the ring holds. Unlike JAX's, it does not empty the ring, so two snapshots overlap. | The same after a start, or else `NOT_FOUND` |
//! | `stop_continuous_profiling` | Succeeds, and the recorder goes on. | Stops the one that was started, or else `NOT_FOUND` |

mod client;
#[allow(clippy::all)]
#[rustfmt::skip]
mod proto;
mod server;

/// The interface for Tracewright's other crates. It is not public API, and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::client::snapshots;
    pub use crate::server::relatives::SharedService;
}

pub use client::{Capture, CaptureError};
pub use server::CaptureService;
pub use tracewright_process::Listener;

/// The entry of `tool_data` that XProf's client saves as the profile.
const PROFILE_ENTRY: &str = "xplane.pb";
