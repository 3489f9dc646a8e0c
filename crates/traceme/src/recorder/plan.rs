//! What a recording asks for, and the name that it goes by.

use tracewright_record::internal::{DEFAULT_MEMORY_BUDGET, Filter};

use super::stream::Topic;

/// What a recording asks for.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// The spans that it keeps.
    pub filter: Filter,
    /// Whether it keeps device work.
    pub takes_devices: bool,
    /// The bytes that its chunks may take.
    pub memory_budget: usize,
}

impl Default for Plan {
    fn default() -> Self {
        Self { filter: Filter::DEFAULT, takes_devices: false, memory_budget: DEFAULT_MEMORY_BUDGET }
    }
}

impl Plan {
    pub(super) fn wants(&self, topic: Topic) -> bool {
        match topic {
            Topic::Spans(span) => self.filter.admits(span),
            Topic::Devices => self.takes_devices,
        }
    }
}

/// Names a running consumer. The child of a `fork` never has one of its parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConsumerId(pub(super) u64);
