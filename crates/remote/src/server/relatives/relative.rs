//! The side of a process or library that does not hold the port.

use std::cell::LazyCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::Duration;

use prost::Message;
use tonic::Status;
use tracewright_process::internal::{Background, Call, StopRequest};
use tracewright_traceme::internal::mute_thread;

use super::{MOMENT, Order, Outcome, SharedService, TIME_TO_COLLECT, Task, receive};
use crate::server::CaptureService;
use crate::server::calls::{Ending, capture, encode};
use crate::server::plan::Plan;

const MAX_ORDER_BYTES: u64 = 128 << 10;
/// Longer than any capture with its delay.
const LONGEST_TASK: Duration = Duration::from_secs(30 * 60);

static LAST_ORDER: AtomicU64 = AtomicU64::new(0);

impl SharedService {
    /// Starts what the holder orders, and returns once a capture is under way. Each call gets a thread, since a snapshot
    /// may be asked for during a capture.
    pub fn answer(&self, call: Call) {
        let (service, (under_way, is_under_way)) = (self.for_port(), mpsc::channel());
        let work = move |_: &StopRequest| answer(&call, &service, &under_way);
        drop(Background::spawn("capture", work).map(Background::detached));
        let _ = is_under_way.recv_timeout(MOMENT);
    }
}

fn answer(call: &Call, service: &CaptureService, under_way: &mpsc::Sender<()>) -> Option<()> {
    mute_thread();
    let Order { task, request, id } = receive(call, MAX_ORDER_BYTES, TIME_TO_COLLECT)?;
    let share = LazyCell::new(|| receive::<u64>(call, MAX_ORDER_BYTES, LONGEST_TASK));
    let wait = |limit: Duration| {
        if !limit.is_zero() {
            let _ = under_way.send(());
        }
        call.has_news_within(limit).then(|| if share.is_some() { Ending::Early } else { Ending::HungUp })
    };
    let (configure, rings) = (&*service.configure, &service.rings);
    let space = match Task::try_from(task) {
        _ if LAST_ORDER.swap(id, Relaxed) == id => Ok(None),
        Ok(Task::Capture) => Plan::of(&request).and_then(|plan| capture(plan, configure, wait)).map(Some),
        Ok(Task::Snapshot) => rings.snapshot().map(Some),
        Ok(Task::StartRing) => rings.start(&request, configure).map(|()| None),
        Ok(Task::StopRing) => rings.stop().map(|()| None),
        Err(_) => Err(Status::unimplemented("its release cannot do that")),
    };
    let _ = under_way.send(());
    let share = (*share)?;
    let outcome = match space.and_then(|space| space.map(|space| encode(space, None, share)).transpose()) {
        Ok(file) => Outcome { file, refusal: None },
        Err(status) => Outcome { file: None, refusal: Some(status.message().into()) },
    };
    call.send(&outcome.encode_to_vec(), 2 * TIME_TO_COLLECT).ok()
}
