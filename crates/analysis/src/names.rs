//! What can be told from a span's name alone.

use std::borrow::Cow;

const TORCH_STEP: &str = "ProfilerStep";
/// Parts of names, in lower case and without punctuation. The first are of work that moves data between devices, and
/// the second of other spans in which a host waits.
const COLLECTIVES: [&str; 10] = [
    "allreduce",
    "allgather",
    "alltoall",
    "reducescatter",
    "collective",
    "crossdevicereduce",
    "nccl",
    "rccl",
    "msccl",
    "nvshmem",
];
const WAITS: [&str; 3] = ["barrier", "wait", "sync"];
const COPIES: [&str; 4] = ["memcpy", "memset", "amdrocclrcopy", "amdrocclrfill"];

/// PyTorch puts a step's number in its name, which would give each step a tree of its own.
#[inline]
pub(crate) fn shared_step_name(name: &str) -> Option<&'static str> {
    name.strip_prefix(TORCH_STEP)?.strip_prefix('#')?.parse::<i64>().ok().map(|_| TORCH_STEP)
}

/// TensorFlow calls its steps `12` or `train 12`.
pub(crate) fn split_step_name(name: &str) -> (&str, Option<i64>) {
    let (stem, number) = name.rsplit_once(' ').unwrap_or(("step", name));
    number.parse().map_or((name, None), |number| (stem, Some(number)))
}

/// Whether it is a profiler starting or stopping, or its span for the whole capture.
pub(crate) fn is_profilers_own(name: &str) -> bool {
    let starts_or_stops = name.ends_with("start_trace") || name.ends_with("stop_trace");
    (starts_or_stops && name.contains("profiler.py")) || name.starts_with("PyTorch Profiler (")
}

pub(crate) fn is_wait(name: &str) -> bool {
    let name = simplified(name).replace("async", "");
    COLLECTIVES.iter().chain(&WAITS).any(|part| name.contains(part))
}

pub(crate) fn is_collective(name: &str) -> bool {
    let name = simplified(name);
    COLLECTIVES.iter().any(|part| name.contains(part))
}

pub(crate) fn is_copy(name: &str) -> bool {
    let name = simplified(name);
    COPIES.iter().any(|start| name.starts_with(start))
}

fn simplified(name: &str) -> String {
    // An HLO instruction's name comes before its operands'.
    let own = name.split(" = ").next().unwrap_or(name);
    own.chars()
        .filter(|character| !"-_ ".contains(*character))
        .map(|character| character.to_ascii_lowercase())
        .collect()
}

/// A kernel's mangled name as its source spells it, and any other name as it is.
#[cfg(feature = "demangle")]
pub(crate) fn readable(name: &str) -> Cow<'_, str> {
    use std::fmt;

    /// A short mangled name can stand for an enormous one.
    struct Bounded(String);

    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            (self.0.len() < 16 << 10).then(|| self.0.push_str(text)).ok_or(fmt::Error)
        }
    }

    let demangled = || {
        // AMD's runtime names a kernel by its descriptor.
        let symbol = cpp_demangle::Symbol::new(name.strip_suffix(".kd").unwrap_or(name)).ok()?;
        let mut spelled = Bounded(String::new());
        symbol.structured_demangle(&mut spelled, &cpp_demangle::DemangleOptions::new()).ok().map(|()| spelled.0)
    };
    name.starts_with("_Z").then(demangled).flatten().map_or(name.into(), Cow::Owned)
}

#[cfg(not(feature = "demangle"))]
pub(crate) fn readable(name: &str) -> Cow<'_, str> {
    name.into()
}
