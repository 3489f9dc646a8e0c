//! Follows one thread from wait to wait.
//!
//! A thread that has not run is still in the wait where it was last seen, so the kernel is asked only after it has run.

use std::sync::Arc;

use tracewright_record::internal::{Wait, WaitKind};
use tracewright_sampler::internal::Blocked;

use super::call::{Call, kind_in_function};
use super::change::{Round, Sighting};
use super::files::KernelFile;
use super::peers::Peers;

#[derive(Debug)]
pub(super) struct Sleep {
    thread: u64,
    call: KernelFile,
    current: Option<Current>,
}

#[derive(Debug)]
struct Current {
    /// The latest sighting, and whether the subscribers have it.
    latest: Sighting,
    is_told: bool,
    /// `None` if the kernel does not give the registers.
    blocked: Option<Blocked>,
    /// Whether it is on a socket whose peer may still be named.
    awaits_peer: bool,
}

impl Sleep {
    pub(super) fn of(thread: u64) -> Self {
        Self { thread, call: KernelFile::of_thread(thread, "syscall"), current: None }
    }

    pub(super) fn is_known(&self) -> bool {
        self.current.is_some()
    }

    /// Whether the thread was blocked at the last reading, and had run just before.
    pub(super) fn has_just_begun(&self) -> bool {
        self.current.as_ref().is_some_and(|current| current.latest.at.stamp == current.latest.since.stamp)
    }

    /// Asks the kernel whether the thread is blocked, and on what.
    pub(super) fn look(&mut self, mut peers: Option<&mut Peers>, round: &mut Round) {
        let (wait, blocked) = match self.call.read(|line| Some(Call::parse(line, self.thread))) {
            Some(Some(call)) => (call.wait(peers.as_deref_mut()), Some(call.blocked)),
            Some(None) => return,
            None => match self.kind_without_call() {
                Some(kind) => (Wait::new(kind, ""), None),
                None => return,
            },
        };
        let awaits_peer = awaits_peer(&wait, peers);
        let latest = Sighting { thread: self.thread, wait: Arc::new(wait), since: round.at, at: round.at };
        round.sightings.push(latest.clone());
        self.current = Some(Current { latest, is_told: true, blocked, awaits_peer });
        blocked.filter(|_| round.lists_all).into_iter().for_each(Blocked::offer);
    }

    /// A process that has changed its user may not read its threads' calls, and gVisor tells only their states.
    fn kind_without_call(&self) -> Option<WaitKind> {
        let by_function = KernelFile::of_thread(self.thread, "wchan").read(|function| Some(kind_in_function(function)));
        by_function.unwrap_or_else(|| {
            let is_asleep = |stat: &str| Some(stat.rsplit_once(") ")?.1.starts_with(['S', 'D']));
            KernelFile::of_thread(self.thread, "stat").read(is_asleep)?.then_some(WaitKind::Unknown)
        })
    }

    /// Notes that the thread has not run since it was last seen blocked.
    pub(super) fn go_on(&mut self, mut peers: Option<&mut Peers>, round: &mut Round) {
        if let Some(current) = self.current.as_mut().filter(|current| current.awaits_peer)
            && let Some(call) = self.call.read(|line| Call::parse(line, self.thread))
        {
            current.latest.wait = Arc::new(call.wait(peers.as_deref_mut()));
            current.awaits_peer = awaits_peer(&current.latest.wait, peers);
        }
        let Some(Current { latest, is_told, blocked, .. }) = &mut self.current else { return };
        // Most waits are over by the next round, and their stacks are not worth the cost.
        if round.lists_all || latest.at.stamp == latest.since.stamp {
            blocked.iter().copied().for_each(Blocked::offer);
        }
        (latest.at, *is_told) = (round.at, round.lists_all);
        round.sightings.extend(round.lists_all.then(|| latest.clone()));
    }

    /// Notes that the thread has run or exited.
    pub(super) fn end(&mut self, round: &mut Round) {
        round.sightings.extend(self.current.take().filter(|current| !current.is_told).map(|current| current.latest));
    }
}

fn awaits_peer(wait: &Wait, peers: Option<&mut Peers>) -> bool {
    wait.kind == WaitKind::Socket && wait.object.is_empty() && peers.is_some_and(|peers| peers.is_behind())
}
