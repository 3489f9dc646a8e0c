//! What the bridge takes from `tracing`, and how it is installed.

use std::{error, fmt};

use tracing_core::{Dispatch, Level, Metadata, Subscriber, dispatcher};

use crate::subscriber::BridgeSubscriber;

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

    /// Takes only targets that start with `prefix`, such as `"candle"`. Call it
    /// again to take more.
    pub fn target(mut self, prefix: impl Into<String>) -> Self {
        self.targets.push(prefix.into());
        self
    }

    /// Records events of this level and above as instants, or none for `None`.
    pub fn events_from(mut self, level: impl Into<Option<Level>>) -> Self {
        self.events_from = level.into();
        self
    }

    /// Makes the bridge the process's subscriber. Do it before creating the
    /// spans to be recorded: a model makes its spans when it is loaded.
    ///
    /// # Errors
    ///
    /// If the process has a subscriber without a bridge. With one, this succeeds and that bridge's choices stay.
    #[inline]
    pub fn install(self) -> Result<(), BridgeError> {
        let is_new = dispatcher::set_global_default(Dispatch::new(self.subscriber())).is_ok();
        if is_new || Self::is_installed() { Ok(()) } else { Err(BridgeError) }
    }

    /// The bridge as a subscriber, for `tracing::subscriber::with_default`.
    pub fn subscriber(self) -> impl Subscriber + Send + Sync {
        BridgeSubscriber::new(self)
    }

    /// Whether this thread's subscriber is a bridge, or has one as a layer.
    pub fn is_installed() -> bool {
        dispatcher::get_default(|dispatch| {
            #[cfg(feature = "layer")]
            if dispatch.is::<crate::layer::BridgeLayer>() {
                return true;
            }
            dispatch.is::<BridgeSubscriber>()
        })
    }

    pub(crate) fn takes(&self, metadata: &Metadata<'_>) -> bool {
        let is_wanted_event =
            !is_from_log(metadata) && self.events_from.is_some_and(|least| *metadata.level() <= least);
        (metadata.is_span() || is_wanted_event)
            && (self.targets.is_empty() || self.targets.iter().any(|prefix| metadata.target().starts_with(prefix)))
    }
}

/// `tracing-log` gives these names to everything that it forwards.
pub(crate) fn is_from_log(metadata: &Metadata<'_>) -> bool {
    matches!(metadata.name(), "log event" | "log record")
}

/// The process already has a `tracing` subscriber, and no bridge is in it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct BridgeError;

impl fmt::Display for BridgeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a `tracing` subscriber is already installed, so its spans cannot reach the profile; \
             add `.with(TracingBridge::new().layer())` to that subscriber (feature `layer`)",
        )
    }
}

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for BridgeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for BridgeError {}
