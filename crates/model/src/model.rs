use std::sync::OnceLock;

use foldhash::HashMap;
use tracewright_xplane::Space;

use crate::device_times::DeviceTimes;
use crate::ids::{SpanId, StepId};
use crate::paths::SpanPaths;
use crate::question::{Answer, Answers, Group};
use crate::samples::Samples;
use crate::steps::{Step, Steps};
use crate::table::{Kind, Span, SpanTable, Thread};
use crate::ties::{Graph, Lead, Link, Owners, Ownership, Trail, trail_of};
use crate::vitals::Vitals;
use crate::{Selection, SelectionError};

/// One profile as tables, for one selection. The tables that few questions need are made on first use.
pub struct Model<'a> {
    /// The profile, for what it says besides its events.
    pub space: &'a Space,
    /// The profile's threads and their spans.
    pub table: SpanTable<'a>,
    /// The profile's steps, or the requests that the selection takes as steps.
    pub steps: Steps,
    graph: Graph,
    owners: Owners,
    answers: Option<Answers>,
    paths: OnceLock<SpanPaths>,
    device_times: OnceLock<DeviceTimes>,
    samples: OnceLock<Option<Samples>>,
    /// By process.
    vitals: HashMap<u32, OnceLock<Vitals>>,
}

impl<'a> Model<'a> {
    /// The tables of all that a profile has, with its own steps.
    pub fn of(space: &'a Space) -> Self {
        Self::with_selection(space, &Selection::default()).expect("the default selects everything")
    }

    /// Builds the tables, on all cores if the profile is large.
    ///
    /// # Errors
    ///
    /// If the selection leaves no step, or asks about an argument that cannot answer it.
    pub fn with_selection(space: &'a Space, selection: &Selection) -> Result<Self, SelectionError> {
        let (mut table, mut found) = SpanTable::of(space, selection.root.as_deref());
        let (mut steps, step_ties) = Steps::find(&mut table, &mut found, selection.root.is_some());
        let mut graph = Graph::of(&table, found, step_ties);
        let owners = Owners::find(&mut table, &mut steps, &mut graph, selection);
        let answers = Answers::find(&table, &graph, &selection.question)?;
        if let Some(answers) = &answers {
            for step in &mut steps.all {
                step.answer = answers.of(step.span, None);
            }
        }
        let (paths, device_times, samples) = Default::default();
        let processes = table.threads.iter().map(Thread::process).chain([0]);
        let vitals = processes.map(|process| (process, OnceLock::new())).collect();
        Ok(Self { space, table, steps, graph, owners: owners?, answers, paths, device_times, samples, vitals })
    }

    /// The span that a step is.
    pub fn span_of(&self, step: &Step) -> Span<'_> {
        self.table.span(step.span)
    }

    /// The step that a span belongs to, and whether the span is selected.
    #[inline(always)]
    pub fn ownership(&self, span: SpanId) -> Ownership<'_> {
        self.owners.of(span, &self.steps)
    }

    /// Whether two spans belong to the same step, or both to none.
    #[inline(always)]
    pub fn have_one_owner(&self, a: SpanId, b: SpanId) -> bool {
        self.owners.step_of(a) == self.owners.step_of(b)
    }

    /// The innermost step around a span on its thread, which may be the span itself.
    pub fn step_around(&self, span: SpanId) -> Option<StepId> {
        self.owners.step_around(span)
    }

    /// All that a step's work leads to.
    pub fn trail_of(&self, step: &Step) -> Trail {
        trail_of(step, &self.steps, &self.graph, &self.owners)
    }

    /// In the order of their consumers.
    pub fn links(&self) -> &[Link] {
        &self.graph.links.all
    }

    /// The host's span that launched a piece of device work.
    #[inline]
    pub fn launch_of(&self, work: Span<'_>) -> Option<Span<'_>> {
        self.graph.launch_of(&self.table, work)
    }

    /// Whether a span is the producer of a link that something consumes.
    pub fn has_consumer(&self, span: SpanId) -> bool {
        self.graph.targets(span).any(|(lead, _)| lead == Lead::Link)
    }

    /// Whether the selection has a question.
    pub fn has_question(&self) -> bool {
        self.answers.is_some()
    }

    /// How a span's arguments, its own and those that it inherits, answer the selection's question.
    #[inline(always)]
    pub fn answer(&self, span: Span<'_>, ownership: &Ownership<'_>) -> Answer {
        let Some(answers) = &self.answers else { return Answer::UNASKED };
        // An activity that merely began during a step is none of that step's work.
        let is_steps_work = ownership.is_tied || span.kind() != Kind::Activity;
        answers.of(span.id, if is_steps_work { ownership.step.map(|step| step.span) } else { None })
    }

    /// The value that the spans of a group share, as text.
    pub fn group_name(&self, group: Group) -> Option<String> {
        self.answers.as_ref()?.group_name(group).map(String::from)
    }

    /// Every span's path.
    pub fn paths(&self) -> &SpanPaths {
        self.paths.get_or_init(|| SpanPaths::of(&self.table))
    }

    /// By span, the picoseconds of the device work that it and its children launched. `None` if no work has a launch.
    pub fn launched_ps(&self) -> Option<&[u64]> {
        let by_span = &self.device_times().by_span;
        if by_span.is_empty() { None } else { Some(by_span) }
    }

    /// The time of a step's device work, with that of the steps inside it. `None` if no step has any.
    pub fn device_ps(&self, step: &Step) -> Option<u128> {
        self.device_times().by_step.get(step.id.index()).copied()
    }

    /// The samples of stacks and of the heap, each with its span. `None` if the profile has neither kind.
    pub fn samples(&self) -> Option<&Samples> {
        let find = || {
            Samples::of(self.space, &self.table, &|| self.paths(), &|span| {
                Some(self.steps[self.step_around(span)?].nanos())
            })
        };
        self.samples.get_or_init(find).as_ref()
    }

    /// What the kernel said of the first process, and of every thread. Only our captures on Linux have any.
    pub fn vitals(&self) -> &Vitals {
        self.vitals_of(0)
    }

    /// The same for the process of some [thread](Thread::process).
    pub fn vitals_of(&self, process: u32) -> &Vitals {
        self.vitals[&process].get_or_init(|| Vitals::of(self.space, process))
    }

    /// The process that a step ran in.
    pub fn process_of(&self, step: &Step) -> u32 {
        self.span_of(step).thread.process()
    }

    fn device_times(&self) -> &DeviceTimes {
        self.device_times.get_or_init(|| DeviceTimes::of(self))
    }
}
