//! The conversation with one host.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Response, Status};
use tracewright_xplane::Space;

use super::CaptureError;
use crate::PROFILE_ENTRY;
use crate::proto::profiler_service_client::ProfilerServiceClient;
use crate::proto::{GetSnapshotRequest, ProfileRequest, ProfileResponse, TerminateRequest};

const ANSWER_TIME: Duration = Duration::from_secs(3);
/// For collecting and sending a profile. A longer capture gets its own length again, as from XProf.
const REPLY_TIME: Duration = Duration::from_secs(60);
/// Once its capture is over, a host that answers no call for this long is not waited for.
const FROZEN_TIME: Duration = Duration::from_secs(10);
/// Between looks at the flag that ends a capture early.
const POLL: Duration = Duration::from_millis(50);

pub(super) struct Host {
    name: String,
    client: ProfilerServiceClient<Channel>,
}

impl Host {
    pub(super) async fn reach(address: String) -> Result<Self, CaptureError> {
        let name = host_and_port(&address).ok_or(CaptureError::BadAddress)?;
        let endpoint = Endpoint::from_shared(format!("http://{name}")).map_err(|_| CaptureError::BadAddress)?;
        let greet = async {
            let channel = endpoint.connect().await.map_err(|error| CaptureError::unreachable(&error))?;
            let mut client =
                ProfilerServiceClient::new(channel).max_decoding_message_size(Space::MAX_READ_BYTES as usize);
            match client.terminate(probe()).await {
                Err(status) if status.source().is_some() => Err(CaptureError::unreachable(&status)),
                _ => Ok(client),
            }
        };
        let silence = |_| CaptureError::Unreachable(format!("it was silent for {ANSWER_TIME:?}"));
        Ok(Self { name, client: timeout(ANSWER_TIME, greet).await.map_err(silence)?? })
    }

    /// `expected` is the time from now to the capture's end.
    pub(super) async fn capture(
        self,
        request: ProfileRequest,
        expected: Duration,
        is_ending: &AtomicBool,
    ) -> Result<Space, CaptureError> {
        let ending = TerminateRequest { session_id: request.session_id.clone() };
        let grace = REPLY_TIME.max(Duration::from_millis(request.duration_ms));
        let mut client = self.client.clone();
        self.wait_for(client.profile(request), expected, grace, || is_ending.load(Relaxed).then(|| ending.clone()))
            .await
    }

    pub(super) async fn snapshot(self) -> Result<Space, CaptureError> {
        let mut client = self.client.clone();
        let call = async {
            client.get_snapshot(GetSnapshotRequest {}).await.map_err(|status| match status.code() {
                Code::Unimplemented => Status::unimplemented("its release has no snapshots; use `tracewright capture`"),
                _ => status,
            })
        };
        self.wait_for(call, Duration::ZERO, REPLY_TIME, || None).await
    }

    /// The reply is due after `expected`, and may take `grace` longer. `early_ending` gives a call that hastens it.
    async fn wait_for(
        mut self,
        reply: impl Future<Output = Result<Response<ProfileResponse>, Status>>,
        expected: Duration,
        grace: Duration,
        early_ending: impl Fn() -> Option<TerminateRequest>,
    ) -> Result<Space, CaptureError> {
        let began = Instant::now();
        // Again and again, since the first could overtake the request, and the host may freeze at any time.
        let until_silent = async {
            loop {
                sleep(POLL).await;
                if let Some(call) = early_ending().or_else(|| (began.elapsed() > expected).then(probe))
                    && timeout(FROZEN_TIME, self.client.terminate(call)).await.is_err()
                {
                    break;
                }
            }
        };
        let reply = tokio::select! {
            reply = timeout(expected.saturating_add(grace), reply) => reply,
            () = until_silent => return Err(CaptureError::Lost(format!("the host was silent for {FROZEN_TIME:?}"))),
        };
        let reply = reply.map_err(|_| CaptureError::TimedOut(grace))?;
        let reply = reply.map_err(|status| CaptureError::of_call(&status))?.into_inner();

        let entry = reply.tool_data.into_iter().find(|entry| entry.name == PROFILE_ENTRY);
        let file = entry.map_or(reply.xspace, |entry| entry.data);
        if file.is_empty() {
            return Err(CaptureError::Empty);
        }
        let mut space = Space::decode(file).map_err(CaptureError::Damaged)?;
        space.set_host_name(self.name);
        Ok(space)
    }
}

/// The kernel keeps connections even for a frozen process, so it takes a call to know. Ending a capture
/// that nobody has is harmless.
fn probe() -> TerminateRequest {
    TerminateRequest { session_id: "tracewright_probe".into() }
}

/// XProf's dialog takes `grpc://` in front, and JAX's command a port alone.
fn host_and_port(address: &str) -> Option<String> {
    let address = ["grpc://", "http://"].iter().find_map(|scheme| address.strip_prefix(scheme)).unwrap_or(address);
    let (host, port) = address.trim_end_matches('/').rsplit_once(':').unwrap_or(("127.0.0.1", address));
    let is_host =
        !host.is_empty() && !host.contains(['/', '@', '?', '#']) && (host.starts_with('[') || !host.contains(':'));
    port.parse::<u16>().ok().filter(|_| is_host).map(|port| format!("{host}:{port}"))
}
