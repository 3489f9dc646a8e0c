//! Whether a recording traces NVIDIA GPUs, and the room that it has for their work.

use tracewright_controller::ProfileOptions;
#[cfg(feature = "cuda")]
use tracewright_cupti::internal::GpuRecording;
use tracewright_process::internal::variables::{self, Refusal};
use tracewright_record::internal::Note;
use tracewright_sampler::internal::{Allowance, History, Thinning};
use tracewright_traceme::internal::Records;

#[cfg(feature = "cuda")]
use super::clocks::AnnotationReader;

/// The variable that asks every recording for the work of GPUs.
pub const CUDA: &str = "TRACEWRIGHT_CUDA";
/// A graph can run half a million kernels a second, and a ring must still have them when its snapshot is saved.
const MIN_BYTES: usize = 4 << 20;

/// Whether the environment asks for the work of GPUs.
///
/// # Errors
///
/// If the variable is wrong, or this build cannot honour it.
pub fn cuda_of_environment() -> Result<bool, Refusal> {
    let is_wanted = variables::parsed(CUDA, "give 1 or 0", variables::switch)? == Some(true);
    if is_wanted && !cfg!(feature = "cuda") {
        return Err(Refusal::of(CUDA, "this build cannot trace GPUs, so turn on the feature `cuda`, or unset it"));
    }
    Ok(is_wanted)
}

/// What one recording wants of GPUs.
#[derive(Clone, Debug)]
pub(crate) struct CudaPlan {
    /// The bytes for their work, if it is wanted. An error is a warning for the profile.
    bytes: Result<Option<usize>, String>,
}

impl CudaPlan {
    /// `is_wanted` is what the builder was told, if anything. The work gets as much again as the memory budget, so that
    /// there is room for a kernel as long as there is for its launch.
    pub(crate) fn new(is_wanted: Option<bool>, options: &ProfileOptions) -> Self {
        let is_wanted = is_wanted.map_or_else(cuda_of_environment, Ok).map_err(|refusal| refusal.to_string());
        let bytes = options.memory_budget.max(MIN_BYTES);
        Self { bytes: is_wanted.map(|is_wanted| (is_wanted && options.device_level > 0).then_some(bytes)) }
    }

    pub(crate) fn bytes_in_file(&self) -> usize {
        if let Ok(Some(bytes)) = self.bytes { History::bytes_in_file(bytes) } else { 0 }
    }

    /// A session keeps its first work, so its worst requests need a ring of this size for the latest.
    pub(crate) fn start_ring(&self, bytes: usize) -> Cuda {
        let plan = Self { bytes: self.bytes.clone().map(|wanted| wanted.and(Some(bytes.max(MIN_BYTES)))) };
        plan.start(&Allowance { samples: 0, thinning: Thinning::OlderHalf, file: None })
    }

    /// Call this before the recording of spans starts.
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    pub(crate) fn start(&self, allowance: &Allowance) -> Cuda {
        match &self.bytes {
            #[cfg(feature = "cuda")]
            &Ok(Some(bytes)) => {
                Cuda::Traced { _annotations: AnnotationReader::new(), recording: GpuRecording::start(bytes, allowance) }
            }
            Ok(_) => Cuda::Unwanted,
            Err(warning) => Cuda::Refused(warning.clone()),
        }
    }
}

#[derive(Debug)]
pub(crate) enum Cuda {
    Unwanted,
    Refused(String),
    #[cfg(feature = "cuda")]
    Traced {
        recording: GpuRecording,
        _annotations: AnnotationReader,
    },
}

impl Cuda {
    /// A copy of the records with the work that has been delivered, and whether that is all. `None` without a tracer.
    #[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
    pub(crate) fn with_delivered_work(&self, records: &Records) -> Option<(Records, bool)> {
        match self {
            Self::Unwanted | Self::Refused(_) => None,
            #[cfg(feature = "cuda")]
            Self::Traced { recording, .. } => {
                let mut records = records.clone();
                let is_all = recording.add_delivered_to(&mut records);
                Some((records, is_all))
            }
        }
    }

    /// It may wait a moment for work that has not finished.
    pub(crate) fn add_to(&self, records: &mut Records) {
        match self {
            Self::Unwanted => {}
            Self::Refused(warning) => records.add_notes([Note::Warning(warning.clone())]),
            #[cfg(feature = "cuda")]
            Self::Traced { recording, .. } => recording.add_to(records),
        }
    }
}
