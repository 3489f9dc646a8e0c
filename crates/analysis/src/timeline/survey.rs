//! The first walk over a profile. It finds the few spans that others depend on.

use foldhash::HashMap;
use tracewright_xplane::{Event, Space};

use super::anchors::{Anchor, Anchors, NONE, Role};
use super::groups::NamedGroups;
use super::links::{Ends, Sources};
use super::marks::{Marks, recorded_arguments, step_name};
use super::ties::Ties;
use super::{Duty, Kind, Link, Nesting, Span, Step, Steps, Thread, stolen};
use crate::health::{Census, Health};
use crate::names::{shared_step_name, split_step_name};

pub(crate) struct Survey<'a> {
    pub(crate) health: Health,
    pub(crate) threads: Vec<Thread<'a>>,
    pub(crate) anchors: Anchors<'a>,
    pub(crate) steps: Steps<'a>,
    /// Both are in order of producer.
    pub(crate) links: Vec<Link>,
    pub(crate) ties: Vec<Link>,
    pub(crate) earliest_ns: Option<i64>,
}

/// The name of the spans that are taken as the steps.
#[derive(Clone, Copy)]
struct Root<'r> {
    name: &'r str,
    /// Whether they are async. Their slices are then polls, and not steps.
    has_lifetimes: bool,
    /// Whether the function calls itself, so that other arguments do not make an inner span another request.
    is_recursive: bool,
}

/// What a span hands down to its children: the innermost anchor, and the innermost step's anchor.
#[derive(Clone, Copy)]
struct Around {
    anchor: u32,
    step: u32,
    /// Whether it, or a span around it, has been tied to a step by its group.
    is_grouped: bool,
}

impl Root<'_> {
    fn names(&self, event: &Event<'_>) -> bool {
        event.name() == self.name || shared_step_name(event.name()) == Some(self.name)
    }
}

#[derive(Default)]
struct Findings<'a> {
    groups: NamedGroups,
    census: Census,
    anchors: Anchors<'a>,
    ends: Ends,
    ties: Ties,
    steps: Vec<Step>,
    series: HashMap<&'a str, u32>,
    /// The steps that are inside another of their name, and have only their arguments to say that they differ.
    unlike_inner_roots: usize,
    /// The lifetime whose poll is the snapshot's trigger.
    polled_trigger: Option<u64>,
    earliest_ns: Option<i64>,
}

impl<'a> Survey<'a> {
    /// With a `root`, the outermost spans of that name are the steps, and those inside them that are other requests.
    pub(crate) fn of(space: &'a Space, root: Option<&str>) -> Self {
        let threads = Thread::all(space);
        let root = root.map(|name| Root { name, has_lifetimes: has_lifetimes(&threads, name), is_recursive: false });
        let mut found = Findings::in_threads(&threads, root);
        // Requests end up inside others only now and then, and a recursive function's calls do as a rule.
        if 2 * found.unlike_inner_roots >= found.steps.len().max(1) {
            found = Findings::in_threads(&threads, root.map(|root| Root { is_recursive: true, ..root }));
        }
        if let Some(lifetime) = found.polled_trigger.and_then(|id| found.ties.lifetime(id)) {
            found.steps.iter_mut().for_each(|step| step.is_trigger |= step.anchor == lifetime);
        }
        let mut survey = Self {
            health: Health::new(space, &found.census),
            threads,
            steps: Steps::new(found.steps, found.series),
            links: found.ends.pair(),
            ties: found.ties.pair(&found.anchors),
            anchors: found.anchors,
            earliest_ns: found.earliest_ns,
        };
        stolen::find(&mut survey.anchors, &survey.steps.all, || Sources::new(survey.ties.iter().chain(&survey.links)));
        survey.find_launches();
        survey
    }

    /// Tells each piece of device work the anchor of its launch.
    fn find_launches(&mut self) {
        let Self { links, anchors, threads, .. } = self;
        for link in links {
            let (producer, work) = (&anchors[link.producer], &anchors[link.consumer]);
            let is_launch = threads[producer.thread as usize].is_host() && threads[work.thread as usize].duty.is_work();
            // Where a call of the runtime and the driver's inside it share an id, the inner one is the launch.
            if is_launch && work.launch().is_none_or(|other| anchors[other].start_ns <= producer.start_ns) {
                anchors.all[link.consumer as usize].launch = link.producer;
            }
        }
    }

    /// For each anchor, those that a tie or a link leads from.
    pub(crate) fn sources(&self) -> Sources {
        Sources::new(self.ties.iter().chain(&self.links))
    }
}

impl<'a> Findings<'a> {
    fn in_threads(threads: &[Thread<'a>], root: Option<Root<'_>>) -> Self {
        let groups = if root.is_none() { NamedGroups::find(threads) } else { NamedGroups::default() };
        let mut found = Self { groups, ..Self::default() };
        threads.iter().filter(|thread| !thread.holds_vitals()).for_each(|thread| found.add_thread(thread, root));
        found
    }

    fn add_thread(&mut self, thread: &Thread<'a>, root: Option<Root<'_>>) {
        let (mut nesting, mut marks, is_host) = (Nesting::new(), Marks::default(), thread.is_host());
        thread.walk(|span| {
            marks.read(&span.event, &thread.keys, is_host);
            self.census.events += 1;
            self.census.asynchronous += u64::from(marks.is_async);
            self.census.aggregated += u64::from(span.kind == Kind::Aggregate);
            self.census.backward += u64::from(span.event.duration_ps() < 0);
            if span.index == 0 {
                let start_ns = thread.nanos(span.start);
                self.earliest_ns = Some(self.earliest_ns.unwrap_or(start_ns).min(start_ns));
            }
            if matches!(span.kind, Kind::Aggregate | Kind::Sample) {
                return;
            }
            let outside = Around { anchor: NONE, step: NONE, is_grouped: false };
            let mut around = nesting.parent_of(span).map_or(outside, |up| *up);
            let group = marks.group.and_then(|group| self.take_group(group, span, &mut marks, around, thread));
            let is_step = match root {
                None => marks.is_step,
                Some(root) => root.names(&span.event) && self.is_root(span, &marks, around.step, thread, root),
            };
            let can_be_request = is_step || span.kind == Kind::Activity;
            let id = thread.keys.request_id(&span.event, can_be_request).filter(|_| marks.poll_of.is_none());
            let is_tied = id.is_some() || group.is_some() || marks.lifetime.is_some() || marks.poll_of.is_some();
            if is_step || is_tied || !marks.produces.is_empty() || !marks.consumes.is_empty() {
                let anchor = self.add_anchor(span, &marks, around.anchor, thread, is_step);
                self.ties.add(anchor, &marks, id, can_be_request);
                group.into_iter().for_each(|group| self.ties.add_to_group(anchor, group, is_step));
                let step = if is_step { anchor } else { around.step };
                around = Around { anchor, step, is_grouped: around.is_grouped || group.is_some() };
            }
            nesting.enter(span, around);
        });
        self.census.overlapping += nesting.overlapping;
    }

    /// Marks the span as a step if it stands for its group. Gives the group if it does, or needs a tie to that step.
    fn take_group(
        &self,
        group: u64,
        span: &Span<'a>,
        marks: &mut Marks,
        around: Around,
        thread: &Thread<'a>,
    ) -> Option<u64> {
        if self.groups.is_marker(group, thread, span)? {
            let in_name = || split_step_name(&step_name(&span.event)?).1;
            marks.step_number = marks.step_number.or_else(in_name).or((!marks.is_step).then_some(group as i64));
            marks.is_step = true;
            return Some(group);
        }
        (!marks.is_step && !around.is_grouped && thread.duty != Duty::Derived).then_some(group)
    }

    /// Whether a span of the root's name is a step. `outer` is the anchor of the step around it.
    fn is_root(&mut self, span: &Span<'a>, marks: &Marks, outer: u32, thread: &Thread<'a>, root: Root<'_>) -> bool {
        if root.has_lifetimes {
            return marks.lifetime.is_some() || (marks.is_trigger && marks.poll_of.is_none());
        }
        let Some(Anchor { event: outer, .. }) = self.anchors.all.get(outer as usize) else { return true };
        let id = |event: &Event<'_>| thread.keys.request_id(event, true).map(|id| id.hash);
        match id(&span.event).zip(id(outer)) {
            _ if marks.is_trigger => true,
            Some((own, outer)) => own != outer,
            None => {
                let is_unlike = !root.is_recursive && recorded_arguments(&span.event).ne(recorded_arguments(outer));
                self.unlike_inner_roots += usize::from(is_unlike);
                is_unlike
            }
        }
    }

    fn add_anchor(&mut self, span: &Span<'a>, marks: &Marks, parent: u32, thread: &Thread<'a>, is_step: bool) -> u32 {
        let (anchor, start_ns) = (self.anchors.all.len() as u32, thread.nanos(span.start));
        let role = match span.kind {
            Kind::Activity if marks.lifetime.is_some() => Role::Lifetime,
            Kind::Activity => Role::Activity,
            _ if marks.poll_of.is_some() => Role::Poll,
            _ => Role::Span,
        };
        let (event, place, launch) = (span.event, span.index, NONE);
        self.anchors.all.push(Anchor {
            event,
            start_ns,
            thread: thread.index as u32,
            place,
            parent,
            launch,
            role,
            is_stolen: false,
        });
        self.ends.add(anchor, start_ns, marks);
        self.polled_trigger = self.polled_trigger.or(marks.poll_of.filter(|_| marks.is_trigger));
        if is_step {
            let next_series = self.series.len() as u32;
            let series = *self.series.entry(thread.step_name(&event)).or_insert(next_series);
            self.steps.push(Step::new(span, marks, anchor, series, start_ns));
        }
        anchor
    }
}

fn has_lifetimes(threads: &[Thread<'_>], name: &str) -> bool {
    let (mut marks, mut is_found) = (Marks::default(), false);
    for thread in threads.iter().filter(|thread| thread.keys.has_lifetimes && thread.holds_activities()) {
        thread.walk(|span| {
            if !is_found && span.event.name() == name {
                marks.read(&span.event, &thread.keys, true);
                is_found = marks.lifetime.is_some();
            }
        });
    }
    is_found
}
