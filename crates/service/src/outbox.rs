//! The bounded queue between those who make packets and the thread that writes them.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use tracewright_process::internal::locked;

/// What a packet costs besides its bytes: its place in the queue, and the allocator's share.
const OVERHEAD_BYTES: usize = 64;
/// Further room for the last sample and the last count of drops, which cannot wait.
const FAREWELL_BYTES: usize = 64 << 10;
const BATCH_BYTES: usize = 64 << 10;

/// One packet's bytes.
#[derive(Clone)]
pub(crate) struct Encoded(pub(crate) Arc<[u8]>);

impl Encoded {
    fn cost(&self) -> usize {
        self.0.len() + OVERHEAD_BYTES
    }
}

pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    changed: Condvar,
    limit: usize,
    dropped: Arc<AtomicU64>,
}

#[derive(Default)]
struct Queue {
    packets: VecDeque<Encoded>,
    bytes: usize,
    phase: Phase,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    #[default]
    Open,
    /// Nobody waits for room any more.
    Hurried,
    /// Nothing more comes in.
    Closed,
}

impl Outbox {
    pub(crate) fn new(limit: usize, dropped: Arc<AtomicU64>) -> Self {
        Self { queue: Mutex::default(), changed: Condvar::new(), limit: limit.max(1), dropped }
    }

    /// For the host's threads: drops the packet if the queue is full.
    pub(crate) fn offer(&self, packet: Encoded) -> bool {
        self.admit(locked(&self.queue), packet, self.limit)
    }

    /// For the worker, whose packets the rest cannot be read without: waits for room, which the host cannot take from it.
    pub(crate) fn send(&self, packet: Encoded) {
        let limit = self.limit.saturating_mul(2);
        let queue = self.wait_while(|queue| queue.bytes >= limit && queue.phase == Phase::Open);
        self.admit(queue, packet, limit.saturating_add(FAREWELL_BYTES));
    }

    /// Waits for packets, and takes enough for one write. `None` once the queue is closed and empty.
    pub(crate) fn take(&self) -> Option<Vec<Encoded>> {
        let mut queue = self.wait_while(|queue| queue.packets.is_empty() && queue.phase != Phase::Closed);
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(packet) = queue.packets.pop_front()
        {
            bytes += packet.cost();
            batch.push(packet);
        }
        queue.bytes -= bytes;
        drop(queue);
        self.changed.notify_all();
        (!batch.is_empty()).then_some(batch)
    }

    pub(crate) fn hurry(&self) {
        self.advance(Phase::Hurried);
    }

    pub(crate) fn close(&self) {
        self.advance(Phase::Closed);
    }

    /// Closes the queue, and counts what is in it as dropped.
    pub(crate) fn abandon(&self) {
        let left = std::mem::replace(&mut *locked(&self.queue), Queue { phase: Phase::Closed, ..Queue::default() });
        self.count_dropped(left.packets.len());
        self.changed.notify_all();
    }

    pub(crate) fn count_dropped(&self, packets: usize) {
        self.dropped.fetch_add(packets as u64, Ordering::Relaxed);
    }

    fn admit(&self, mut queue: MutexGuard<'_, Queue>, packet: Encoded, limit: usize) -> bool {
        if queue.bytes >= limit || queue.phase == Phase::Closed {
            self.count_dropped(1);
            return false;
        }
        queue.bytes += packet.cost();
        queue.packets.push_back(packet);
        // The writer sleeps only on an empty queue.
        let may_be_asleep = queue.packets.len() == 1;
        drop(queue);
        if may_be_asleep {
            self.changed.notify_all();
        }
        true
    }

    fn advance(&self, phase: Phase) {
        let mut queue = locked(&self.queue);
        queue.phase = queue.phase.max(phase);
        self.changed.notify_all();
    }

    fn wait_while(&self, waits: impl FnMut(&mut Queue) -> bool) -> MutexGuard<'_, Queue> {
        self.changed.wait_while(locked(&self.queue), waits).unwrap_or_else(PoisonError::into_inner)
    }
}
