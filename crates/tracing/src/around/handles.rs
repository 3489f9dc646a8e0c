//! From a span's id to its key, when some ids are the bridge's and others are the inner subscriber's.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use tracing_core::Subscriber;
use tracing_core::span::Id;

use crate::by_id::KeysById;
use crate::key::{PRESENT, SpanKey};
use crate::roots;
use crate::shards::Shards;

/// A private id is a key that has been rotated so that its constant bit is bit 37. A subscriber that counts its spans
/// never gets that far. `tracing-subscriber`'s registry uses the bits above, but that one would take 2³⁷ live spans.
const ROTATION: u32 = 26;
const MARK: u64 = PRESENT.rotate_right(ROTATION);

/// The spans that are not in a quick table, by the number of their [`Handles`] and the inner subscriber's id.
static SHARED: Shards<(u64, u64), Shared> = Shards::new();

/// A span of the inner subscriber's.
struct Shared {
    /// `None` if it is not recorded, and is here only because its id looks private.
    key: Option<SpanKey>,
    /// Counted only if [`Handles::counts_handles`].
    handles: usize,
}

pub(crate) struct Handles {
    /// Tells this subscriber's entries from those of others in the process.
    number: u64,
    /// A subscriber that does not track its spans never says that one has closed.
    counts_handles: bool,
    /// Whether the inner subscriber has ever given an id that looks private, as a pointer may.
    has_lookalikes: AtomicBool,
    /// `None` if handles have to be counted.
    quick: Option<KeysById>,
}

impl Handles {
    pub(super) fn for_subscriber(inner: &impl Subscriber) -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let counts_handles = !inner.current_span().is_known();
        Self {
            number: NEXT_NUMBER.fetch_add(1, Relaxed),
            counts_handles,
            has_lookalikes: AtomicBool::new(false),
            quick: (!counts_handles).then(KeysById::new),
        }
    }

    #[inline]
    pub(super) fn private_id(key: SpanKey) -> Id {
        Id::from_u64(key.0.rotate_right(ROTATION))
    }

    /// The key of a span that the inner subscriber does not know.
    #[inline(always)]
    pub(super) fn private(&self, id: &Id) -> Option<SpanKey> {
        let is_private = id.into_u64() & MARK != 0 && !(self.has_lookalikes.load(Relaxed) && self.is_listed(id));
        is_private.then(|| SpanKey(id.into_u64().rotate_left(ROTATION)))
    }

    /// The key of one of the inner subscriber's spans, if that is recorded.
    #[inline]
    pub(super) fn shared(&self, id: &Id) -> Option<SpanKey> {
        self.quick.as_ref().and_then(|quick| quick.get(id)).or_else(|| self.with(id, |span| span.key))
    }

    pub(super) fn key(&self, id: &Id) -> Option<SpanKey> {
        self.private(id).or_else(|| self.shared(id))
    }

    /// Notes an id that the inner subscriber has just given out.
    pub(super) fn add(&self, id: &Id, key: Option<SpanKey>) {
        if id.into_u64() & MARK != 0 {
            self.has_lookalikes.store(true, Relaxed);
        } else if key.is_none_or(|key| self.quick.as_ref().is_some_and(|quick| quick.try_insert(id, key))) {
            return;
        }
        let place = (self.number, id.into_u64());
        close(SHARED.with(&place, |shard| shard.insert(place, Shared { key, handles: 1 })));
    }

    /// Notes that the inner subscriber has made `clone` from `id`.
    pub(super) fn retain(&self, id: &Id, clone: &Id) {
        if id != clone {
            let key = self.shared(id);
            if let Some(key) = key {
                key.retain();
            }
            self.add(clone, key);
        } else if self.counts_handles {
            self.with(id, |span| {
                span.handles += 1;
                Some(())
            });
        }
    }

    /// Notes that a handle has been dropped. `is_closed` is the inner subscriber's answer.
    pub(super) fn release(&self, id: &Id, is_closed: bool) {
        if !is_closed && !self.counts_handles {
            return;
        }
        if let Some(key) = self.quick.as_ref().and_then(|quick| quick.remove(id)) {
            roots::release(key);
            return;
        }
        let place = (self.number, id.into_u64());
        close(SHARED.with(&place, |shard| {
            if !is_closed {
                let span = shard.get_mut(&place)?;
                span.handles -= 1;
                if span.handles > 0 {
                    return None;
                }
            }
            shard.remove(&place)
        }));
    }

    #[cold]
    fn is_listed(&self, id: &Id) -> bool {
        self.with(id, |_| Some(())).is_some()
    }

    #[inline(never)]
    fn with<R>(&self, id: &Id, action: impl FnOnce(&mut Shared) -> Option<R>) -> Option<R> {
        let place = (self.number, id.into_u64());
        SHARED.with(&place, |shard| action(shard.get_mut(&place)?))
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        for span in SHARED.take_all(|&(number, _)| number == self.number) {
            close(Some(span));
        }
    }
}

fn close(span: Option<Shared>) {
    if let Some(Shared { key: Some(key), .. }) = span {
        roots::release(key);
    }
}
