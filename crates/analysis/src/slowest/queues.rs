//! How long a step's work waited to be taken up, and what it waited behind.
//!
//! ```text
//! handler  [request  [enqueue]                       ]
//! worker      [the batch before.......] [batch.....]
//!                            |---wait---|
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use tracewright_model::internal::stretch::{self, Intervals, shared};
use tracewright_model::internal::{Ancestors, Kind, Model, PathId, Span, SpanId, ThreadId};
use tracewright_record::internal::keys::PRODUCED_AFTER;
use tracewright_xplane::Value;

use super::Relation;
use super::anatomy::Stint;
use super::examine::Examination;

/// The span that a link leaves.
struct Producer {
    nanos: Range<i64>,
    /// When it made each of its links, in order.
    produced_ns: Vec<i64>,
    /// When each span directly inside it ended, in order.
    children_ended_ns: Vec<i64>,
}

pub(super) fn examine<'m>(examination: &mut Examination<'m>, model: &'m Model<'m>) {
    let producers = producers(examination, model);
    // By thread, each wait for it with the place of the step that waited.
    let mut waits = BTreeMap::<ThreadId, Vec<(Range<i64>, usize)>>::new();
    let mut places: Vec<_> = (0..examination.steps.len()).collect();
    places.sort_by_key(|&place| examination.steps[place].span);
    for place in places {
        let (step, anatomy) = (examination.steps[place], &mut examination.anatomies[place]);
        let links = anatomy.trail.links.iter().map(|(&consumer, &producer)| (model.table.span(consumer), producer));
        let mut links: Vec<_> = links.map(|(consumer, producer)| (consumer, consumer.nanos(), producer)).collect();
        links.sort_unstable_by_key(|(consumer, nanos, _)| (nanos.start, consumer.id));
        // Time that the step's own earlier work took is no wait: on the same thread, or from the same producer.
        let (mut thread_free_ns, mut sibling_ended_ns) = (HashMap::default(), HashMap::default());
        for (consumer, nanos, producer) in links {
            let (thread, sibling_ns) = (consumer.thread.id, sibling_ended_ns.insert(producer, nanos.end));
            let thread_free_ns = thread_free_ns.entry(thread).or_insert(i64::MIN);
            let mut wait = producers[&producer].handed_over_ns(nanos.start).max(*thread_free_ns)..nanos.start;
            if let Some(sibling_ns) = sibling_ns.filter(|&end| end <= nanos.start) {
                wait.start = wait.start.max(sibling_ns);
            }
            *thread_free_ns = nanos.end.max(*thread_free_ns);
            if wait.is_empty() {
                continue;
            }
            anatomy.add_call(Relation::QueueWait, examination.paths.under(None, consumer), &wait, picos(&wait));
            // A reply that the step itself takes up is not queued behind the step.
            if model.step_around(consumer.id) != Some(step.id) {
                anatomy.queued.push(Stint { thread, nanos: wait.clone() });
                waits.entry(thread).or_default().push((wait, place));
            }
        }
    }
    for (thread, waits) in waits {
        let waits = Intervals::from_iter(waits);
        add_work_ahead(examination, model.table.spans_near(model.table.thread(thread), &waits), &waits);
    }
}

/// Counts what one thread did during the waits for it.
fn add_work_ahead<'m>(
    examination: &mut Examination<'m>,
    spans: impl Iterator<Item = Span<'m>>,
    waits: &Intervals<usize>,
) {
    let mut ancestors = Ancestors::<PathId>::default();
    for span in spans.filter(|span| span.kind() == Kind::Nested) {
        let (parent, nanos, mut own) = (ancestors.find(span.parent_id()).copied(), span.nanos(), None);
        for (wait, place) in waits.touching(&nanos) {
            let (anatomy, during) = (&mut examination.anatomies[place], shared(wait, &nanos));
            if during.is_empty() {
                continue;
            }
            let path = *own.get_or_insert_with(|| examination.paths.under(parent, span));
            anatomy.add_call(Relation::QueuedBehind, path, &during, picos(&during));
            if let Some(parent) = parent {
                anatomy.cost(Relation::QueuedBehind, parent).give_to_child(picos(&during));
            }
        }
        if let Some(path) = own {
            ancestors.enter(span.id, span.parent_id(), path);
        }
    }
}

impl Producer {
    fn of(span: Span<'_>) -> Self {
        let nanos = span.nanos();
        let produced_ns = span.event().arguments().filter_map(|argument| match argument {
            (PRODUCED_AFTER, Value::Uint(after)) => Some(nanos.start.saturating_add_unsigned(after)),
            _ => None,
        });
        Self { produced_ns: produced_ns.collect(), nanos, children_ended_ns: Vec::new() }
    }

    /// The producer's end if that is early enough. Otherwise the last that is known of it before: that it made
    /// the link, which other producers' files do not say, or finished a child.
    fn handed_over_ns(&self, consumed_ns: i64) -> i64 {
        let last = |moments: &[i64]| moments[..moments.partition_point(|&at| at <= consumed_ns)].last().copied();
        let known = last(&self.produced_ns).max(last(&self.children_ended_ns));
        if self.nanos.end <= consumed_ns { self.nanos.end } else { known.unwrap_or(self.nanos.start) }
    }
}

fn picos(stretch: &Range<i64>) -> u64 {
    stretch::picos(stretch).try_into().unwrap_or(u64::MAX)
}

fn producers(examination: &Examination<'_>, model: &Model<'_>) -> HashMap<SpanId, Producer> {
    let (mut producers, mut nested) = (HashMap::default(), BTreeMap::<ThreadId, Vec<_>>::new());
    for &producer in examination.anatomies.iter().flat_map(|anatomy| anatomy.trail.links.values()) {
        producers.entry(producer).or_insert_with(|| {
            let span = model.table.span(producer);
            if span.kind() == Kind::Nested {
                nested.entry(span.thread.id).or_default().push((span.nanos(), ()));
            }
            Producer::of(span)
        });
    }
    for (thread, windows) in nested {
        for span in model.table.spans_near(model.table.thread(thread), &windows.into_iter().collect()) {
            if let Some(parent) = span.parent_id().and_then(|parent| producers.get_mut(&parent)) {
                parent.children_ended_ns.push(span.nanos().end);
            }
        }
    }
    producers
}
