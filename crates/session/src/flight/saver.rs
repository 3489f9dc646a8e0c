//! The thread that turns alarms into files.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use tracewright_traceme::__private::{Alarm, Cause};
use tracewright_traceme::recording::Trace;

use super::source::Snapshot;
use super::{Source, Triggers, folder};
use crate::SessionError;
use crate::background::Background;
use crate::report::{quoted, tell};

const END: &str = "the program ended";

/// Dropping it waits for a snapshot that has been triggered.
#[derive(Debug)]
pub(super) struct Saver {
    is_stopping: Arc<AtomicBool>,
    thread: Background<Worker>,
}

impl Saver {
    pub(super) fn start(source: Arc<Source>, triggers: Triggers) -> Result<Self, SessionError> {
        let is_stopping = Arc::new(AtomicBool::new(false));
        let worker =
            Worker { source: Arc::clone(&source), triggers, is_stopping: Arc::clone(&is_stopping), is_failing: false };
        let thread = Background::spawn("flight-recorder", move || worker.run())?;
        thread.handle().into_iter().for_each(|waiter| source.ring.arm(waiter.clone()));
        Ok(Self { is_stopping, thread })
    }

    pub(super) fn finish(mut self, last: Trace) {
        if let Some(mut worker) = self.stop() {
            let snapshot = worker.snapshot(last, END, 0);
            snapshot.missing_names.iter().for_each(tell);
            worker.save(snapshot, END);
        }
    }

    fn stop(&mut self) -> Option<Worker> {
        self.is_stopping.store(true, SeqCst);
        self.thread.handle().inspect(|thread| thread.unpark());
        self.thread.join()
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        self.stop();
    }
}

#[derive(Debug)]
struct Worker {
    source: Arc<Source>,
    triggers: Triggers,
    is_stopping: Arc<AtomicBool>,
    is_failing: bool,
}

impl Worker {
    fn run(mut self) -> Self {
        while let Some(Alarm { trace, cause, passed_over }) = self.next_alarm() {
            let reason = match cause {
                Cause::Slow(index) => {
                    let (name, limit) = &self.triggers.limits[index];
                    format!("{name} took more than {limit:?}")
                }
                Cause::Call(reason) => format!("the program asked: {reason}"),
            };
            let raised = trace.stopped();
            self.save(self.snapshot(trace, &reason, passed_over), &reason);
            while let Some(left) = self.triggers.min_interval.checked_sub(raised.elapsed()) {
                if self.is_stopping.load(SeqCst) {
                    return self;
                }
                thread::park_timeout(left);
            }
            self.source.ring.arm(thread::current());
        }
        self
    }

    fn next_alarm(&self) -> Option<Alarm> {
        loop {
            // Read first, so that an alarm from before the stop is still saved.
            let (is_stopping, alarm) = (self.is_stopping.load(SeqCst), self.source.ring.take_alarm());
            if is_stopping || alarm.is_some() {
                return alarm;
            }
            thread::park();
        }
    }

    fn snapshot(&self, trace: Trace, reason: &str, passed_over: u64) -> Snapshot {
        let mut warnings = vec![format!("This snapshot was saved because {reason}.")];
        if passed_over > 0 {
            warnings.push(format!("Triggers that came too soon after the last snapshot to save one: {passed_over}."));
        }
        self.source.snapshot(trace, warnings)
    }

    fn save(&mut self, Snapshot { profile, has_offender, .. }: Snapshot, reason: &str) {
        let saved = folder::save(profile, &self.triggers.log_dir, self.triggers.max_disk_bytes);
        let command = if has_offender { "slowest" } else { "summary" };
        match (&mut self.triggers.on_save, &saved) {
            // A callback that panics must not end the saving.
            (Some(callback), _) => drop(panic::catch_unwind(AssertUnwindSafe(|| callback(saved.as_deref())))),
            (None, Ok(file)) => {
                tell(format_args!("{reason}; see the snapshot with: tracewright {command} {}", quoted(file)))
            }
            (None, Err(_)) if self.is_failing => {}
            (None, Err(error)) => tell(format_args!("{error}; this is not said again until a snapshot has been saved")),
        }
        self.is_failing = saved.is_err();
    }
}
