//! What PyTorch's Kineto and ONNX Runtime mean by an event's category.

use crate::event::TraceEvent;

/// The one category of all that Meta's accelerator does.
pub(crate) const MTIA_EVENTS: &[u8] = b"mtia_ccp_events";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Category {
    /// An operator, an annotation or a function of Python's.
    Operator,
    /// A call of the GPU's runtime or driver, which may launch work.
    Launch,
    Kernel,
    Copy,
    Fill,
    /// A host annotation, repeated over the work that it launched.
    DeviceAnnotation,
    /// A wait for a stream, which is written on that stream and is no work.
    DeviceWait,
    /// A kernel that was run again and again for its hardware counters. Kineto makes up its times.
    CountedRange,
    /// The whole capture, or what the profiler itself did.
    Overhead,
    /// ONNX Runtime's, which writes a span when it ends.
    Onnx,
    /// Any other producer's.
    Unknown,
}

impl Category {
    /// tracing-chrome's categories are modules' names and can be anything, but it writes no complete events.
    #[inline]
    pub(crate) fn of(event: &TraceEvent<'_>) -> Self {
        let is_on_device = || ["device", "stream", "correlation"].iter().any(|key| event.argument(key).is_some());
        match event.category.bytes {
            b"cpu_instant_event" => Self::Operator,
            _ if event.phase.bytes != b"X" => Self::Unknown,
            b"cpu_op" | b"python_function" | b"user_annotation" | b"Operator" | b"Python" => Self::Operator,
            b"kernel" | b"Kernel" if is_on_device() => Self::Kernel,
            b"Memcpy" if is_on_device() => Self::Copy,
            b"Memset" if is_on_device() => Self::Fill,
            b"cuda_event" => Self::DeviceWait,
            MTIA_EVENTS if event.name.bytes.starts_with(b"event_") => Self::DeviceWait,
            MTIA_EVENTS if event.name.bytes == b"dma_request" => Self::Copy,
            MTIA_EVENTS => Self::Kernel,
            b"Trace" | b"overhead" => Self::Overhead,
            b"Session" | b"Node" => Self::Onnx,
            b"Runtime" => Self::Launch,
            name => {
                // Each maker of devices puts a word of its own before Kineto's, as in `xpu_sync` and `GCU_MEMCPY`.
                let ends_with = |end: &str| {
                    let at = name.len().checked_sub(end.len());
                    at.is_some_and(|at| name[at..].eq_ignore_ascii_case(end.as_bytes()))
                };
                match () {
                    () if ends_with("_runtime") || ends_with("_driver") => Self::Launch,
                    () if ends_with("_user_annotation") => Self::DeviceAnnotation,
                    () if ends_with("_profiler_range") => Self::CountedRange,
                    () if ends_with("_kernel") && is_on_device() => Self::Kernel,
                    () if ends_with("_memcpy") && is_on_device() => Self::Copy,
                    () if ends_with("_memset") && is_on_device() => Self::Fill,
                    () if name == b"cuda_sync" || name == b"xpu_sync" => Self::DeviceWait,
                    () if (ends_with("_sync") || ends_with("_notifier")) && is_on_device() => Self::DeviceWait,
                    () => Self::Unknown,
                }
            }
        }
    }

    pub(crate) fn is_device_work(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy | Self::Fill)
    }

    pub(crate) fn is_kinetos(self) -> bool {
        !matches!(self, Self::Onnx | Self::Unknown)
    }
}

/// Whether an arrow is one of Kineto's or ours. The arguments of its two ends say the same, except between a forward
/// operator and its backward one.
pub(crate) fn is_known_arrow(event: &TraceEvent<'_>) -> bool {
    matches!(
        event.category.bytes,
        b"ac2g" | b"async" | b"async_gpu" | b"async_cpu_to_gpu" | b"fwdbwd" | b"forward_backward" | b"link"
    )
}
