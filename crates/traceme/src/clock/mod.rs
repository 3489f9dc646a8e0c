//! The recorder's clock: raw stamps now, nanoseconds later.
//!
//! The CPU's counter costs less than half as much to read as the system's clock, so records hold its raw
//! readings, called stamps. An [`Anchor`] reads both clocks at once, and the decoder places stamps between
//! anchors. What is worked out once here is kept in cells that never block, so a `fork` cannot catch one half made.

#[cfg(all(test, not(tracewright_loom)))]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use once_cell::race::{OnceBool, OnceBox};
use tracewright_record::internal::Anchor;

/// Set by [`select`] before any recording starts, and constant from then on.
static USE_COUNTER: AtomicBool = AtomicBool::new(false);

static RATE: OnceBox<Rate> = OnceBox::new();

/// Chooses the clock for this process and returns its name.
pub fn select() -> &'static str {
    static IS_TRUSTED: OnceBool = OnceBool::new();
    let is_trusted = IS_TRUSTED.get_or_init(counter::is_trusted);
    system_origin();
    USE_COUNTER.store(is_trusted, Relaxed);
    if is_trusted { counter::NAME } else { "os" }
}

/// Whether the selected clock is the CPU's counter.
#[inline(always)]
pub(crate) fn is_counter() -> bool {
    USE_COUNTER.load(Relaxed)
}

/// The time, in ticks of the selected clock. Never zero, which marks an open span. A signal handler may ask.
#[inline(always)]
pub fn now() -> u64 {
    Clock::Selected.now()
}

/// What a caller knows of the clock.
#[derive(Clone, Copy)]
pub(crate) enum Clock {
    /// The clock is the CPU's counter, which is then read without a test.
    Counter,
    /// The clock may be the counter or the system's.
    Selected,
}

impl Clock {
    #[inline(always)]
    pub(crate) fn now(self) -> u64 {
        let ticks = if matches!(self, Self::Counter) || is_counter() { counter::read() } else { os_ticks() };
        #[cfg(test)]
        let ticks = ticks.wrapping_add_signed(SKEW.get());
        ticks
    }
}

#[cfg(test)]
thread_local! {
    /// Lets a test make this thread's counter jump, while the system's clock does not.
    pub(crate) static SKEW: std::cell::Cell<i64> = const { std::cell::Cell::new(0) };
}

#[cold]
fn os_ticks() -> u64 {
    (1 << 48) + system_nanos()
}

fn system_origin() -> Instant {
    static ORIGIN: OnceBox<Instant> = OnceBox::new();
    *ORIGIN.get_or_init(|| Instant::now().into())
}

fn system_nanos() -> u64 {
    system_origin().elapsed().as_nanos() as u64
}

/// The moment of an anchor's `nanos`.
pub fn instant_at(nanos: u64) -> Instant {
    system_origin() + Duration::from_nanos(nanos)
}

/// Reads both clocks. It takes the tightest of three tries, since the thread may be descheduled between two reads.
pub fn anchor() -> Anchor {
    let read = || {
        let before = now();
        let nanos = system_nanos();
        let stamp = now();
        (stamp.wrapping_sub(before), Anchor { stamp, nanos })
    };
    read().min(read()).min(read()).1
}

/// The clock's rate, to about 0.1%. The first call takes a fraction of a millisecond.
pub fn nanos_per_tick() -> f64 {
    measured_rate().nanos_per_tick
}

/// The rate over all the time since it was first measured, which soon makes it far more exact.
pub fn nanos_per_tick_so_far() -> f64 {
    let rough = measured_rate();
    let rate = rate_between(rough.since, anchor());
    // One of the clocks may have stood still meanwhile.
    if (rate / rough.nanos_per_tick - 1.0).abs() < 0.002 { rate } else { rough.nanos_per_tick }
}

struct Rate {
    nanos_per_tick: f64,
    since: Anchor,
}

fn measured_rate() -> &'static Rate {
    RATE.get_or_init(|| {
        select();
        let since = anchor();
        std::thread::sleep(Duration::from_micros(300));
        Box::new(Rate { nanos_per_tick: rate_between(since, anchor()), since })
    })
}

fn rate_between(start: Anchor, stop: Anchor) -> f64 {
    (stop.nanos - start.nanos) as f64 / stop.stamp.saturating_sub(start.stamp).max(1) as f64
}

/// The ticks in a duration, by [`nanos_per_tick`].
pub fn ticks_in(duration: Duration) -> u64 {
    (duration.as_nanos() as f64 / nanos_per_tick()) as u64
}

/// Like [`ticks_in`], but `None` until somebody else has waited for the rate.
pub(crate) fn ticks_in_if_known(duration: Duration) -> Option<u64> {
    RATE.get().map(|_| ticks_in(duration))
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
