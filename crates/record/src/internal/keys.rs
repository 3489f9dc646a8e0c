//! The keys of arguments that have a meaning. They are stored data, so they never change.

/// How the warning begins that gives the reason for a snapshot.
pub const SAVED_BECAUSE: &str = "This snapshot was saved because";
/// How the warning begins that counts the triggers which had to wait.
pub const CAME_TOO_SOON: &str = "Triggers that came too soon";
/// How the warning begins that counts the clipped spans.
pub const STILL_OPEN: &str = "Spans still open at stop";

/// The capture's end stands in for the span's own.
pub const OPEN_AT_STOP: &str = "open_at_stop";
/// The span began this many nanoseconds before the capture, whose start stands in for the span's own.
pub const OPEN_BEFORE_START: &str = "open_before_start_ns";
/// A ring had overwritten some of the events inside the span.
pub const PARTLY_OVERWRITTEN: &str = "partly_overwritten";
/// The span is the one over a flight recorder's limit that this snapshot is about.
pub const TRIGGER: &str = "tracewright_trigger";
/// When the span made a link, in nanoseconds from its start. The record holds a stamp, which the decoder converts.
pub const PRODUCED_AFTER: &str = "_produced_after_ns";
/// The name of an event that came after the limit on distinct names.
pub const OWN_NAME: &str = "name";
/// The annotation stack at the launch of device work, as [one text](super::frames).
pub const ANNOTATION: &str = "annotation";

/// On the activity that is the lifetime of an async `tracing` span: an id for that span.
pub const LIFETIME: &str = "_lifetime";
/// On a slice of such a span: the id of its lifetime.
pub const POLL_OF: &str = "_poll_of";
/// On a lifetime: the id of the lifetime that it was made in.
pub const PART_OF: &str = "_part_of";
/// On any other activity that made a link and was ended elsewhere: the system's id of the thread that began it.
pub const FROM_THREAD: &str = "_from_thread";
/// In a record only: the stamp at which an activity began, if it was written later. The decoder takes it out.
pub const BEGAN_AT: &str = "_began_at";
/// On the instant of a `tracing` event, whose name is its message: the event's level.
pub const LOG_LEVEL: &str = "level";
/// On such an instant: the event's target. Also on a lifetime, if spans of another target have its name.
pub const LOG_TARGET: &str = "target";
/// The keys under which programs give a request's id. The first names the event itself, and the others may also
/// name the request that the event is a part of.
pub const REQUEST_IDS: [&str; 5] = ["id", "request", "request_id", "req_id", "request.id"];

/// What the kernel counted for a step's thread while the step ran.
pub const USAGE: [&str; 6] =
    ["thread_cpu_ns", "kernel_cpu_ns", "minor_faults", "major_faults", "voluntary_switches", "involuntary_switches"];

/// Whether a program gave the argument that has this key, and neither Tracewright nor another profiler added it.
pub fn is_programs(key: &str) -> bool {
    const MARKS: [&str; 5] = [STEP_NUMBER, OPEN_AT_STOP, OPEN_BEFORE_START, PARTLY_OVERWRITTEN, TRIGGER];
    !(key.starts_with('_') || MARKS.contains(&key) || USAGE.contains(&key))
}

/// In the totals of a run, the name of the spans that found the table of paths full.
pub const OVERFLOW_NAME: &str = "(other paths)";
/// Spans of this name are requests without being called so.
pub const REQUEST: &str = "request";

/// The keys of a program's description, which a profile and a ring file both hold as text.
pub mod program {
    /// The name of its executable, without the folder.
    pub const NAME: &str = "name";
    /// The model of its machine's CPU.
    pub const CPU: &str = "cpu";
    /// How many cores it could use.
    pub const CORES: &str = "cores";
    /// `true` if it was built with debug assertions, and otherwise `false`.
    pub const IS_DEBUG_BUILD: &str = "debug";
    /// Its command line, if that was asked for.
    pub const COMMAND_LINE: &str = "command_line";
    /// The name of the job that it is one process of.
    pub const JOB: &str = "job";
    /// Its number among that job's processes.
    pub const RANK: &str = "rank";
    /// How many processes the job has.
    pub const WORLD_SIZE: &str = "world_size";
    /// Followed by the key of a user's label.
    pub const LABEL: &str = "label:";
    /// Its process, as `ID.TICKS` with the ticks from the boot to its start, or as `ID` where those are not known.
    pub const PROCESS: &str = "process";
    /// What tells the boot and the container, within which no two processes are named alike.
    pub const BOOT: &str = "boot";

    /// Whether a key says what the program is, and not which of its processes or libraries made a profile.
    pub fn describes_program(key: &str) -> bool {
        key.starts_with(LABEL) || [NAME, CPU, CORES, IS_DEBUG_BUILD, COMMAND_LINE, JOB, RANK, WORLD_SIZE].contains(&key)
    }
}

/// The keys that `init()` adds to a program's description, by which a family's files are joined when they are read.
pub mod family {
    /// Which of its process's recordings it is: [`WHOLE_RUN`], [`WINDOW`] or [`RING`].
    pub const RECORDING: &str = "recording";
    /// A capture from `init()` to the end.
    pub const WHOLE_RUN: &str = "whole run";
    /// A window of steps.
    pub const WINDOW: &str = "window";
    /// A flight recorder's recent past.
    pub const RING: &str = "ring";
    /// The processes that it descends from, with spaces between them.
    pub const ANCESTORS: &str = "ancestors";
    /// The processes whose work it does, whether they record or not, with spaces between them.
    pub const WORKS_FOR: &str = "works_for";
    /// The recording process that it was forked from.
    pub const FORKED_FROM: &str = "forked_from";
    /// The file name of the shared library that recorded it.
    pub const LIBRARY: &str = "library";
    /// That file's inode, since two libraries may have one name.
    pub const LIBRARY_ID: &str = "library_id";
    /// When it is no crash if its process leaves the ring file: [`ALWAYS`] or [`BETWEEN_SPANS`].
    pub const MAY_END_UNSAVED: &str = "may_end_unsaved";
    /// However the process ends.
    pub const ALWAYS: &str = "always";
    /// If no span was open.
    pub const BETWEEN_SPANS: &str = "between spans";
    /// In a joined profile: sentences on what it was joined from, one to a line.
    pub const JOINED: &str = "joined";
    /// Present in a profile that is read apart from its family. It is never stored.
    pub const IS_APART: &str = "apart";
}

/// The keys that our Chrome traces add to a thread's name, so that the thread reads back as it was.
pub mod chrome_track {
    /// Present if the track's events are activities.
    pub const HOLDS_ACTIVITIES: &str = "tracewright_activities";
    /// The id of the track that this one has the overlapping spans of.
    pub const SIBLING_OF: &str = "tracewright_sibling_of";
}

// The rest are XProf's.

/// Nonzero on a step.
pub const IS_STEP: &str = "_r";
/// What our steps have for that. XProf's overview shows the latency only of steps with this value.
pub const INFERENCE_STEP: i64 = -1;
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
/// What TensorFlow gives all the events of one step.
pub const GROUP: &str = "group_id";
/// What TensorFlow calls the step that an event stands for.
pub const STEP_NAME: &str = "step_name";
/// On a kernel: its registers, shared memory, grid and block, as text.
pub const KERNEL_DETAILS: &str = "kernel_details";
/// On a device's copy: its size, as text.
pub const COPY_DETAILS: &str = "memcpy_details";
/// The same on a device's filling of memory.
pub const FILL_DETAILS: &str = "memset_details";
