//! What is said of one slow step.

use super::{Usage, WaitedOn};
use crate::SpanPath;

/// One step, set against the typical one.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SlowStep {
    /// The step's name.
    pub name: String,
    /// The step's value for the argument that steps are [grouped by](crate::Question::group_by), or for the next field.
    pub group: Option<String>,
    /// The argument that was found to split the steps of its name into kinds, if no grouping was asked for.
    pub grouped_by: Option<String>,
    /// The file's number for it, or else its place among those of its name, from 0.
    pub number: i64,
    /// The thread that ran it, or the line that shows an activity.
    pub thread: String,
    /// The arguments that its program gave it, as text.
    pub arguments: Vec<(String, String)>,
    /// The step's start on the file's time axis.
    pub start_ns: i64,
    /// How long it took.
    pub duration_ps: u64,
    /// The median of the steps of its name and group, or `None` for a trigger that has nothing to compare with.
    /// If time is [divided by](crate::Question::per) an argument, it is what this step's amount takes at the median cost.
    pub typical_ps: Option<u64>,
    /// The difference. Without a typical step, all of its time and of its paths' is excess.
    pub excess_ps: u64,
    /// The time of the device work that it launched, added up over the streams. `None` if no step has any.
    pub device_ps: Option<u64>,
    /// The typical step's device time.
    pub typical_device_ps: Option<u64>,
    /// Whether it is the span over a flight recorder's limit that this snapshot is about. Its paths then also have those that did not grow.
    pub is_trigger: bool,
    /// Whether it was still open at stop, and so took even longer.
    pub is_clipped: bool,
    /// Whether a ring had overwritten spans inside it or its linked work, whose time then counts as their parents' own.
    pub is_partly_overwritten: bool,
    /// What its thread did, if it was recorded by `step!` on Linux.
    pub usage: Option<Usage>,
    /// What the typical step's thread did.
    pub typical_usage: Option<Usage>,
    /// What the threads that worked for it were doing in the excess. `None` if the evidence does not decide.
    pub cause: Option<Cause>,
    /// If it waited: the end of the chain. `None` for an await, and where that was not seen.
    pub waited_on: Option<WaitedOn>,
    /// One sentence that says what the cause rests on, or why there is none.
    pub evidence: String,
    /// If it waited: the spans elsewhere that were open during the wait and ended as the wait did, likeliest first.
    pub waited_for: Vec<Suspect>,
    /// With stack samples, unless it waited: the functions that grew. The innermost come
    /// first, by their own time, and then up to two of their callers.
    pub functions: Vec<FunctionExcess>,
    /// With a counting allocator: the spans that allocated clearly more than usual, greatest first.
    pub allocations: Vec<AllocationExcess>,
    /// The one of its paths to look at first.
    pub culprit: Option<PathExcess>,
    /// The paths whose self time grew most. For each [`Relation`] in turn there are up to 8, greatest first, each
    /// at least 1% of the excess.
    pub paths: Vec<PathExcess>,
}

/// A span that a slow step may have been waiting for.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Suspect {
    /// From the outermost span on its thread.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// The thread that ran it, or the line that shows an activity.
    pub thread: String,
    /// The span's arguments and those of the spans around it, as text.
    pub arguments: Vec<(String, String)>,
    /// How much of the wait it was open for.
    pub overlap_ps: u64,
    /// Whether it was still open at the end.
    pub is_clipped: bool,
}

/// One function's part in a slow step, estimated from stack samples.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct FunctionExcess {
    /// As in its source, or else its module and offset.
    pub name: String,
    /// The function's CPU time in this step, with that of the functions that it called.
    pub cpu_ps: u64,
    /// The function's CPU time in the typical step.
    pub typical_ps: u64,
    /// The difference.
    pub excess_ps: u64,
}

/// What the spans of one path allocated in a slow step, estimated from samples.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct AllocationExcess {
    /// From the outermost span on its thread.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// In this step, without their children's.
    pub allocated_bytes: u64,
    /// The bytes in the typical step.
    pub typical_bytes: u64,
    /// The difference.
    pub excess_bytes: u64,
}

/// One path's part in a slow step.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PathExcess {
    /// From the step, or from the outermost span that counts for it elsewhere.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// How it comes to count for the step.
    pub relation: Relation,
    /// The path's self time in this step.
    pub self_ps: u64,
    /// The path's self time in the typical step.
    pub typical_ps: u64,
    /// The difference.
    pub excess_ps: u64,
    /// The path's calls in this step.
    pub count: u64,
    /// The path's calls in the typical step.
    pub typical_count: u64,
}

/// What a slow request's threads were doing for most of the excess. It rests on what the kernel said of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Cause {
    /// The threads were on a CPU: more work, the same work more slowly, or spinning.
    Computing,
    /// The threads were touching new memory, or reading mapped pages from a disk.
    FaultingPages,
    /// The threads could have run, and something else had the CPU.
    Descheduled,
    /// Nothing worked for it. It waited for a lock, a queue, a device, I/O or a timer.
    Waiting,
    /// The request was waiting or kept from the CPU, and the counts fit both.
    OffCpu,
    /// The threads could have run, and their cgroup had used up its CPU quota.
    Throttled,
}

/// How a span comes to count for a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Relation {
    /// The span ran inside the step on the step's thread, or is a part or a poll of the request.
    Inside,
    /// The step's linked work waited to be taken up by it. The time is that wait.
    QueueWait,
    /// The span had the thread that the step's linked work was waiting for, or the step's own thread took it up.
    QueuedBehind,
    /// The step's links lead to it. It may run while the step's thread waits.
    Linked,
    /// The span is tied to no step, and ran elsewhere within this one, as a thread pool's work does.
    Concurrent,
}

impl Relation {
    pub(super) const ALL: [Self; 5] =
        [Self::Inside, Self::QueueWait, Self::QueuedBehind, Self::Linked, Self::Concurrent];
}

impl SlowStep {
    /// The step's [paths](Self::paths) that have this relation to it.
    pub fn paths_with(&self, relation: Relation) -> impl Iterator<Item = &PathExcess> {
        self.paths.iter().filter(move |path| path.relation == relation)
    }
}
