//! Sets a slow request's ledger against the typical one, and says which part of the difference is the cause.

use std::collections::BTreeMap;

use super::ledger::{Account, Ledger};
use crate::slowest::WaitedOn;

/// Less CPU time than this is lost in the samples' blur.
const LEAST_WORK_NS: f64 = 1e6;
/// The greatest part is the cause if it has this much of the excess, and so many times the next.
const LEAST_SHARE: f64 = 0.45;
const LEAST_LEAD: f64 = 1.1;

/// One part of an excess.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    Computing,
    KeptFromCpu,
    Paging,
    Unclear,
    Waiting(Option<WaitedOn>),
}

/// Nanoseconds by account, with a slow request's beside the typical one's.
pub(super) struct Excess {
    own: BTreeMap<Account, f64>,
    typical: BTreeMap<Account, f64>,
}

impl Excess {
    /// Each peer comes with what to multiply its figures by. Most peers are shorter than the samples are apart, so only
    /// their mean says much.
    pub(super) fn new(own: &Ledger, peers: &[(Ledger, f64)]) -> Self {
        let mut typical = BTreeMap::<Account, f64>::new();
        for (ledger, scale) in peers {
            for (&account, nanos) in &ledger.accounts {
                *typical.entry(account).or_default() += nanos * scale / peers.len() as f64;
            }
        }
        Self { own: own.accounts.clone(), typical }
    }

    /// The slow request's time and the typical one's, in the accounts that are wanted.
    fn both(&self, is_wanted: impl Fn(Account) -> bool) -> [f64; 2] {
        [&self.own, &self.typical]
            .map(|all| all.iter().filter(|&(&account, _)| is_wanted(account)).map(|(_, nanos)| nanos).sum())
    }

    pub(super) fn extra(&self, wanted: Account) -> f64 {
        let [own, typical] = self.both(|account| account == wanted);
        (own - typical).max(0.0)
    }

    /// The part of the CPU time that typical requests want and get.
    pub(super) fn usual_share(&self) -> f64 {
        let ([_, work], [_, runnable]) = (self.both(is_work), self.both(|account| account == Account::Runnable));
        work.max(LEAST_WORK_NS) / (work.max(LEAST_WORK_NS) + runnable)
    }

    /// Greatest first.
    ///
    /// Active time is work divided by the share of a CPU that it gets. When both have changed, each is charged by the
    /// logarithm of its factor. So a machine that is always busy is no cause, and nor is a long job's turn-taking.
    pub(super) fn parts(&self) -> Vec<(Part, f64)> {
        let [work, usual_work] = self.both(is_work).map(|nanos| nanos.max(LEAST_WORK_NS));
        let [runnable, usual_runnable] = self.both(|account| account == Account::Runnable);
        let [more_work, less_cpu] =
            [work / usual_work, self.usual_share() * (work + runnable) / work].map(|factor| factor.ln().max(0.0));
        let active = (work + runnable - usual_work - usual_runnable).max(0.0);
        let by_work = active * more_work / (more_work + less_cpu).max(f64::MIN_POSITIVE);
        let extra_work = self
            .own
            .keys()
            .filter(|&&account| is_work(account))
            .map(|&account| self.extra(account))
            .sum::<f64>()
            .max(1.0);
        let mut parts = BTreeMap::from([(Part::KeptFromCpu, active - by_work)]);
        for &account in self.own.keys() {
            let (part, factor) = match account {
                Account::OnCpu => (Part::Computing, by_work / extra_work),
                Account::Behind(waited_on) => (Part::Waiting(Some(waited_on)), by_work / extra_work),
                Account::Runnable => continue,
                Account::Unclear => (Part::Unclear, 1.0),
                Account::Paging => (Part::Paging, 1.0),
                Account::Waiting(waited_on) => (Part::Waiting(waited_on), 1.0),
            };
            *parts.entry(part).or_default() += self.extra(account) * factor;
        }
        // A typical request is seldom seen in its waits, so what it waited on unseen is taken from the slow one's waits.
        let [own, typical] = self.both(|account| matches!(account, Account::Waiting(_)));
        let surplus = self
            .own
            .keys()
            .filter(|account| matches!(account, Account::Waiting(_)))
            .map(|&account| self.extra(account))
            .sum::<f64>()
            - (own - typical).max(0.0);
        let waiting =
            parts.iter().filter(|(part, _)| matches!(part, Part::Waiting(_))).map(|(_, nanos)| nanos).sum::<f64>();
        let kept = 1.0 - (surplus / waiting.max(1.0)).clamp(0.0, 1.0);
        let mut parts: Vec<_> = parts
            .into_iter()
            .map(|(part, nanos)| (part, if matches!(part, Part::Waiting(_)) { nanos * kept } else { nanos }))
            .collect();
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        parts
    }
}

fn is_work(account: Account) -> bool {
    matches!(account, Account::OnCpu | Account::Behind(_))
}

/// The part that is the cause, if one is. All the waits count together, and the greatest stands for them. `blur_ns` is
/// how much the samples may have moved from one part to another.
pub(super) fn leader(parts: &[(Part, f64)], excess_ns: f64, blur_ns: f64) -> Option<(Part, f64)> {
    let is_wait = |part: Part| matches!(part, Part::Waiting(_));
    let with_likes = |own: Part| {
        parts
            .iter()
            .filter(|&&(part, _)| part == own || is_wait(part) && is_wait(own))
            .map(|(_, nanos)| nanos)
            .sum::<f64>()
    };
    let &(first, nanos) = parts.iter().rev().max_by(|a, b| with_likes(a.0).total_cmp(&with_likes(b.0)))?;
    let rest = parts.iter().filter(|&&(part, _)| part != first && !(is_wait(part) && is_wait(first)));
    let (whole, next) = (
        parts.iter().map(|(_, nanos)| nanos).sum::<f64>().max(excess_ns),
        rest.map(|&(part, _)| with_likes(part)).fold(0.0, f64::max),
    );
    let least = (LEAST_SHARE * whole + blur_ns).min(super::MOST * whole).max(LEAST_LEAD * next);
    (with_likes(first) >= least && first != Part::Unclear).then_some((first, nanos))
}

#[cfg(test)]
mod tests {
    use super::Account::*;
    use super::*;

    #[test]
    fn the_part_that_grew_is_the_cause() {
        let ledger = |millis: &[(Account, f64)]| Ledger {
            accounts: millis.iter().map(|&(account, time)| (account, time * 1e6)).collect(),
            ..Ledger::default()
        };
        let (lock, socket, queue) = (Some(WaitedOn::Lock), Some(WaitedOn::Socket), Behind(WaitedOn::Queue));
        for (what, own, expected) in [
            ("more work", &[(OnCpu, 110.0)][..], Some(Part::Computing)),
            ("more work on half a CPU", &[(OnCpu, 55.0), (Runnable, 55.0)], Some(Part::Computing)),
            ("a neighbour", &[(OnCpu, 12.0), (Runnable, 98.0)], Some(Part::KeptFromCpu)),
            (
                "a long job ahead",
                &[(OnCpu, 10.0), (queue, 70.0), (Runnable, 30.0)],
                Some(Part::Waiting(Some(WaitedOn::Queue))),
            ),
            (
                "two waits",
                &[(OnCpu, 50.0), (Waiting(lock), 25.0), (Waiting(socket), 35.0)],
                Some(Part::Waiting(socket)),
            ),
            ("half and half", &[(OnCpu, 60.0), (Waiting(lock), 50.0)], None),
            ("a pool with no owner", &[(OnCpu, 10.0), (Unclear, 100.0)], None),
        ] {
            let parts = Excess::new(&ledger(own), &[(ledger(&[(OnCpu, 10.0)]), 1.0)]).parts();
            assert_eq!(leader(&parts, 100e6, 5e6).map(|(part, _)| part), expected, "{what}");
        }
    }
}
