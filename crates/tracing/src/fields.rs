//! The fields of live spans.
//!
//! A slice starts with the values that its span has at that moment. A value
//! recorded later is added to the slices that are open; one recorded between
//! slices waits for the next, or goes to the last when the span closes.

use std::collections::HashMap;

use crossbeam_utils::CachePadded;
use foldhash::fast::FixedState;
use tracewright_process::internal::{Lock, Rank};
use tracewright_traceme::Value;
use tracewright_traceme::internal::Begun;

use crate::entered::Slice;
use crate::spans::SpanKey;

const SHARDS: usize = 64;

type Shard = HashMap<SpanKey, Fields, FixedState>;

static TABLE: [CachePadded<Lock<Shard>>; SHARDS] =
    [const { CachePadded::new(Lock::new(Rank::Source, Shard::with_hasher(FixedState::with_seed(0)))) }; SHARDS];

struct Fields {
    handles: usize,
    /// Keys and values in turn, oldest first.
    pairs: Vec<Value<'static>>,
    /// For each of the last pairs, the version that set it. Those before them
    /// are as the span was created.
    versions: Vec<u64>,
    latest_slice: Slice,
}

impl Fields {
    fn version(&self) -> u64 {
        self.versions.last().copied().unwrap_or(0)
    }

    fn catch_up(&mut self, slice: Slice) -> u64 {
        let newer = self.versions.iter().filter(|&&version| version > slice.fields_version).count();
        slice.begun.amend(&self.pairs[self.pairs.len() - 2 * newer..]);
        if slice.begun == self.latest_slice.begun {
            self.latest_slice.fields_version = self.version();
        }
        self.version()
    }

    fn set(&mut self, key: Value<'static>, value: Value<'static>) {
        let version = self.version() + 1;
        if let Some(index) = self.pairs.iter().step_by(2).position(|known| *known == key) {
            if let Some(index) = index.checked_sub(self.pairs.len() / 2 - self.versions.len()) {
                self.versions.remove(index);
            }
            self.pairs.drain(2 * index..2 * index + 2);
        }
        self.pairs.extend([key, value]);
        self.versions.push(version);
    }
}

/// No user's code runs under this lock: values are formatted before it is taken.
fn with_shard<R>(key: SpanKey, action: impl FnOnce(&mut Shard) -> Option<R>) -> Option<R> {
    action(&mut *TABLE[key.serial() as usize % SHARDS].lock()?)
}

fn with_fields<R>(key: SpanKey, action: impl FnOnce(&mut Fields) -> R) -> Option<R> {
    with_shard(key, |shard| shard.get_mut(&key).map(action))
}

pub(crate) fn create(key: SpanKey, pairs: Vec<Value<'static>>) {
    let fields = Fields { handles: 1, pairs, versions: Vec::new(), latest_slice: Slice::UNRECORDED };
    with_shard(key, |shard| shard.insert(key, fields));
}

/// `None` if the fields are out of reach.
pub(crate) fn begin(key: SpanKey, begin: impl FnOnce(&[Value<'_>]) -> Begun) -> Option<Slice> {
    with_fields(key, |fields| {
        fields.latest_slice = Slice { begun: begin(&fields.pairs), fields_version: fields.version() };
        fields.latest_slice
    })
}

pub(crate) fn update(key: SpanKey, pairs: Vec<Value<'static>>) {
    with_fields(key, |fields| {
        let mut pairs = pairs.into_iter();
        while let (Some(key), Some(value)) = (pairs.next(), pairs.next()) {
            fields.set(key, value);
        }
    });
}

/// Adds to `slice` the values that it lacks, and returns the version that it then has.
pub(crate) fn catch_up(key: SpanKey, slice: Slice) -> u64 {
    if slice.begun == Begun::NONE {
        return slice.fields_version;
    }
    with_fields(key, |fields| fields.catch_up(slice)).unwrap_or(slice.fields_version)
}

pub(crate) fn retain(key: SpanKey) {
    with_fields(key, |fields| fields.handles += 1);
}

/// Whether that was the last handle.
pub(crate) fn release(key: SpanKey) -> bool {
    let closed = with_shard(key, |shard| {
        let fields = shard.get_mut(&key)?;
        fields.handles -= 1;
        if fields.handles == 0 { shard.remove(&key) } else { None }
    });
    closed.map(|mut fields| fields.catch_up(fields.latest_slice)).is_some()
}
