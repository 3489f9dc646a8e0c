//! The wall clock's time at a moment. Profiles of one machine are put on one timeline by it, so nanoseconds count.

use std::time::{Instant, SystemTime};

/// It takes the tightest of three readings, since the thread may be descheduled between two clocks.
pub fn wall_time(moment: Instant) -> SystemTime {
    let read = || {
        let (before, wall) = (Instant::now(), SystemTime::now());
        let took = before.elapsed();
        (took, wall.checked_sub((before + took / 2).duration_since(moment)).unwrap_or(wall))
    };
    read().min(read()).min(read()).1
}
