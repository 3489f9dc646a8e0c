//! Which step a span belongs to: the outermost one around it, else the one that
//! links lead from, else one that was running when it began.

use foldhash::HashSet;

use super::survey::NONE;
use super::{Nesting, Phase, Span, Step, StepFilter, Survey, Thread};
use crate::SelectionError;

pub(crate) struct Owners<'s> {
    pub(crate) survey: &'s Survey<'s>,
    /// Pairs of an anchor and one directly inside it, in order.
    children: Vec<(u32, u32)>,
    /// For each anchor, as places in the list of steps: its owner, and the innermost step around it.
    owners: Vec<u32>,
    innermost: Vec<u32>,
    /// For each step: the outermost step that ends last, of those that have started by then.
    running: Vec<u32>,
}

impl<'s> Owners<'s> {
    /// Also gives each step its phase.
    pub(crate) fn new(survey: &'s mut Survey<'_>, filter: &StepFilter<'_>) -> Result<Self, SelectionError> {
        survey.steps.select(filter)?;
        let (parents, steps) = (&survey.anchors.parents, &mut survey.steps.all);
        let mut innermost = vec![NONE; parents.len()];
        steps.iter().zip(0..).for_each(|(step, index)| innermost[step.anchor as usize] = index);
        let mut owners = innermost.clone();
        for (anchor, &parent) in parents.iter().enumerate().filter(|&(_, &parent)| parent != NONE) {
            if owners[parent as usize] != NONE {
                owners[anchor] = owners[parent as usize];
            }
            if innermost[anchor] == NONE {
                innermost[anchor] = innermost[parent as usize];
            }
        }
        let mut running: Vec<u32> = Vec::with_capacity(steps.len());
        for index in 0..steps.len() {
            let owner = owners[steps[index].anchor as usize];
            steps[index].phase = steps[owner as usize].phase;
            let longer = running.last().filter(|&&last| steps[last as usize].end_ns() > steps[owner as usize].end_ns());
            running.push(longer.copied().unwrap_or(owner));
        }
        let mut children: Vec<_> = parents.iter().copied().zip(0..).filter(|&(parent, _)| parent != NONE).collect();
        children.sort_unstable();

        let mut this = Self { survey, children, owners: Vec::new(), innermost, running };
        this.owners = this.spread(owners);
        Ok(this)
    }

    /// Hands owners on along links, to anchors that have none.
    fn spread(&self, mut owners: Vec<u32>) -> Vec<u32> {
        let producers = self.survey.links.iter().map(|link| link.producer);
        let mut pending: Vec<_> = producers.filter(|&producer| owners[producer as usize] != NONE).rev().collect();
        pending.dedup();
        while let Some(anchor) = pending.pop() {
            for next in self.consumers_of(anchor).chain(self.children_of(anchor)) {
                if owners[next as usize] == NONE {
                    owners[next as usize] = owners[anchor as usize];
                    pending.push(next);
                }
            }
        }
        owners
    }

    fn children_of(&self, anchor: u32) -> impl Iterator<Item = u32> {
        let from = &self.children[self.children.partition_point(|&(parent, _)| parent < anchor)..];
        from.iter().take_while(move |&&(parent, _)| parent == anchor).map(|&(_, child)| child)
    }

    fn consumers_of(&self, anchor: u32) -> impl Iterator<Item = u32> {
        let from = &self.survey.links[self.survey.links.partition_point(|link| link.producer < anchor)..];
        from.iter().take_while(move |link| link.producer == anchor).map(|link| link.consumer)
    }

    /// The consumers that a step's work leads to, short of other steps of its name. Steps may share one.
    pub(crate) fn linked_from(&self, step: &Step) -> HashSet<u32> {
        let is_in_peer = |anchor: u32| {
            let around = self.survey.steps.all.get(self.innermost[anchor as usize] as usize);
            around.is_some_and(|around| around.series == step.series && around.anchor != step.anchor)
        };
        let (mut linked, mut seen, mut pending) = (HashSet::default(), HashSet::default(), vec![step.anchor]);
        while let Some(anchor) = pending.pop() {
            if seen.insert(anchor) {
                pending.extend(self.children_of(anchor));
                for consumer in self.consumers_of(anchor).filter(|&consumer| !is_in_peer(consumer)) {
                    linked.insert(consumer);
                    pending.push(consumer);
                }
            }
        }
        linked
    }

    /// Follows one thread's walk. It must be asked about every span.
    pub(crate) fn finder<'t>(&'t self, thread: &'t Thread<'_>) -> impl FnMut(&Span<'_>) -> Ownership<'t> {
        let (steps, mut anchor_of) = (&self.survey.steps, self.survey.anchors.finder(thread));
        let mut nesting = Nesting::new();
        #[inline(always)]
        move |span| {
            let (mut owner, mut is_step) = (nesting.parent_of(span).map_or(NONE, |owner| *owner), false);
            if let Some(anchor) = anchor_of(span).filter(|&anchor| self.owners[anchor as usize] != NONE) {
                owner = self.owners[anchor as usize];
                is_step =
                    steps.all.get(self.innermost[anchor as usize] as usize).is_some_and(|step| step.anchor == anchor);
                nesting.enter(span, owner);
            }
            let step = steps.all.get(owner as usize).or_else(|| self.running_at(thread.nanos(span.start)));
            let phase = step.map_or_else(|| steps.phase_outside(thread.nanos(span.start)), |step| step.phase);
            Ownership { phase, step, is_step }
        }
    }

    #[inline]
    fn running_at(&self, nanos: i64) -> Option<&Step> {
        let steps = &self.survey.steps.all;
        let latest = steps.partition_point(|step| step.start_ns <= nanos).checked_sub(1)?;
        Some(&steps[self.running[latest] as usize]).filter(|step| nanos < step.end_ns())
    }
}

/// How a span stands to the steps.
pub(crate) struct Ownership<'a> {
    pub(crate) phase: Phase,
    pub(crate) step: Option<&'a Step>,
    /// Whether it is one itself.
    pub(crate) is_step: bool,
}
