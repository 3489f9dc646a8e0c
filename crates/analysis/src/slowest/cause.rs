//! Reading the kernel's counts for a step.

use tracewright_record::internal::keys::USAGE;
use tracewright_xplane::{Event, Value};

use super::typical::median;

const MICROSECOND: u64 = 1_000_000;
/// What a minor fault costs: about this for a small page, and at most that for a huge one.
const SMALL_FAULT_PS: u64 = MICROSECOND;
const HUGE_FAULT_PS: u64 = 500 * MICROSECOND;
/// How long a thread that loses the CPU may wait for it, and one that faults may wait for a disk.
const LONG_WAIT_PS: u64 = 20_000 * MICROSECOND;
/// How long it may wait when its container has used up its quota.
const THROTTLED_PS: u64 = 100_000 * MICROSECOND;

/// What the kernel counted for a step's thread while the step ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Usage {
    /// Time on a CPU.
    pub cpu_ps: u64,
    /// The part of that in the kernel. It is sampled, so it is rough for a short step.
    pub kernel_ps: u64,
    /// Page faults that needed no disk.
    pub minor_faults: u64,
    /// Page faults that waited for one.
    pub major_faults: u64,
    /// Times that the thread chose to wait.
    pub voluntary_switches: u64,
    /// Times that the CPU was taken from it.
    pub involuntary_switches: u64,
}

impl Usage {
    /// The arguments that `step!` writes, in the order of the fields.
    pub(super) const KEYS: [&str; 6] = USAGE;

    pub(super) fn of(step: &Event<'_>) -> Option<Self> {
        let mut counts = [None; Self::KEYS.len()];
        for (key, value) in step.arguments() {
            if let (Some(index), Value::Uint(count)) = (Self::KEYS.iter().position(|&known| known == key), value) {
                counts[index] = Some(count);
            }
        }
        Some(Self {
            cpu_ps: counts[0]?.saturating_mul(1000),
            kernel_ps: counts[1]?.saturating_mul(1000),
            minor_faults: counts[2]?,
            major_faults: counts[3]?,
            voluntary_switches: counts[4]?,
            involuntary_switches: counts[5]?,
        })
    }

    /// The median of each count, over the steps that have them.
    pub(super) fn typical(steps: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let all: Vec<_> = steps.flatten().collect();
        (!all.is_empty()).then(|| Self::from_each(|count| median(all.iter().map(count))))
    }

    fn from_each(value: impl Fn(fn(&Self) -> u64) -> u64) -> Self {
        Self {
            cpu_ps: value(|usage| usage.cpu_ps),
            kernel_ps: value(|usage| usage.kernel_ps),
            minor_faults: value(|usage| usage.minor_faults),
            major_faults: value(|usage| usage.major_faults),
            voluntary_switches: value(|usage| usage.voluntary_switches),
            involuntary_switches: value(|usage| usage.involuntary_switches),
        }
    }
}

/// What a slow step's thread was doing for most of the excess. It is inferred from counts, not observed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Cause {
    /// It was on a CPU: more work, the same work more slowly, or spinning.
    Computing,
    /// It was touching new memory, or reading mapped pages from a disk.
    FaultingPages,
    /// It could have run, and something else had the CPU.
    Descheduled,
    /// It chose to wait: for a lock, a queue, a device, I/O or a timer.
    Waiting,
    /// It was waiting or descheduled, and the counts fit both.
    OffCpu,
}

impl Cause {
    pub(super) fn of(excess_ps: u64, usage: Usage, typical: Usage) -> Self {
        let extra = Usage::from_each(|count| count(&usage).saturating_sub(count(&typical)));
        let off_cpu_ps = excess_ps.saturating_sub(extra.cpu_ps);
        if extra.cpu_ps >= off_cpu_ps {
            let faults = extra.minor_faults.saturating_add(extra.major_faults);
            let are_many = faults.saturating_mul(SMALL_FAULT_PS) >= extra.cpu_ps / 4;
            let fit_kernel_time = faults.saturating_mul(HUGE_FAULT_PS).min(extra.kernel_ps) >= extra.cpu_ps / 2;
            return if faults > 0 && (are_many || fit_kernel_time) { Self::FaultingPages } else { Self::Computing };
        }
        let could_explain = |waits: u64| waits.saturating_mul(LONG_WAIT_PS) >= off_cpu_ps;
        let (chosen, forced) = (extra.voluntary_switches, extra.involuntary_switches);
        let could_be_throttled = chosen == 0 && forced.saturating_mul(THROTTLED_PS) >= off_cpu_ps;
        match usage.voluntary_switches {
            // With no switch at all, the hypervisor took the CPU.
            0 => Self::Descheduled,
            // A major fault is a voluntary switch too.
            _ if could_explain(extra.major_faults) && extra.major_faults >= chosen.max(forced) / 2 => {
                Self::FaultingPages
            }
            _ if !(could_explain(forced) || could_be_throttled) || chosen / 4 >= forced => Self::Waiting,
            _ if forced / 4 >= chosen.max(1) => Self::Descheduled,
            _ => Self::OffCpu,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Cause, MICROSECOND, Usage};

    #[test]
    fn each_pattern_of_counts_has_its_cause() {
        let usage =
            |[cpu_ms, kernel_ms, minor_faults, major_faults, voluntary_switches, involuntary_switches]: [u64; 6]| {
                let [cpu_ps, kernel_ps] = [cpu_ms, kernel_ms].map(|millis| millis * 1000 * MICROSECOND);
                Usage { cpu_ps, kernel_ps, minor_faults, major_faults, voluntary_switches, involuntary_switches }
            };
        for (counts, cause) in [
            ([48, 0, 30, 0, 1, 2], Cause::Computing),
            ([48, 38, 10, 0, 1, 0], Cause::Computing),
            ([48, 0, 20_000, 0, 1, 0], Cause::FaultingPages),
            ([48, 36, 200, 0, 1, 0], Cause::FaultingPages),
            ([12, 1, 10, 40, 41, 0], Cause::FaultingPages),
            ([10, 0, 10, 0, 0, 1], Cause::Descheduled),
            ([14, 0, 10, 0, 6, 3039], Cause::Descheduled),
            ([10, 0, 10, 0, 1, 0], Cause::Waiting),
            ([10, 0, 10, 0, 2, 1], Cause::Waiting),
            ([10, 0, 10, 0, 90, 3], Cause::Waiting),
            ([10, 0, 10, 0, 1, 1], Cause::OffCpu),
            ([10, 0, 10, 0, 4, 3], Cause::OffCpu),
        ] {
            assert_eq!(
                Cause::of(40_000 * MICROSECOND, usage(counts), usage([10, 0, 10, 0, 1, 0])),
                cause,
                "{counts:?}"
            );
        }
    }
}
