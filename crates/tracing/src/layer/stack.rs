//! Asks the stack that the layer is in what it would do without the layer.
//!
//! The question is always `register_callsite`. Asking `enabled` would leave an answer behind in per-layer filters, which
//! they would apply to the thread's next log line.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::fast::FixedState;
use tracing_core::dispatcher::WeakDispatch;
use tracing_core::{Dispatch, Interest, Kind, Level, Metadata};

use crate::TracingBridge;
use crate::interests::Interests;
use crate::probes::{MODEL_SPAN, probe};
use crate::shards::Shards;

/// Each target of `log` that is asked about leaks its metadata, so targets that are made at run time need a limit.
const MAX_PROBES: usize = 4096;

/// By the hash of their name, target and level.
static PROBES: Shards<u64, &'static Metadata<'static>> = Shards::new();

thread_local!(static IS_ASKING: Cell<bool> = const { Cell::new(false) });

/// Metadata that lasts, as `register_callsite` needs it to.
pub(super) fn lasting(
    name: &'static str,
    target: &str,
    level: Level,
    kind: Kind,
) -> Option<&'static Metadata<'static>> {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let hash = FixedState::default().hash_one((name, target, level));
    PROBES.with(&hash, |probes| {
        if !probes.contains_key(&hash) && COUNT.fetch_add(1, Relaxed) < MAX_PROBES {
            probes.insert(hash, Box::leak(Box::new(probe(name, target.to_owned().leak(), level, kind))));
        }
        probes.get(&hash).copied()
    })
}

/// Whether this thread is asking a stack, so that the layer must keep its own wishes out of the answer.
pub(super) fn is_asking() -> bool {
    IS_ASKING.get()
}

pub(crate) struct Stack {
    pub(super) bridge: TracingBridge,
    dispatch: OnceLock<WeakDispatch>,
    /// They are forgotten whenever the stack's filters may have changed.
    answers: Interests,
}

impl Stack {
    pub(super) fn new(bridge: TracingBridge) -> Self {
        Self { bridge, dispatch: OnceLock::new(), answers: Interests::new() }
    }

    /// A `reload` layer hides what is in it. Asking the stack from there would take that layer's lock a second time.
    pub(super) fn set_dispatch(&self, dispatch: &Dispatch) {
        if dispatch.is::<Self>() {
            self.dispatch.get_or_init(|| dispatch.downgrade());
        }
    }

    /// False inside a `reload` layer, which may put another bridge in this one's place.
    #[inline]
    pub(super) fn is_fixed(&self) -> bool {
        self.dispatch.get().is_some()
    }

    pub(super) fn forget_answers(&self) {
        self.answers.forget();
    }

    /// `None` before the stack has become a `Dispatch`, and inside a `reload` layer.
    #[inline]
    pub(super) fn interest_without_bridge(&self, metadata: &'static Metadata<'static>) -> Option<Interest> {
        self.answers.get(metadata).or_else(|| self.ask(metadata))
    }

    #[cold]
    fn ask(&self, metadata: &'static Metadata<'static>) -> Option<Interest> {
        let dispatch = self.dispatch.get()?.upgrade()?;
        Some(self.answers.set(metadata, || {
            IS_ASKING.set(true);
            let interest = dispatch.register_callsite(metadata);
            IS_ASKING.set(false);
            interest
        }))
    }

    /// Advice, if the stack keeps a model's spans, or those of the first named target, from the layer.
    pub(super) fn advice(&self) -> Option<String> {
        let (target, is_hidden) = match self.bridge.targets.first() {
            None => ("a candle model", !self.interest_without_bridge(&MODEL_SPAN)?.is_always()),
            Some(target) => {
                let span = lasting("probe", target, Level::TRACE, Kind::SPAN)?;
                (target.as_str(), self.dispatch.get()?.upgrade()?.register_callsite(span).is_never())
            }
        };
        is_hidden.then(|| {
            format!(
                "The bridge's layer gets only the spans that the program's filter passes, and that rejects the TRACE \
                 spans of {target}. To record them, drop the layer and set the subscriber as \
                 `TracingBridge::new().around(subscriber).init()`."
            )
        })
    }
}
