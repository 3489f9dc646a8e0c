//! A recording with a start and a stop.

use tracewright_record::internal::Anchor;

use super::Records;
use super::cpu_times::Reading;
use crate::clock;
use crate::recorder::hub;
use crate::recorder::ledger::Holdings;
use crate::recorder::plan::{Plan, RecordingId};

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
        Self::start_with(plan, false, None)
    }

    /// Starts a recording that also ends with the CPU time of every thread in the process. With `adopts_open_spans`,
    /// it also has the spans that are open in a ring now.
    pub fn start_with_cpu_times(plan: Plan, adopts_open_spans: bool) -> Self {
        Self::start_with(plan, adopts_open_spans, Reading::at_start())
    }

    fn start_with(plan: Plan, adopts_open_spans: bool, cpu_at_start: Option<Reading>) -> Self {
        super::prepare_to_record();
        let start = clock::anchor();
        Self { id: hub::lock().map(|mut hub| hub.start(plan, adopts_open_spans)), plan, start, cpu_at_start }
    }

    /// Stops recording, and waits for no other thread. In the child of a `fork`, the parent's records are not there.
    pub fn stop(mut self) -> Records {
        // The moment is read after the recording has ended, so that everything in it began before then.
        let stop_in = |hub: &mut hub::Hub| Some((hub.stop(self.id.take()?)?, clock::anchor()));
        let stopped = hub::take_out(stop_in, |(holdings, _)| holdings);
        let (holdings, stop) = stopped.unwrap_or_else(|| (Holdings::default(), clock::anchor()));
        let cpu_times = self.cpu_at_start.take().and_then(|start| Some(Reading::at_stop()?.since(&start, &holdings)));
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
