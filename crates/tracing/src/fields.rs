//! The fields of live spans.
//!
//! A slice starts with the values that its span has at that moment. A value
//! recorded later is added to the slices that are open; one recorded between
//! slices waits for the next, or goes to the last when the span closes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crossbeam_utils::CachePadded;
use foldhash::HashMap;
use once_cell::sync::Lazy;
use tracewright_traceme::__private::{Begun, Site};
use tracewright_traceme::Value;

use crate::entered::Slice;
use crate::spans::SpanKey;

const SHARDS: usize = 64;

type Shard = HashMap<SpanKey, Fields>;

static TABLE: Lazy<[CachePadded<Mutex<Shard>>; SHARDS]> = Lazy::new(|| std::array::from_fn(|_| CachePadded::default()));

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
fn shard(key: SpanKey) -> MutexGuard<'static, Shard> {
    TABLE[key.serial() as usize % SHARDS].lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn create(key: SpanKey, pairs: Vec<Value<'static>>) {
    shard(key).insert(key, Fields { handles: 1, pairs, versions: Vec::new(), latest_slice: Slice::UNRECORDED });
}

pub(crate) fn begin(key: SpanKey, site: &'static Site) -> Slice {
    shard(key).get_mut(&key).map_or(Slice::UNRECORDED, |fields| {
        fields.latest_slice = Slice { begun: Begun::span(site, &fields.pairs), fields_version: fields.version() };
        fields.latest_slice
    })
}

pub(crate) fn update(key: SpanKey, pairs: Vec<Value<'static>>) {
    if let Some(fields) = shard(key).get_mut(&key) {
        let mut pairs = pairs.into_iter();
        while let (Some(key), Some(value)) = (pairs.next(), pairs.next()) {
            fields.set(key, value);
        }
    }
}

/// Adds to `slice` the values that it lacks, and returns the version that it then has.
pub(crate) fn catch_up(key: SpanKey, slice: Slice) -> u64 {
    if slice.begun == Begun::NONE {
        return slice.fields_version;
    }
    shard(key).get_mut(&key).map_or(slice.fields_version, |fields| fields.catch_up(slice))
}

pub(crate) fn retain(key: SpanKey) {
    if let Some(fields) = shard(key).get_mut(&key) {
        fields.handles += 1;
    }
}

/// Whether that was the last handle.
pub(crate) fn release(key: SpanKey) -> bool {
    let mut shard = shard(key);
    let Some(fields) = shard.get_mut(&key) else { return false };
    fields.handles -= 1;
    if fields.handles > 0 {
        return false;
    }
    fields.catch_up(fields.latest_slice);
    shard.remove(&key);
    true
}
