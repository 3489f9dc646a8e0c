//! The keys of arguments that have a meaning. They are stored data, so they never change.

/// The capture's end stands in for the span's own.
pub const OPEN_AT_STOP: &str = "open_at_stop";
/// A ring had overwritten some of the events inside the span.
pub const PARTLY_OVERWRITTEN: &str = "partly_overwritten";
/// The span is the one over a flight recorder's limit that this snapshot is about.
pub const TRIGGER: &str = "tracewright_trigger";
/// When the span made a link, in nanoseconds from its start. The record holds a stamp, which the decoder converts.
pub const PRODUCED_AFTER: &str = "_produced_after_ns";
/// The name of an event that came after the limit on distinct names.
pub const OWN_NAME: &str = "name";
/// The annotation stack at the launch of device work.
pub const ANNOTATION: &str = "annotation";

/// What the kernel counted for a step's thread while the step ran.
pub const USAGE: [&str; 6] =
    ["thread_cpu_ns", "kernel_cpu_ns", "minor_faults", "major_faults", "voluntary_switches", "involuntary_switches"];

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
