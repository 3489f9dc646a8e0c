//! Stats that Tracewright puts on a span. Their names are stored data.

/// The capture's end stands in for its own.
pub const OPEN_AT_STOP: &str = "open_at_stop";
/// A ring had overwritten some of the events inside it.
pub const PARTLY_OVERWRITTEN: &str = "partly_overwritten";
/// It is the span over a flight recorder's limit that this snapshot is about.
pub const TRIGGER: &str = "tracewright_trigger";
