//! What the service, its handles and its threads all reach.
//!
//! No lock here is held during I/O or a call to the host, nor while another is taken.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::process;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use arc_swap::ArcSwap;
use crossbeam_channel::Sender;
use tracewright_arm_pipe::{ByteOrder, ClientPacket, Guid, Metadata, USUAL_PACKET_BYTES};
use tracewright_counters::{CounterIdMap, CounterRegistry};
use tracewright_process::internal::locked;

use crate::meter::Meter;
use crate::outbox::{Encoded, Outbox};
use crate::runtime_counters::{RuntimeCounter, RuntimeCounters};
use crate::{CaptureData, ProfilingOptions, State};

pub(crate) struct Shared {
    pub(crate) host: Host,
    pub(crate) status: Mutex<Status>,
    pub(crate) state_changed: Condvar,
    /// Whether timeline messages have somewhere to go, and the tool knows how to read them.
    pub(crate) is_timeline_live: AtomicBool,
    /// The structure of each loaded network.
    pub(crate) networks: Mutex<BTreeMap<Guid, Arc<[Encoded]>>>,
    /// Set when some of it was dropped.
    pub(crate) is_structure_owed: AtomicBool,
    /// The exception: a worker holds it for a whole connection, so that one that was stopped
    /// in a slow call to a backend has finished before the next makes any.
    pub(crate) conversation: Mutex<()>,
    pub(crate) backend_ids: Mutex<CounterIdMap>,
    pub(crate) meter: Mutex<Meter>,
    pub(crate) runtime_counters: ArcSwap<RuntimeCounters>,
    pub(crate) dropped_packets: Arc<AtomicU64>,
    pub(crate) last_problem: Mutex<Option<String>>,
}

/// The program that the service reports on.
pub(crate) struct Host {
    pub(crate) metadata: Metadata,
    pub(crate) counters: CounterRegistry,
    /// Backends' counters get higher uids than this.
    pub(crate) max_uid: u16,
}

#[derive(Default)]
pub(crate) struct Status {
    pub(crate) state: State,
    pub(crate) options: ProfilingOptions,
    /// The option's value, until a tool changes it.
    pub(crate) is_timeline_enabled: bool,
    pub(crate) capture: CaptureData,
    pub(crate) outbox: Option<Arc<Outbox>>,
    /// Makes the worker look at what has changed. Dropping it stops the worker.
    pub(crate) wake: Option<Sender<()>>,
    /// Only the worker with this number may change the rest. One that was stopped may still be finishing.
    pub(crate) worker: u64,
}

impl Status {
    pub(crate) fn reconnect_period(&self) -> Option<Duration> {
        self.options.reconnect_period.filter(|_| self.options.enable_profiling && self.wake.is_some())
    }
}

impl Shared {
    pub(crate) fn new(host: Host) -> Self {
        Self {
            meter: Mutex::new(Meter::new(host.counters.sampler())),
            host,
            status: Mutex::default(),
            state_changed: Condvar::new(),
            is_timeline_live: AtomicBool::new(false),
            networks: Mutex::default(),
            is_structure_owed: AtomicBool::new(false),
            conversation: Mutex::default(),
            backend_ids: Mutex::default(),
            runtime_counters: ArcSwap::default(),
            dropped_packets: Arc::default(),
            last_problem: Mutex::default(),
        }
    }

    /// In the child of a `fork`, any lock may be held for good, and the connection is the parent's.
    pub(crate) fn is_inherited(&self) -> bool {
        self.host.metadata.pid != process::id()
    }

    /// What the child of a `fork` reads is the default.
    pub(crate) fn read<T: Default>(&self, read: impl FnOnce(&Status) -> T) -> T {
        if self.is_inherited() { T::default() } else { read(&locked(&self.status)) }
    }

    pub(crate) fn is_timeline_live(&self) -> bool {
        self.is_timeline_live.load(Ordering::SeqCst)
    }

    /// Call this with the status locked, so that a worker cannot turn the timeline on again meanwhile.
    pub(crate) fn mark_disconnected(&self, status: &mut Status) -> Option<Arc<Outbox>> {
        self.is_timeline_live.store(false, Ordering::SeqCst);
        if status.state != State::Uninitialised {
            status.state = State::NotConnected;
        }
        (status.capture, status.is_timeline_enabled) = (CaptureData::default(), status.options.timeline_enabled);
        self.state_changed.notify_all();
        status.outbox.take()
    }

    pub(crate) fn wake_worker(&self) {
        self.read(|status| status.wake.iter().for_each(|wake| _ = wake.try_send(())));
    }

    /// `None` if the protocol cannot carry the packet, which is counted and reported.
    pub(crate) fn encode(&self, packet: &ClientPacket) -> Option<Encoded> {
        let mut bytes = Vec::with_capacity(USUAL_PACKET_BYTES);
        let encoded = packet.encode(ByteOrder::Little, &mut bytes).inspect_err(|error| {
            self.dropped_packets.fetch_add(1, Ordering::Relaxed);
            self.report(format_args!("a {} packet was dropped: {error}", packet.kind()));
        });
        encoded.ok().map(|()| Encoded(bytes.into()))
    }

    /// Queues a packet without waiting, and says whether it did.
    pub(crate) fn offer(&self, packet: Encoded) -> bool {
        self.read(|status| status.outbox.clone()).is_some_and(|outbox| outbox.offer(packet))
    }

    pub(crate) fn count(&self, which: RuntimeCounter) {
        self.runtime_counters.load().add(which, 1);
    }

    /// Logs it, unless it was also the last.
    pub(crate) fn report(&self, problem: impl Display) {
        let problem = problem.to_string();
        let is_new = locked(&self.last_problem).replace(problem.clone()).as_ref() != Some(&problem);
        if is_new {
            log::warn!("profiling service: {problem}");
        }
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").field("state", &self.read(|status| status.state)).finish_non_exhaustive()
    }
}
