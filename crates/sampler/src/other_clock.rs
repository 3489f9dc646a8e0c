//! Reads another clock together with the recorder's.

use tracewright_traceme::internal::clock;

/// A stamp, and what `read` gave at that moment. It is the tightest of three tries, since the thread may be descheduled
/// between two reads.
pub fn stamp_beside(read: impl Fn() -> u64) -> (u64, u64) {
    let attempt = || {
        let before = clock::now();
        let reading = read();
        let gap = clock::now().saturating_sub(before);
        (gap, before + gap / 2, reading)
    };
    let (_, stamp, reading) = attempt().min(attempt()).min(attempt());
    (stamp, reading)
}
