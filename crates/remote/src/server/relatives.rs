//! One profile for all the processes and libraries of a program. The one that holds the port passes each request on, and
//! joins what comes back.

use std::iter;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use prost::{Enumeration, Message};
use tonic::Status;
use tracewright_process::internal::{Background, Call, Relatives, StopRequest};
use tracewright_traceme::internal::mute_thread;
use tracewright_xplane::Space;
use tracewright_xplane::internal::{add_warning, join_own};

use super::calls::{Ending, capture, encode};
use super::plan::Plan;
use super::rings::Rings;
use super::{CaptureService, Configure};
use crate::proto::ProfileRequest;

/// The holder has the profiles of all its relatives in memory, so they share this. Their shortest events make way.
const MAX_BYTES_OF_ALL: u64 = 256 << 20;
/// For the relatives to collect their profiles, which they do side by side. The client waits for a minute.
const TIME_FOR_ALL: Duration = Duration::from_secs(30);
const LEAST_TIME: Duration = Duration::from_secs(1);
const MAX_ORDER_BYTES: u64 = 128 << 10;
/// Longer than any capture with its delay.
const LONGEST_TASK: Duration = Duration::from_secs(30 * 60);
/// The end of a capture waits for the end of one such wait.
const WAIT_FOR_A_NEWCOMER: Duration = Duration::from_millis(50);
/// Each takes a descriptor of the program's until the capture ends, even if it has ended itself.
const MAX_NEWCOMERS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub(super) enum Task {
    Capture = 0,
    StartRing = 1,
    StopRing = 2,
    Snapshot = 3,
}

/// These are protobuf, since the libraries of one program may be of different releases.
#[derive(Message)]
struct Order {
    #[prost(enumeration = "Task", tag = "1")]
    task: i32,
    #[prost(message, required, tag = "2")]
    request: ProfileRequest,
}

#[derive(Message)]
struct Outcome {
    #[prost(bytes, tag = "1")]
    file: Vec<u8>,
    #[prost(string, optional, tag = "2")]
    refusal: Option<String>,
}

/// A task that the relatives are doing. Each gets an order, and at the task's end the bytes that its profile may take.
/// Dropping this ends their captures.
pub(super) struct Delegated {
    calls: Vec<Call>,
    /// Gives the order to the relatives that start during a capture, as an idle worker does at its first span.
    newcomers: Option<Background<Vec<Call>>>,
}

impl Delegated {
    pub(super) fn to(relatives: Option<&Relatives>, task: Task, request: ProfileRequest) -> Self {
        let order = Order { task: task.into(), request }.encode_to_vec();
        // A relative that misses its order sends no outcome, which is reported then.
        let give_order = move |call: &Call| drop(call.send(&order, LEAST_TIME));
        let post = relatives.filter(|_| task == Task::Capture).and_then(Relatives::post_for_newcomers);
        let calls = relatives.into_iter().flat_map(Relatives::calls).inspect(&give_order).collect();
        let newcomers = post.and_then(|mut post| {
            let admit = move |stop: &StopRequest| {
                let waits = iter::from_fn(|| (!stop.is_made()).then(|| post.next_call(WAIT_FOR_A_NEWCOMER)));
                waits.flatten().inspect(give_order).take(MAX_NEWCOMERS).collect()
            };
            Background::spawn("capture", admit).ok()
        });
        Self { calls, newcomers }
    }

    /// Ends the task, and waits for each relative's process id with its file, or with the reason why there is none.
    pub(super) fn outcomes(mut self) -> impl Iterator<Item = (u32, Result<Vec<u8>, String>)> {
        self.calls.extend(self.newcomers.and_then(|mut thread| thread.stop()).into_iter().flatten());
        let share = (MAX_BYTES_OF_ALL / self.calls.len().max(1) as u64).encode_to_vec();
        self.calls.iter().for_each(|call| drop(call.send(&share, LEAST_TIME)));
        let began = Instant::now();
        self.calls.into_iter().map(move |call| {
            let patience = TIME_FOR_ALL.saturating_sub(began.elapsed()).max(LEAST_TIME);
            let outcome = match receive(&call, 2 * MAX_BYTES_OF_ALL, patience) {
                Some(Outcome { file, refusal }) => refusal.map_or(Ok(file), Err),
                None => Err("it ended meanwhile, or did not answer".into()),
            };
            (call.process(), outcome)
        })
    }

    /// A relative that gives no profile gets a warning.
    pub(super) fn join_with(self, own: Space) -> Result<Space, Status> {
        let (mut spaces, mut warnings) = (vec![own], Vec::new());
        for (process, outcome) in self.outcomes() {
            match outcome.and_then(|file| Space::decode(file).map_err(|error| error.to_string())) {
                Ok(space) => spaces.push(space),
                Err(reason) => {
                    warnings.push(format!("Process {process} of the program is not in this profile: {reason}."))
                }
            }
        }
        let mut joined = join_own(spaces).map_err(|error| Status::internal(error.to_string()))?;
        warnings.into_iter().for_each(|warning| add_warning(&mut joined, warning));
        Ok(joined)
    }
}

/// Has the service pass each request on to these.
pub fn share(service: CaptureService, relatives: Relatives) -> CaptureService {
    CaptureService { relatives: Some(relatives), ..service }
}

/// Gives a function that starts what the holder of the port orders, and returns once a capture is under way. Each call
/// gets a thread, since a snapshot may be asked for during a capture.
pub fn answerer(service: CaptureService) -> impl Fn(Call) + Send {
    let rings = Arc::new(Rings::default());
    move |call| {
        let (configure, rings) = (Arc::clone(&service.configure), Arc::clone(&rings));
        let (under_way, is_under_way) = mpsc::channel();
        let work = move |_: &StopRequest| answer(&call, &*configure, &rings, &under_way);
        drop(Background::spawn("capture", work).map(Background::detached));
        let _ = is_under_way.recv_timeout(LEAST_TIME);
    }
}

fn answer(call: &Call, configure: &Configure, rings: &Rings, under_way: &mpsc::Sender<()>) -> Option<()> {
    mute_thread();
    let Order { task, request } = receive(call, MAX_ORDER_BYTES, TIME_FOR_ALL)?;
    let wait = |limit: Duration| {
        if !limit.is_zero() {
            let _ = under_way.send(());
        }
        call.has_news_within(limit).then_some(Ending::Early)
    };
    let space = match Task::try_from(task) {
        Ok(Task::Capture) => Plan::of(&request).and_then(|plan| capture(plan, configure, wait)).map(Some),
        Ok(Task::Snapshot) => rings.snapshot().map(Some),
        Ok(Task::StartRing) => rings.start(&request, configure).map(|()| None),
        Ok(Task::StopRing) => rings.stop().map(|()| None),
        Err(_) => Err(Status::unimplemented("its release cannot do that")),
    };
    let share = receive(call, MAX_ORDER_BYTES, LONGEST_TASK)?;
    let outcome = match space.and_then(|space| space.map(|space| encode(space, None, share)).transpose()) {
        Ok(file) => Outcome { file: file.unwrap_or_default(), refusal: None },
        Err(status) => Outcome { file: Vec::new(), refusal: Some(status.message().into()) },
    };
    call.send(&outcome.encode_to_vec(), 2 * TIME_FOR_ALL).ok()
}

fn receive<M: Message + Default>(call: &Call, max_bytes: u64, patience: Duration) -> Option<M> {
    M::decode(&*call.receive(max_bytes, patience).ok()?).ok()
}
