//! The calls that the service answers. `Profile` runs a capture, `Terminate` ends one early, and the others are about
//! a [flight recorder](super::rings).

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tonic::{Request, Response, Status};
use tracewright_process::internal::{HostSignals, locked, with_host_signals};
use tracewright_session::SessionError;
use tracewright_session::internal::into_space;
use tracewright_xplane::Space;

use super::plan::{Plan, host_name_for};
use super::relatives::{Delegated, Task};
use super::{CaptureService, Configure};
use crate::PROFILE_ENTRY;
use crate::proto::profiler_service_server::ProfilerService;
use crate::proto::{
    ContinuousProfilingResponse, GetSnapshotRequest, ProfileRequest, ProfileResponse, ProfileToolData,
    StopContinuousProfilingRequest, StopContinuousProfilingResponse, TerminateRequest, TerminateResponse,
};

/// XProf retries at once, so a capture whose client has just hung up gets this long to clear away.
const TURN_WAIT: Duration = Duration::from_millis(250);
const ENDING: &str = "the program is ending";

/// What all connections share.
pub(super) struct Desk {
    service: CaptureService,
    turn: Arc<Semaphore>,
    /// Calls about the flight recorder wait for each other, so that only one snapshot is being encoded at a time.
    ring_turn: Arc<Semaphore>,
    /// The latest capture's id, and the way to end it.
    latest: Mutex<Option<(String, mpsc::Sender<Ending>)>>,
    last_capturer: AtomicU64,
    is_closed: watch::Sender<bool>,
}

#[derive(PartialEq, Eq)]
pub(super) enum Ending {
    Early,
    HungUp,
}

impl Desk {
    pub(super) fn new(service: CaptureService) -> Self {
        Self {
            service,
            turn: Arc::new(Semaphore::new(1)),
            ring_turn: Arc::new(Semaphore::new(1)),
            latest: Mutex::default(),
            last_capturer: AtomicU64::default(),
            is_closed: watch::Sender::default(),
        }
    }

    /// The connection that has the running capture, or may still be getting the last one's reply.
    pub(super) fn last_capturer(&self) -> u64 {
        self.last_capturer.load(Relaxed)
    }

    pub(super) fn close(&self) {
        self.is_closed.send_replace(true);
        self.turn.close();
        self.ring_turn.close();
        self.end_early(|_| true);
    }

    pub(super) async fn closed(&self) {
        let _ = self.is_closed.subscribe().wait_for(|&is_closed| is_closed).await;
    }

    fn end_early(&self, is_meant: impl FnOnce(&str) -> bool) {
        if let Some((_, end)) = self.latest().as_ref().filter(|(id, _)| is_meant(id)) {
            let _ = end.send(Ending::Early);
        }
    }

    fn latest(&self) -> MutexGuard<'_, Option<(String, mpsc::Sender<Ending>)>> {
        locked(&self.latest)
    }

    fn is_ending(&self) -> bool {
        *self.is_closed.borrow()
    }

    fn delegate(&self, task: Task, request: ProfileRequest) -> Delegated {
        Delegated::to(self.service.relatives.as_ref(), task, request)
    }

    async fn with_rings<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let turn = Arc::clone(&self.ring_turn).acquire_owned().await.map_err(|_| Status::unavailable(ENDING))?;
        let desk = Arc::clone(self);
        blocking(turn, move || work(&desk)).await
    }

    async fn take_turn(&self) -> Result<OwnedSemaphorePermit, Status> {
        match timeout(TURN_WAIT, Arc::clone(&self.turn).acquire_owned()).await {
            Ok(turn) => turn.map_err(|_| Status::unavailable(ENDING)),
            Err(_) => Err(Status::internal("another capture is running in this process; try again when it has ended")),
        }
    }
}

/// The service as one connection has it.
pub(super) struct Caller {
    pub(super) desk: Arc<Desk>,
    pub(super) connection: u64,
}

/// A call whose client hangs up is dropped, and this with it.
struct HangUp(mpsc::Sender<Ending>);

impl Drop for HangUp {
    fn drop(&mut self) {
        let _ = self.0.send(Ending::HungUp);
    }
}

#[tonic::async_trait]
impl ProfilerService for Caller {
    async fn profile(&self, request: Request<ProfileRequest>) -> Result<Response<ProfileResponse>, Status> {
        let request = request.into_inner();
        let (plan, host_name) = (Plan::of(&request)?, host_name_for(&request));
        let turn = self.desk.take_turn().await?;
        let (end, ending) = mpsc::channel();
        let _hang_up = HangUp(end.clone());
        *self.desk.latest() = Some((request.session_id.clone(), end));
        self.desk.last_capturer.store(self.connection, Relaxed);

        let (desk, emits_xspace) = (Arc::clone(&self.desk), request.emit_xspace);
        let work = move || {
            let delegated = desk.delegate(Task::Capture, request);
            let own = capture(plan, &*desk.service.configure, |limit| ending.recv_timeout(limit).ok())?;
            encode(delegated.join_with(own, || desk.is_ending())?, host_name, Space::MAX_FILE_BYTES)
        };
        let file = blocking(turn, work).await?;
        Ok(Response::new(if emits_xspace {
            ProfileResponse { xspace: file, ..ProfileResponse::default() }
        } else {
            let tool_data = vec![ProfileToolData { name: PROFILE_ENTRY.into(), data: file }];
            ProfileResponse { tool_data, ..ProfileResponse::default() }
        }))
    }

    async fn terminate(&self, request: Request<TerminateRequest>) -> Result<Response<TerminateResponse>, Status> {
        self.desk.end_early(|id| id == request.get_ref().session_id);
        Ok(Response::new(TerminateResponse {}))
    }

    async fn start_continuous_profiling(
        &self,
        request: Request<ProfileRequest>,
    ) -> Result<Response<ContinuousProfilingResponse>, Status> {
        let start = |desk: &Desk| {
            desk.service.rings.start(request.get_ref(), &*desk.service.configure)?;
            // A relative that has started none says so when it is asked for a snapshot.
            desk.delegate(Task::StartRing, request.into_inner()).finish(|| desk.is_ending());
            Ok(())
        };
        self.desk.with_rings(start).await?;
        Ok(Response::new(ContinuousProfilingResponse {}))
    }

    async fn stop_continuous_profiling(
        &self,
        _: Request<StopContinuousProfilingRequest>,
    ) -> Result<Response<StopContinuousProfilingResponse>, Status> {
        let stop = |desk: &Desk| {
            desk.delegate(Task::StopRing, ProfileRequest::default()).finish(|| desk.is_ending());
            desk.service.rings.stop()
        };
        self.desk.with_rings(stop).await?;
        Ok(Response::new(StopContinuousProfilingResponse {}))
    }

    async fn get_snapshot(&self, _: Request<GetSnapshotRequest>) -> Result<Response<ProfileResponse>, Status> {
        let snapshot = |desk: &Desk| {
            let delegated = desk.delegate(Task::Snapshot, ProfileRequest::default());
            let joined = delegated.join_with(desk.service.rings.snapshot()?, || desk.is_ending())?;
            encode(joined, desk.service.rings.host_name(), Space::MAX_FILE_BYTES)
        };
        let xspace = self.desk.with_rings(snapshot).await?;
        Ok(Response::new(ProfileResponse { xspace, ..ProfileResponse::default() }))
    }
}

/// Runs `work` on a thread that may block, as the program's profilers may. It keeps `turn` even if its client hangs up.
async fn blocking<T: Send + 'static>(
    turn: OwnedSemaphorePermit,
    work: impl FnOnce() -> Result<T, Status> + Send + 'static,
) -> Result<T, Status> {
    let host_signals = HostSignals::current();
    let outcome = spawn_blocking(move || {
        let _turn = turn;
        host_signals.remember();
        work()
    });
    outcome.await.map_err(|panic| Status::internal(panic.to_string()))?
}

/// `wait` sleeps for a time, unless the capture is ended before.
pub(super) fn capture(
    plan: Plan,
    configure: &Configure,
    wait: impl Fn(Duration) -> Option<Ending>,
) -> Result<Space, Status> {
    if wait(plan.delay).is_some() {
        return Err(Status::cancelled("the capture was ended before its start time"));
    }
    let refusal = |error| match error {
        SessionError::AlreadyRunning => Status::internal(
            "the program is running a session of its own, or waiting for a window of steps; try again when that has ended",
        ),
        other => Status::internal(other.to_string()),
    };
    let session = with_host_signals(|| configure(plan.session)).start().map_err(refusal)?;
    if wait(plan.duration) == Some(Ending::HungUp) {
        return Err(Status::cancelled("the client hung up"));
    }
    session.stop().map(into_space).map_err(refusal)
}

pub(super) fn encode(mut space: Space, host_name: Option<String>, max_bytes: u64) -> Result<Vec<u8>, Status> {
    host_name.into_iter().for_each(|name| space.set_host_name(name));
    space.drop_shortest_events(max_bytes);
    let mut file = Vec::with_capacity(space.encoded_len() as usize);
    space.write_to(&mut file)?;
    Ok(file)
}
