//! What the bridge takes from `tracing`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::{Level, Metadata};

static IS_IN_A_SUBSCRIBER: AtomicBool = AtomicBool::new(false);
static ARE_SPANS_WANTED: AtomicBool = AtomicBool::new(false);

/// What to take from `tracing`. By default: spans of every level and target,
/// and events from `INFO` up.
///
/// `ERROR`, `WARN` and `INFO` are recorded at level 1, and `DEBUG` and `TRACE`
/// at level 2, so all are in a default capture. Records of the `log` crate are
/// never taken, and the lines that `tracing` gives a `log` logger go on as before.
#[derive(Clone, Debug)]
#[must_use = "a bridge does nothing until it is installed"]
pub struct TracingBridge {
    pub(crate) targets: Vec<String>,
    events_from: Option<Level>,
}

impl Default for TracingBridge {
    fn default() -> Self {
        Self { targets: Vec::new(), events_from: Some(Level::INFO) }
    }
}

impl TracingBridge {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes only targets that start with `prefix`, such as `"candle"`. Call it again to take more.
    ///
    /// Beside the program's own subscriber, the spans of these targets are taken even if its filter rejects them.
    pub fn target(mut self, prefix: impl Into<String>) -> Self {
        self.targets.push(prefix.into());
        self
    }

    /// Records events of this level and above as instants, or none for `None`.
    pub fn events_from(mut self, level: impl Into<Option<Level>>) -> Self {
        self.events_from = level.into();
        self
    }

    #[inline]
    pub(crate) fn takes(&self, metadata: &Metadata<'_>) -> bool {
        let is_wanted_event =
            || !is_from_log(metadata) && self.events_from.is_some_and(|least| *metadata.level() <= least);
        (metadata.is_span() || is_wanted_event())
            && (self.targets.is_empty() || self.names_target_of(metadata))
            && !is_question(metadata)
    }

    /// Whether this is a span of a target that the program has named.
    pub(crate) fn asks_for(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span() && self.names_target_of(metadata) && !is_question(metadata)
    }

    fn names_target_of(&self, metadata: &Metadata<'_>) -> bool {
        self.targets.iter().any(|prefix| metadata.target().starts_with(prefix))
    }
}

/// Notes that the program has put a bridge in a subscriber, whether or not that is the default yet.
pub(crate) fn note_use_in_a_subscriber() {
    IS_IN_A_SUBSCRIBER.store(true, Relaxed);
}

pub(crate) fn is_in_a_subscriber() -> bool {
    IS_IN_A_SUBSCRIBER.load(Relaxed)
}

/// Notes that `init` has been asked to record, and returns whether that is news.
pub(crate) fn note_spans_wanted() -> bool {
    !ARE_SPANS_WANTED.swap(true, Relaxed)
}

#[cfg(feature = "layer")]
pub(crate) fn are_spans_wanted() -> bool {
    ARE_SPANS_WANTED.load(Relaxed)
}

/// `tracing-log` gives these names to everything that it forwards.
pub(crate) fn is_from_log(metadata: &Metadata<'_>) -> bool {
    matches!(metadata.name(), "log event" | "log record")
}

/// Whether this is the call site of `tracing::enabled!` or its like, which is named `enabled FILE:LINE`. The answer to
/// such a question must not depend on the bridge.
#[inline]
pub(crate) fn is_question(metadata: &Metadata<'_>) -> bool {
    metadata
        .name()
        .strip_prefix("enabled ")
        .is_some_and(|rest| metadata.file().is_some_and(|file| rest.starts_with(file)))
}
