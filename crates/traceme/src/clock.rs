//! Raw stamps now, nanoseconds later.
//!
//! The CPU's counter costs less than half as much to read as the OS clock. A
//! recording reads both clocks when it starts and when it stops, and stamps are
//! placed between those two anchors. Only a ring's limits need its rate beforehand.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use once_cell::sync::Lazy;

/// Set by [`select`] before any recording starts, and constant from then on.
static USE_COUNTER: AtomicBool = AtomicBool::new(false);
static OS_ORIGIN: Lazy<Instant> = Lazy::new(Instant::now);

/// Chooses the clock for this process and returns its name.
pub(crate) fn select() -> &'static str {
    static TRUSTED: Lazy<bool> = Lazy::new(counter::is_trusted);
    Lazy::force(&OS_ORIGIN);
    USE_COUNTER.store(*TRUSTED, Relaxed);
    if *TRUSTED { counter::NAME } else { "os" }
}

/// The time, in ticks of the selected clock. Never zero, which marks an open span.
#[inline(always)]
pub(crate) fn now() -> u64 {
    let ticks = if USE_COUNTER.load(Relaxed) { counter::read() } else { os_ticks() };
    #[cfg(test)]
    let ticks = ticks.wrapping_add_signed(SKEW.get());
    ticks
}

#[cfg(test)]
thread_local! {
    /// Lets a test make this thread's clock jump.
    pub(crate) static SKEW: std::cell::Cell<i64> = const { std::cell::Cell::new(0) };
}

#[cold]
fn os_ticks() -> u64 {
    (1 << 48) + OS_ORIGIN.elapsed().as_nanos() as u64
}

/// The ticks in a duration, to about 0.1%. The first call takes a fraction of a millisecond.
pub(crate) fn ticks_in(duration: Duration) -> u64 {
    static PER_SECOND: Lazy<f64> = Lazy::new(|| {
        let start = Anchor::now();
        std::thread::sleep(Duration::from_micros(200));
        let stop = Anchor::now();
        stop.ticks.saturating_sub(start.ticks) as f64 / (stop.instant - start.instant).as_secs_f64()
    });
    (duration.as_secs_f64() * *PER_SECOND) as u64
}

/// One moment on both clocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Anchor {
    pub(crate) ticks: u64,
    pub(crate) instant: Instant,
}

impl Anchor {
    /// The tightest of three tries, since the thread may be descheduled between two reads.
    pub(crate) fn now() -> Self {
        let read = || {
            let (before, instant, after) = (now(), Instant::now(), now());
            (after.wrapping_sub(before), Self { ticks: after, instant })
        };
        let tighter = |a: (u64, Self), b: (u64, Self)| if a.0 < b.0 { a } else { b };
        tighter(tighter(read(), read()), read()).1
    }
}

/// Turns stamps into nanoseconds since the first of two anchors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    start: u64,
    ticks: u64,
    /// Fixed point, 32 fractional bits.
    nanos_per_tick: u64,
}

impl Scale {
    pub(crate) fn between(start: Anchor, stop: Anchor) -> Self {
        let ticks = stop.ticks.saturating_sub(start.ticks);
        let nanos = stop.instant.duration_since(start.instant).as_nanos();
        let nanos_per_tick = (nanos << 32).checked_div(ticks.into()).unwrap_or(0);
        Self { start: start.ticks, ticks, nanos_per_tick: nanos_per_tick.try_into().unwrap_or(u64::MAX) }
    }

    /// A stamp outside the anchors is moved to the nearer one.
    #[inline]
    pub(crate) fn nanos(&self, stamp: u64) -> u64 {
        let ticks = stamp.saturating_sub(self.start).min(self.ticks);
        ((u128::from(ticks) * u128::from(self.nanos_per_tick)) >> 32) as u64
    }
}

#[cfg(all(target_arch = "x86_64", target_os = "linux", not(tracewright_portable)))]
mod counter {
    pub(super) const NAME: &str = "tsc";

    /// The kernel uses the TSC only after checking that its rate is constant
    /// and that the cores agree, and drops it when it sees otherwise.
    pub(super) fn is_trusted() -> bool {
        std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource")
            .is_ok_and(|source| source.trim() == "tsc")
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub(super) fn read() -> u64 {
        // SAFETY: every x86-64 CPU has `rdtsc`, and it touches no memory.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
}

#[cfg(all(target_arch = "aarch64", unix, not(tracewright_portable)))]
mod counter {
    pub(super) const NAME: &str = "cntvct";

    /// The architecture requires one fixed-rate counter for all cores.
    pub(super) fn is_trusted() -> bool {
        true
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub(super) fn read() -> u64 {
        let ticks: u64;
        // SAFETY: Unix kernels let user code read the virtual counter, since
        // their own `clock_gettime` does; the read touches no memory or flags.
        unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags)) };
        ticks
    }
}

#[cfg(any(
    tracewright_portable,
    not(any(all(target_arch = "x86_64", target_os = "linux"), all(target_arch = "aarch64", unix)))
))]
mod counter {
    pub(super) const NAME: &str = "os";
    pub(super) fn is_trusted() -> bool {
        false
    }

    pub(super) fn read() -> u64 {
        super::os_ticks()
    }
}
