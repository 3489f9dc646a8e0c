//! Samples of stacks and of the heap, as the decoder gives them and as a profile holds them.
//!
//! A sample names its thread and its moment, and not its span. So a span pays nothing for being sampled, and an
//! analysis finds the span by the time. Times are in nanoseconds on the profile's axis.

use foldhash::HashMap;

use crate::tree::Tree;

/// The deepest stack that is kept.
pub const MAX_STACK_DEPTH: usize = 256;
/// The outermost frame of a stack that could not be followed to its thread's start. It is stored data.
pub const CUT_STACK: &str = "(outer frames unknown)";
/// What stands between the module and the offset in the name of a function that has no symbol. It is stored data.
pub const OFFSET_MARK: &str = "+0x";
/// What stands between a function's name and its module's in a record and in a file. It is stored data.
pub const MODULE_MARK: char = '\t';
/// The start of the warning that says why stacks could not be sampled. It is stored data.
pub const NO_STACKS: &str = "This recording has no stack samples: ";
/// The counter track of the bytes that the program's allocator has given out and not got back.
pub const HEAP_TRACK: &str = "heap/live_bytes";

/// Where threads were while they used a CPU.
#[derive(Clone, Debug, Default)]
pub struct Stacks {
    /// The names of functions, outermost first.
    pub frames: Tree,
    /// In order of time.
    pub samples: Vec<StackSample>,
    /// In order of time, the samples of threads that were blocked, which stand for no CPU time. Only the reader of a
    /// profile sets them apart, and fills in the modules.
    pub blocked: Vec<StackSample>,
    /// By a function's name, the program or the library that has it. Our older profiles do not say.
    pub modules: HashMap<String, String>,
    /// Samples that were due and are not here.
    pub lost: u64,
}

/// Why a library has no stack samples of its own. That is no news once its profile is joined to the other's.
pub const SAMPLED_BY_ANOTHER_LIBRARY: &str = "another library of this process takes them, for all its threads";

/// One look at one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackSample {
    /// When it was taken. In a record, this is a stamp.
    pub time: u64,
    /// The system's id of the thread.
    pub thread: u32,
    /// A path among the frames.
    pub stack: u32,
    /// The CPU time that it stands for.
    pub cpu_nanos: u64,
    /// Whether the thread had gone to sleep at some point since its sample before.
    pub has_waited: bool,
}

/// What a counting allocator saw during a recording.
#[derive(Clone, Debug, Default)]
pub struct Heap {
    /// These are exact, and the rest is sampled.
    pub totals: HeapTotals,
    /// In order of time. One that was still held at the end is here twice: as made, and as held.
    pub allocations: Vec<Allocation>,
    /// The names of the spans that were open around allocations.
    pub paths: Tree,
    /// What `allocations` leave out, such as all that is older than a ring's history.
    pub holdings: Vec<Holding>,
}

/// The whole process's figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeapTotals {
    /// When the heap was largest. In a record this is a stamp. In a ring it may be before the axis begins.
    pub peak_time: i64,
    /// Its size then.
    pub peak_bytes: u64,
    /// Its size at the end.
    pub live_bytes: u64,
    /// What was allocated during the recording.
    pub allocated_bytes: u64,
    /// Its size at the start.
    pub initial_bytes: u64,
    /// Samples whose release could not be followed, and which count as released at once.
    pub lost: u64,
}

/// One sampled allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// When it was made. In a record, this is a stamp.
    pub time: u64,
    /// The system's id of the thread.
    pub thread: u32,
    /// The bytes that it stands for.
    pub bytes: u64,
    /// Whether this entry says that they were held at the end, and not that they were allocated.
    pub is_held: bool,
}

/// Whom the allocator charged for a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Holder {
    /// A path of spans. The root is for allocations outside any span.
    pub path: u32,
    /// Whether the thread had no spans, and this is the path of the only thread that had one open.
    pub is_inferred: bool,
}

/// The sampled bytes of one holder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holding {
    /// Whose they are.
    pub holder: Holder,
    /// What it allocated.
    pub allocated_bytes: u64,
    /// What it held at the end.
    pub live_bytes: u64,
    /// What it held when the heap was largest.
    pub peak_bytes: u64,
}
