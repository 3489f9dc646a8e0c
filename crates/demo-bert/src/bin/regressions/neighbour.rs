//! Another tenant of the machine, who takes each CPU and frees it at random.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// A spell of work or of rest lasts from the first to the second, with every order of magnitude as likely.
const SPELL_SECONDS: (f64, f64) = (0.01, 1.0);
/// Enough to push a model's weights out of the caches.
const WORDS: usize = 4 << 20;

/// Runs `work` while a thread for each CPU works and rests in turn.
pub fn beside<T>(seed: u64, work: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        for cpu in 0..thread::available_parallelism().map_or(1, usize::from) as u64 {
            let (random, is_done) = (fastrand::Rng::with_seed(seed << 16 | cpu), &is_done);
            scope.spawn(move || come_and_go(random, is_done));
        }
        let result = work();
        is_done.store(true, Relaxed);
        result
    })
}

fn come_and_go(mut random: fastrand::Rng, is_done: &AtomicBool) {
    let (mut memory, (shortest, longest)) = (vec![1_u64; WORDS], SPELL_SECONDS);
    let mut is_working = random.bool();
    while !is_done.load(Relaxed) {
        let until = Instant::now() + Duration::from_secs_f64(shortest * (longest / shortest).powf(random.f64()));
        while Instant::now() < until && !is_done.load(Relaxed) {
            if is_working {
                let start = random.usize(..WORDS - 4096);
                black_box(&mut memory[start..][..4096]).iter_mut().for_each(|word| *word = word.wrapping_mul(3));
            } else {
                thread::sleep(until.saturating_duration_since(Instant::now()).min(Duration::from_millis(50)));
            }
        }
        is_working = !is_working;
    }
}
