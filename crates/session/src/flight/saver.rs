//! The thread that turns alarms into files.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use tracewright_traceme::__private::{Alarm, Cause};

use super::{Source, Triggers, folder};
use crate::SessionError;
use crate::background::Background;
use crate::report::{quoted, tell};

/// Dropping it waits for a snapshot that has been triggered.
#[derive(Debug)]
pub(super) struct Saver {
    is_stopping: Arc<AtomicBool>,
    thread: Background<bool>,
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

    /// Whether it had saved any snapshot.
    pub(super) fn stop(&mut self) -> bool {
        self.is_stopping.store(true, SeqCst);
        self.thread.handle().inspect(|thread| thread.unpark());
        self.thread.join() == Some(true)
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Worker {
    source: Arc<Source>,
    triggers: Triggers,
    is_stopping: Arc<AtomicBool>,
    is_failing: bool,
}

impl Worker {
    fn run(mut self) -> bool {
        let mut has_saved = false;
        while let Some(alarm) = self.next_alarm() {
            let raised = alarm.trace.stopped();
            self.save(alarm);
            has_saved |= !self.is_failing;
            while let Some(left) = self.triggers.min_interval.checked_sub(raised.elapsed()) {
                if self.is_stopping.load(SeqCst) {
                    return has_saved;
                }
                thread::park_timeout(left);
            }
            self.source.ring.arm(thread::current());
        }
        has_saved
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

    fn save(&mut self, Alarm { trace, cause, passed_over }: Alarm) {
        let (reason, command) = match &cause {
            Cause::Slow(index) => {
                let (name, limit) = &self.triggers.limits[*index];
                (format!("{name} took more than {limit:?}"), "slowest")
            }
            Cause::Call(reason) => (format!("the program asked: {reason}"), "summary"),
        };
        let mut warnings = vec![format!("This snapshot was saved because {reason}.")];
        if passed_over > 0 {
            warnings.push(format!("Triggers that came too soon after the last snapshot to save one: {passed_over}."));
        }
        let saved =
            folder::save(self.source.profile(trace, warnings), &self.triggers.log_dir, self.triggers.max_disk_bytes);
        match (&mut self.triggers.on_save, &saved) {
            // A callback that panics must not end the saving.
            (Some(callback), _) => drop(panic::catch_unwind(AssertUnwindSafe(|| callback(saved.as_deref())))),
            (None, Ok(file)) => {
                tell(format_args!("{reason}; see the snapshot with: tracewright {command} {}", quoted(file)))
            }
            (None, Err(_)) if self.is_failing => {}
            (None, Err(error)) => tell(format_args!("{error}; recording goes on, and this is not said again")),
        }
        self.is_failing = saved.is_err();
    }
}
