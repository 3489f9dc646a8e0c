//! Where the time went.

mod arrange;
mod by_step;
mod counters;
mod fold;
mod functions;
mod memory;
mod operations;
mod options;
mod run;
mod sampled;
mod steps;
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
use self::fold::Fold;
pub use self::functions::{FunctionShare, Inside};
pub use self::memory::{HeldBytes, MemorySummary};
pub use self::options::{GroupBy, SortBy, SummaryOptions};
pub use self::run::{HostSummary, RunSummary, Straggler};
use self::sampled::BySpan;
pub use self::steps::{StepSummary, StepTime};
pub use self::threads::ThreadTime;
pub use self::vitals::VitalSummary;
pub(crate) use self::workload::{Values, Workload};
use crate::open::LastMoments;
use crate::question::Answers;
use crate::sampled::Samples;
use crate::timeline::{Owners, StepFilter, Survey};
use crate::{Health, Program, SelectionError, SpanPath};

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
    /// The planes that have rows, in the profile's order.
    pub planes: Vec<PlaneSummary>,
    /// One entry for each name and group of step, longest in total first.
    pub steps: Vec<StepSummary>,
    /// By plane and name.
    pub counters: Vec<CounterSummary>,
    /// By name. Only our captures on Linux have them.
    pub vitals: Vec<VitalSummary>,
    /// The whole capture's CPU time, busiest first. Only our captures on Linux have it.
    pub threads: Vec<ThreadTime>,
    /// The stack samples inside the spans that were [asked about](SummaryOptions::inside).
    pub inside: Option<Inside>,
    /// Their functions, by self time and then by total.
    pub functions: Vec<FunctionShare>,
    /// The heap, if that was [asked for](SummaryOptions::memory).
    pub memory: Option<MemorySummary>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) options: SummaryOptions,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) workload: Workload,
    /// Only a recovered profile has them.
    #[cfg_attr(feature = "serde", serde(skip))]
    last_moments: Option<LastMoments>,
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
    /// The self time of all rows, even those that `name` and `top` leave out. Shares are of this.
    pub self_ps: u128,
    /// How many rows `top` left out.
    pub omitted_rows: usize,
    /// Sorted. By path, each is followed by its children, and activities come last. Each group has a tree of its own.
    pub rows: Vec<Row>,
    /// The part of its self time that is spent waiting for other hosts, going by names.
    #[cfg_attr(feature = "serde", serde(skip))]
    waiting_ps: u128,
}

/// All calls of one path or name.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Row {
    /// When grouped by name, a path of that one name.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub path: SpanPath,
    /// The value that its calls have for the argument that they are [grouped by](crate::Question::group_by).
    pub group: Option<String>,
    /// It is 0 if only the row's children or its warm-up are selected.
    pub count: u64,
    /// Their time, children included.
    pub total_ps: u128,
    /// Their time outside any child. It is wall time, so it includes waiting. Activities have none.
    pub self_ps: u128,
    /// Their part of the plane's self time, from 0 to 1.
    pub share: f64,
    /// Of one call, children included, as are the next three.
    pub mean_ps: Option<u64>,
    /// The median, by nearest rank. `None` if the file has only sums of calls.
    pub p50_ps: Option<u64>,
    /// The 99th percentile, by nearest rank.
    pub p99_ps: Option<u64>,
    /// The longest.
    pub max_ps: Option<u64>,
    /// Its calls within steps, over the number of steps with those steps' names. `None` if there are none.
    pub calls_per_step: Option<f64>,
    /// Their time for each unit of the argument that it is [divided by](crate::Question::per), over the calls that have one.
    pub per_unit_ps: Option<f64>,
    /// The units of those calls. An amount that several of them inherit from one span counts once.
    pub units: Option<f64>,
    /// Whether all of these go on beside the threads' own work: our activities, or others' asynchronous events.
    pub is_activity: bool,
    /// If that was [asked for](SummaryOptions::show_warmup), and there were such calls.
    pub warmup: Option<Warmup>,
    /// With [`memory`](SummaryOptions::memory): an estimate of what its calls allocated, without their children. In a
    /// ring it goes back to the recorder's start, unless calls are selected.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub allocated_bytes: Option<u64>,
    /// The part of that which was still held at the end.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub live_bytes: Option<u64>,
    /// The part of its allocated bytes that is from threads without spans, and is inferred to be for its calls.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub inferred_allocated_bytes: Option<u64>,
    /// The same for its live bytes.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub inferred_live_bytes: Option<u64>,
    /// The 1st percentile, by nearest rank.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) p1_ps: Option<u64>,
    /// For a comparison of paired steps: the picoseconds of one call or unit in each step, in order of key.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) by_step: Vec<(StepKey, f32)>,
    /// Live and allocated.
    #[cfg_attr(feature = "serde", serde(skip))]
    bytes_with_children: [u64; 2],
    /// It does not pass the name filter, and is here for a child that does.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) is_context: bool,
}

impl Row {
    /// Live and allocated.
    fn own_bytes(&self) -> [u64; 2] {
        [self.live_bytes, self.allocated_bytes].map(Option::unwrap_or_default)
    }
}

/// The calls or steps of the warm-up, which are in no other figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Warmup {
    /// How many there were.
    pub count: u64,
    /// The time of one.
    pub mean_ps: u64,
}

impl Warmup {
    fn new(count: u64, total_ps: u128) -> Option<Self> {
        Some(Self { count, mean_ps: mean(total_ps, count)? })
    }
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
        let root = options.root.as_deref();
        let mut survey = Survey::of(space, root);
        let answers = Answers::find(&mut survey, &options.question)?;
        let owners =
            Owners::new(&mut survey, &StepFilter { root, warmup: options.warmup, numbers: options.steps.as_ref() })?;
        let survey = owners.survey;
        let of_program = || survey.threads.iter().filter(|thread| !thread.holds_vitals());
        let threads: Vec<_> = of_program().filter(|thread| passes(&options.thread, thread.name())).collect();
        if let Some(wanted) = options.thread.as_ref().filter(|_| threads.is_empty()) {
            let examples = of_program().take(8).map(|thread| thread.name().into()).collect();
            return Err(SelectionError::NoSuchThread { wanted: wanted.clone(), examples });
        }

        let needs_samples = options.inside.is_some() || options.memory;
        let samples = needs_samples.then(|| Samples::of(space, survey)).flatten();
        let mut by_span = needs_samples.then(|| BySpan::of(samples.as_ref(), options)).transpose()?;
        let heap = samples.as_ref().and_then(|samples| samples.heap.as_ref()).filter(|_| options.memory);
        let mut holdings = heap.filter(|_| options.selects_every_call());

        let (mut planes, mut counters) = (Vec::new(), Vec::new());
        let step_counts = steps::Counts::of(&survey.steps);
        let step_keys = options.keeps_each_step.then(|| StepKeys::of(&survey.steps));
        for threads in threads.chunk_by(|a, b| a.plane_index == b.plane_index) {
            let mut fold = Fold::new(options, answers.as_ref(), by_span.as_mut());
            threads.iter().for_each(|thread| fold.add_thread(thread, &owners));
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
        let steps = StepSummary::of(survey, answers.as_ref(), options.show_warmup);
        let (health, vitals, threads) = (survey.health.clone(), VitalSummary::of(space), ThreadTime::of(space));
        let last_moments = space.is_recovered().then(|| LastMoments::of(space));
        let stacks = samples.as_ref().and_then(|samples| Some((samples.stacks.as_ref()?, samples)));
        let (inside, functions) = match options.inside.as_ref().zip(stacks) {
            Some((name, (stacks, samples))) => {
                let chosen =
                    by_span.and_then(|by_span| by_span.inside).ok_or(SelectionError::NoSuchSpan(name.clone()))?;
                let (inside, functions) = functions::of(name, &chosen, stacks, samples);
                (Some(inside), functions)
            }
            None => (None, Vec::new()),
        };
        let memory = heap
            .zip(samples.as_ref())
            .map(|(heap, samples)| MemorySummary::of(heap, samples, options.selects_every_call()));
        let options = options.clone();
        Ok(Self {
            health,
            program: Program::of(space),
            planes,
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

fn passes(filter: &Option<String>, name: &str) -> bool {
    filter.as_ref().is_none_or(|wanted| name.contains(wanted))
}

fn mean(total_ps: u128, count: u64) -> Option<u64> {
    total_ps.checked_div(count.into()).map(|mean| mean.try_into().unwrap_or(u64::MAX))
}

/// The median, by nearest rank.
pub(crate) fn middle(mut values: Vec<f64>) -> Option<f64> {
    let len = values.len();
    (len > 0).then(|| *values.select_nth_unstable_by(rank(len, 50), f64::total_cmp).1)
}

/// The place of a percentile among `len` sorted values, of which there is at least one.
pub(crate) fn rank(len: usize, percent: usize) -> usize {
    (len as u64 * percent as u64).div_ceil(100) as usize - 1
}
