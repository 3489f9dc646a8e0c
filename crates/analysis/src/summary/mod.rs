//! Where the time went.

mod arrange;
mod by_step;
mod counters;
mod devices;
mod fold;
mod functions;
mod host;
mod memory;
mod operations;
mod options;
mod row;
mod run;
mod sampled;
mod steps;
mod straggler;
mod sums;
mod text;
mod threads;
mod vitals;
mod workload;

use tracewright_xplane::Space;
use tracewright_xplane::internal::{has_heap, has_stacks};

pub(crate) use self::by_step::StepKey;
use self::by_step::StepKeys;
pub use self::counters::CounterSummary;
pub(crate) use self::counters::write as write_counters;
pub use self::devices::{DeviceGap, DeviceSummary, HostSpan};
use self::fold::Fold;
pub use self::functions::{FunctionShare, InsideSummary};
pub use self::host::HostSummary;
pub use self::memory::MemorySummary;
pub use self::options::{GroupBy, SortBy, SummaryOptions};
pub use self::row::{Row, Warmup};
pub use self::run::RunSummary;
use self::sampled::BySpan;
pub use self::steps::{StepSummary, StepTime};
pub use self::straggler::Straggler;
use self::straggler::{Effort, Pace};
pub use self::threads::ThreadTime;
pub use self::vitals::VitalSummary;
pub(crate) use self::workload::{Values, Workload};
pub use crate::held::HeldBytes;
use crate::open::LastMoments;
use crate::rank::rank_of;
use crate::reading::Reading;
use crate::sampled::Samples;
use crate::timeline::{Duty, Launches, StepFilter, Thread};
use crate::{Health, Program, Rank, SelectionError};

/// One host's time, by nesting path or by name. It displays as tables.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Summary {
    /// What to know before trusting the rest.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub health: Health,
    /// The program that was profiled. Other producers' files do not say, and nor do our older ones.
    pub program: Option<Program>,
    /// Its place in a job of several processes, if it declares one.
    pub rank: Option<Rank>,
    /// The planes that have rows, in the profile's order.
    pub planes: Vec<PlaneSummary>,
    /// The devices that have work in the selected steps, whatever the other filters.
    pub devices: Vec<DeviceSummary>,
    /// One entry for each name and group of step, longest in total first.
    pub steps: Vec<StepSummary>,
    /// By plane and name.
    pub counters: Vec<CounterSummary>,
    /// By name. Only our captures on Linux have them.
    pub vitals: Vec<VitalSummary>,
    /// The whole capture's CPU time, busiest first. Only our captures on Linux have it.
    pub threads: Vec<ThreadTime>,
    /// The stack samples inside the spans that were [asked about](SummaryOptions::inside).
    pub inside: Option<InsideSummary>,
    /// Their functions, by self time and then by total.
    pub functions: Vec<FunctionShare>,
    /// The heap, if that was [asked for](SummaryOptions::memory).
    pub memory: Option<MemorySummary>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) options: SummaryOptions,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) workload: Workload,
    /// The selected steps, for setting against other hosts'.
    #[cfg_attr(feature = "serde", serde(skip))]
    paces: Vec<Pace>,
    /// Only a recovered profile has them.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) last_moments: Option<LastMoments>,
    #[cfg_attr(feature = "serde", serde(skip))]
    has_stacks: bool,
    #[cfg_attr(feature = "serde", serde(skip))]
    has_heap: bool,
}

/// The rows of the host or of one device, over all its threads or streams.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PlaneSummary {
    /// Such as `/host:CPU`.
    pub name: String,
    /// The self time of all rows, even those that `name` and `top` leave out. Shares are of this, less a
    /// profiler's own start and stop.
    pub self_ps: u128,
    /// How many rows `top` left out.
    pub omitted_rows: usize,
    /// Sorted. By path, each is followed by its children, and activities come last. Each group has a tree of its own.
    pub rows: Vec<Row>,
    /// Its self time without the profiler's own, and that without the spans whose names say that they wait.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) program_ps: u128,
    #[cfg_attr(feature = "serde", serde(skip))]
    work_ps: u128,
}

impl Summary {
    /// Every event, by path.
    pub fn of(space: &Space) -> Self {
        Self::with_options(space, &SummaryOptions::default()).expect("the default options select everything")
    }

    /// The events that the options select.
    ///
    /// # Errors
    ///
    /// If they select nothing, or ask for samples that the profile lacks.
    pub fn with_options(space: &Space, options: &SummaryOptions) -> Result<Self, SelectionError> {
        let filter =
            StepFilter { root: options.root.as_deref(), warmup: options.warmup, numbers: options.steps.as_ref() };
        Reading::with(space, &filter, &options.question, |reading| {
            Self::of_reading(reading, options.needs_samples().then(|| reading.samples()).flatten().as_ref(), options)
        })
    }

    pub(crate) fn of_reading(
        &Reading { space, owners, answers }: &Reading<'_>,
        samples: Option<&Samples>,
        options: &SummaryOptions,
    ) -> Result<Self, SelectionError> {
        let survey = owners.survey;
        let of_program = || survey.threads.iter().filter(|thread| !thread.holds_vitals());
        let threads: Vec<_> = of_program().filter(|thread| passes(&options.thread, thread.name())).collect();
        if let Some(wanted) = options.thread.as_ref().filter(|_| threads.is_empty()) {
            let examples = of_program().take(8).map(|thread| thread.name().into()).collect();
            return Err(SelectionError::NoSuchThread { wanted: wanted.clone(), examples });
        }

        let mut by_span = options.needs_samples().then(|| BySpan::of(space, samples, options)).transpose()?;
        let heap = samples.and_then(|samples| samples.heap.as_ref()).filter(|_| options.memory);
        let mut holdings = heap.filter(|_| options.selects_every_call());

        let (mut planes, mut counters) = (Vec::new(), Vec::new());
        let step_counts = steps::Counts::of(&survey.steps);
        let step_keys = options.keeps_each_step.then(|| StepKeys::of(&survey.steps));
        let (launches, mut efforts) = (Launches::of(survey), vec![Effort::default(); survey.steps.all.len()]);
        for threads in threads.chunk_by(|a, b| a.plane_index == b.plane_index) {
            let launches = launches.as_ref().filter(|_| threads[0].is_host());
            let mut fold =
                Fold::new(options, answers, by_span.as_mut(), launches, &mut efforts, counters::Counters::of(space));
            counted_once(threads, options).for_each(|thread| fold.add_thread(thread, owners));
            holdings.take_if(|_| threads[0].is_host()).into_iter().for_each(|heap| fold.add_holdings(heap));
            let name = threads[0].plane.name();
            counters.extend(std::mem::take(&mut fold.counters).finish(name));
            planes.push(arrange::plane(name, fold.into_rows(&step_counts, step_keys.as_ref()), options));
        }
        planes.retain(|plane| !plane.rows.is_empty() || plane.omitted_rows > 0);
        if options.operations && planes.is_empty() {
            return Err(SelectionError::NoOperations);
        }
        let filters = options.name.is_some() || options.thread.is_some();
        if filters && planes.is_empty() && counters.is_empty() {
            return Err(SelectionError::NothingSelected);
        }
        if !options.question.conditions.is_empty() && planes.is_empty() {
            return Err(SelectionError::NothingMatches);
        }
        let steps = StepSummary::of(owners, answers, options.show_warmup);
        let (health, vitals, threads) = (survey.health.clone(), VitalSummary::of(space), ThreadTime::of(space));
        let last_moments = space.is_recovered().then(|| LastMoments::of(space));
        let stacks = samples.and_then(|samples| Some((samples.stacks.as_ref()?, samples)));
        let (inside, functions) = match options.inside.as_ref().zip(stacks) {
            Some((name, (stacks, samples))) => {
                let chosen =
                    by_span.and_then(|by_span| by_span.inside).ok_or(SelectionError::NoSuchSpan(name.clone()))?;
                let (inside, functions) = functions::of(name, &chosen, stacks, samples);
                (Some(inside), functions)
            }
            None => (None, Vec::new()),
        };
        let memory =
            heap.zip(samples).map(|(heap, samples)| MemorySummary::of(heap, samples, options.selects_every_call()));
        let options = options.clone();
        Ok(Self {
            health,
            program: Program::of(space),
            rank: rank_of(space),
            planes,
            devices: DeviceSummary::all(owners),
            paces: Pace::of(&steps, efforts, owners),
            steps,
            counters,
            vitals,
            threads,
            inside,
            functions,
            memory,
            options,
            workload: Workload::of(survey),
            last_moments,
            has_stacks: has_stacks(space),
            has_heap: has_heap(space),
        })
    }
}

/// Those of a plane's selected lines that make its rows. Lines that are derived from streams repeat their time, so they
/// count only in the streams' place: if nothing else is selected, or they have the operations that are asked for.
fn counted_once<'t, 'a>(
    threads: &'t [&'t Thread<'a>],
    options: &SummaryOptions,
) -> impl Iterator<Item = &'t Thread<'a>> {
    let has_operations = |thread: &Thread<'_>| {
        thread.duty == Duty::Derived && ["TensorFlow Ops", "Framework Ops"].contains(&thread.name())
    };
    let takes_operations = options.operations && threads.iter().any(|thread| has_operations(thread));
    let are_all_derived = threads.iter().all(|thread| thread.duty == Duty::Derived);
    threads.iter().copied().filter(move |thread| {
        if takes_operations { has_operations(thread) } else { are_all_derived || thread.duty != Duty::Derived }
    })
}

fn passes(filter: &Option<String>, name: &str) -> bool {
    filter.as_ref().is_none_or(|wanted| name.contains(wanted))
}

fn mean(total_ps: u128, count: u64) -> Option<u64> {
    total_ps.checked_div(count.into()).map(|mean| mean.try_into().unwrap_or(u64::MAX))
}
