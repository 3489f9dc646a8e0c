//! The names of the tracks that hold vitals. They are stored data, so they never change.
//!
//! A point of a rate holds from its time until the track's next point. A rate of seconds is a number of CPUs.

/// The process's time on CPUs.
pub const CPU: &str = "vitals/cpu";
/// The part of that time in the kernel.
pub const KERNEL_CPU: &str = "vitals/kernel_cpu";
/// The time for which its threads could have run, and had no CPU.
pub const RUNNABLE: &str = "vitals/runnable";
/// Page faults that needed no disk.
pub const MINOR_FAULTS: &str = "vitals/minor_faults";
/// Page faults that waited for a disk.
pub const MAJOR_FAULTS: &str = "vitals/major_faults";
/// Resident memory. It is a level, and not a rate.
pub const RESIDENT_MEMORY: &str = "vitals/resident_memory";
/// The resident memory that no file backs, less Tracewright's own buffers. It is a level too.
pub const PROGRAM_MEMORY: &str = "vitals/program_memory";
/// The time for which a quota held the cgroup back, added up over CPUs.
pub const THROTTLED: &str = "vitals/throttled";
/// The share of the machine's working time that its hypervisor took.
pub const STEAL: &str = "vitals/steal";
/// The share of the time in which some task waited for a CPU, for memory and for I/O.
pub const PRESSURES: [&str; 3] = ["vitals/cpu_pressure", "vitals/memory_pressure", "vitals/io_pressure"];

/// A thread's time on a CPU, the part of that time outside the kernel, and its time runnable. The name of a
/// thread's track is one of these, the system's id of the thread and the thread's name, with spaces between.
pub const OF_THREADS: [&str; 3] = ["cpu", "user", "runnable"];

/// How often a thread went to sleep. Its track is named like those, and only a thread that is never seen asleep has one.
pub const SLEEPS: &str = "sleeps";

/// The names of Tracewright's threads that may be busy while the program is. They work for no request.
pub const OWN_THREADS: [&str; 6] =
    ["span-totals", "span-memory", "samplers", "slow-samplers", "flight-recorder", "socket-peers"];

/// With more busy threads than this, they take turns at being sampled.
pub const MAX_BUSY_IN_A_ROUND: usize = 16;
