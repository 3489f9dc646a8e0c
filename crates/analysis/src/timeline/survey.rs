//! The first walk over a profile. It finds the few spans that others depend on.

use foldhash::HashMap;
use tracewright_xplane::Space;

use super::links::Ends;
use super::marks::Marks;
use super::{Kind, Link, Nesting, Span, Step, Steps, Thread};
use crate::health::{Census, Health};

pub(super) const NONE: u32 = u32::MAX;

pub(crate) struct Survey<'a> {
    pub(crate) health: Health,
    pub(crate) threads: Vec<Thread<'a>>,
    pub(crate) anchors: Anchors,
    pub(crate) steps: Steps<'a>,
    /// In order of producer.
    pub(crate) links: Vec<Link>,
    pub(crate) earliest_ns: Option<i64>,
}

/// Steps and the ends of links, numbered in the order of the walk.
#[derive(Default)]
pub(crate) struct Anchors {
    /// Each one's place in its thread's walk.
    places: Vec<u32>,
    /// The innermost anchor around each, or `NONE`.
    pub(super) parents: Vec<u32>,
    /// Where each thread's anchors end.
    thread_ends: Vec<usize>,
}

impl Anchors {
    /// Says which anchor each span of a thread's walk is, if it is one. It must be asked about every span.
    pub(crate) fn finder(&self, thread: &Thread<'_>) -> impl FnMut(&Span<'_>) -> Option<u32> + use<'_> {
        let first = thread.index.checked_sub(1).map_or(0, |previous| self.thread_ends[previous]);
        let mut anchors = (first..self.thread_ends[thread.index]).peekable();
        move |span| anchors.next_if(|&anchor| self.places[anchor] == span.index).map(|anchor| anchor as u32)
    }
}

/// What a span hands down to its children.
#[derive(Clone, Copy)]
struct Around {
    anchor: u32,
    is_in_step: bool,
}

impl<'a> Survey<'a> {
    /// With a `root`, the outermost spans of that name are the steps.
    pub(crate) fn of(space: &'a Space, root: Option<&str>) -> Self {
        let (threads, mut census, mut earliest_ns) = (Thread::all(space), Census::default(), None);
        let (mut anchors, mut ends) = (Anchors::default(), Ends::default());
        let (mut steps, mut series) = (Vec::new(), HashMap::default());
        for thread in &threads {
            let (mut nesting, mut marks, is_host) = (Nesting::new(), Marks::default(), thread.is_host());
            thread.walk(|span| {
                marks.read(&span.event, &thread.keys, is_host);
                census.events += 1;
                census.asynchronous += u64::from(marks.is_async);
                census.aggregated += u64::from(span.kind == Kind::Aggregate);
                census.backward += u64::from(span.event.duration_ps() < 0);
                if span.index == 0 {
                    let start_ns = thread.nanos(span.start);
                    earliest_ns = Some(earliest_ns.unwrap_or(start_ns).min(start_ns));
                }
                if matches!(span.kind, Kind::Aggregate | Kind::Sample) {
                    return;
                }
                let mut around = nesting.parent_of(span).map_or(Around { anchor: NONE, is_in_step: false }, |up| *up);
                let may_be_root = !around.is_in_step || marks.is_trigger;
                let is_step = root.map_or(marks.is_step, |root| may_be_root && span.event.name() == root);
                if is_step || !marks.produces.is_empty() || !marks.consumes.is_empty() {
                    let (anchor, start_ns) = (anchors.places.len() as u32, thread.nanos(span.start));
                    anchors.places.push(span.index);
                    anchors.parents.push(around.anchor);
                    ends.add(anchor, start_ns, &marks);
                    if is_step {
                        let next_series = series.len() as u32;
                        let series = *series.entry(span.event.name()).or_insert(next_series);
                        steps.push(Step::new(span, &marks, anchor, series, start_ns));
                    }
                    around = Around { anchor, is_in_step: around.is_in_step || is_step };
                }
                nesting.enter(span, around);
            });
            census.overlapping += nesting.overlapping;
            anchors.thread_ends.push(anchors.places.len());
        }
        let (health, steps) = (Health::new(space, &census), Steps::new(steps, series));
        Self { health, threads, anchors, steps, links: ends.pair(), earliest_ns }
    }
}
