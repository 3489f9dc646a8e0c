//! What PyTorch's Kineto and ONNX Runtime mean by an event's category.

use crate::event::TraceEvent;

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
            b"gpu_memcpy" | b"Memcpy" if is_on_device() => Self::Copy,
            b"gpu_memset" | b"Memset" if is_on_device() => Self::Fill,
            b"gpu_user_annotation" => Self::DeviceAnnotation,
            b"cuda_sync" => Self::DeviceWait,
            b"Trace" | b"overhead" => Self::Overhead,
            b"Session" | b"Node" => Self::Onnx,
            name if name == b"Runtime" || name.ends_with(b"_runtime") || name.ends_with(b"_driver") => Self::Launch,
            _ => Self::Unknown,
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
    matches!(event.category.bytes, b"ac2g" | b"async" | b"async_gpu" | b"fwdbwd" | b"forward_backward" | b"link")
}
