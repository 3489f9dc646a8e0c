//! The kernel's counts for a step's own thread.

use tracewright_record::internal::keys::USAGE;
use tracewright_xplane::{Event, Value};

use super::typical::median;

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
    pub(super) fn of(step: &Event<'_>) -> Option<Self> {
        let mut counts = [None; USAGE.len()];
        for (key, value) in step.arguments() {
            if let (Some(index), Value::Uint(count)) = (USAGE.iter().position(|&known| known == key), value) {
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

    /// How much each count is above the typical one.
    pub(super) fn beyond(self, typical: Self) -> Self {
        Self::from_each(|count| count(&self).saturating_sub(count(&typical)))
    }

    /// The counts of a step that does so many times the work.
    pub(super) fn scaled(self, factor: f64) -> Self {
        Self::from_each(|count| (count(&self) as f64 * factor) as u64)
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
