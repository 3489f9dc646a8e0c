//! How long a step's work waited to be taken up, and what it waited behind.
//!
//! ```text
//! handler  [request  [enqueue]                       ]
//! worker      [the batch before.......] [batch.....]
//!                            |---wait---|
//! ```

use foldhash::HashMap;
use tracewright_record::internal::keys::PRODUCED_AFTER;
use tracewright_xplane::Value;

use super::Relation;
use super::anatomy::{Anatomy, Stint};
use crate::path::{Paths, ROOT};
use crate::timeline::{Intervals, Kind, Nesting, Owners, Survey, Trail};

/// By the step's anchor.
pub(super) type Trails = HashMap<u32, Trail>;

/// One end of a link.
#[derive(Default)]
struct End<'a> {
    name: &'a str,
    thread: usize,
    start_ns: i64,
    end_ns: i64,
    /// When it made each of its links, in order.
    produced_ns: Vec<i64>,
    /// When each span directly inside it ended, in order.
    children_ended_ns: Vec<i64>,
}

pub(super) fn examine<'a>(
    trails: &Trails,
    owners: &Owners<'a>,
    anatomies: &mut HashMap<u32, Anatomy<'a>>,
    paths: &mut Paths<'a>,
) {
    let survey = owners.survey;
    let (ends, mut waits) = (locate(trails, survey), HashMap::<usize, Vec<_>>::default());
    let mut steps: Vec<_> = trails.keys().copied().collect();
    steps.sort_unstable();
    for step in steps {
        let mut links: Vec<_> = trails[&step].links.iter().map(|(&consumer, &producer)| (consumer, producer)).collect();
        links.sort_unstable_by_key(|&(consumer, _)| (ends[&consumer].start_ns, consumer));
        // Time that the step's own earlier work took is no wait: on the same thread, or from the same producer.
        let (mut thread_free_ns, mut sibling_ended_ns) = (HashMap::default(), HashMap::default());
        for (consumer, producer) in links {
            let (is_own, consumer) = (owners.step_around(consumer) == Some(step), &ends[&consumer]);
            let thread_free_ns = thread_free_ns.entry(consumer.thread).or_insert(i64::MIN);
            let sibling_ns = sibling_ended_ns.insert(producer, consumer.end_ns).filter(|&end| end <= consumer.start_ns);
            let from = ends[&producer]
                .handed_over_ns(consumer.start_ns)
                .max(*thread_free_ns)
                .max(sibling_ns.unwrap_or(i64::MIN));
            *thread_free_ns = consumer.end_ns.max(*thread_free_ns);
            if from < consumer.start_ns {
                let path = paths.child(ROOT, consumer.name, 0);
                let anatomy = anatomies.entry(step).or_default();
                anatomy.add_call(Relation::QueueWait, path, &(from..consumer.start_ns), picos(from, consumer.start_ns));
                anatomy
                    .queued
                    .extend((!is_own).then_some(Stint { thread: consumer.thread, nanos: from..consumer.start_ns }));
                // A reply that the step itself takes up is not queued behind the step.
                waits.entry(consumer.thread).or_default().extend((!is_own).then_some((from, consumer.start_ns, step)));
            }
        }
    }
    for thread in &survey.threads {
        let Some(waits) = waits.remove(&thread.index).map(Intervals::new) else { continue };
        let mut nesting = Nesting::new();
        thread.walk(|span| {
            let (parent, start_ns, end_ns) =
                (nesting.parent_of(span).copied(), thread.nanos(span.start), thread.nanos(span.end));
            let mut own = None;
            for (from, to, step) in waits.reaching(end_ns, start_ns).filter(|_| span.kind == Kind::Nested) {
                let (anatomy, shared) = (anatomies.entry(step).or_default(), picos(from.max(start_ns), to.min(end_ns)));
                if shared > 0 {
                    let path = *own.get_or_insert_with(|| paths.child(parent.unwrap_or(ROOT), span.event.name(), 0));
                    anatomy.add_call(Relation::QueuedBehind, path, &(from.max(start_ns)..to.min(end_ns)), shared);
                    parent
                        .into_iter()
                        .for_each(|parent| anatomy.cost(Relation::QueuedBehind, parent).give_to_child(shared));
                }
            }
            own.into_iter().for_each(|path| nesting.enter(span, path));
        });
    }
}

impl End<'_> {
    /// The producer's end if that is early enough. Otherwise the last that is known of it before: that it made
    /// the link, which other producers' files do not say, or finished a child.
    fn handed_over_ns(&self, consumed_ns: i64) -> i64 {
        let last = |moments: &[i64]| moments[..moments.partition_point(|&at| at <= consumed_ns)].last().copied();
        let known = last(&self.produced_ns).max(last(&self.children_ended_ns));
        if self.end_ns <= consumed_ns { self.end_ns } else { known.unwrap_or(self.start_ns) }
    }
}

fn picos(from_ns: i64, to_ns: i64) -> u64 {
    u64::try_from(to_ns.saturating_sub(from_ns)).unwrap_or(0).saturating_mul(1000)
}

/// By anchor.
fn locate<'a>(trails: &Trails, survey: &Survey<'a>) -> HashMap<u32, End<'a>> {
    let anchors =
        trails.values().flat_map(|trail| &trail.links).flat_map(|(&consumer, &producer)| [consumer, producer]);
    let mut ends: HashMap<_, _> = anchors.map(|anchor| (anchor, End::default())).collect();
    if ends.is_empty() {
        return ends;
    }
    for thread in &survey.threads {
        let (mut anchor_of, mut nesting) = (survey.anchors.finder(thread), Nesting::<Option<u32>>::new());
        thread.walk(|span| {
            let (anchor, start_ns, end_ns) = (anchor_of(span), thread.nanos(span.start), thread.nanos(span.end));
            if let Some(parent) = nesting.parent_of(span).and_then(|parent| ends.get_mut(&(*parent)?)) {
                parent.children_ended_ns.push(end_ns);
            }
            if let Some(end) = anchor.and_then(|anchor| ends.get_mut(&anchor)) {
                (end.name, end.thread, end.start_ns, end.end_ns) = (span.event.name(), thread.index, start_ns, end_ns);
                end.produced_ns.extend(span.event.arguments().filter_map(|value| match value {
                    (PRODUCED_AFTER, Value::Uint(nanos)) => Some(start_ns.saturating_add_unsigned(nanos)),
                    _ => None,
                }));
            }
            nesting.enter(span, anchor);
        });
    }
    ends
}
