//! A recording with a start and a stop.

use tracewright_record::internal::Anchor;

use super::Records;
use super::cpu_times::Reading;
use crate::clock;
use crate::recorder::ledger::{Plan, RecordingId};
use crate::recorder::{hub, identity};

/// Keeps the records that its plan asks for, from every thread, until it is stopped or dropped.
#[derive(Debug)]
pub struct Capture {
    /// `None` once it has stopped.
    id: Option<RecordingId>,
    plan: Plan,
    start: Anchor,
    cpu_at_start: Option<Reading>,
}

impl Capture {
    /// Starts recording.
    pub fn start(plan: Plan) -> Self {
        identity::learn_about_runtime();
        clock::select();
        let start = clock::anchor();
        Self { id: hub::lock().map(|mut hub| hub.start(plan)), plan, start, cpu_at_start: None }
    }

    /// Starts a recording that also ends with the CPU time of every thread in the process.
    pub fn start_with_cpu_times(plan: Plan) -> Self {
        let cpu_at_start = Reading::at_start();
        let mut capture = Self::start(plan);
        capture.cpu_at_start = cpu_at_start;
        capture
    }

    /// Stops recording, and waits for no other thread. In the child of a `fork`, the parent's records are not there.
    pub fn stop(mut self) -> Records {
        let holdings = self.id.take().and_then(|id| hub::lock()?.stop(id)).unwrap_or_default();
        // After the recording has ended, so that everything in it began before this moment.
        let stop = clock::anchor();
        let cpu_times =
            self.cpu_at_start.take().and_then(|start| Some(Reading::at_stop()?.since(&start, &holdings.chunks)));
        let mut records = Records::new(holdings, self.start, stop);
        records.add_notes(cpu_times.into_iter().flatten());
        records.limit_pooling(self.plan.memory_budget);
        records
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        let holdings = self.id.and_then(|id| hub::lock()?.stop(id));
        drop(holdings);
    }
}
