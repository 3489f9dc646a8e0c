//! How busy each device was, with what, and why it was idle.

mod doubts;
mod gaps;
mod text;
mod work;

use foldhash::HashSet;
use tracewright_model::internal::Model;
use tracewright_model::internal::stretch::picos;

use self::doubts::MissingKernels;
use self::work::{Class, Work};
use crate::SpanPath;

/// One device's time. Time in which several of its streams worked counts once in each figure.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct DeviceSummary {
    /// The device's plane's name, such as `/device:GPU:0`.
    pub name: String,
    /// The device's kernels, copies and memsets.
    pub events: u64,
    /// From the first start of those to the last end.
    pub window_ps: u128,
    /// The part of that in which any of them ran.
    pub busy_ps: u128,
    /// The rest of it.
    pub idle_ps: u128,
    /// The time in which a kernel ran that is neither of the next two.
    pub compute_ps: u128,
    /// The time in which a copy or a memset ran.
    pub copy_ps: u128,
    /// The time in which it communicated with other devices, going by names such as `nccl…` and `all-reduce`.
    pub collective_ps: u128,
    /// The part of that during which the device also computed.
    pub hidden_collective_ps: u128,
    /// The idle time before the host had finished launching the next work. `None` if no work has a launch.
    pub waiting_for_host_ps: Option<u128>,
    /// The device's three longest idle stretches, longest first.
    pub gaps: Vec<DeviceGap>,
    /// Whether the profile lacks so many kernels that the device must have been busier than it says.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) lacks_kernels: bool,
    /// The name of the host's spans that launched the most of its work, and their part of that work from 0 to 1.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) main_launcher: Option<(String, f64)>,
    /// The names of the programs of a TPU.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) programs: HashSet<String>,
}

/// A stretch in which a device had no work.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct DeviceGap {
    /// The gap's start on the file's time axis.
    pub start_ns: i64,
    /// How long it lasted.
    pub duration_ps: u128,
    /// The part of that before the host had finished launching the next work. `None` if that work has no launch.
    pub waiting_for_host_ps: Option<u128>,
    /// What up to three host threads were doing for at least 5% of it. The thread that launched the next work comes
    /// first if it was in one span for half of the gap, and the others go by that time.
    pub host_spans: Vec<HostSpan>,
}

/// A thread's innermost span that was open for half of a gap, or else the one that was open for longest.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct HostSpan {
    /// From the outermost span on its thread.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// The thread's name.
    pub thread: String,
    /// How much of the gap it was open for.
    pub overlap_ps: u128,
}

impl DeviceSummary {
    /// Also gives the warnings about records that are in doubt.
    pub(super) fn all(model: &Model<'_>) -> (Vec<Self>, Vec<String>) {
        let (mut devices, mut longest_gaps, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for threads in model.table.threads.chunk_by(|a, b| a.plane_index == b.plane_index) {
            let mut work = work::of(threads, model);
            warnings.extend(doubts::drop_early_work(&mut work, threads[0].plane.name(), model));
            let Some((first, end_ns)) = work.first().zip(work.iter().map(|work| work.nanos.end).max()) else {
                continue;
            };
            let time_of =
                |classes: &[Class]| work::covered_ps(work.iter().filter(|work| classes.contains(&work.class)));
            let (window_ps, busy_ps) = (picos(&(first.nanos.start..end_ns)), work::covered_ps(work.iter()));
            let (compute_ps, collective_ps) = (time_of(&[Class::Compute]), time_of(&[Class::Collective]));
            let waits = gaps::between(&work).filter_map(|gap| gap.waiting_for_host_ps(model));
            devices.push(Self {
                name: threads[0].plane.name().into(),
                events: work.len() as u64,
                window_ps,
                busy_ps,
                idle_ps: window_ps - busy_ps,
                compute_ps,
                copy_ps: time_of(&[Class::Copy]),
                collective_ps,
                hidden_collective_ps: compute_ps + collective_ps - time_of(&[Class::Compute, Class::Collective]),
                waiting_for_host_ps: work.iter().any(|work: &Work| work.launch.is_some()).then(|| waits.sum()),
                gaps: Vec::new(),
                lacks_kernels: false,
                programs: work::programs(threads, model),
                main_launcher: work::main_launcher(&work, model),
            });
            longest_gaps.push(gaps::longest(&work));
        }
        let mut explained = gaps::explain(&longest_gaps.concat(), model).into_iter();
        let missing = if devices.is_empty() { None } else { MissingKernels::find(model).filter(|all| all.matter()) };
        for (device, gaps) in devices.iter_mut().zip(longest_gaps) {
            device.gaps = explained.by_ref().take(gaps.len()).collect();
            device.lacks_kernels = missing.is_some();
        }
        warnings.extend(missing.map(MissingKernels::warning));
        (devices, warnings)
    }
}
