//! Keeps the sampler's cost within its share of one CPU.
//!
//! What a round costs depends on the machine and on the number of busy threads. So the sampler measures its own
//! CPU time, and pauses for longer than its period whenever it has spent more than it has earned.

use std::time::{Duration, Instant};

use tracewright_process::internal::{CpuClock, cpu_time};

pub(super) const PERIOD: Duration = Duration::from_millis(19);
/// The sampler earns one second of CPU time for every so many that pass. That is 0.42%.
const SECONDS_TO_EARN_ONE: u32 = 238;
/// What it may save up while the process is quiet, so that a burst of work is sampled at the full rate.
const MOST_SAVINGS: Duration = Duration::from_millis(4);
/// A rare large cost, such as thinning the samples, is paid off over several pauses.
pub(super) const LONGEST_PAUSE: Duration = Duration::from_millis(135);

#[derive(Debug)]
pub(super) struct Pace {
    /// When all that has been spent will have been earned. A moment in the past stands for savings.
    paid_at: Instant,
    /// The thread's CPU time as the last round began.
    cpu_at_round: Option<Duration>,
}

impl Default for Pace {
    fn default() -> Self {
        // It starts with half its savings, which pay for the first round's opening every file.
        Self { paid_at: saved(MOST_SAVINGS / 2, Instant::now()), cpu_at_round: None }
    }
}

impl Pace {
    /// Returns the CPU time that the thread has used since the last round began, for any sampler.
    pub(super) fn begin_round(&mut self) -> Duration {
        let now = cpu_time(CpuClock::Own).unwrap_or_default();
        now.saturating_sub(self.cpu_at_round.replace(now).unwrap_or(now))
    }

    pub(super) fn pause_after_round(&mut self, waking_cost: Duration) -> Duration {
        let cost = cpu_time(CpuClock::Own).unwrap_or_default().saturating_sub(self.cpu_at_round.unwrap_or_default());
        self.pause_at(Instant::now(), waking_cost + cost)
    }

    fn pause_at(&mut self, now: Instant, cost: Duration) -> Duration {
        self.paid_at = self.paid_at.max(saved(MOST_SAVINGS, now)) + cost * SECONDS_TO_EARN_ONE;
        // The debt is spread over several rounds, which keeps the samples evenly spaced.
        (PERIOD + self.paid_at.saturating_duration_since(now + PERIOD) / 6).min(LONGEST_PAUSE)
    }
}

fn saved(savings: Duration, now: Instant) -> Instant {
    now.checked_sub(savings * SECONDS_TO_EARN_ONE).unwrap_or(now)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cheap_rounds_keep_the_period_and_dear_ones_keep_the_cost() {
        for micros in [30, 75, 150, 550] {
            let (start, mut elapsed, mut spent) = (Instant::now(), Duration::ZERO, Duration::ZERO);
            let mut pace = Pace { paid_at: start, ..Pace::default() };
            for _ in 0..1000 {
                spent += Duration::from_micros(micros);
                elapsed += pace.pause_at(start + elapsed, Duration::from_micros(micros));
            }
            assert!(spent.div_duration_f64(elapsed) < 0.005, "{micros} µs a round");
            assert_eq!(elapsed == 1000 * PERIOD, micros <= 75);
        }
    }
}
