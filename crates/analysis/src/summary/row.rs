//! One row of a summary.

use super::choice::Claim;
use super::{StepKey, mean};
use crate::SpanPath;

/// All calls of one path or name.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Row {
    /// When grouped by name, a path of that one name.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// The value that its calls have for the argument that they are [grouped by](crate::Question::group_by).
    pub group: Option<String>,
    /// How many calls there were. That is 0 if only the row's children or its warm-up are selected.
    pub count: u64,
    /// The calls' time, children included.
    pub total_ps: u128,
    /// The total without the calls that are inside another of them, as a recursive function's are. Tables show this.
    pub outermost_ps: u128,
    /// The calls' time outside any child. It is wall time, so it includes waiting. Activities have none.
    pub self_ps: u128,
    /// The calls' part of the plane's self time, from 0 to 1. A profiler's own start and stop have none.
    pub share: f64,
    /// For a host's spans: the time of the device work that they and their children launched, whenever it ran. `None`
    /// if no work in the profile has a launch.
    pub device_ps: Option<u128>,
    /// Of one call, children included, as are the next three.
    pub mean_ps: Option<u64>,
    /// The median, by nearest rank. `None` if the file has only sums of calls.
    pub p50_ps: Option<u64>,
    /// The 99th percentile, by nearest rank.
    pub p99_ps: Option<u64>,
    /// The longest.
    pub max_ps: Option<u64>,
    /// The row's calls within steps, over the number of steps with those steps' names. `None` if there are none.
    pub calls_per_step: Option<f64>,
    /// The calls' time for each unit of the argument that it is [divided by](crate::Question::per), over the calls that have one.
    pub per_unit_ps: Option<f64>,
    /// The argument that time is divided by, added up over the calls. A value that several of them inherit from one span counts once.
    pub amount: Option<f64>,
    /// Whether all of these go on beside the threads' own work: our activities, or others' asynchronous events.
    pub is_activity: bool,
    /// If that was [asked for](super::SummaryOptions::show_warmup), and there were such calls.
    pub warmup: Option<Warmup>,
    /// With [`memory`](super::SummaryOptions::memory): an estimate of what its calls allocated, without their children. In a
    /// ring it goes back to the recorder's start, unless calls are selected.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub allocated_bytes: Option<u64>,
    /// The part of that which was still held at the end.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub live_bytes: Option<u64>,
    /// The part of its allocated bytes that is from threads without spans, and is inferred to be for its calls.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub inferred_allocated_bytes: Option<u64>,
    /// The part of its live bytes that is inferred in that way.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub inferred_live_bytes: Option<u64>,
    /// The 1st percentile, by nearest rank.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) p1_ps: Option<u64>,
    /// For a comparison of paired steps: the picoseconds of one call or unit in each step, in order of key.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) by_step: Vec<(StepKey, f32)>,
    /// Live and allocated.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) bytes_with_children: [u64; 2],
    /// Whether it is a profiler's own start, stop or whole capture.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) is_profilers_own: bool,
    /// In a report's summary, the self time of the rows under it that are left out.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) omitted_self_ps: u128,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) claim: Claim,
    /// The row does not pass the name filter, and is here for a child that does.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) is_context: bool,
}

impl Row {
    /// Whether it has calls and none of them takes any time, as with a log's events.
    pub(crate) fn is_instant(&self) -> bool {
        self.count > 0 && self.total_ps == 0
    }

    /// Whether it has the lifetimes of an async span, whose polls are in the rows of its plain name.
    pub(crate) fn is_lifetime(&self) -> bool {
        self.path.name() != self.path.span_name()
    }

    /// Live and allocated.
    pub(super) fn own_bytes(&self) -> [u64; 2] {
        [self.live_bytes, self.allocated_bytes].map(Option::unwrap_or_default)
    }
}

/// The calls or steps of the warm-up, which are in no other figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Warmup {
    /// How many there were.
    pub count: u64,
    /// The time of one.
    pub mean_ps: u64,
}

impl Warmup {
    pub(super) fn new(count: u64, total_ps: u128) -> Option<Self> {
        Some(Self { count, mean_ps: mean(total_ps, count)? })
    }
}
