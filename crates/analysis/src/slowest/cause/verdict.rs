//! Gives the parts of an excess their cause and their sentence.

use std::ops::Range;

use tracewright_model::internal::stretch::{length, overlap};
use tracewright_record::internal::WaitKind;
use tracewright_record::internal::vitals::{CPU, MAJOR_FAULTS, MINOR_FAULTS, PRESSURES, THROTTLED};

use super::counts::HUGE_FAULT_PS;
use super::crowd::Crowd;
use super::excess::{Excess, Part, leader};
use super::ledger::{Account, Block, Bookkeeper, Ledger, Via};
use super::pool::Owner;
use super::{Case, Cause, Diagnosis, MOST, nanos, part_of_excess};
use crate::slowest::WaitedOn;
use crate::waits::{blocked_on, thread_name};

/// The part of the extra CPU time in the kernel from which faults are the cause, and from which they may be.
const FAULTING: f64 = 0.55;
const MAYBE_FAULTING: f64 = 0.4;
/// The evidence says that the machine is always short of CPU if typical requests get less of the time that they want.
const CROWDED: f64 = 0.8;
/// A second part is named if it has this much of the excess.
const NOTABLE: f64 = 0.25;

pub(super) struct Verdict<'v> {
    keeper: &'v Bookkeeper<'v>,
    crowd: Crowd<'v>,
    own: Ledger,
    peers: Vec<(Ledger, f64)>,
    excess: Excess,
    /// Whether an argument explains its time.
    has_more_work: bool,
}

impl<'v> Verdict<'v> {
    pub(super) fn new(keeper: &'v Bookkeeper<'v>, has_more_work: bool) -> Self {
        let (case, crowd) = (keeper.case, Crowd::around(keeper.case.slow.step, keeper.case));
        let blocks = keeper.ledger(&case.slow, &crowd, Owner::OtherRequests).blocks;
        let stuck_ns = blocks.iter().filter(|(block, _)| block.via == Via::Pool).map(|(_, (nanos, _))| nanos).sum();
        let owner = match keeper.pool.owner(&crowd, stuck_ns) {
            _ if has_more_work => Owner::ThisRequest,
            Owner::ThisRequest if keeper.runtime.is_opaque() && !case.slow.anatomy.has_linked_stints => Owner::Unknown,
            owner => owner,
        };
        let own = keeper.ledger(&case.slow, &crowd, owner);
        let ledger = |peer: &super::Examined<'_>| {
            (keeper.ledger(peer, &Crowd::around(peer.step, case), Owner::ThisRequest), peer.scale)
        };
        let peers: Vec<_> = case.nearest_peers().iter().map(ledger).collect();
        Self { excess: Excess::new(&own, &peers), keeper, crowd, own, peers, has_more_work }
    }

    fn case(&self) -> &Case<'v> {
        self.keeper.case
    }

    /// How much one of the ledger's figures exceeds the peers' mean.
    fn extra(&self, figure: impl Fn(&Ledger) -> f64) -> f64 {
        let typical = self.peers.iter().map(|(ledger, scale)| figure(ledger) * scale).sum::<f64>()
            / self.peers.len().max(1) as f64;
        (figure(&self.own) - typical).max(0.0)
    }

    /// The verdict that links and spans give by themselves, if most of the excess was behind other work.
    pub(super) fn without_samples(&self) -> Option<Diagnosis> {
        let behind_ns =
            Some(self.extra(|ledger| ledger.surely_behind)).filter(|&nanos| nanos >= MOST * self.case().excess_ns())?;
        let waited_on =
            if length(&self.own.unattended) >= behind_ns / 2.0 { WaitedOn::Worker } else { WaitedOn::Queue };
        Some(self.of_part(Part::Waiting(Some(waited_on)), behind_ns))
    }

    /// `period_ns` is the time between the samples around the request.
    pub(super) fn by_samples(&self, period_ns: f64) -> Diagnosis {
        let (parts, excess_ns) = (self.excess.parts(), self.case().excess_ns());
        if let Some(throttled_ns) = self.stopped_by_quota(&parts) {
            return self.throttled(throttled_ns);
        }
        // Without a typical request, any of the parts may have the usual time in it.
        let unknown_ns = if self.peers.is_empty() { length(&self.case().slow.window()) - excess_ns } else { 0.0 };
        let Some((first, first_ns)) =
            leader(&parts, excess_ns, period_ns / 4.0).filter(|&(_, nanos)| nanos > unknown_ns)
        else {
            let listed: Vec<_> = parts
                .iter()
                .filter(|(_, nanos)| *nanos >= excess_ns / 20.0)
                .map(|&part| self.brief_words(part))
                .collect();
            let is_off_cpu = parts
                .iter()
                .all(|&(part, nanos)| !matches!(part, Part::Computing | Part::Unclear) || nanos <= excess_ns / 8.0);
            let spent = format!("of the {} excess, it spent {}", nanos(excess_ns), listed.join(", "));
            return if is_off_cpu {
                Diagnosis::new(Cause::OffCpu, format!("it both waited and lacked a CPU: {spent}"))
            } else {
                Diagnosis::undecided(spent)
            };
        };
        let mut diagnosis = self.of_part(first, first_ns);
        if let Some(&second) =
            parts.iter().find(|&&(part, nanos)| part != first && nanos >= NOTABLE * excess_ns + period_ns / 4.0)
        {
            diagnosis.evidence += &format!(", and it spent {}", self.brief_words(second));
        }
        diagnosis
    }

    /// The time throttled, if that explains the excess. A quota stops the sampler too, so the samples say little of where
    /// in a stall a thread was runnable.
    fn stopped_by_quota(&self, parts: &[(Part, f64)]) -> Option<f64> {
        let (case, window, excess_ns) = (self.case(), self.case().slow.window(), self.case().excess_ns());
        let (curve, sampled) = (case.vitals.process(THROTTLED), case.vitals.process(CPU).extent());
        let throttled_ns = Some(curve.during(&window)).filter(|&nanos| nanos >= MOST * excess_ns)?;
        let has_other_cause = |&(part, nanos): &(Part, f64)| {
            !matches!(
                part,
                Part::KeptFromCpu | Part::Waiting(None | Some(WaitedOn::Lock | WaitedOn::Queue | WaitedOn::Worker))
            ) && nanos >= excess_ns / 2.0
        };
        if self.extra(|ledger| ledger.throttled) >= excess_ns / 3.0 && !parts.iter().any(has_other_cause) {
            return Some(self.own.throttled);
        }
        // The thread that it waited for was stopped too, and a wait that was seen only as the stall began may have ended.
        let is_no_answer = |(block, (nanos, stretch)): &(&Block, &(f64, Range<i64>))| {
            let seen = case.vitals.threads[&block.os_id].seen_during(stretch).filter(|seen| seen.wait == block.wait);
            case.vitals.waits[block.wait].kind == WaitKind::Signal
                || seen.map(|seen| overlap(&seen.nanos, stretch)).sum::<f64>() < nanos / 4.0
        };
        let blocked_ns: f64 = self.own.blocks.iter().filter(is_no_answer).map(|(_, (nanos, _))| nanos).sum();
        let unanswered_ns = blocked_ns + self.excess.extra(Account::Waiting(Some(WaitedOn::Queue)));
        let usual_share = (curve.during(&sampled) - throttled_ns) / (length(&sampled) - length(&window)).max(1.0);
        (unanswered_ns >= excess_ns / 2.0 && throttled_ns > 2.0 * usual_share * length(&window)).then_some(throttled_ns)
    }

    fn throttled(&self, nanos: f64) -> Diagnosis {
        let time = part_of_excess(nanos, self.case().excess_ns());
        Diagnosis::new(Cause::Throttled, format!("its cgroup had used up its CPU quota for {time}"))
    }

    fn of_part(&self, part: Part, part_ns: f64) -> Diagnosis {
        let of_excess = |nanos: f64| part_of_excess(nanos, self.case().excess_ns());
        let (subject, time) = (
            if self.own.by_pool > self.own.load.wanted() / 4.0 && self.own.by_pool > 0.0 {
                "the pool was"
            } else {
                "its threads were"
            },
            of_excess(part_ns),
        );
        match part {
            Part::Computing => self.computing(subject, part_ns),
            // Throttled time also shows as time runnable, and a quota is the cause once it has a fair part in that.
            Part::KeptFromCpu if self.own.throttled >= part_ns / 3.0 => self.throttled(self.own.throttled),
            Part::KeptFromCpu => {
                let time = of_excess(self.excess.extra(Account::Runnable));
                Diagnosis::new(Cause::Descheduled, format!("{subject} runnable but off the CPU for {time}"))
            }
            Part::Paging => {
                Diagnosis::new(Cause::FaultingPages, self.blocked(Account::Paging, &time).unwrap_or_default())
            }
            Part::Unclear => Diagnosis::undecided(self.brief_words((part, part_ns))),
            Part::Waiting(waited_on) => self.waiting(waited_on, &time),
        }
    }

    fn computing(&self, subject: &str, computing_ns: f64) -> Diagnosis {
        let (case, usual_share) = (self.case(), self.excess.usual_share());
        let is_queuing = self.excess.extra(Account::OnCpu) < CROWDED * computing_ns;
        let doing = if is_queuing { "on the CPU or queuing for it" } else { "on the CPU" };
        let mut evidence = format!("{subject} {doing} for {}", part_of_excess(computing_ns, case.excess_ns()));
        let extra_faults = |name| {
            let typical =
                case.nearest_peers().iter().map(|peer| case.vitals.process(name).during(&peer.window()) * peer.scale);
            (case.vitals.process(name).at_most(&case.slow.window())
                - crate::percentile::middle(typical.collect()).unwrap_or(0.0))
            .max(0.0)
                / 1e9
        };
        let faults = extra_faults(MINOR_FAULTS) + extra_faults(MAJOR_FAULTS);
        let in_faults = self.extra(|ledger| ledger.load.kernel).min(faults * HUGE_FAULT_PS as f64 / 1000.0);
        let faulting = (in_faults / self.extra(|ledger| ledger.load.cpu).max(1.0)).min(1.0);
        let is_doubtful = (MAYBE_FAULTING..FAULTING).contains(&faulting) && !self.has_more_work;
        if faulting >= FAULTING || is_doubtful {
            evidence += &format!(
                ", {:.0}% of it in the kernel, with {faults:.0} more page faults than usual",
                100.0 * faulting
            );
        }
        if is_queuing && usual_share < CROWDED {
            evidence +=
                &format!("; even typical requests get only {:.0}% of the CPU time that they want", 100.0 * usual_share);
        }
        match faulting {
            FAULTING.. => Diagnosis::new(Cause::FaultingPages, evidence),
            _ if is_doubtful => Diagnosis::undecided(evidence),
            _ => Diagnosis::new(Cause::Computing, evidence),
        }
    }

    fn waiting(&self, waited_on: Option<WaitedOn>, time: &str) -> Diagnosis {
        let (case, runtime) = (self.case(), self.keeper.runtime);
        let mut diagnosis = Diagnosis { waited_on, ..Diagnosis::new(Cause::Waiting, String::new()) };
        let blocked = self.blocked(Account::Waiting(waited_on), time);
        diagnosis.evidence = match (waited_on, blocked) {
            (Some(WaitedOn::Queue), _) => format!("it was queued {} for {time}", self.crowd.behind()),
            (Some(WaitedOn::Worker), _) => {
                format!("no async worker was free to poll it for {time}: {}", runtime.words(&self.own.unattended))
            }
            (_, Some(blocked)) => blocked,
            (Some(WaitedOn::Device), None) => format!("it waited for a device for {time}"),
            (_, None) if self.may_hide_lack_of_cpu() => {
                return Diagnosis::new(
                    Cause::OffCpu,
                    format!("it was off the CPU for {time}, and the kernel does not say whether it could have run"),
                );
            }
            (_, None) => format!("no thread worked for it for {time}"),
        };
        if waited_on != Some(WaitedOn::Queue) && self.crowd.is_queue() {
            diagnosis.evidence += &format!("; it was queued {}", self.crowd.behind());
        }
        if waited_on == Some(WaitedOn::Queue) || self.crowd.is_queue() {
            diagnosis.afterword = self.crowd.trend(case).unwrap_or_default();
        }
        diagnosis
    }

    /// The sentence for the thread that was blocked longest in an account, if any has a fair part of that account.
    fn blocked(&self, account: Account, time: &str) -> Option<String> {
        let case = self.case();
        let blocks =
            self.own.blocks.iter().filter(|(block, _)| Account::of(case.vitals.waits[block.wait].kind) == account);
        let (block, (nanos, stretch)) = blocks.max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        let (name, wait) = (
            thread_name(block.os_id, case.model),
            blocked_on(block.os_id, &case.vitals.waits[block.wait], stretch, case.model),
        );
        (account != Account::Waiting(None) || *nanos >= self.excess.extra(account) / 2.0).then(|| match block.via {
            Via::Itself => format!("its thread was {wait} for {time}"),
            Via::Link => format!("its worker, {name}, was {wait} for {time}"),
            Via::Pool => format!("the pool's thread {name} was {wait} for {time}"),
            Via::Queue => format!("it was queued {} for {name}, which was {wait} for {time}", self.crowd.behind()),
        })
    }

    fn may_hide_lack_of_cpu(&self) -> bool {
        let (vitals, window) = (self.case().vitals, self.case().slow.window());
        let pressure = vitals.process(PRESSURES[0]);
        vitals.waits.is_empty()
            && vitals.threads.values().all(|thread| thread.runnable.is_empty())
            && (pressure.is_empty() || pressure.at_most(&window) >= length(&window) / 2.0)
    }

    /// Such as "200 ms on the CPU".
    fn brief_words(&self, (part, part_ns): (Part, f64)) -> String {
        let words = match part {
            Part::Computing => "on the CPU",
            Part::KeptFromCpu => "without a CPU",
            Part::Paging => "waiting for pages",
            Part::Unclear => "with other threads at work, perhaps not for it",
            Part::Waiting(None) => "waiting",
            Part::Waiting(Some(WaitedOn::Lock)) => "waiting on a lock or a channel",
            Part::Waiting(Some(WaitedOn::Socket)) => "waiting on a socket",
            Part::Waiting(Some(WaitedOn::File)) => "waiting on a file",
            Part::Waiting(Some(WaitedOn::Timer)) => "waiting on a timer",
            Part::Waiting(Some(WaitedOn::Device)) => "waiting on a device",
            Part::Waiting(Some(WaitedOn::Worker)) => "without an async worker",
            Part::Waiting(Some(WaitedOn::Queue)) => "in a queue",
        };
        format!("{} {words}", nanos(part_ns.min(self.case().excess_ns())))
    }
}
