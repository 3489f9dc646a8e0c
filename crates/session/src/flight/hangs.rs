//! When the saver looks for watched spans that never end.

use std::time::{Duration, Instant};

use tracewright_traceme::internal::{Hang, HangWatch, Ring};

use super::Triggers;

/// A shorter stall is no hang, whatever its span's limit, and the vitals could not tell what its threads were doing.
const SHORTEST_HANG: Duration = Duration::from_millis(100);
/// A look comes ten times in the shortest time that a span may stay open, and at least this often.
const LONGEST_PERIOD: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct Hangs {
    watch: HangWatch,
    /// By the index of its limit, how long a span may stay open.
    pub(super) times: Vec<Duration>,
    period: Duration,
    /// Requests that pile up behind one that hangs must not push its snapshot out of the folder. So hangs keep the
    /// triggers' least interval among themselves, and those that come sooner wait for the next look.
    min_interval: Duration,
    last_look: Instant,
    pause: Duration,
}

impl Hangs {
    /// `None` if no span can count as hung.
    pub(super) fn watch(ring: &Ring, triggers: &Triggers) -> Option<Self> {
        let factor = Some(triggers.hang_factor).filter(|&factor| factor > 0)?;
        let time = |(_, limit): &(String, Duration)| limit.saturating_mul(factor).max(SHORTEST_HANG);
        let times: Vec<_> = triggers.limits.iter().map(time).collect();
        let period = (*times.iter().min()? / 10).min(LONGEST_PERIOD);
        let (watch, min_interval) = (ring.watch_for_hangs(&times)?, triggers.min_interval.max(period));
        Some(Self { watch, times, period, min_interval, last_look: Instant::now(), pause: period })
    }

    pub(super) fn time_until_look(&self) -> Duration {
        self.pause.saturating_sub(self.last_look.elapsed())
    }

    /// A span that has become hung, if a look is due.
    pub(super) fn look_if_due(&mut self) -> Option<Hang> {
        if !self.time_until_look().is_zero() {
            return None;
        }
        let hang = self.watch.look();
        (self.last_look, self.pause) = (Instant::now(), if hang.is_some() { self.min_interval } else { self.period });
        hang
    }
}
