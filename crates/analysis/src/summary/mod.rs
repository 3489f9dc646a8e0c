//! Where the time went.

mod arrange;
mod by_step;
mod calls;
mod choice;
mod counters;
mod devices;
mod efforts;
pub(crate) mod findings;
mod fold;
mod functions;
pub(crate) mod highlights;
mod host;
mod memory;
mod options;
mod outline;
mod polls;
mod row;
mod row_tables;
pub(crate) mod row_view;
mod run;
mod sampled;
mod steps;
mod straggler;
mod tally;
mod text;
mod threads;
mod totals;
mod tree;
mod vitals;
mod workload;

use tracewright_model::internal::{Duty, Model, Samples, Thread};
use tracewright_process::internal::parallel;
use tracewright_record::internal::keys::REQUEST;
use tracewright_xplane::Space;
use tracewright_xplane::internal::{HOST_PLANE, has_heap, has_stacks};

use self::arrange::Arrangement;
pub(crate) use self::by_step::StepKey;
use self::by_step::StepKeys;
pub use self::counters::CounterSummary;
pub(crate) use self::counters::write as write_counters;
pub use self::devices::{DeviceGap, DeviceSummary, HostSpan};
use self::fold::Fold;
pub use self::functions::{FunctionShare, InsideSummary, LibraryShare};
use self::highlights::Highlights;
pub(crate) use self::highlights::LEAST_CALLS_OF_A_STAND_IN;
pub use self::host::HostSummary;
pub use self::memory::MemorySummary;
pub use self::options::{GroupBy, SortBy, SummaryOptions};
pub(crate) use self::outline::MAX_TABLE_ROWS;
use self::outline::Outline;
pub use self::polls::LongPolls;
pub use self::row::{Row, Warmup};
pub use self::run::RunSummary;
use self::sampled::BySpan;
pub use self::steps::{StepSummary, StepTime};
use self::straggler::Pace;
pub use self::straggler::Straggler;
pub use self::threads::ThreadTime;
pub use self::vitals::VitalSummary;
pub(crate) use self::workload::{StepCalls, ValuesSeen, Workload};
pub use crate::held::HeldBytes;
pub use crate::native_memory::GrowthDuring;
pub use crate::open::LastMoments;
use crate::whole_run::kept::{Kept, model_or_stepless};
use crate::whole_run::{Totals, watched_name};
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
    /// The process's place in a job of several processes, if it declares one.
    pub rank: Option<Rank>,
    /// The planes that have rows, in the profile's order.
    pub planes: Vec<PlaneSummary>,
    /// The devices that have work in the selected steps, whatever the other filters.
    pub devices: Vec<DeviceSummary>,
    /// One entry for each name and group of step, longest in total first.
    pub steps: Vec<StepSummary>,
    /// The polls that kept an async worker for 10 ms or more, longest first.
    pub long_polls: Vec<LongPolls>,
    /// By plane and name.
    pub counters: Vec<CounterSummary>,
    /// By name. Only our captures on Linux have them.
    pub vitals: Vec<VitalSummary>,
    /// The whole capture's CPU time, busiest first. Only our captures on Linux have it.
    pub threads: Vec<ThreadTime>,
    /// The stack samples inside the spans that were [asked about](SummaryOptions::inside).
    pub inside: Option<InsideSummary>,
    /// The functions in those spans, by self time and then by total.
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
    /// The name of the span that a snapshot was saved for.
    #[cfg_attr(feature = "serde", serde(skip))]
    watched: Option<String>,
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
    /// The plane's self time, less the profiler's own spans.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) program_ps: u128,
    /// The part of `program_ps` that is not spent in waits such as `all-reduce`.
    #[cfg_attr(feature = "serde", serde(skip))]
    work_ps: u128,
    /// Only a report's summary fills this in.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) outline: Outline,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) highlights: Highlights,
}

impl PlaneSummary {
    pub(crate) fn is_host(&self) -> bool {
        self.name.starts_with("/host:")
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
        let is_in_totals =
            || options.totals(space).is_ok_and(|totals| totals.is_some_and(|totals| totals.has_root(options)));
        Self::of_model(&model_or_stepless(space, options, is_in_totals)?, options, true)
    }

    /// Unless it `takes_steps`, the model's steps are no more than spans to it.
    pub(crate) fn of_model(
        model: &Model<'_>,
        options: &SummaryOptions,
        takes_steps: bool,
    ) -> Result<Self, SelectionError> {
        let (space, watched) = (model.space, watched_name(model.space));
        let totals = options.totals(space)?;
        let threads = &selected_threads(model, options)?;
        let of_steps_and_devices = || {
            let (mut steps, mut paces) = Default::default();
            if takes_steps {
                steps = StepSummary::of(model, options.show_warmup);
                paces = Pace::of(&steps, efforts::of(model, threads, options), &model.steps);
            }
            if let Some(totals) = &totals {
                let root = options.root.as_deref();
                steps = StepSummary::of_totals(totals, root, &steps, &Kept::all(space, root));
            }
            // Only a comparison needs the workload, and a report is never compared.
            let mut workload = Workload::default();
            if options.outline_parts.is_none() {
                workload = Workload::of(model, threads, options, totals.as_ref().map(|_| &steps[..]));
            }
            (steps, paces, workload, DeviceSummary::all(model))
        };
        let has_steps = takes_steps && !model.steps.all.is_empty();
        let requests = Some(watched.as_deref().unwrap_or(REQUEST))
            .filter(|&name| options.root.is_none() && !(takes_steps && model.steps.has_name(name)));
        let (added_up, (steps, paces, workload, (devices, doubts))) = parallel::join(
            model.table.count(),
            || add_up(model, threads, totals.as_ref(), options, (requests, has_steps)),
            of_steps_and_devices,
        );
        let AddedUp { planes, counters, by_span } = added_up?;
        if planes.is_empty() {
            if options.operations {
                return Err(SelectionError::NoOperations);
            } else if (options.name.is_some() || options.thread.is_some()) && counters.is_empty() {
                return Err(SelectionError::NothingSelected);
            } else if !options.question.conditions.is_empty() {
                return Err(SelectionError::NothingMatches);
            }
        }
        let (mut inside, mut functions) = (None, Vec::new());
        if let Some(name) = &options.inside
            && let Some(samples @ Samples { stacks: Some(stacks), .. }) = model.samples()
        {
            let chosen = by_span.and_then(|samples| samples.inside).ok_or(SelectionError::NoSuchSpan(name.clone()))?;
            let (summary, shares) = functions::of(name, &chosen, stacks, samples);
            (inside, functions) = (Some(summary), shares);
        }
        let mut memory = None;
        if options.memory
            && let Some(samples @ Samples { heap: Some(heap), .. }) = model.samples()
        {
            memory = Some(MemorySummary::of(model, heap, samples, options.selects_every_call()));
        }
        let mut health =
            Health::with_coverage(model, totals.as_ref(), "The figures of the host's spans and of the steps");
        health.warnings.extend(doubts);
        Ok(Self {
            health,
            program: Program::of(space),
            rank: Rank::of(space),
            planes,
            devices,
            paces,
            steps,
            long_polls: LongPolls::all(model, threads),
            counters,
            vitals: VitalSummary::of(model.vitals()),
            threads: ThreadTime::of(space),
            inside,
            functions,
            memory,
            options: options.clone(),
            workload,
            last_moments: space.is_recovered().then(|| LastMoments::of_model(model)),
            has_stacks: has_stacks(space),
            has_heap: has_heap(space),
            watched,
        })
    }
}

struct AddedUp {
    /// The planes that have rows.
    planes: Vec<PlaneSummary>,
    counters: Vec<CounterSummary>,
    /// The samples, which now say which of them are in those rows.
    by_span: Option<BySpan>,
}

fn add_up<'m>(
    model: &'m Model<'m>,
    threads: &[&'m Thread<'m>],
    totals: Option<&Totals>,
    options: &SummaryOptions,
    (requests, has_steps): (Option<&str>, bool),
) -> Result<AddedUp, SelectionError> {
    let mut by_span = BySpan::of(model, options)?;
    let mut holdings = None;
    if options.memory && options.selects_every_call() {
        holdings = model.samples().and_then(|samples| samples.heap.as_ref());
    }
    let step_counts = &steps::Counts::of(&model.steps);
    let step_keys = options.keeps_each_step.then(|| StepKeys::of(&model.steps));
    let (mut planes, mut counters) = (Vec::new(), Vec::new());
    let arrange = |name: &str, (tallies, paths), has_launches| {
        let (paths, step_keys) = (&paths, step_keys.as_ref());
        Arrangement { model, options, paths, step_counts, step_keys, has_launches, requests, has_steps }
            .plane(name, tallies)
    };
    // The tallies of the host's events, which add their bytes to the totals.
    let mut with_bytes = None;
    for threads in threads.chunk_by(|a, b| a.plane_index == b.plane_index) {
        let (name, is_host) = (threads[0].plane.name(), threads[0].is_host());
        counters.extend(counters::of(model, threads, options));
        let is_in_totals = is_host && totals.is_some();
        if is_in_totals && !options.memory {
            continue;
        }
        let launched_ps = if is_host { model.launched_ps() } else { None };
        let mut fold = Fold::new(model, options, by_span.as_mut(), launched_ps);
        fold.add_threads(threads);
        if is_host && let Some(heap) = holdings.take() {
            fold.add_holdings(heap);
        }
        if is_in_totals {
            with_bytes = Some(fold.finish());
        } else {
            planes.push(arrange(name, fold.finish(), launched_ps.is_some()));
        }
    }
    if let Some(totals) = totals {
        planes.insert(0, arrange(HOST_PLANE, totals::tallies(totals, options.by, with_bytes), false));
    }
    planes.retain(|plane| !plane.rows.is_empty() || plane.omitted_rows > 0);
    Ok(AddedUp { planes, counters, by_span })
}

/// The threads whose spans make the rows.
fn selected_threads<'m>(model: &'m Model<'m>, options: &SummaryOptions) -> Result<Vec<&'m Thread<'m>>, SelectionError> {
    let of_program = || model.table.threads.iter().filter(|thread| !thread.holds_vitals());
    let threads: Vec<_> = of_program().filter(|thread| passes(&options.thread, thread.name())).collect();
    if let Some(wanted) = &options.thread
        && threads.is_empty()
    {
        let examples = of_program().take(8).map(|thread| thread.name().into()).collect();
        return Err(SelectionError::NoSuchThread { wanted: wanted.clone(), examples });
    }
    let planes = threads.chunk_by(|a, b| a.plane_index == b.plane_index);
    Ok(planes.flat_map(|threads| counted_once(threads, options)).collect())
}

/// The selected lines that make a plane's rows. Lines that are derived from streams repeat their time, so they
/// count only in the streams' place: if nothing else is selected, or they have the operations that are asked for.
fn counted_once<'a>(threads: &[&'a Thread<'a>], options: &SummaryOptions) -> impl Iterator<Item = &'a Thread<'a>> {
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
