//! Notices, as a span ends, that it took too long.
//!
//! Every chunk knows the least limit of the rings that hold it, so an ordinary end costs one comparison. Only a
//! span that took longer has its name checked. If the name has a limit too, and the watch is *armed*, the ring's
//! contents are kept as an *alarm*, and a waiting thread is woken to save them.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::thread::Thread;
use std::time::Duration;

use tracewright_record::internal::{Address, Record, RecordReader};

use super::RingSnapshot;
use crate::clock;
use crate::recorder::chunk::Chunk;
use crate::recorder::ledger::RecordingId;
use crate::site::Site;

/// Why an alarm was raised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A span took longer than the limit that has this index.
    Slow(usize),
    /// The program asked, and gave this reason.
    Call(String),
}

/// An alarm that waits to be taken.
#[derive(Debug)]
pub(crate) struct RaisedAlarm {
    pub(crate) snapshot: RingSnapshot,
    pub(crate) cause: Cause,
    /// The span that was slow.
    pub(crate) trigger: Option<Address>,
    /// Causes since the last alarm that found the watch disarmed.
    pub(crate) passed_over: u64,
}

/// How long spans of one name may take in one ring.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub(crate) ring: RecordingId,
    /// Its place among that ring's limits.
    pub(crate) index: usize,
    pub(crate) ticks: u64,
}

/// All the limits of one ring. They never change, so threads read them without the hub's lock.
#[derive(Debug)]
pub(crate) struct Limits {
    by_name: Vec<(String, Limit)>,
    pub(crate) least_ticks: u64,
}

pub(crate) struct Watch {
    pub(crate) limits: Option<Arc<Limits>>,
    /// The thread to wake at the next alarm. Each alarm takes it, and so disarms the watch.
    pub(crate) waiter: Option<Thread>,
    pub(crate) alarm: Option<RaisedAlarm>,
    passed_over: u64,
}

impl Watch {
    pub(crate) fn new(ring: RecordingId, limits: &[(String, Duration)]) -> Self {
        let limit = |(index, (name, duration)): (usize, &(String, Duration))| {
            (name.clone(), Limit { ring, index, ticks: clock::ticks_in(*duration) })
        };
        let by_name: Vec<_> = limits.iter().enumerate().map(limit).collect();
        let least_ticks = by_name.iter().map(|(_, limit)| limit.ticks).min();
        let limits = least_ticks.map(|least_ticks| Arc::new(Limits { by_name, least_ticks }));
        Self { limits, waiter: None, alarm: None, passed_over: 0 }
    }

    /// If the watch is armed, how many causes it has passed over since the last alarm. Otherwise this cause
    /// is counted among them.
    pub(super) fn take_turn(&mut self) -> Option<u64> {
        self.passed_over += u64::from(self.waiter.is_none());
        self.waiter.as_ref().map(|_| mem::take(&mut self.passed_over))
    }

    pub(super) fn sound(&mut self, alarm: RaisedAlarm) {
        self.alarm = Some(alarm);
        self.waiter.take().inspect(|waiter| waiter.unpark());
    }
}

/// The limits that the chunk's rings have for this record's name. Do not call it under the hub's lock.
pub(in crate::recorder) fn limits_for(chunk: &Chunk, record: &Record<'_>) -> Vec<Limit> {
    if chunk.limits.is_empty() {
        return Vec::new();
    }
    let literal = Site::with_id(record.head.site()).and_then(|site| site.name);
    let mut reader = RecordReader::default();
    let name = literal.or_else(|| reader.name(record));
    let all = chunk.limits.iter().flat_map(|limits| &limits.by_name);
    all.filter(|(watched, _)| Some(watched.as_str()) == name).map(|&(_, limit)| limit).collect()
}

/// For each ring, the first limit that the span at `address` has exceeded by ending at `end`.
pub(in crate::recorder) fn exceeded_limits(chunk: &Chunk, address: Address, end: u64) -> Vec<Limit> {
    let written = &chunk.words[..chunk.len.load(Acquire)];
    let Some(record) = chunk.index_of(address).and_then(|at| Record::at(written, at)) else { return Vec::new() };
    let mut limits = limits_for(chunk, &record);
    limits.retain(|limit| chunk.ticks_since_begin(record.at, end) > limit.ticks);
    limits.dedup_by_key(|limit| limit.ring);
    limits
}
