use std::sync::{Arc, Mutex};

use tracewright_arm_pipe::Guid;
use tracewright_arm_pipe::well_known::{CHILD, END_CLASS, EXECUTION_OF, INFERENCE, START_CLASS, WORKLOAD_EXECUTION};
use tracewright_process::internal::locked;

use super::writer::{Moment, next_guid};
use crate::runtime_counters::RuntimeCounter;
use crate::shared::Shared;
use crate::{Network, TimelineWriter, Workload};

/// One run of a network, until it is dropped. Several threads may [execute](Self::execute) its workloads at once.
///
/// It is recorded only if a tool was taking the timeline when it began.
#[derive(Debug)]
#[must_use = "the inference ends when this is dropped; bind it with `let inference = ...`"]
pub struct Inference(Option<Recorded>);

#[derive(Debug)]
struct Recorded {
    guid: Guid,
    pid: u32,
    writer: Mutex<TimelineWriter>,
}

impl Network {
    /// Begins one run of it, on this thread.
    pub fn inference(&self) -> Inference {
        self.shared.count(RuntimeCounter::InferencesRun);
        Inference::begin(&self.shared, self.guid())
    }
}

impl Inference {
    fn begin(shared: &Arc<Shared>, network: Guid) -> Self {
        Self(shared.is_timeline_live().then(|| {
            let (guid, mut writer) = (next_guid(), TimelineWriter::live(shared.clone()));
            writer.entity(guid, INFERENCE);
            writer.retain(network, guid, EXECUTION_OF);
            writer.start(guid);
            Recorded { guid, pid: shared.host.metadata.pid, writer: Mutex::new(writer) }
        }))
    }

    /// Begins one run of a workload, on this thread.
    #[inline]
    pub fn execute(&self, workload: Workload) -> Execution<'_> {
        Execution(self.0.as_ref().map(|inference| (inference, workload, Moment::now(inference.pid))))
    }

    /// Its entity on the timeline, if it is recorded.
    pub fn guid(&self) -> Option<Guid> {
        self.0.as_ref().map(|inference| inference.guid)
    }
}

impl Recorded {
    fn add_execution(&self, workload: Workload, start: Moment) {
        // The time first, so that it leaves out the writing.
        let (end, guid, mut writer) = (Moment::now(self.pid), next_guid(), locked(&self.writer));
        writer.entity(guid, WORKLOAD_EXECUTION);
        writer.retain(self.guid, guid, CHILD);
        writer.retain(workload, guid, EXECUTION_OF);
        writer.event(guid, START_CLASS, start);
        writer.event(guid, END_CLASS, end);
    }
}

impl Drop for Recorded {
    fn drop(&mut self) {
        locked(&self.writer).end(self.guid);
    }
}

/// One run of a workload, until it is dropped.
#[derive(Debug)]
#[must_use = "the execution ends when this is dropped; bind it with `let _execution = ...`"]
pub struct Execution<'a>(Option<(&'a Recorded, Workload, Moment)>);

impl Drop for Execution<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some((inference, workload, start)) = self.0 {
            inference.add_execution(workload, start);
        }
    }
}
