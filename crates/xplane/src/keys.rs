//! Keys of arguments that have a meaning. They are stored data.
//!
//! `traceme` may not depend on this crate, so it spells those that it writes itself.

/// The capture's end stands in for the span's own.
pub const OPEN_AT_STOP: &str = "open_at_stop";
/// A ring had overwritten some of the events inside it.
pub const PARTLY_OVERWRITTEN: &str = "partly_overwritten";
/// It is the span over a flight recorder's limit that this snapshot is about.
pub const TRIGGER: &str = "tracewright_trigger";
/// When it made a link, in nanoseconds from its start.
pub const PRODUCED_AFTER: &str = "_produced_after_ns";

// The rest are XProf's.

/// Nonzero on a step.
pub const IS_STEP: &str = "_r";
/// A step's number, as a signed integer.
pub const STEP_NUMBER: &str = "step_num";
/// The kind of link that starts at a span.
pub const PRODUCER_KIND: &str = "_pt";
/// That link's id.
pub const PRODUCER: &str = "_p";
/// The kind of link that ends at a span.
pub const CONSUMER_KIND: &str = "_ct";
/// That link's id.
pub const CONSUMER: &str = "_c";
/// What device work shares with its launch, as an unsigned integer.
pub const CORRELATION: &str = "correlation_id";
