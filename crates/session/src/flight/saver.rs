//! The thread that turns alarms and hangs into files.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use tracewright_process::internal::{Background, StopRequest, locked, tell, tell_queued, with_host_signals};
use tracewright_record::internal::keys::{CAME_TOO_SOON, SAVED_BECAUSE};
use tracewright_ring::internal::{Alarm, Cause, Incident, MAX_ALARMS};
use tracewright_sampler::internal::Samplers;
use tracewright_traceme::internal::Records;
use tracewright_xplane::internal::LastSnapshot;

use super::hangs::{Hangs, hang_times};
use super::lookout::Lookout;
use super::sentry::{Mailbox, Sentry};
use super::source::{Purpose, SAVER_THREAD, Snapshot};
use super::{Source, Triggers, folder};
use crate::SaveError;
use crate::report::quoted;
use crate::save::run_name;
use crate::whole_run::Keeper;

const END: &str = "the program ended";
const STOP: &str = "the flight recorder stopped, and an earlier snapshot could not be saved";

/// Dropping it waits for a snapshot that has been triggered.
#[derive(Debug)]
pub(super) struct Saver {
    /// `None` if the system gave no thread.
    thread: Option<Background<()>>,
    /// The thread has this locked for as long as it runs.
    worker: Arc<Mutex<Worker>>,
    has_last_snapshot: Arc<AtomicBool>,
}

impl Saver {
    /// Adds the saver's sentry to `samplers`. Without a thread, only the last snapshot is saved, and a notice says so.
    pub(super) fn start(source: &Arc<Source>, triggers: Triggers, samplers: &mut Samplers) -> Self {
        let (hangs, mailbox) = (Hangs::watch(&source.ring, &triggers), Arc::<Mailbox>::default());
        let worker = Arc::new(Mutex::new(Worker {
            source: Arc::clone(source),
            lookout: Lookout::new(&triggers),
            triggers,
            mailbox: Arc::clone(&mailbox),
            disarmed_at: None,
            is_failing: false,
        }));
        let has_last_snapshot = Arc::new(AtomicBool::new(false));
        let (own, will_have_last) = (Arc::clone(&worker), Arc::clone(&has_last_snapshot));
        let thread = Background::spawn(SAVER_THREAD, move |stop| {
            let mut worker = locked(&own);
            worker.run(stop);
            if !will_have_last.load(SeqCst) {
                worker.save_what_is_owed();
            }
        });
        match thread.as_ref().map(Background::thread) {
            Ok(Some(saver)) => {
                source.ring.arm(saver.clone());
                samplers.start("search for hangs", || Ok(Sentry::new(saver.clone(), mailbox, hangs)));
            }
            Ok(None) => {}
            Err(error) => tell(format_args!(
                "no trigger will save a snapshot, since the thread that saves cannot start: {error}; raise the limit on \
                 threads or memory"
            )),
        }
        Self { thread: thread.ok(), worker, has_last_snapshot }
    }

    /// Saves `last`, and returns whether the ring is spare now.
    ///
    /// A ring whose snapshot was worth too little to be saved is spare too. The next start would take it for a crash,
    /// and give it the room of the very runs that were worth more.
    pub(super) fn finish(mut self, last: Records) -> bool {
        self.has_last_snapshot.store(true, SeqCst);
        if self.thread.as_mut().is_some_and(|thread| thread.stop().is_none()) {
            return false;
        }
        let worker = &mut *locked(&self.worker);
        let kind = if thread::panicking() { LastSnapshot::AtPanic } else { LastSnapshot::AtEnd };
        let snapshot =
            worker.source.snapshot(last, warnings(END, worker.source.ring.passed_over()), Purpose::Last(kind));
        worker.lookout.look_at_end(&worker.source.ring);
        match worker.save(snapshot, END) {
            Ok(_) => true,
            Err(error) => matches!(error, SaveError::Outranked { .. }) && kind == LastSnapshot::AtEnd,
        }
    }
}

#[derive(Debug)]
struct Worker {
    source: Arc<Source>,
    triggers: Triggers,
    mailbox: Arc<Mailbox>,
    lookout: Lookout,
    /// When the last alarm was raised, until the ring is armed again. A hang leaves the ring as it is, so that the
    /// span's end can still raise an alarm.
    disarmed_at: Option<Instant>,
    /// Whether the last save failed, so that standard error hears of a series of failures only once.
    is_failing: bool,
}

impl Worker {
    fn run(&mut self, stop: &StopRequest) {
        loop {
            // Read first, so that an alarm or a hang from before the stop is still saved.
            let is_stopping = stop.is_made();
            let mut has_saved = false;
            // Triggers may come as fast as snapshots are saved, and must not keep a hang or the stop waiting.
            for _ in 0..MAX_ALARMS {
                let Some(alarm) = self.source.ring.take_alarm() else { break };
                self.save_alarm(alarm);
                has_saved = true;
            }
            if is_stopping {
                self.save_hang();
                return;
            }
            if self.time_until_armed() == Some(Duration::ZERO) {
                self.disarmed_at = None;
                self.source.ring.arm(thread::current());
            }
            self.lookout.look_if_due(&self.source.ring);
            self.mailbox.awaits_work.store(self.lookout.awaits_work(), SeqCst);
            tell_queued();
            // A callback may have used up this thread's wake-up, so it sleeps only after a turn without one.
            if self.save_hang().is_none() && !has_saved && !stop.is_made() {
                let waits = [self.time_until_armed(), self.lookout.time_until_look()];
                waits.into_iter().flatten().min().map_or_else(thread::park, thread::park_timeout);
            }
        }
    }

    /// Saves the triggers that were passed over, and the incidents of a snapshot that could not be saved.
    fn save_what_is_owed(&mut self) {
        let ring = Arc::clone(&self.source.ring);
        ring.arm(thread::current());
        if let Some(alarm) = ring.take_alarm() {
            self.save_alarm(alarm);
        } else if self.is_failing
            && self.source.keeper.as_ref().is_some_and(Keeper::has_incidents)
            && let Some(records) = ring.snapshot()
        {
            self.save_records(records, STOP, 0);
        }
    }

    fn time_until_armed(&self) -> Option<Duration> {
        self.disarmed_at.map(|raised| self.triggers.min_interval.saturating_sub(raised.elapsed()))
    }

    fn save_alarm(&mut self, Alarm { records, cause, passed_over }: Alarm) {
        let reason = match cause {
            Cause::Slow(index) => {
                let (name, limit) = &self.triggers.limits[index];
                format!("{name} took more than {limit:?}")
            }
            Cause::Call(reason) => format!("the program asked: {reason}"),
        };
        self.disarmed_at = Some(records.stopped());
        self.save_records(records, &reason, passed_over);
    }

    /// `None` if no span has become hung.
    fn save_hang(&mut self) -> Option<()> {
        let hang = locked(&self.mailbox.hang).take()?;
        let (name, _) = &self.triggers.limits[hang.limit];
        let reason = format!("{name} was still open after {:?}", hang_times(&self.triggers)[hang.limit]);
        let mut records = self.source.ring.snapshot()?;
        records.window.trigger = Some(hang.span);
        self.save_records(records, &reason, 0);
        Some(())
    }

    /// The outcome goes to the callback or to standard error.
    fn save_records(&mut self, records: Records, reason: &str, passed_over: u64) {
        let _ = self.save(self.source.snapshot(records, warnings(reason, passed_over), Purpose::Trigger), reason);
    }

    fn save(&mut self, Snapshot { profile, has_offender }: Snapshot, reason: &str) -> Result<PathBuf, SaveError> {
        let name = run_name(humantime::format_rfc3339_millis(SystemTime::now())) + "_snapshot";
        let saved = folder::save(profile, &self.triggers.log_dir, &name, self.triggers.max_disk_bytes);
        saved.as_ref().map_or(Incident::NotSaved, |_| Incident::Saved).count();
        if let (Ok(_), Some(keeper)) = (&saved, &self.source.keeper) {
            keeper.note_saved();
        }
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
        saved
    }
}

fn warnings(reason: &str, passed_over: u64) -> Vec<String> {
    let mut warnings = vec![format!("{SAVED_BECAUSE} {reason}.")];
    if passed_over > 0 {
        warnings.push(format!("{CAME_TOO_SOON} after the last snapshot to save one at once: {passed_over}."));
    }
    warnings
}
