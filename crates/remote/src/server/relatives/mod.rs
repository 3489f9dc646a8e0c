//! One profile for all the processes and libraries of a program.
//!
//! The one that holds the port calls each relative, and sends an [`Order`]. When its own part is done it sends the number
//! of bytes that the relative's profile may take, and gets an [`Outcome`]. These are protobuf, since the libraries of one
//! program may be of different releases.

mod holder;
mod relative;

use std::sync::Arc;
use std::time::Duration;

use prost::{Enumeration, Message};
use tracewright_process::internal::{Call, Relatives};

pub(super) use self::holder::Delegated;
use super::CaptureService;
use crate::proto::ProfileRequest;

/// For the relatives to collect their profiles, which they do side by side. The client waits for a minute.
const TIME_TO_COLLECT: Duration = Duration::from_secs(30);
/// For a short message, or for a relative's session to start.
const MOMENT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub(super) enum Task {
    Capture = 0,
    StartRing = 1,
    StopRing = 2,
    Snapshot = 3,
}

#[derive(Message)]
struct Order {
    #[prost(enumeration = "Task", tag = "1")]
    task: i32,
    #[prost(message, required, tag = "2")]
    request: ProfileRequest,
    /// A relative that starts just as a capture does may get its order twice, and knows that by this. It is never 0.
    #[prost(uint64, tag = "3")]
    id: u64,
}

#[derive(Message)]
struct Outcome {
    #[prost(bytes, optional, tag = "1")]
    file: Option<Vec<u8>>,
    #[prost(string, optional, tag = "2")]
    refusal: Option<String>,
}

/// A service that is either served on a port, or behind the relative that holds that port.
#[derive(Debug)]
pub struct SharedService(CaptureService);

impl SharedService {
    /// The requests that come to its port are passed on to `relatives`.
    pub fn new(service: CaptureService, relatives: Relatives) -> Self {
        Self(CaptureService { relatives: Some(relatives), ..service })
    }

    /// The service to listen with.
    pub fn for_port(&self) -> CaptureService {
        let CaptureService { configure, rings, relatives } = &self.0;
        CaptureService { configure: Arc::clone(configure), rings: Arc::clone(rings), relatives: relatives.clone() }
    }
}

fn receive<M: Message + Default>(call: &Call, max_bytes: u64, patience: Duration) -> Option<M> {
    M::decode(&*call.receive(max_bytes, patience).ok()?).ok()
}
