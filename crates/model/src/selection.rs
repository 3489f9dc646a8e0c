use std::ops::RangeInclusive;

use crate::Question;

/// Which spans of a profile are its steps, which of those count, and what is asked of their arguments. Summaries, the
/// slowest steps and reports all take one. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// Takes the spans of this name, such as requests, as the steps.
    pub root: Option<String>,
    /// Leaves out the first so many steps of each name, and whatever else began before the next one.
    pub warmup: usize,
    /// Takes only what belongs to the steps with these numbers. A slow step is still set against all the steps.
    pub steps: Option<RangeInclusive<i64>>,
    /// Selects, groups and divides by arguments.
    pub question: Question,
    /// Takes the figures from the totals of the whole run, and not from the events that a snapshot has. That is the
    /// default for a capture that outgrew its budget, unless something is asked that only events can answer.
    pub whole_run: bool,
}
