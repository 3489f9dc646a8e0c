//! Which step a span belongs to: the innermost one around it, else the one that links or ties lead from, else one that
//! was running when it began, or for device work when its launch did.

use std::collections::VecDeque;

use tracewright_process::internal::parallel;

use super::graph::Lead;
use super::{Graph, Link, stolen};
use crate::ids::{SpanId, StepId};
use crate::steps::{Phase, Step, Steps};
use crate::table::{Kind, SpanTable, flag};
use crate::{Selection, SelectionError};

/// How a span stands to the steps.
#[derive(Clone, Copy)]
pub struct Ownership<'m> {
    /// The step that it belongs to.
    pub step: Option<&'m Step>,
    /// Whether it is selected.
    pub phase: Phase,
    /// Whether nesting, links or ties give it that step, and not just its time.
    pub is_tied: bool,
}

/// Why a span has its owner, or has none.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bond {
    /// No step was running when it began.
    None,
    /// No step was running, and the warm-up was not over.
    Early,
    /// The step was running when it began.
    Time,
    /// A link or a tie leads to it, or to a span around it.
    Led,
    /// The span is the step, or is inside it on its thread.
    Inside,
}

/// Both columns are empty in a profile without steps.
#[derive(Default)]
pub(crate) struct Owners {
    steps: Vec<Option<StepId>>,
    bonds: Vec<Bond>,
    /// Ties from a step to the device work that other threads launched while it ran, in order. PyTorch's backward pass
    /// has a thread of its own, with no link to the step.
    pub(super) adopted: Vec<Link>,
}

impl Owners {
    /// Also flags the stolen spans, tells the graph how marked spans nest, and gives each step its phase.
    pub(crate) fn find(
        table: &mut SpanTable<'_>,
        steps: &mut Steps,
        graph: &mut Graph,
        selection: &Selection,
    ) -> Result<Self, SelectionError> {
        if steps.all.is_empty() {
            return steps.select(selection).map(|()| Self::default());
        }
        let mut this =
            Self { steps: vec![None; table.count()], bonds: vec![Bond::None; table.count()], adopted: Vec::new() };
        for step in &steps.all {
            this.steps[step.span.index()] = Some(step.id);
        }
        if !graph.is_empty() || steps.all.iter().any(|step| table.span(step.span).parent().is_some()) {
            let around = table.marked_spans_around();
            for span in stolen::find(table, steps, graph, &around, &mut this.steps) {
                table.set(span, flag::STOLEN);
            }
            if !graph.is_empty() {
                let inner = table.spans().filter(|span| span.is_marked() && !span.is_stolen());
                graph.nestings =
                    inner.filter_map(|span| Some(Link { from: around[span.id.index()]?, to: span.id })).collect();
            }
        }
        this.find_steps_around(table, steps);
        steps.select(selection)?;

        let running = Running::of(steps);
        if !graph.is_empty() {
            this.follow_links(graph);
            this.adopt_launched_work(table, graph, &running);
            this.hand_inwards(table);
        }
        this.go_by_time(table, graph, &running);
        Ok(this)
    }

    /// Gives the spans inside steps their owners, and all others none.
    fn find_steps_around(&mut self, table: &SpanTable<'_>, steps: &mut Steps) {
        for thread in &table.threads {
            for span in table.spans_of(thread) {
                let (index, parent) = (span.id.index(), if span.is_stolen() { None } else { span.parent() });
                let around = parent.and_then(|parent| self.steps[parent.id.index()]);
                match self.steps[index] {
                    Some(own) if span.is_step() => steps.all[own.index()].outer = around,
                    _ => self.steps[index] = around,
                }
                if self.steps[index].is_some() {
                    self.bonds[index] = Bond::Inside;
                }
            }
        }
    }

    /// Hands owners on along links and ties to marked spans that have none, nearest first.
    fn follow_links(&mut self, graph: &Graph) {
        let hands_on = |link: &Link| self.steps[link.from.index()].is_some() && self.steps[link.to.index()].is_none();
        if !graph.ties.all.iter().chain(&graph.links.all).any(hands_on) {
            return;
        }
        let mut pending = VecDeque::new();
        for wanted in [Lead::Tie, Lead::Link] {
            let owned = (0..self.steps.len()).filter(|&index| self.steps[index].is_some()).map(SpanId::at);
            pending.extend(owned.filter(|&span| graph.targets(span).any(|(lead, _)| lead == wanted)));
        }
        while let Some(span) = pending.pop_front() {
            for (_, next) in graph.targets(span) {
                if self.steps[next.index()].is_none() {
                    (self.steps[next.index()], self.bonds[next.index()]) = (self.steps[span.index()], Bond::Led);
                    if graph.targets(next).next().is_some() {
                        pending.push_back(next);
                    }
                }
            }
        }
    }

    fn adopt_launched_work(&mut self, table: &SpanTable<'_>, graph: &Graph, running: &Running<'_>) {
        let mut started = 0;
        for work in
            table.threads.iter().filter(|thread| thread.duty.is_work()).flat_map(|thread| table.spans_of(thread))
        {
            if self.steps[work.id.index()].is_none()
                && let Some(launch) = graph.launch_of(table, work)
                && let Some(step) = running.at(launch.nanos().start, &mut started)
            {
                self.adopted.push(Link { from: step.span, to: work.id });
                (self.steps[work.id.index()], self.bonds[work.id.index()]) = (Some(step.id), Bond::Led);
            }
        }
        self.adopted.sort();
    }

    /// Gives the spans inside linked work its owner.
    fn hand_inwards(&mut self, table: &SpanTable<'_>) {
        for thread in &table.threads {
            for span in table.spans_of(thread) {
                if self.steps[span.id.index()].is_none()
                    && let Some(owner) = span.parent().and_then(|parent| self.steps[parent.id.index()])
                {
                    (self.steps[span.id.index()], self.bonds[span.id.index()]) = (Some(owner), Bond::Led);
                }
            }
        }
    }

    fn go_by_time(&mut self, table: &SpanTable<'_>, graph: &Graph, running: &Running<'_>) {
        let (mut owners, mut bonds) = (&mut self.steps[..], &mut self.bonds[..]);
        let sections = table.sections().filter_map(|(thread, rows)| {
            Some((thread, owners.split_off_mut(..rows.len())?, bonds.split_off_mut(..rows.len())?, rows))
        });
        let sections = sections.filter(|(_, _, bonds, _)| bonds.contains(&Bond::None));
        parallel::map(table.count(), sections, |(thread, owners, bonds, rows)| {
            let mut started = 0;
            for ((span, owner), bond) in table.spans_at(thread, rows).zip(owners).zip(bonds) {
                if *bond != Bond::None {
                    continue;
                }
                let start_ns = match graph.launch_of(table, span) {
                    Some(launch) => launch.nanos().start,
                    // A sum has no start, so it is taken to be of the whole capture.
                    None if span.kind() == Kind::Aggregate => i64::MAX,
                    None => span.nanos().start,
                };
                if let Some(step) = running.at(start_ns, &mut started) {
                    (*owner, *bond) = (Some(step.id), Bond::Time);
                } else if start_ns < running.steps.steady_from_ns {
                    *bond = Bond::Early;
                }
            }
        });
    }

    #[inline(always)]
    pub(crate) fn of<'m>(&self, span: SpanId, steps: &'m Steps) -> Ownership<'m> {
        let bond = || self.bonds.get(span.index()).copied().unwrap_or(Bond::None);
        match self.step_of(span).map(|step| &steps[step]) {
            Some(step) => Ownership { step: Some(step), phase: step.phase, is_tied: bond() != Bond::Time },
            None if steps.selects_only_steps => Ownership { step: None, phase: Phase::Unselected, is_tied: false },
            None if bond() == Bond::Early => Ownership { step: None, phase: Phase::Warmup, is_tied: false },
            None => Ownership { step: None, phase: Phase::Steady, is_tied: false },
        }
    }

    #[inline(always)]
    pub(crate) fn step_of(&self, span: SpanId) -> Option<StepId> {
        self.steps.get(span.index()).copied().flatten()
    }

    /// The innermost step around a span on its thread, which may be the span itself.
    #[inline]
    pub(crate) fn step_around(&self, span: SpanId) -> Option<StepId> {
        if self.bonds.get(span.index()) == Some(&Bond::Inside) { self.steps[span.index()] } else { None }
    }
}

/// Finds a step that is running at a moment.
struct Running<'s> {
    steps: &'s Steps,
    /// By step: the one that ends last, of those that have started by then.
    longest: Vec<&'s Step>,
}

impl<'s> Running<'s> {
    fn of(steps: &'s Steps) -> Self {
        let mut longest = Vec::<&Step>::with_capacity(steps.all.len());
        for step in &steps.all {
            longest.push(longest.last().copied().filter(|last| last.end_ns() > step.end_ns()).unwrap_or(step));
        }
        Self { steps, longest }
    }

    /// `started` is how many steps had started by the last moment that was asked about, which is as a rule near.
    #[inline]
    fn at(&self, nanos: i64, started: &mut usize) -> Option<&'s Step> {
        let all = &self.steps.all;
        let has_started = |index: usize| all.get(index).is_some_and(|step| step.start_ns <= nanos);
        if has_started(*started) {
            *started += 1;
        }
        if has_started(*started) || started.checked_sub(1).is_some_and(|last| !has_started(last)) {
            *started = all.partition_point(|step| step.start_ns <= nanos);
        }
        let latest = started.checked_sub(1)?;
        [&all[latest], self.longest[latest]].into_iter().find(|step| nanos < step.end_ns())
    }
}
