//! The side of the one that holds the port.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use prost::Message;
use tonic::Status;
use tracewright_process::internal::{Background, Call, Relatives, StopRequest};
use tracewright_xplane::Space;
use tracewright_xplane::internal::{add_warning, join_own};

use super::{MOMENT, Order, Outcome, TIME_TO_COLLECT, Task, receive};
use crate::proto::ProfileRequest;

/// The holder has the profiles of all its relatives in memory, so they share this. Their shortest events make way.
const MAX_BYTES_OF_ALL: u64 = 256 << 20;
/// Each wait is cut into these, so that it can be given up.
const SHORT_WAIT: Duration = Duration::from_millis(50);

/// A task that the relatives are doing. Dropping this ends their captures.
pub(in crate::server) enum Delegated {
    Ordered(Calls),
    /// A thread gives the order to the relatives that start during a capture, as an idle worker does at its first span.
    Admitting(Background<Calls>),
}

#[derive(Default)]
pub(in crate::server) struct Calls {
    order: Vec<u8>,
    open: Vec<Call>,
    unreached: usize,
    /// Those that ended or were silent after they had their order.
    lost: usize,
}

impl Calls {
    fn add(&mut self, call: Option<Call>) {
        // A relative sends nothing until it is asked, so one that has news has ended.
        self.lost += self.open.extract_if(.., |call| call.has_news_within(Duration::ZERO)).count();
        match call.filter(|call| self.open.len() < Call::max_at_once() && call.send(&self.order, MOMENT).is_ok()) {
            Some(call) => self.open.push(call),
            None => self.unreached += 1,
        }
    }
}

impl Delegated {
    pub(in crate::server) fn to(relatives: Option<&Relatives>, task: Task, request: ProfileRequest) -> Self {
        let order = Order { task: task.into(), request, id: RandomState::new().hash_one(()) | 1 }.encode_to_vec();
        let post = relatives.filter(|_| task == Task::Capture).and_then(Relatives::post_for_newcomers);
        let mut calls = Calls { order, ..Calls::default() };
        relatives.into_iter().flat_map(Relatives::calls).for_each(|call| calls.add(call));
        let Some(mut post) = post else { return Self::Ordered(calls) };
        let unreached = calls.unreached + calls.open.len();
        let admit = move |stop: &StopRequest| {
            while !stop.is_made() {
                if let Some(call) = post.next_call(SHORT_WAIT) {
                    calls.add(Some(call));
                }
            }
            calls
        };
        Background::spawn("capture", admit)
            .map_or(Self::Ordered(Calls { unreached, ..Calls::default() }), Self::Admitting)
    }

    /// Ends the task, and returns the relatives' profiles with a warning for what is missing. A program that
    /// `is_ending` waits only a moment for them.
    pub(in crate::server) fn finish(self, is_ending: impl Fn() -> bool) -> (Vec<Space>, Vec<String>) {
        let Calls { open, unreached, mut lost, .. } = match self {
            Self::Ordered(calls) => calls,
            Self::Admitting(mut thread) => thread.stop().unwrap_or_default(),
        };
        let share = (MAX_BYTES_OF_ALL / open.len().max(1) as u64).encode_to_vec();
        open.iter().for_each(|call| drop(call.send(&share, MOMENT)));
        let (mut deadline, mut spaces, mut warnings) = (Instant::now() + TIME_TO_COLLECT, Vec::new(), Vec::new());
        for call in open {
            while Instant::now() < deadline && !call.has_news_within(SHORT_WAIT) {
                if is_ending() {
                    deadline = deadline.min(Instant::now() + MOMENT);
                }
            }
            let outcome = call.has_news_within(Duration::ZERO).then(|| receive(&call, 2 * MAX_BYTES_OF_ALL, MOMENT));
            let Some(Outcome { file, mut refusal }) = outcome.flatten() else {
                lost += 1;
                continue;
            };
            match file.map(Space::decode).transpose() {
                Ok(space) => spaces.extend(space),
                Err(error) => refusal = Some(error.to_string()),
            }
            warnings
                .extend(refusal.map(|reason| format!("Process {} is not in this profile: {reason}.", call.process())));
        }
        let missing = [
            (lost, "ended during the recording or did not answer"),
            (unreached, "could not be reached, perhaps for the limit on open files"),
        ];
        let say =
            |(count, why)| format!("This profile lacks {count} of the program's workers and libraries, which {why}.");
        warnings.extend(missing.into_iter().filter(|&(count, _)| count > 0).map(say));
        (spaces, warnings)
    }

    /// Like [`finish`](Self::finish), for one profile that also has the holder's own.
    pub(in crate::server) fn join_with(self, own: Space, is_ending: impl Fn() -> bool) -> Result<Space, Status> {
        let (mut spaces, warnings) = self.finish(is_ending);
        spaces.insert(0, own);
        let mut joined = join_own(spaces).map_err(|error| Status::internal(error.to_string()))?;
        warnings.into_iter().for_each(|warning| add_warning(&mut joined, warning));
        Ok(joined)
    }
}
