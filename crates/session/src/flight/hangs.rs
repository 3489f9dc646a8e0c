//! When to look for watched spans that never end.

use std::time::{Duration, Instant};

use tracewright_ring::internal::{Hang, HangWatch, Ring};

use super::Triggers;

/// A shorter stall is no hang, whatever its span's limit, and the vitals could not tell what its threads were doing.
const SHORTEST_HANG: Duration = Duration::from_millis(100);
/// A longer time counts as this, so that its end is a time that the system can name.
const LONGEST_HANG: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// Looks are at least a tenth of the shortest time for a hang apart, or else this far.
const MOST_DELAY: Duration = Duration::from_millis(250);

/// By the index of its limit, how long a span may stay open.
pub(super) fn hang_times(triggers: &Triggers) -> Vec<Duration> {
    let time = |limit: &Duration| limit.saturating_mul(triggers.hang_factor).clamp(SHORTEST_HANG, LONGEST_HANG);
    triggers.limits.iter().map(|(_, limit)| time(limit)).collect()
}

#[derive(Debug)]
pub(super) struct Hangs {
    watch: HangWatch,
    shortest_hang: Duration,
    /// Requests that pile up behind one that hangs must not push its snapshot out of the folder. So hangs keep the
    /// triggers' least interval among themselves, and those that come sooner wait for the next look.
    min_interval: Duration,
    last_look: Instant,
    /// No span can be hung sooner, whenever it began.
    pub(super) next_look: Instant,
    /// Whether a span that had begun by the last look may yet hang.
    has_candidates: bool,
}

impl Hangs {
    /// `None` if no span can count as hung.
    pub(super) fn watch(ring: &Ring, triggers: &Triggers) -> Option<Self> {
        if triggers.hang_factor == 0 {
            return None;
        }
        let (times, now) = (hang_times(triggers), Instant::now());
        Some(Self {
            shortest_hang: *times.iter().min()?,
            watch: ring.watch_for_hangs(&times)?,
            min_interval: triggers.min_interval.min(LONGEST_HANG),
            last_look: now,
            next_look: now,
            has_candidates: false,
        })
    }

    /// A span that has become hung, if a look is due.
    pub(super) fn look_if_due(&mut self) -> Option<Hang> {
        let now = Instant::now();
        if now < self.next_look {
            return None;
        }
        let (hang, until_next) = self.watch.look();
        let least_pause = (self.shortest_hang / 10).min(MOST_DELAY);
        let pause = until_next.unwrap_or(Duration::MAX).clamp(least_pause, self.shortest_hang);
        self.next_look = now + if hang.is_some() { pause.max(self.min_interval) } else { pause };
        (self.last_look, self.has_candidates) = (now, until_next.is_some());
        hang
    }

    /// Whether a span may hang although the host has begun none since this moment.
    pub(super) fn are_possible_after(&self, idle_since: Instant) -> bool {
        self.has_candidates || self.last_look < idle_since
    }
}
