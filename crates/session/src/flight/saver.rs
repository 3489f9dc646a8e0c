//! The thread that turns alarms into files.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread;

use tracewright_process::internal::{Background, StopRequest, with_host_signals};
use tracewright_traceme::internal::{Alarm, Cause, Records};

use super::source::Snapshot;
use super::{Source, Triggers, folder};
use crate::SessionError;
use crate::report::{quoted, tell};

const END: &str = "the program ended";

/// Dropping it waits for a snapshot that has been triggered.
#[derive(Debug)]
pub(super) struct Saver(Background<Worker>);

impl Saver {
    pub(super) fn start(source: Arc<Source>, triggers: Triggers) -> Result<Self, SessionError> {
        let worker = Worker { source: Arc::clone(&source), triggers, is_failing: false };
        let thread =
            Background::spawn("flight-recorder", move |stop| worker.run(stop)).map_err(SessionError::Thread)?;
        thread.thread().into_iter().for_each(|waiter| source.ring.arm(waiter.clone()));
        Ok(Self(thread))
    }

    pub(super) fn finish(mut self, last: Records) {
        if let Some(mut worker) = self.0.stop() {
            let snapshot = worker.snapshot(last, END, 0);
            snapshot.missing_names.iter().for_each(tell);
            worker.save(snapshot, END);
        }
    }
}

#[derive(Debug)]
struct Worker {
    source: Arc<Source>,
    triggers: Triggers,
    /// Whether the last save failed, so that standard error hears of a series of failures only once.
    is_failing: bool,
}

impl Worker {
    fn run(mut self, stop: &StopRequest) -> Self {
        while let Some(Alarm { records, cause, passed_over }) = self.next_alarm(stop) {
            let reason = match cause {
                Cause::Slow(index) => {
                    let (name, limit) = &self.triggers.limits[index];
                    format!("{name} took more than {limit:?}")
                }
                Cause::Call(reason) => format!("the program asked: {reason}"),
            };
            let raised = records.stopped();
            self.save(self.snapshot(records, &reason, passed_over), &reason);
            if stop.comes_within(self.triggers.min_interval.saturating_sub(raised.elapsed())) {
                // An alarm cannot be waiting, since the ring has not been armed again.
                break;
            }
            self.source.ring.arm(thread::current());
        }
        self
    }

    fn next_alarm(&self, stop: &StopRequest) -> Option<Alarm> {
        loop {
            // Read first, so that an alarm from before the stop is still saved.
            let is_stopping = stop.is_made();
            let alarm = self.source.ring.take_alarm();
            if is_stopping || alarm.is_some() {
                return alarm;
            }
            thread::park();
        }
    }

    fn snapshot(&self, records: Records, reason: &str, passed_over: u64) -> Snapshot {
        let mut warnings = vec![format!("This snapshot was saved because {reason}.")];
        if passed_over > 0 {
            warnings.push(format!("Triggers that came too soon after the last snapshot to save one: {passed_over}."));
        }
        self.source.snapshot(records, warnings)
    }

    fn save(&mut self, Snapshot { profile, has_offender, .. }: Snapshot, reason: &str) {
        let saved = folder::save(profile, &self.triggers.log_dir, self.triggers.max_disk_bytes);
        let command = if has_offender { "slowest" } else { "summary" };
        match (&mut self.triggers.on_save, &saved) {
            // A callback that panics must not end the saving.
            (Some(callback), _) => {
                drop(panic::catch_unwind(AssertUnwindSafe(|| with_host_signals(|| callback(saved.as_deref())))))
            }
            (None, Ok(file)) => {
                tell(format_args!("{reason}; see the snapshot with: tracewright {command} {}", quoted(file)))
            }
            (None, Err(_)) if self.is_failing => {}
            (None, Err(error)) => tell(format_args!("{error}; this is not said again until a snapshot has been saved")),
        }
        self.is_failing = saved.is_err();
    }
}
