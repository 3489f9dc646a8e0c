//! What can be told from a span's name alone.

use std::borrow::Cow;

const TORCH_STEP: &str = "ProfilerStep";
/// Libraries that move data between devices. Their case matters, since `SrcClass` has the same letters as one.
const COLLECTIVE_LIBRARIES: [&str; 7] = ["nccl", "Nccl", "NCCL", "rccl", "RCCL", "msccl", "nvshmem"];
/// Parts of [simplified] names, of work that moves data between devices. The word "collective" does not suffice, since
/// CUTLASS has it in the names of matrix products.
const COLLECTIVES: [&str; 10] = [
    "allreduce",
    "allgather",
    "alltoall",
    "reducescatter",
    "crossdevicereduce",
    "collectivebcast",
    "collectivebroadcast",
    "collectivegather",
    "collectivepermute",
    "collectivereduce",
];
/// The same for other spans in which a host waits.
const WAITS: [&str; 3] = ["barrier", "wait", "sync"];
/// Starts of simplified names.
const COPIES: [&str; 6] = ["memcpy", "memset", "amdrocclrcopy", "amdrocclrfill", "copystart", "copydone"];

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
    let simple = simplified(name).replace("async", "");
    is_collective(name) || WAITS.iter().any(|part| simple.contains(part))
}

/// Whether it is a call of CUDA or HIP that can wait for the GPU. The driver spins meanwhile, so the thread looks busy.
pub(crate) fn is_wait_for_gpu(name: &str) -> bool {
    let Some(call) = ["cuda", "cu", "hip"].iter().find_map(|library| name.strip_prefix(library)) else { return false };
    call.starts_with("Memcpy") || (call.starts_with(char::is_uppercase) && call.ends_with("Synchronize"))
}

pub(crate) fn is_collective(name: &str) -> bool {
    let (own, simple) = (String::from_iter(own_characters(name)), simplified(name));
    COLLECTIVE_LIBRARIES.iter().any(|part| own.contains(part)) || COLLECTIVES.iter().any(|part| simple.contains(part))
}

pub(crate) fn is_copy(name: &str) -> bool {
    let name = simplified(name);
    COPIES.iter().any(|start| name.starts_with(start))
}

/// In lower case and without punctuation.
fn simplified(name: &str) -> String {
    let kept = own_characters(name).filter(|character| !"%-_ ".contains(*character));
    kept.map(|character| character.to_ascii_lowercase()).collect()
}

/// Leaves out an HLO instruction's operands and a template's arguments, which name other things.
fn own_characters(name: &str) -> impl Iterator<Item = char> {
    let mut depth = 0_usize;
    name.split(" = ").next().unwrap_or(name).chars().filter(move |&character| {
        depth = (depth + usize::from(character == '<')).saturating_sub(usize::from(character == '>'));
        depth == 0
    })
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

#[cfg(test)]
mod tests {
    use super::{is_collective, is_copy, is_wait, is_wait_for_gpu};

    #[test]
    fn only_the_calls_of_a_driver_wait_for_the_gpu() {
        assert!(["cuStreamSynchronize", "cudaMemcpyAsync", "hipDeviceSynchronize"].into_iter().all(is_wait_for_gpu));
        assert!(!["cuLaunchKernel", "cursorSynchronize", "MemcpyH2D"].into_iter().any(is_wait_for_gpu));
    }

    #[test]
    fn work_is_known_by_its_own_name() {
        // Each with whether it is a collective, a wait and a copy.
        for (name, expected) in [
            ("ncclDevKernel_SendRecv(ncclDevComm*)", [true, true, false]),
            ("void vllm::cross_device_reduce_1stage<half, 2>()", [true, true, false]),
            ("%collective-permute-start.3 = f32[] collective-permute-start(%x)", [true, true, false]),
            ("<Pool as Join>::wait", [false, true, false]),
            ("%copy-done.7 = f32[] copy-done(%all-reduce.1)", [false, false, true]),
            ("void cutlass::device_kernel<Gemm<collective::CollectiveMma<ClusterBarrier>>>(Params)", [false; 3]),
            ("_ZN7cutlass13device_kernelIN5flash25CollectiveMainloopFwdSm90EEEvv", [false; 3]),
            ("castSrcClass", [false; 3]),
        ] {
            assert_eq!([is_collective(name), is_wait(name), is_copy(name)], expected, "{name}");
        }
    }
}
