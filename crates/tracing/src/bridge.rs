//! What the bridge takes from `tracing`.

use tracing_core::{Level, Metadata};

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
