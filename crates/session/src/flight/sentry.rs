//! Wakes the saver when there is something for it to do, so that the saver need not poll.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::{Duration, Instant};

use tracewright_process::internal::{has_queued_notices, idle, locked};
use tracewright_ring::internal::Hang;
use tracewright_sampler::internal::Sampler;

use super::hangs::Hangs;

const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// What the sentry and the saver tell each other.
#[derive(Debug, Default)]
pub(super) struct Mailbox {
    /// The sentry looks for no other hang until the saver has taken this one.
    pub(super) hang: Mutex<Option<Hang>>,
    /// Whether the saver wants to hear when the host has been at work.
    pub(super) awaits_work: AtomicBool,
}

#[derive(Debug)]
pub(super) struct Sentry {
    saver: Thread,
    mailbox: Arc<Mailbox>,
    hangs: Option<Hangs>,
    notes_of_work: u64,
    next_round: Instant,
}

impl Sentry {
    pub(super) fn new(saver: Thread, mailbox: Arc<Mailbox>, hangs: Option<Hangs>) -> Self {
        Self { saver, mailbox, hangs, notes_of_work: idle::notes(), next_round: Instant::now() }
    }
}

impl Sampler for Sentry {
    fn take_round(&mut self, _: Duration) -> Duration {
        let (mut pause, mut has_news) = (LONGEST_PAUSE, has_queued_notices());
        if let Some(hangs) = &mut self.hangs
            && let mut untaken = locked(&self.mailbox.hang)
            && untaken.is_none()
        {
            *untaken = hangs.look_if_due();
            has_news |= untaken.is_some();
            pause = pause.min(hangs.next_look.saturating_duration_since(Instant::now()));
        }
        if self.mailbox.awaits_work.load(SeqCst) {
            let notes = idle::notes();
            has_news |= std::mem::replace(&mut self.notes_of_work, notes) != notes;
        }
        if has_news {
            self.saver.unpark();
        }
        self.next_round = Instant::now() + pause;
        pause
    }

    fn deadline(&self, idle_since: Instant) -> Option<Instant> {
        let hangs = self.hangs.as_ref().filter(|hangs| hangs.are_possible_after(idle_since))?;
        Some(hangs.next_look.max(self.next_round))
    }
}
