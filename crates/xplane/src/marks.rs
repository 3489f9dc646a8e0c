//! Stats that Tracewright puts on a span. Their names are stored data.

/// The capture's end stands in for its own.
pub const OPEN_AT_STOP: &str = "open_at_stop";
/// A ring had overwritten some of the events inside it.
pub const PARTLY_OVERWRITTEN: &str = "partly_overwritten";
/// It was slow enough to have this snapshot saved.
pub const TRIGGER: &str = "tracewright_trigger";
