//! Kernels, copies and fills that ran on a GPU, as its tracer gives them and as the decoder gives them back.

/// What a GPU was asked to do, and where. Work that repeats shares one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    /// The number of the text that is its name.
    pub name: u32,
    /// The GPU's number among those that the process sees.
    pub device: u32,
    /// The stream's id.
    pub stream: u32,
    /// Its kind and its size.
    pub shape: Shape,
}

/// The kind and the size of an [`Operation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A kernel.
    Kernel {
        /// How many blocks it has.
        grid: [u32; 3],
        /// How many threads a block has.
        block: [u32; 3],
        /// How many registers a thread has.
        registers: u32,
        /// A block's bytes of shared memory: those that were compiled in, and those that the launch added.
        shared_bytes: [u32; 2],
    },
    /// A copy of so many bytes.
    Copy(u64),
    /// A memset of so many bytes.
    Fill(u64),
    /// A whole graph, whose kernels were not traced one by one.
    Graph,
}

/// One run of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuWork {
    /// A stamp in a batch, and nanoseconds once it is decoded.
    pub start: u64,
    /// Its duration. `None` if it had not finished when it was collected, and `start` is then its launch.
    pub nanos: Option<u64>,
    /// The number of its operation.
    pub operation: u32,
    /// The number of the text that is the annotation at its launch. Text 0 is empty.
    pub annotation: u32,
    /// What it shares with the span of its launch.
    pub correlation_id: u32,
}

/// Counts of work that is missing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuLosses {
    /// The driver's tracer dropped these.
    pub dropped: u64,
    /// These had times that cannot be true.
    pub mistimed: u64,
    /// These found no room in the recording, or their batch is damaged.
    pub unstored: u64,
}

/// All the work of the GPUs in a profile.
#[derive(Debug, Default)]
pub struct Gpus {
    /// Names and annotations, by number.
    pub texts: Vec<String>,
    /// By number.
    pub operations: Vec<Operation>,
    /// That of one stream is in order of start.
    pub work: Vec<GpuWork>,
    /// What is missing from `work`.
    pub losses: GpuLosses,
    /// Whether a ring had replaced all the work of the profile's time with later work.
    pub is_overwritten: bool,
}
