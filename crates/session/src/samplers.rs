//! The samplers of stacks and of the heap, which sessions and flight recorders start in the same way.

use tracewright_heap::internal::{HeapRecording, is_counting};
use tracewright_process::internal::tell_once;
use tracewright_process::internal::variables::{self, Refusal};
use tracewright_record::internal::{NO_STACKS, Note};
#[cfg(feature = "stacks")]
use tracewright_stacks::internal::StackSampling;
use tracewright_traceme::internal::{Allowance, History, Records, Thinning};

/// The variable that asks every recording for stack samples.
pub const SAMPLE_HZ: &str = "TRACEWRIGHT_SAMPLE_HZ";
/// No kernel looks at a CPU timer more often.
const MAX_HZ: u32 = 1000;
const RATE_REMEDY: &str = "give a number of samples a second up to 1000, such as 199, or 0 for none";

/// The rate that the environment asks for, which is 0 if it does not.
///
/// # Errors
///
/// If the variable is wrong, or this build cannot honour it.
pub fn sample_hz_of_environment() -> Result<u32, Refusal> {
    let hz = variables::parsed(SAMPLE_HZ, RATE_REMEDY, |text| variables::number(text, &["hz"]))?;
    checked_rate(hz.unwrap_or(0)).map_err(|remedy| Refusal::of(SAMPLE_HZ, remedy))
}

fn checked_rate(hz: u32) -> Result<u32, &'static str> {
    match hz {
        1..=MAX_HZ if !cfg!(feature = "stacks") => {
            Err("this build cannot sample stacks, so turn on the feature `stacks`, or unset it")
        }
        ..=MAX_HZ => Ok(hz),
        _ => Err(RATE_REMEDY),
    }
}

/// What one recording wants sampled, and the bytes that it keeps of each.
#[derive(Clone, Debug)]
pub(crate) struct SamplerPlan {
    /// An error is a warning for the profile.
    hz: Result<u32, String>,
    stack_bytes: usize,
    /// `None` without a counting allocator.
    heap_bytes: Option<usize>,
}

impl SamplerPlan {
    /// `hz` is the builder's rate, if it was given one.
    pub(crate) fn of_session(hz: Option<u32>, level: u8) -> Self {
        Self::new(hz, level, 32 << 20, 8 << 20)
    }

    pub(crate) fn of_ring(hz: Option<u32>, level: u8, memory_budget: usize) -> Self {
        Self::new(hz, level, (memory_budget / 4).max(1 << 20), (memory_budget / 16).max(256 << 10))
    }

    fn new(hz: Option<u32>, level: u8, stack_bytes: usize, heap_bytes: usize) -> Self {
        let hz = match hz {
            _ if level == 0 => Ok(0),
            Some(hz) => checked_rate(hz).map_err(|remedy| format!("{NO_STACKS}the rate is {hz}; {remedy}.")),
            None => sample_hz_of_environment().map_err(|refusal| refusal.to_string()),
        };
        Self { hz, stack_bytes, heap_bytes: (level > 0 && is_counting()).then_some(heap_bytes) }
    }

    /// What the samplers take of a ring's file.
    pub(crate) fn bytes_in_file(&self) -> usize {
        let stacks = if matches!(self.hz, Ok(1..)) { History::bytes_in_file(self.stack_bytes) } else { 0 };
        stacks.saturating_add(self.heap_bytes.map_or(0, HeapRecording::bytes_in_file))
    }
}

/// One that cannot start gives a notice and leaves a warning in each profile, and the recording goes on without it.
#[derive(Debug)]
pub(crate) struct Samplers {
    #[cfg(feature = "stacks")]
    stacks: Option<StackSampling>,
    heap: Option<HeapRecording>,
    warnings: Vec<String>,
    #[cfg_attr(not(feature = "stacks"), allow(dead_code))]
    is_ring: bool,
}

impl Samplers {
    /// Call this before the recording of spans starts. `allowance` is that of the recording's other samples.
    pub(crate) fn start(plan: &SamplerPlan, allowance: &Allowance) -> Self {
        let mut warnings = Vec::from_iter(plan.hz.clone().err());
        let mut warn = |start: &str, error| {
            let warning = format!("{start}{error}.");
            tell_once(&warning);
            warnings.push(warning);
        };
        #[cfg(feature = "stacks")]
        let stacks = plan.hz.as_ref().ok().filter(|&&hz| hz > 0).and_then(|&hz| {
            let started = StackSampling::start(hz, plan.stack_bytes, allowance.file.clone());
            started.map_err(|error| warn(NO_STACKS, error)).ok()
        });
        let heap = plan.heap_bytes.and_then(|bytes| {
            HeapRecording::start(bytes, allowance.clone())
                .map_err(|error| warn("This recording has no samples of the heap: ", error))
                .ok()
        });
        Self {
            #[cfg(feature = "stacks")]
            stacks,
            heap,
            warnings,
            is_ring: allowance.thinning == Thinning::OlderHalf,
        }
    }

    /// Call this first after a stop, since whatever else is added to the records allocates.
    pub(crate) fn add_to(&self, records: &mut Records) {
        self.heap.as_ref().inspect(|heap| heap.add_to(records));
        #[cfg(feature = "stacks")]
        self.stacks.as_ref().inspect(|stacks| stacks.add_to(records, self.is_ring));
        records.add_notes(self.warnings.iter().cloned().map(Note::Warning));
    }
}
