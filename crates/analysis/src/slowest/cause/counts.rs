//! What the counts of a step's own thread say. They are exact however short the step is, and know of no other thread.

use super::{Cause, Diagnosis};
use crate::slowest::Usage;
use crate::text::time;

const MICROSECOND: u64 = 1_000_000;
/// What a minor fault costs: about this for a small page, and at most that for a huge one.
const SMALL_FAULT_PS: u64 = MICROSECOND;
pub(super) const HUGE_FAULT_PS: u64 = 500 * MICROSECOND;
/// How long a thread that loses the CPU may wait for it, and one that faults may wait for a disk.
const LONG_WAIT_PS: u64 = 20_000 * MICROSECOND;
/// How long it may wait when its container has used up its quota.
const THROTTLED_PS: u64 = 100_000 * MICROSECOND;

/// Without `counts_switches`, the system gives 0 for those whatever happens.
pub(super) fn verdict(excess_ps: u64, usage: Usage, typical: Usage, counts_switches: bool) -> Diagnosis {
    let cause = match cause(excess_ps, usage, typical) {
        Cause::Descheduled if !counts_switches => Cause::OffCpu,
        cause => cause,
    };
    let extra = usage.beyond(typical);
    let [on_cpu, off_cpu, excess] =
        [extra.cpu_ps.min(excess_ps), excess_ps.saturating_sub(extra.cpu_ps), excess_ps].map(time);
    let (chosen, forced) = (extra.voluntary_switches, extra.involuntary_switches);
    let evidence = match cause {
        Cause::Computing => format!("its thread was on the CPU for {on_cpu} of the {excess} excess"),
        Cause::FaultingPages => format!(
            "its thread had {} more page faults than usual in the {excess} excess, {} of them from a disk",
            extra.minor_faults.saturating_add(extra.major_faults),
            extra.major_faults
        ),
        _ if !counts_switches => format!("its thread was off the CPU for {off_cpu} of the {excess} excess"),
        _ => format!(
            "its thread was off the CPU for {off_cpu} of the {excess} excess, with {chosen} more voluntary and \
             {forced} more involuntary switches than usual"
        ),
    };
    Diagnosis::new(cause, evidence)
}

fn cause(excess_ps: u64, usage: Usage, typical: Usage) -> Cause {
    let extra = usage.beyond(typical);
    let off_cpu_ps = excess_ps.saturating_sub(extra.cpu_ps);
    if extra.cpu_ps >= off_cpu_ps {
        return if faults_explain_cpu_time(extra) { Cause::FaultingPages } else { Cause::Computing };
    }
    let could_explain = |waits: u64| waits.saturating_mul(LONG_WAIT_PS) >= off_cpu_ps;
    let (chosen, forced) = (extra.voluntary_switches, extra.involuntary_switches);
    // With no switch at all, the hypervisor took the CPU.
    let never_chose_to_wait = usage.voluntary_switches == 0;
    // A major fault is a voluntary switch too.
    let waited_for_pages = could_explain(extra.major_faults) && extra.major_faults >= chosen.max(forced) / 2;
    let could_be_throttled = chosen == 0 && forced.saturating_mul(THROTTLED_PS) >= off_cpu_ps;
    let was_seldom_forced = !(could_explain(forced) || could_be_throttled) || chosen / 4 >= forced;
    let was_mostly_forced = forced / 4 >= chosen.max(1);
    [
        (never_chose_to_wait, Cause::Descheduled),
        (waited_for_pages, Cause::FaultingPages),
        (was_seldom_forced, Cause::Waiting),
        (was_mostly_forced, Cause::Descheduled),
    ]
    .into_iter()
    .find_map(|(applies, cause)| applies.then_some(cause))
    .unwrap_or(Cause::OffCpu)
}

fn faults_explain_cpu_time(extra: Usage) -> bool {
    let faults = extra.minor_faults.saturating_add(extra.major_faults);
    let are_many = faults.saturating_mul(SMALL_FAULT_PS) >= extra.cpu_ps / 4;
    let fit_kernel_time = faults.saturating_mul(HUGE_FAULT_PS).min(extra.kernel_ps) >= extra.cpu_ps / 2;
    faults > 0 && (are_many || fit_kernel_time)
}

#[cfg(test)]
mod tests {
    use super::{Cause, MICROSECOND, Usage, cause};

    #[test]
    fn each_pattern_of_counts_has_its_cause() {
        let usage =
            |[cpu_ms, kernel_ms, minor_faults, major_faults, voluntary_switches, involuntary_switches]: [u64; 6]| {
                let [cpu_ps, kernel_ps] = [cpu_ms, kernel_ms].map(|millis| millis * 1000 * MICROSECOND);
                Usage { cpu_ps, kernel_ps, minor_faults, major_faults, voluntary_switches, involuntary_switches }
            };
        for (counts, expected) in [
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
            assert_eq!(cause(40_000 * MICROSECOND, usage(counts), usage([10, 0, 10, 0, 1, 0])), expected, "{counts:?}");
        }
    }
}
