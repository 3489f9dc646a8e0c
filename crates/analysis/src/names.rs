//! What can be told from a span's name alone.

/// Libraries that move data between devices. Their case matters, since `SrcClass` has the same letters as one.
const COLLECTIVE_LIBRARIES: [&str; 9] = ["nccl", "Nccl", "NCCL", "rccl", "RCCL", "msccl", "hccl", "cncl", "nvshmem"];
/// DeepEP's namespaces, as they are spelled and as they are mangled, and the start of the names of Ascend's collectives.
const COLLECTIVE_SCOPES: [&str; 5] = ["deep_ep::", "7deep_ep", "dpsk::ep::", "4dpsk2ep", "hcom_"];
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
/// Parts of simplified names, of other spans in which a host waits.
const WAITS: [&str; 4] = ["barrier", "wait", "sync", "blockuntilready"];
/// Starts of simplified names.
const COPIES: [&str; 9] = [
    "memcpy",
    "memset",
    "amdrocclrcopy",
    "amdrocclrfill",
    "copystart",
    "copydone",
    "copyhostto",
    "copydeviceto",
    "asynccopy",
];

/// Whether it is a profiler starting or stopping, or its span for the whole capture.
pub(crate) fn is_profilers_own(name: &str) -> bool {
    let starts_or_stops = name.ends_with("start_trace") || name.ends_with("stop_trace");
    (starts_or_stops && name.contains("profiler.py")) || name.starts_with("PyTorch Profiler (")
}

pub(crate) fn is_wait(name: &str) -> bool {
    if is_fused(name) {
        return false;
    }
    let simple = simplified(name);
    let without_async = if simple.contains("async") { &simple.replace("async", "") } else { &simple };
    WAITS.iter().any(|part| without_async.contains(part)) || names_a_collective(name, &simple)
}

/// Whether a span's time says nothing of how much work its host had. Any call of a GPU's driver can block until the GPU
/// has caught up, and so can reading a tensor's value.
pub(crate) fn may_block(name: &str) -> bool {
    is_wait(name) || is_drivers(name) || matches!(name, "aten::item" | "aten::_local_scalar_dense")
}

/// Whether it is a call of CUDA, HIP or Intel's Unified Runtime.
pub(crate) fn is_drivers(name: &str) -> bool {
    drivers_call(name).is_some()
}

/// Whether it is a call of CUDA or HIP that can wait for the GPU. The driver spins meanwhile, so the thread looks busy.
pub(crate) fn is_wait_for_gpu(name: &str) -> bool {
    drivers_call(name).is_some_and(|call| call.starts_with("Memcpy") || call.ends_with("Synchronize"))
}

/// Whether it is a call of a driver that launches kernels.
pub(crate) fn is_launch(name: &str) -> bool {
    drivers_call(name).is_some_and(|call| call.contains("Launch") && !call.contains("HostFunc"))
}

/// The call without its library, such as `LaunchKernel`.
pub(crate) fn drivers_call(name: &str) -> Option<&str> {
    let call = ["cuda", "cu", "hip", "ur"].iter().find_map(|library| name.strip_prefix(library))?;
    call.starts_with(char::is_uppercase).then_some(call)
}

pub(crate) fn is_collective(name: &str) -> bool {
    !is_fused(name) && names_a_collective(name, &simplified(name))
}

/// PyTorch's Inductor names a local kernel after the nodes that it came from, which may be collectives and waits.
fn is_fused(name: &str) -> bool {
    (name.starts_with("triton_") || name.starts_with("cpp_")) && name.contains("_fused")
}

fn names_a_collective(name: &str, simple: &str) -> bool {
    // Nearly all names are ruled out by a few letters, and a profile may have a hundred thousand.
    let may_name_library = ["ccl", "cncl", "shmem", "deepep", "dpsk", "hcom"].iter().any(|part| simple.contains(part));
    let may_name_work = ["all", "reduce", "collective"].iter().any(|part| simple.contains(part));
    let names_library = || {
        let own = String::from_iter(own_characters(name));
        COLLECTIVE_LIBRARIES.iter().chain(&COLLECTIVE_SCOPES).any(|part| own.contains(part))
    };
    may_name_library && names_library() || may_name_work && COLLECTIVES.iter().any(|part| simple.contains(part))
}

pub(crate) fn is_copy(name: &str) -> bool {
    let name = simplified(name);
    COPIES.iter().any(|start| name.starts_with(start))
}

/// In lower case and without punctuation.
fn simplified(name: &str) -> String {
    let mut simple = String::with_capacity(name.len());
    simple.extend(own_characters(name).filter(|character| !matches!(character, '%' | '-' | '_' | ' ')));
    simple.make_ascii_lowercase();
    simple
}

/// Leaves out an HLO instruction's operands and a template's arguments, which name other things.
fn own_characters(name: &str) -> impl Iterator<Item = char> {
    let mut depth = 0_usize;
    let own = if name.contains('=') { name.split(" = ").next().unwrap_or(name) } else { name };
    own.chars().filter(move |&character| {
        depth = (depth + usize::from(character == '<')).saturating_sub(usize::from(character == '>'));
        depth == 0
    })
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
            ("void dpsk::ep::internode::combine<false, 8>(int4*)", [true, true, false]),
            ("_ZN7deep_ep9intranode8dispatchILi8EEEvP4int4", [true, true, false]),
            ("triton_poi_fused_all_reduce_wait_tensor_0", [false; 3]),
            ("CopyHostToDevice", [false, false, true]),
        ] {
            assert_eq!([is_collective(name), is_wait(name), is_copy(name)], expected, "{name}");
        }
    }
}
