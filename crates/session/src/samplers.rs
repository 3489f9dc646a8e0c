//! Which samplers a recording has. Sessions and flight recorders start theirs here.

use tracewright_heap::internal::{HeapSampler, is_counting};
use tracewright_process::internal::variables::{self, Refusal};
use tracewright_record::internal::NO_STACKS;
use tracewright_sampler::internal::{Allowance, History, Samplers};
use tracewright_vitals::internal::Vitals;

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

/// What a builder was told about samplers, and about the tracer of GPUs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SamplerOptions {
    pub(crate) omits_vitals: bool,
    /// The rate of stack samples, if the builder was given one.
    pub(crate) hz: Option<u32>,
    /// Whether to trace GPUs, if the builder was told.
    pub(crate) cuda: Option<bool>,
}

/// What one recording wants sampled, and the bytes that it keeps of each.
#[derive(Clone, Debug)]
pub(crate) struct SamplerPlan {
    has_vitals: bool,
    /// An error is a warning for the profile.
    hz: Result<u32, String>,
    stack_bytes: usize,
    /// `None` without a counting allocator.
    heap_bytes: Option<usize>,
}

impl SamplerPlan {
    pub(crate) fn of_session(options: SamplerOptions, level: u8) -> Self {
        Self::new(options, level, 32 << 20, 8 << 20)
    }

    pub(crate) fn of_ring(options: SamplerOptions, level: u8, memory_budget: usize) -> Self {
        Self::new(options, level, (memory_budget / 4).max(1 << 20), (memory_budget / 16).max(256 << 10))
    }

    fn new(options: SamplerOptions, level: u8, stack_bytes: usize, heap_bytes: usize) -> Self {
        let hz = match options.hz {
            _ if level == 0 => Ok(0),
            Some(hz) => checked_rate(hz).map_err(|remedy| format!("{NO_STACKS}the rate is {hz}; {remedy}.")),
            None => sample_hz_of_environment().map_err(|refusal| refusal.to_string()),
        };
        let heap_bytes = (level > 0 && is_counting()).then_some(heap_bytes);
        Self { has_vitals: level > 0 && !options.omits_vitals, hz, stack_bytes, heap_bytes }
    }

    /// What the samples of stacks and of the heap take of a ring's file.
    pub(crate) fn bytes_in_file(&self) -> usize {
        let stacks = if matches!(self.hz, Ok(1..)) { History::bytes_in_file(self.stack_bytes) } else { 0 };
        stacks.saturating_add(self.heap_bytes.map_or(0, HeapSampler::bytes_in_file))
    }

    /// Call this before the recording of spans starts. `allowance` is that of the recording's vitals.
    pub(crate) fn start(&self, allowance: &Allowance) -> Samplers {
        let mut samplers = Samplers::default();
        // The heap comes first, so that it is read before the others allocate to add their samples.
        if let Some(bytes) = self.heap_bytes {
            samplers.start("samples of the heap", || HeapSampler::start(bytes, allowance.clone()));
        }
        if self.has_vitals {
            samplers.start("vitals", || Vitals::start(allowance.clone()));
        }
        match &self.hz {
            Err(warning) => samplers.warn(warning.clone()),
            #[cfg(feature = "stacks")]
            &Ok(hz @ 1..) => samplers.start("stack samples", || {
                tracewright_stacks::internal::StackSampler::start(hz, self.stack_bytes, allowance)
            }),
            Ok(_) => {}
        }
        samplers
    }
}
