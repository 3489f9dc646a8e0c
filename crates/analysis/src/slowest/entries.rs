//! The spans that count for a step without being nested in it.

use std::cmp::Reverse;

use foldhash::HashMap;
use tracewright_model::internal::{Kind, PathId, Paths, Role, SpanId, SpanTable, Step, Trail};

use super::Relation;

/// How one span counts for one step.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) span: SpanId,
    /// The step's place among those that are examined.
    pub(super) step: usize,
    pub(super) relation: Relation,
    pub(super) place: Place,
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// The span is the step itself.
    Step,
    /// The span starts paths of its own, unless it is nested in the step's work already.
    Outermost,
    /// The span is an activity under the whole that has this path.
    Under(PathId),
    /// The span is a poll of the lifetime that has this path, and adds nothing to the path.
    PollOf(PathId),
}

/// The entries of one step, which has this `place` among those that are examined.
pub(super) fn of(
    step: &Step,
    place: usize,
    trail: &Trail,
    table: &SpanTable<'_>,
    paths: &mut Paths,
) -> impl Iterator<Item = Entry> + use<> {
    let mut own = HashMap::default();
    // The relation and the path of each span that may have parts.
    let mut wholes = HashMap::default();
    let mut linked: Vec<_> = trail.links.keys().map(|&consumer| table.span(consumer)).collect();
    linked.sort_unstable_by_key(|consumer| consumer.id);
    for consumer in linked {
        own.insert(consumer.id, (Relation::Linked, Place::Outermost));
        if consumer.kind() == Kind::Activity {
            wholes.insert(consumer.id, (Relation::Linked, paths.under(None, consumer)));
        }
    }
    own.insert(step.span, (Relation::Inside, Place::Step));
    wholes.insert(step.span, (Relation::Inside, paths.under(None, table.span(step.span))));

    let parts = trail.parts.iter().filter(|&(&part, _)| part != step.span);
    let mut parts: Vec<_> = parts.map(|(&part, &whole)| (table.span(part), table.span(part).nanos(), whole)).collect();
    parts.sort_unstable_by_key(|(part, nanos, _)| (nanos.start, Reverse(nanos.end), part.id));
    // The activities around the current one, each with its end and its whole. Unlike a lifetime, an activity does not
    // say which it was made in.
    let mut around = Vec::<(SpanId, i64, SpanId)>::new();
    for (part, nanos, whole) in parts {
        let mut parent = whole;
        if part.role() == Role::Activity {
            while around.pop_if(|&mut (_, end_ns, _)| end_ns < nanos.end).is_some() {}
            if let Some(&(outer, _, outers_whole)) = around.last()
                && outers_whole == whole
            {
                parent = outer;
            }
        }
        let entry = match wholes.get(&parent).copied() {
            Some((relation, path)) if part.role() == Role::Poll => (relation, Place::PollOf(path)),
            Some((relation, path)) if part.kind() == Kind::Activity => {
                wholes.insert(part.id, (relation, paths.under(Some(path), part)));
                if part.role() == Role::Activity {
                    around.push((part.id, nanos.end, whole));
                }
                (relation, Place::Under(path))
            }
            Some((relation, path))
                if step.is_inline && whole == step.span && step.began_on == Some(part.thread.os_id()) =>
            {
                (relation, Place::Under(path))
            }
            _ => (Relation::Linked, Place::Outermost),
        };
        own.insert(part.id, entry);
    }
    let step = place;
    own.into_iter().map(move |(span, (relation, place))| Entry { span, step, relation, place })
}
