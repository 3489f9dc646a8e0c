//! Which lines of a device's plane are its work. Producers add other lines that show the same time again.

use tracewright_record::internal::keys::CORRELATION;
use tracewright_xplane::internal::COUNTERS_LINE;
use tracewright_xplane::{Event, Line, Plane};

const STREAM: &str = "Stream #";
const TPU_PROGRAMS: &str = "XLA Modules";
const TPU_OPERATIONS: &str = "XLA Ops";

/// What a line shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// A GPU's stream. Its kernels may overlap, and are never each other's parents.
    Stream,
    /// The work of any other device.
    Work,
    /// A TPU's programs.
    Programs,
    /// The operations within a TPU's programs.
    Operations,
    /// A line beside streams that is made from them, such as `Steps` or `TensorFlow Ops`.
    Derived,
    /// A host's thread, or any other line that counts in rows and is no device's work.
    Other,
}

impl Duty {
    /// Gives the duty of each of a plane's lines.
    pub(super) fn in_plane(plane: &Plane) -> impl Fn(&Line<'_>) -> Self {
        let has = |wanted: fn(&str) -> bool| plane.lines().any(|line| wanted(line.name()));
        let (has_streams, is_tpu) = (has(|name| name.starts_with(STREAM)), has(|name| name == TPU_OPERATIONS));
        let (has_programs, is_device) = (has(|name| name == TPU_PROGRAMS), plane.name().starts_with("/device:"));
        // A backend of ours names its streams as it likes, and all its work has a launch.
        let is_ours = move |line: &Line<'_>| {
            let has_launch = |event: Event<'_>| event.arguments().any(|(key, _)| key == CORRELATION);
            plane.name().starts_with("/device:CUSTOM:") && line.events().next().is_some_and(has_launch)
        };
        move |line| match line.name() {
            name if !is_device || name == COUNTERS_LINE || line.holds_activities() => Self::Other,
            name if name.starts_with(STREAM) => Self::Stream,
            _ if has_streams && !is_ours(line) => Self::Derived,
            TPU_PROGRAMS if is_tpu => Self::Programs,
            TPU_OPERATIONS if has_programs => Self::Operations,
            TPU_OPERATIONS => Self::Work,
            name if is_tpu || name == "Steps" => Self::Other,
            _ => Self::Work,
        }
    }

    /// Whether its events keep the device busy.
    pub fn is_work(self) -> bool {
        !matches!(self, Self::Derived | Self::Other)
    }

    /// Whether its events add up to the device time of a launch or a step.
    pub(crate) fn is_charged(self) -> bool {
        self.is_work() && self != Self::Operations
    }
}
