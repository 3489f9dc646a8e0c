//! How the time of a comparison is shared out among its pairs.
//!
//! The answer rests on the number of pairs, so a long program cannot run to its end in each. The first pair may take
//! half of the time, which lets most programs show all their steps. If that leaves room for too few more, the later
//! pairs end early, all after the same number of steps.

use std::time::{Duration, Instant};

/// Programs run whole if there is time for so many more pairs after the first.
const FEWEST_WHOLE_PAIRS: u32 = 7;
/// Otherwise the rest of the time is shared among so many.
const SHORTENED_PAIRS: u32 = 16;
/// While there is time, a pair gets so many steps after the warm-up.
const FEWEST_STEPS: u64 = 8;

pub struct Plan {
    time: Duration,
    warmup: u64,
    began: Instant,
    pair_began: Instant,
    /// When the first pair has had its half of the time.
    first_ends: Duration,
    has_started_again: bool,
    /// How long the next pair is expected to take. `None` until the first has ended.
    expected: Option<Duration>,
    fewest_steps: u64,
    step_limit: Option<u64>,
    /// The steps of the first pair, and whether it was ended early.
    first: (u64, bool),
    shortened_pairs: usize,
}

impl Plan {
    pub fn new(time: Duration, warmup: u64) -> Self {
        let (now, fewest_steps) = (Instant::now(), warmup.saturating_add(FEWEST_STEPS));
        Self {
            time,
            warmup,
            began: now,
            pair_began: now,
            first_ends: time / 2,
            has_started_again: false,
            expected: None,
            fewest_steps,
            step_limit: None,
            first: (0, false),
            shortened_pairs: 0,
        }
    }

    /// Whether there is time for another pair. There always is for the first.
    pub fn begin_pair(&mut self) -> bool {
        self.pair_began = Instant::now();
        match self.expected {
            Some(expected) => self.began.elapsed() + expected <= self.time,
            None => !(self.has_started_again && self.is_time_up()),
        }
    }

    pub fn is_time_up(&self) -> bool {
        self.began.elapsed() >= self.time
    }

    /// Whether to end the running pair after so many steps.
    pub fn is_enough(&self, steps: u64) -> bool {
        let has_had_its_share = match self.expected {
            None => self.began.elapsed() >= self.first_ends,
            Some(_) => self.step_limit.is_some_and(|limit| steps >= limit),
        };
        (has_had_its_share && steps >= self.fewest_steps) || (self.is_time_up() && steps > self.warmup)
    }

    /// Gives the next pairs more steps than one that ended too early to be of use.
    pub fn lengthen(&mut self, steps: u64) {
        self.fewest_steps = steps.saturating_mul(2);
    }

    pub fn end_pair(&mut self, steps: u64, start_up: Duration, is_cut: bool) {
        let took = self.pair_began.elapsed();
        if let Some(expected) = &mut self.expected {
            *expected = took;
            self.shortened_pairs += usize::from(is_cut);
            return;
        }
        self.first = (steps, is_cut);
        let left = self.time.saturating_sub(self.began.elapsed());
        // A slow first start may be a build or a cold cache, so the next pair is taken for the first.
        if start_up > self.time / 8 && !self.has_started_again {
            (self.has_started_again, self.first_ends) = (true, self.time - left / 2);
            return;
        }
        self.expected = Some(took);
        self.step_limit = step_limit(steps, took, start_up, left).or(is_cut.then_some(steps));
        if let Some(limit) = self.step_limit {
            let share = limit.max(self.fewest_steps) as f64 / steps.max(1) as f64;
            self.expected = Some(start_up + took.saturating_sub(start_up).mul_f64(share.min(1.0)));
        }
    }

    pub fn warning(&self) -> Option<String> {
        let (steps, is_cut) = self.first;
        let first = format!("The first pair of runs {} {steps} steps", if is_cut { "was ended after" } else { "had" });
        let others = if self.shortened_pairs > 0 { self.step_limit } else { None };
        let others = others.map(|limit| format!(", and the others were ended after {}", limit.max(self.fewest_steps)));
        (is_cut || others.is_some()).then(|| {
            format!(
                "{first}{}, to fit the time. A change in later steps may be missed; raise --time.",
                others.unwrap_or_default()
            )
        })
    }
}

/// The steps that each later pair gets, if not all those of the first pair, which `took` so long.
fn step_limit(steps: u64, took: Duration, start_up: Duration, left: Duration) -> Option<u64> {
    // Where starting takes most of a pair's share, fewer steps would gain few pairs.
    let for_steps = (left / SHORTENED_PAIRS).saturating_sub(start_up).max(start_up);
    let share = for_steps.div_duration_f64(took.saturating_sub(start_up));
    (took * FEWEST_WHOLE_PAIRS > left && share < 1.0).then_some((steps as f64 * share) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_pairs_are_shortened_only_where_that_gains_pairs() {
        let limit = |millis: [u64; 3]| {
            let [took, start_up, left] = millis.map(Duration::from_millis);
            step_limit(1000, took, start_up, left)
        };
        assert_eq!(limit([1000, 100, 9000]), None);
        assert_eq!(limit([4125, 125, 16_000]), Some(218));
        assert_eq!(limit([5000, 1000, 5000]), Some(250));
        assert_eq!(limit([5000, 4000, 5000]), None);
        assert_eq!(limit([5000, 5000, 0]), None);
    }
}
