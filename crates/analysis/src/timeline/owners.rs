//! Which step a span belongs to: the innermost one around it, else the one that
//! links or ties lead from, else one that was running when it began, or for device work when its launch did.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::anchors::NONE;
use super::{Kind, Link, Nesting, Phase, Span, Step, StepFilter, Survey, Thread};
use crate::SelectionError;

pub(crate) struct Owners<'s> {
    pub(crate) survey: &'s Survey<'s>,
    /// Pairs of an anchor and one directly inside it, in order.
    children: Vec<(u32, u32)>,
    /// For each anchor, as places in the list of steps: its owner, and the innermost step around it.
    owners: Vec<u32>,
    innermost: Vec<u32>,
    /// The consumers of links that start inside a step, in order.
    asked_for: Vec<u32>,
    /// For each step: the one that ends last, of those that have started by then.
    running: Vec<u32>,
    /// Ties from a step to the device work that other threads launched while it ran, in order of step. PyTorch's
    /// backward pass has a thread of its own, with no link to the step.
    adopted: Vec<Link>,
    /// For each step, the time of its device work. It is empty if no step has any.
    device_ps: Vec<u128>,
}

impl<'s> Owners<'s> {
    /// Also gives each step its phase.
    pub(crate) fn new(survey: &'s mut Survey<'_>, filter: &StepFilter<'_>) -> Result<Self, SelectionError> {
        let parents: Vec<_> = survey.anchors.all.iter().map(|anchor| anchor.parent).collect();
        let mut innermost = vec![NONE; parents.len()];
        survey.steps.all.iter().zip(0..).for_each(|(step, index)| innermost[step.anchor as usize] = index);
        for (anchor, &parent) in parents.iter().enumerate() {
            if innermost[anchor] == NONE && parent != NONE {
                innermost[anchor] = innermost[parent as usize];
            }
        }
        let around =
            |step: &Step| innermost.get(parents[step.anchor as usize] as usize).filter(|&&outer| outer != NONE);
        survey.steps.select(filter, |step| around(step).map(|&outer| outer as usize))?;

        let (steps, mut running) = (&survey.steps.all, Vec::<u32>::new());
        for (step, index) in steps.iter().zip(0..) {
            let longer = running.last().filter(|&&last| steps[last as usize].end_ns() > step.end_ns());
            running.push(longer.copied().unwrap_or(index));
        }
        let mut children: Vec<_> = parents.iter().copied().zip(0..).filter(|&(parent, _)| parent != NONE).collect();
        children.sort_unstable();

        let from_steps = survey.links.iter().filter(|link| innermost[link.producer as usize] != NONE);
        let mut asked_for: Vec<_> = from_steps.map(|link| link.consumer).collect();
        asked_for.sort_unstable();

        let (owners, adopted, device_ps) = Default::default();
        let mut this = Self { survey, children, asked_for, owners, innermost, running, adopted, device_ps };
        this.owners = this.spread();
        this.adopt_launched_work();
        this.add_up_device_work();
        Ok(this)
    }

    fn adopt_launched_work(&mut self) {
        let anchors = &self.survey.anchors;
        for (work, consumer) in anchors.all.iter().zip(0..) {
            let launch = work.launch().filter(|_| self.owners[consumer as usize] == NONE);
            if let Some(step) = launch.and_then(|launch| self.running_at(anchors[launch].start_ns)) {
                self.adopted.push(Link { producer: step.anchor, consumer, produced_ns: step.start_ns });
                self.owners[consumer as usize] = step.index;
            }
        }
        self.adopted.sort_unstable();
    }

    fn add_up_device_work(&mut self) {
        let mut device_ps = Vec::new();
        for (work, picos) in self.survey.device_work().filter(|&(work, _)| self.owners[work] != NONE) {
            device_ps.resize(self.survey.steps.all.len(), 0);
            device_ps[self.owners[work] as usize] += u128::from(picos);
        }
        self.hand_outwards(&mut device_ps, |outer, inner| *outer += inner);
        self.device_ps = device_ps;
    }

    /// The time of a step's device work, with that of the steps inside it. `None` if no step has any.
    pub(crate) fn device_ps(&self, step: &Step) -> Option<u128> {
        self.device_ps.get(step.index as usize).copied()
    }

    /// Adds each step's figure to that of the step around it, innermost first.
    pub(crate) fn hand_outwards<T: Copy>(&self, figures: &mut [T], add: impl Fn(&mut T, T)) {
        for step in self.survey.steps.all[..figures.len()].iter().rev() {
            let outer =
                self.survey.anchors[step.anchor].parent().map_or(NONE, |parent| self.innermost[parent as usize]);
            let inner = figures[step.index as usize];
            figures.get_mut(outer as usize).into_iter().for_each(|outer| add(outer, inner));
        }
    }

    /// Hands owners on along links to anchors that have none, nearest first.
    fn spread(&self) -> Vec<u32> {
        let mut owners = self.innermost.clone();
        let by_producer = |links: &'s [Link]| links.chunk_by(|a, b| a.producer == b.producer);
        let producers =
            by_producer(&self.survey.ties).chain(by_producer(&self.survey.links)).map(|links| links[0].producer);
        let mut pending: VecDeque<_> = producers.filter(|&producer| owners[producer as usize] != NONE).collect();
        while let Some(anchor) = pending.pop_front() {
            for next in self.parts_of(anchor).chain(self.consumers_of(anchor)).chain(self.children_of(anchor)) {
                if owners[next as usize] == NONE {
                    owners[next as usize] = owners[anchor as usize];
                    pending.push_back(next);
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
        Link::leaving(&self.survey.links, anchor).map(|(_, link)| link.consumer)
    }

    fn parts_of(&self, anchor: u32) -> impl Iterator<Item = u32> {
        Link::leaving(&self.survey.ties, anchor)
            .chain(Link::leaving(&self.adopted, anchor))
            .map(|(_, tie)| tie.consumer)
    }

    /// All that a step's work leads to. Steps may share work, but
    /// the trail ends at another step of its name, and at work that only such a step asked for.
    pub(crate) fn trail_of(&self, step: &Step) -> Trail {
        let is_peer = |steps: &[u32], anchor: u32| {
            let other = self.survey.steps.all.get(steps[anchor as usize] as usize);
            other.is_some_and(|other| other.series == step.series && other.anchor != step.anchor)
        };
        let (mut trail, mut seen) = (Trail::default(), HashSet::default());
        // Each with whether it is inside the step.
        let mut pending = vec![(step.anchor, true)];
        while let Some((anchor, is_inside)) = pending.pop() {
            if !seen.insert(anchor) {
                continue;
            }
            for consumer in self.consumers_of(anchor) {
                let is_peers = !is_inside && self.is_asked_for(consumer) && is_peer(&self.owners, consumer);
                if !is_peers && !is_peer(&self.innermost, consumer) {
                    trail.links.entry(consumer).or_insert(anchor);
                    pending.push((consumer, self.step_around(consumer) == Some(step.anchor)));
                }
            }
            pending.extend(self.children_of(anchor).map(|child| (child, is_inside)));
            for part in self.parts_of(anchor).filter(|&part| !is_peer(&self.innermost, part)) {
                trail.parts.entry(part).or_insert(anchor);
                pending.push((part, is_inside));
            }
        }
        trail
    }

    pub(crate) fn step_around(&self, anchor: u32) -> Option<u32> {
        self.survey.steps.all.get(self.innermost[anchor as usize] as usize).map(|step| step.anchor)
    }

    /// Whether a link leads to it straight from a step.
    fn is_asked_for(&self, anchor: u32) -> bool {
        self.asked_for.binary_search(&anchor).is_ok()
    }

    /// Follows one thread's walk. It must be asked about every span.
    pub(crate) fn finder<'t>(&'t self, thread: &'t Thread<'_>) -> impl FnMut(&Span<'_>) -> Ownership<'t> {
        let (steps, mut anchor_of) = (&self.survey.steps, self.survey.anchors.finder(thread));
        let mut nesting = Nesting::new();
        #[inline(always)]
        move |span| {
            let (mut owner, mut is_step) = (nesting.parent_of(span).map_or(NONE, |owner| *owner), false);
            let anchor = anchor_of(span);
            if let Some(anchor) = anchor.filter(|&anchor| self.owners[anchor as usize] != NONE) {
                (owner, is_step) = (self.owners[anchor as usize], self.step_around(anchor) == Some(anchor));
                nesting.enter(span, owner);
            }
            let start_ns = || match anchor.and_then(|anchor| self.survey.anchors[anchor].launch()) {
                Some(launch) => self.survey.anchors[launch].start_ns,
                // A sum has no start, so it is taken to be of the whole capture.
                None if span.kind == Kind::Aggregate => i64::MAX,
                None => thread.nanos(span.start),
            };
            let step = steps.all.get(owner as usize).or_else(|| self.running_at(start_ns()));
            let phase = step.map_or_else(|| steps.phase_outside(start_ns()), |step| step.phase);
            let is_stolen = anchor.is_some_and(|anchor| self.survey.anchors[anchor].is_stolen);
            Ownership { anchor, phase, step, is_step, is_tied: owner != NONE, is_stolen }
        }
    }

    #[inline]
    fn running_at(&self, nanos: i64) -> Option<&'s Step> {
        let steps = &self.survey.steps.all;
        let latest = steps.partition_point(|step| step.start_ns <= nanos).checked_sub(1)?;
        [&steps[latest], &steps[self.running[latest] as usize]].into_iter().find(|step| nanos < step.end_ns())
    }
}

/// The anchors that one step's work leads to.
#[derive(Default)]
pub(crate) struct Trail {
    /// Each consumer, with its producer.
    pub(crate) links: HashMap<u32, u32>,
    /// Each poll and part, with its whole.
    pub(crate) parts: HashMap<u32, u32>,
}

/// How a span stands to the steps.
pub(crate) struct Ownership<'a> {
    /// Its own, if it is a step or the end of a link.
    pub(crate) anchor: Option<u32>,
    pub(crate) phase: Phase,
    pub(crate) step: Option<&'a Step>,
    /// Whether it is one itself.
    pub(crate) is_step: bool,
    /// Whether nesting or links tie it to that step, and not just its time.
    pub(crate) is_tied: bool,
    /// Whether it is no part of the span around it, since it is another request's work.
    pub(crate) is_stolen: bool,
}
