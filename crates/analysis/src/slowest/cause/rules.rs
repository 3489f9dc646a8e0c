//! From the parts of a request's excess to its cause. Each rule is a function, and the first that applies decides.

use super::counts::HUGE_FAULT_PS;
use super::{Cause, Diagnosis, MOST, nanos, part_of_excess};

/// The part of the extra CPU time in the kernel from which faults are the cause, and from which they may be.
const FAULTING: f64 = 0.55;
const MAYBE_FAULTING: f64 = 0.4;
/// A fault that reads from a disk takes no longer than this, as a rule.
const MAJOR_FAULT_NS: f64 = 5e6;
/// A machine is always short of CPU if typical requests are denied this much of the CPU time that they want.
const CROWDED: f64 = 0.2;

/// How a request differs from the typical one. Times are nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Excess {
    pub(super) total: f64,
    /// The parts of the total, which add up to about the total.
    pub(super) computing: f64,
    pub(super) descheduled: f64,
    pub(super) throttled: f64,
    pub(super) waiting: f64,
    /// Time in which helpers computed, perhaps for this request and perhaps not.
    pub(super) unclear: f64,
    /// The part of the waiting that is known to be behind other work.
    pub(super) queued: f64,
    /// The request's threads' extra CPU time, and the part of that in the kernel.
    pub(super) cpu: f64,
    pub(super) kernel: f64,
    /// The CPU time of threads that are idle during typical requests.
    pub(super) strangers_cpu: f64,
    /// The part of the CPU time that typical requests want and do not get. Time runnable at that rate is computing.
    pub(super) usually_denied: f64,
    pub(super) minor_faults: f64,
    pub(super) major_faults: f64,
    /// Whether helpers did most of its work.
    pub(super) is_by_pool: bool,
    /// Whether its own work got less than half its usual share of the CPU.
    pub(super) was_starved: bool,
    /// Whether threads whose time runnable is not known may have been waiting for a CPU.
    pub(super) may_hide_starvation: bool,
    pub(super) has_suspects: bool,
    /// Whether an argument explains its time.
    pub(super) has_more_work: bool,
}

pub(super) fn verdict(excess: &Excess) -> Diagnosis {
    let rules = [
        Excess::kept_from_cpu,
        Excess::on_cpu,
        Excess::helped_by_strangers,
        Excess::read_pages,
        Excess::waited,
        Excess::off_cpu,
    ];
    let mut verdict =
        rules.iter().find_map(|rule| rule(excess)).unwrap_or_else(|| Diagnosis::undecided(excess.parts()));
    if excess.is_crowded() && matches!(verdict.cause, Some(Cause::Computing | Cause::FaultingPages) | None) {
        let granted = 100.0 * (1.0 - excess.usually_denied);
        verdict.evidence += &format!("; even typical requests get only {granted:.0}% of the CPU time that they want");
    }
    verdict
}

impl Excess {
    /// Throttled time also shows as time runnable, and a quota is the cause once it has a fair part in that.
    fn kept_from_cpu(&self) -> Option<Diagnosis> {
        let lost = Some(self.descheduled + self.throttled).filter(|&lost| self.is_most(lost))?;
        Some(if self.throttled >= lost / 3.0 {
            let evidence = format!("its cgroup had used up its CPU quota for {}", self.part(self.throttled));
            Diagnosis { cause: Some(Cause::Throttled), evidence }
        } else {
            let evidence = format!("{} runnable but off the CPU for {}", self.subject(), self.part(lost));
            Diagnosis { cause: Some(Cause::Descheduled), evidence }
        })
    }

    fn on_cpu(&self) -> Option<Diagnosis> {
        let evidence = self
            .is_most(self.computing)
            .then(|| format!("{} {} for {}", self.subject(), self.computing_words(), self.part(self.computing)))?;
        let faults = self.minor_faults + self.major_faults;
        let faulting = self.kernel.min(faults * HUGE_FAULT_PS as f64 / 1000.0) / self.cpu.max(1.0);
        let with_faults = format!(
            "{evidence}, {:.0}% of it in the kernel, with {faults:.0} more page faults than usual",
            100.0 * faulting.min(1.0)
        );
        Some(match faulting {
            FAULTING.. => Diagnosis { cause: Some(Cause::FaultingPages), evidence: with_faults },
            MAYBE_FAULTING.. if !self.has_more_work => Diagnosis::undecided(with_faults),
            _ => Diagnosis { cause: Some(Cause::Computing), evidence },
        })
    }

    /// Threads that woke up for the wait may hold a lock, or may be a pool that only large inputs use.
    fn helped_by_strangers(&self) -> Option<Diagnosis> {
        let is_unexplained = self.is_most(self.waiting) && !self.has_suspects && !self.is_most(self.queued);
        let evidence = (is_unexplained && self.strangers_cpu >= self.waiting / 2.0).then(|| {
            format!(
                "threads that are usually idle were on the CPU while it waited, for {}",
                self.part(self.strangers_cpu)
            )
        })?;
        Some(if self.has_more_work {
            Diagnosis { cause: Some(Cause::Computing), evidence }
        } else {
            Diagnosis::undecided(evidence)
        })
    }

    fn read_pages(&self) -> Option<Diagnosis> {
        let explains =
            self.major_faults * MAJOR_FAULT_NS >= self.waiting && !self.has_suspects && !self.is_most(self.queued);
        let evidence = format!(
            "{:.0} more page faults than usual read from a disk, and it waited for {}",
            self.major_faults,
            self.part(self.waiting)
        );
        (self.is_most(self.waiting) && explains).then_some(Diagnosis { cause: Some(Cause::FaultingPages), evidence })
    }

    /// A queue also grows when the machine is short of CPU, and then the wait is only a symptom.
    fn waited(&self) -> Option<Diagnosis> {
        let is_known = self.has_suspects || self.is_most(self.queued);
        let evidence = if self.is_most(self.queued) {
            format!("it was queued behind other work for {}", self.part(self.queued.min(self.waiting)))
        } else {
            format!("no thread worked for it for {}", self.part(self.waiting))
        };
        let is_clear = !self.was_starved && (is_known || !self.may_hide_starvation);
        (self.is_most(self.waiting) && is_clear).then_some(Diagnosis { cause: Some(Cause::Waiting), evidence })
    }

    fn off_cpu(&self) -> Option<Diagnosis> {
        let is_off_cpu = self.computing + self.unclear <= self.sum() / 4.0;
        is_off_cpu.then(|| Diagnosis {
            cause: Some(Cause::OffCpu),
            evidence: format!("the counts fit both waiting and a lack of CPU: {}", self.parts()),
        })
    }

    fn sum(&self) -> f64 {
        (self.computing + self.descheduled + self.throttled + self.waiting + self.unclear).max(self.total)
    }

    fn is_most(&self, part: f64) -> bool {
        part >= MOST * self.sum()
    }

    /// Whether so much of the computing was the usual queue that its threads' CPU time does not cover it.
    fn is_crowded(&self) -> bool {
        self.usually_denied >= CROWDED && self.cpu < (1.0 - CROWDED) * self.computing
    }

    fn computing_words(&self) -> &'static str {
        if self.is_crowded() { "on the CPU or queuing for it" } else { "on the CPU" }
    }

    fn subject(&self) -> &'static str {
        if self.is_by_pool { "the pool was" } else { "its threads were" }
    }

    fn part(&self, part: f64) -> String {
        part_of_excess(part, self.total)
    }

    fn parts(&self) -> String {
        let parts = [
            (self.computing, self.computing_words()),
            (self.descheduled, "runnable"),
            (self.throttled, "throttled"),
            (self.waiting, "waiting"),
            (self.unclear, "with other threads at work, perhaps not for it"),
        ];
        let notable = parts.iter().filter(|(part, _)| *part >= self.total / 20.0);
        let listed: Vec<_> = notable.map(|&(part, what)| format!("{} {what}", nanos(part.min(self.total)))).collect();
        format!("of the {} excess, it spent {}", nanos(self.total), listed.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLI: f64 = 1e6;

    #[test]
    fn each_rule_decides_its_own_case_and_no_near_miss() {
        let none = Excess { total: 100.0 * MILLI, cpu: 100.0 * MILLI, ..Excess::default() };
        let [most, half, some] = [80.0, 50.0, 20.0].map(|millis| millis * MILLI);
        let (computing, waiting) =
            (Excess { computing: most, waiting: some, ..none }, Excess { waiting: most, computing: some, ..none });
        for (what, excess, cause) in [
            ("a neighbour", Excess { descheduled: most, throttled: some, ..none }, Some(Cause::Descheduled)),
            ("a quota", Excess { descheduled: half, throttled: half, ..none }, Some(Cause::Throttled)),
            ("more work", computing, Some(Cause::Computing)),
            ("system calls", Excess { kernel: most, minor_faults: 9.0, ..computing }, Some(Cause::Computing)),
            ("a storm", Excess { kernel: most, minor_faults: 9e3, ..computing }, Some(Cause::FaultingPages)),
            ("some faults", Excess { kernel: half, minor_faults: 9e3, ..computing }, None),
            (
                "a large input",
                Excess { kernel: half, minor_faults: 9e3, has_more_work: true, ..computing },
                Some(Cause::Computing),
            ),
            ("a sleep", waiting, Some(Cause::Waiting)),
            ("a disk", Excess { major_faults: 50.0, ..waiting }, Some(Cause::FaultingPages)),
            ("strangers at work", Excess { strangers_cpu: most, ..waiting }, None),
            ("a holder at work", Excess { strangers_cpu: most, has_suspects: true, ..waiting }, Some(Cause::Waiting)),
            (
                "a pool for large inputs",
                Excess { strangers_cpu: most, has_more_work: true, ..waiting },
                Some(Cause::Computing),
            ),
            (
                "a queue on a starved machine",
                Excess { queued: most, was_starved: true, ..waiting },
                Some(Cause::OffCpu),
            ),
            ("unseen threads under pressure", Excess { may_hide_starvation: true, ..waiting }, Some(Cause::OffCpu)),
            ("two causes", Excess { computing: half, waiting: half, ..none }, None),
            ("a pool with no owner", Excess { unclear: most, waiting: some, ..none }, None),
        ] {
            assert_eq!(verdict(&excess).cause, cause, "{what}");
        }
    }
}
