//! XProf's calls for continuous profiling, which a flight recorder answers.
//!
//! XProf's client starts continuous profiling, takes snapshots, and stops it. A program that has a flight recorder of
//! its own is profiling continuously already, so there the start and the stop succeed and change nothing.

use std::sync::Mutex;

use tonic::Status;
use tracewright_process::internal::{locked, with_host_signals};
use tracewright_session::FlightRecorder;
use tracewright_session::internal::{flight_recorder_like, into_space, is_ring_running, snapshot_of_running_ring};
use tracewright_xplane::Space;

use super::Configure;
use super::plan::{host_name_for, options_of_ring};
use crate::proto::ProfileRequest;

/// Each method may block.
#[derive(Default)]
pub(super) struct Rings {
    started_by_a_call: Mutex<Option<FlightRecorder>>,
    /// What the last start asked its snapshots' host to be called.
    host_name: Mutex<Option<String>>,
}

impl Rings {
    pub(super) fn start(&self, request: &ProfileRequest, configure: &Configure) -> Result<(), Status> {
        let mut started = locked(&self.started_by_a_call);
        if started.is_some() {
            return Err(Status::already_exists("continuous profiling has been started already; stop it first"));
        }
        if !is_ring_running() {
            let options = with_host_signals(|| configure(options_of_ring(request)));
            *started =
                Some(flight_recorder_like(&options).start().map_err(|error| Status::internal(error.to_string()))?);
        }
        *locked(&self.host_name) = host_name_for(request);
        Ok(())
    }

    pub(super) fn host_name(&self) -> Option<String> {
        locked(&self.host_name).clone()
    }

    pub(super) fn stop(&self) -> Result<(), Status> {
        let stopped = locked(&self.started_by_a_call).take();
        *locked(&self.host_name) = None;
        if stopped.is_some() || is_ring_running() { Ok(()) } else { Err(no_ring()) }
    }

    pub(super) fn snapshot(&self) -> Result<Space, Status> {
        snapshot_of_running_ring().map(into_space).ok_or_else(no_ring)
    }
}

fn no_ring() -> Status {
    Status::not_found(
        "it has no flight recorder running; start the program with TRACEWRIGHT_RING or TRACEWRIGHT_SLOW, or capture \
         the next seconds with `tracewright capture`",
    )
}
