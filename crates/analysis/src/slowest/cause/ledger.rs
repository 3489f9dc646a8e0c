//! Follows one request from moment to moment, and books its wall time by what held it up.
//!
//! The request is cut into slices, at every change of the threads that work for it and at least every few milliseconds.
//! A slice's time is *active* for as long as those threads together wanted a CPU. The rest goes down the chain: to the
//! thread whose queue it is in, to what a thread was blocked on, to an async runtime, or to the pool.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tracewright_model::internal::stretch::{Coverage, length, nanos};
use tracewright_model::internal::{Load, Sighting};
use tracewright_record::internal::WaitKind;
use tracewright_record::internal::vitals::{CPU, STEAL, THROTTLED};

use super::crowd::Crowd;
use super::pool::{Member, Owner, Pool};
use super::runtime::Runtime;
use super::{Case, Examined, is_hand_off};
use crate::slowest::WaitedOn;
use crate::slowest::anatomy::Stint;

const SHORTEST_SLICE_NS: i64 = 4_000_000;
const MAX_EVEN_SLICES: i64 = 512;

/// What a request's time went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Account {
    /// Its own work had a CPU.
    OnCpu,
    /// The work that it waited behind had a CPU. This is a queue or a worker.
    Behind(WaitedOn),
    /// Either of those could have run, and had no CPU.
    Runnable,
    /// Threads computed, perhaps for it and perhaps not.
    Unclear,
    /// A thread was blocked on a page of memory.
    Paging,
    /// Nothing ran for it. `None` for an await, and for a wait that has no name here.
    Waiting(Option<WaitedOn>),
}

/// How a request came to wait for a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Via {
    Itself,
    Link,
    Pool,
    Queue,
}

/// A thread that was seen blocked at the end of the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Block {
    pub(super) via: Via,
    pub(super) os_id: i64,
    pub(super) wait: usize,
}

/// All figures are nanoseconds.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub(super) accounts: BTreeMap<Account, f64>,
    /// The part of [`Account::Runnable`] in which the cgroup was throttled.
    pub(super) throttled: f64,
    /// The totals of the threads that did its own work, and the pool's part of their time.
    pub(super) load: Load,
    pub(super) by_pool: f64,
    /// Each with its time, and the stretch from its first slice to its last.
    pub(super) blocks: BTreeMap<Block, (f64, Range<i64>)>,
    /// The time that links and spans show it to have spent behind other work, whatever the samples say.
    pub(super) surely_behind: f64,
    /// The longest stretch for which it had no async worker.
    pub(super) unattended: Range<i64>,
}

/// A thread that works for the request, or that the request is queued for.
#[derive(Clone)]
struct Engagement {
    /// `None` for a device or a line of activities.
    os_id: Option<i64>,
    nanos: Range<i64>,
    via: Via,
}

pub(super) struct Bookkeeper<'b> {
    pub(super) case: &'b Case<'b>,
    pub(super) pool: &'b Pool<'b>,
    pub(super) runtime: &'b Runtime<'b>,
    /// The waits for other threads in which typical requests were seen, with no linked work to explain them.
    usual_hand_offs: BTreeSet<usize>,
}

/// One request's books, while they are being kept.
struct Books<'b> {
    keeper: &'b Bookkeeper<'b>,
    crowd: &'b Crowd<'b>,
    owner: Owner,
    is_in_queue: bool,
    window: Range<i64>,
    helpers: Vec<Member<'b>>,
    unseen_rate: Load,
    ledger: Ledger,
    slice: Range<i64>,
    /// The part of the slice that has yet to be booked.
    left: f64,
}

impl<'b> Bookkeeper<'b> {
    pub(super) fn new(case: &'b Case<'b>, pool: &'b Pool<'b>, runtime: &'b Runtime<'b>) -> Self {
        let mut keeper = Self { case, pool, runtime, usual_hand_offs: BTreeSet::new() };
        for peer in case.peers {
            let engagements = keeper.engagements(peer);
            let last_via = if peer.anatomy.has_linked_stints { Via::Link } else { Via::Itself };
            for Engagement { os_id, nanos, .. } in engagements.iter().filter(|engagement| engagement.via == last_via) {
                let seen = os_id
                    .and_then(|os_id| case.vitals.threads.get(&os_id))
                    .into_iter()
                    .flat_map(|thread| thread.seen_during(nanos));
                keeper.usual_hand_offs.extend(
                    seen.map(|seen| seen.wait).filter(|&wait| case.vitals.waits[wait].kind == WaitKind::Signal),
                );
            }
        }
        keeper
    }

    pub(super) fn ledger(&self, request: &Examined<'_>, crowd: &Crowd<'_>, owner: Owner) -> Ledger {
        let (window, engagements) = (request.window(), self.engagements(request));
        let unattended = self.unattended(&window, &engagements);
        let mut books = Books {
            keeper: self,
            crowd,
            owner,
            is_in_queue: crowd.is_queue(),
            helpers: self.pool.helpers(&window),
            unseen_rate: self.pool.unseen_rate(&window),
            ledger: Ledger {
                unattended: unattended.iter().max_by_key(|stretch| nanos(stretch)).cloned().unwrap_or_default(),
                ..Ledger::default()
            },
            slice: window.start..window.start,
            left: 0.0,
            window,
        };
        let stretches = engagements.iter().map(|engagement| &engagement.nanos).chain(&unattended);
        let mut edges: Vec<_> = stretches.flat_map(|nanos| [nanos.start, nanos.end]).chain([crowd.turn_ns()]).collect();
        edges.extend(self.case.vitals.process(CPU).periods(&books.window).map(|period| period.end));
        edges.sort_unstable();
        let longest_ns = SHORTEST_SLICE_NS.max(nanos(&books.window) / MAX_EVEN_SLICES);
        let (mut later, mut open) = (engagements.iter().peekable(), Vec::new());
        while books.slice.end < books.window.end {
            let from = books.slice.end;
            let next_edge = edges.get(edges.partition_point(|&edge| edge <= from)).copied().unwrap_or(i64::MAX);
            books.slice = from..next_edge.min(from.saturating_add(longest_ns)).min(books.window.end);
            open.extend(std::iter::from_fn(|| later.next_if(|engagement| engagement.nanos.start <= from)));
            open.retain(|engagement: &&Engagement| from < engagement.nanos.end);
            books.add_slice(&open, super::covered(&unattended, &books.slice) > 0.0);
        }
        // The kernel counts a stall when it ends, and once for each CPU.
        let runnable = books.ledger.accounts.get(&Account::Runnable).copied().unwrap_or(0.0);
        Ledger { throttled: self.case.vitals.process(THROTTLED).at_most(&books.window).min(runnable), ..books.ledger }
    }

    /// In order of start.
    fn engagements(&self, request: &Examined<'_>) -> Vec<Engagement> {
        let (table, anatomy, step) = (&self.case.model.table, request.anatomy, request.step);
        let own = step.began_on.unwrap_or_else(|| table.span(step.span).thread.os_id());
        let engagement = |stint: &Stint, via: Option<Via>| {
            let os_id = Some(table.thread(stint.thread))
                .filter(|thread| thread.is_host() && thread.holds_spans())
                .map(|thread| thread.os_id());
            let is_own = os_id.is_some_and(|os_id| os_id == own || self.runtime.has_polled(os_id));
            Engagement {
                os_id,
                nanos: stint.nanos.clone(),
                via: via.unwrap_or(if is_own { Via::Itself } else { Via::Link }),
            }
        };
        let is_inline = step.is_inline && self.runtime.workers().next().is_none();
        let inline = is_inline.then(|| Engagement { os_id: Some(own), nanos: step.nanos(), via: Via::Itself });
        let behind = anatomy.stolen.iter().chain(&anatomy.queued).map(|stint| engagement(stint, Some(Via::Queue)));
        let mut all: Vec<_> =
            anatomy.stints.iter().map(|stint| engagement(stint, None)).chain(inline).chain(behind).collect();
        all.sort_by_key(|engagement| engagement.nanos.start);
        all
    }

    /// The ends of the gaps between engagements for which no async worker attended, in order.
    fn unattended(&self, window: &Range<i64>, engagements: &[Engagement]) -> Vec<Range<i64>> {
        let (mut coverage, mut stretches) = (Coverage::from(window.start), Vec::new());
        let end = Engagement { os_id: None, nanos: window.end..window.end, via: Via::Itself };
        for next in engagements.iter().chain([&end]) {
            let gap = coverage.add(&(window.start..window.start)).end..next.nanos.start.min(window.end);
            if !gap.is_empty() {
                stretches.push(self.runtime.unattended(&gap));
            }
            coverage.add(&next.nanos);
        }
        stretches.retain(|stretch| !stretch.is_empty());
        stretches
    }
}

impl<'b> Books<'b> {
    fn add_slice(&mut self, open: &[&Engagement], is_unattended: bool) {
        let (case, moment) = (self.keeper.case, self.slice.start.midpoint(self.slice.end));
        self.left = length(&self.slice);
        let (queues, mut working): (Vec<&Engagement>, Vec<_>) = open.iter().partition(|open| open.via == Via::Queue);
        // A thread that has taken up another request's job is not working for this one.
        working.retain(|own| own.os_id.is_none() || queues.iter().all(|queue| queue.os_id != own.os_id));
        working.sort_by_key(|own| own.os_id);
        working.dedup_by_key(|own| own.os_id);
        self.book_active(
            Account::OnCpu,
            working.iter().filter_map(|own| Some(case.load(own.os_id?, &self.slice))).sum(),
        );

        let seen = |open: &&Engagement| Some((open.via, open.os_id?, case.wait_at(open.os_id?, moment, &open.nanos)?));
        let is_end_of_chain = |(_, _, seen): &(Via, i64, &Sighting)| !is_hand_off(case.vitals.waits[seen.wait].kind);
        let blocked = working.iter().filter_map(seen).max_by_key(|found| (is_end_of_chain(found), found.0));
        if let Some(queue) = queues.first() {
            self.ledger.surely_behind += self.left;
            let load = queue.os_id.map(|os_id| case.load(os_id, &self.slice)).unwrap_or_default();
            self.book_active(Account::Behind(WaitedOn::Queue), load + self.pool_load(open));
            // A job that is soon done is the queue's usual service, whatever it waits on.
            let is_usual_job = |os_id: i64| {
                super::around(case.tied_on(os_id), moment).is_some_and(|job| length(job) < case.excess_ns() / 2.0)
            };
            let stuck = seen(queue).filter(is_end_of_chain).or_else(|| self.stuck_helper(open, Via::Queue));
            match stuck.filter(|_| !queue.os_id.is_some_and(is_usual_job)) {
                Some(stuck) => self.book_blocked(stuck),
                None => self.book_rest(Account::Waiting(Some(WaitedOn::Queue))),
            }
        } else if let Some(blocked) = blocked.filter(is_end_of_chain) {
            self.book_blocked(blocked);
        } else if working.iter().any(|own| own.os_id.is_none()) {
            self.book_rest(Account::Waiting(Some(WaitedOn::Device)));
        } else if is_unattended {
            self.ledger.surely_behind +=
                if self.keeper.runtime.holder(&self.slice).is_some() { self.left } else { 0.0 };
            let load = self.keeper.runtime.workers().map(|os_id| case.load(os_id, &self.slice)).sum();
            self.book_active(Account::Behind(WaitedOn::Worker), load);
            self.book_rest(Account::Waiting(Some(WaitedOn::Worker)));
        } else {
            self.follow_to_pool(open, blocked);
        }
    }

    /// `blocked` is a thread of the request's that waits for a word from another.
    fn follow_to_pool(&mut self, open: &[&Engagement], blocked: Option<(Via, i64, &Sighting)>) {
        // Linked work is known to be this request's, and the pool works for the span that is open.
        let is_behind = self.slice.end <= self.crowd.turn_ns() && open.iter().all(|open| open.via != Via::Link);
        let load = self.pool_load(open);
        // While others are served, a stuck helper has this request's job, and the busy ones have theirs.
        let stuck = self.stuck_helper(open, Via::Pool);
        match self.owner {
            _ if stuck.is_some() && self.crowd.is_overtaken => {}
            _ if is_behind => self.book_active(Account::Behind(WaitedOn::Queue), load),
            Owner::ThisRequest => {
                self.ledger.by_pool += load.wanted().min(self.left);
                self.book_active(Account::OnCpu, load);
            }
            Owner::Unknown => self.book_active(Account::Unclear, load),
            Owner::QueueAhead => self.book_active(Account::Behind(WaitedOn::Queue), load),
            Owner::OtherRequests => {}
        }
        let waits_as_usual = blocked.is_some_and(|(.., seen)| self.keeper.usual_hand_offs.contains(&seen.wait));
        let doubtful =
            self.keeper.pool.doubtful(self.crowd, waits_as_usual).iter().map(|member| member.free_load(&self.slice));
        if is_behind && self.is_in_queue {
            self.book_rest(Account::Waiting(Some(WaitedOn::Queue)));
        } else if let Some(stuck) = stuck {
            self.book_blocked(stuck);
        } else {
            self.book_active(Account::Unclear, doubtful.sum());
            match blocked {
                Some(blocked) => self.book_blocked(blocked),
                None => self.book_rest(Account::Waiting(None)),
            }
        }
    }

    fn free_helpers(&self, open: &[&Engagement]) -> impl Iterator<Item = &Member<'b>> {
        self.helpers.iter().filter(|helper| open.iter().all(|open| open.os_id != Some(helper.os_id)))
    }

    fn pool_load(&self, open: &[&Engagement]) -> Load {
        self.free_helpers(open).map(|helper| helper.free_load(&self.slice)).sum::<Load>()
            + self.unseen_rate.times(length(&self.slice))
    }

    fn stuck_helper(&self, open: &[&Engagement], via: Via) -> Option<(Via, i64, &'b Sighting)> {
        let (case, moment) = (self.keeper.case, self.slice.start.midpoint(self.slice.end));
        let mut free = self
            .free_helpers(open)
            .chain(self.keeper.pool.may_be_stuck())
            .filter(|helper| super::around(case.tied_on(helper.os_id), moment).is_none());
        free.find_map(|helper| {
            let seen = helper.vitals.wait_at(moment, &self.window).filter(|seen| self.keeper.pool.is_stuck(seen))?;
            Some((via, helper.os_id, seen))
        })
    }

    /// Books the time for which threads with this load wanted a CPU.
    fn book_active(&mut self, account: Account, mut load: Load) {
        let vitals = self.keeper.case.vitals;
        if load.wanted() <= 0.0 || self.left <= 0.0 {
            return;
        }
        // The time that a hypervisor takes is in no thread's totals.
        let stolen_share = (vitals.process(STEAL).during(&self.slice) / length(&self.slice)).min(0.9);
        load.runnable += load.cpu * stolen_share / (1.0 - stolen_share);
        let active = load.wanted().min(self.left);
        let runnable = if account == Account::Unclear { 0.0 } else { active * load.runnable / load.wanted() };
        if account == Account::OnCpu {
            self.ledger.load = self.ledger.load + load;
        }
        self.book(Account::Runnable, runnable);
        self.book(account, active - runnable);
    }

    fn book_blocked(&mut self, (via, os_id, seen): (Via, i64, &Sighting)) {
        let (time, stretch) =
            self.ledger.blocks.entry(Block { via, os_id, wait: seen.wait }).or_insert((0.0, self.slice.clone()));
        (*time, stretch.end) = (*time + self.left, self.slice.end);
        self.book_rest(Account::of(self.keeper.case.vitals.waits[seen.wait].kind));
    }

    fn book_rest(&mut self, account: Account) {
        self.book(account, self.left);
    }

    fn book(&mut self, account: Account, nanos: f64) {
        *self.ledger.accounts.entry(account).or_default() += nanos;
        self.left = (self.left - nanos).max(0.0);
    }
}

impl Account {
    pub(super) fn of(kind: WaitKind) -> Self {
        if kind == WaitKind::Page { Self::Paging } else { Self::Waiting(WaitedOn::of(kind)) }
    }
}
