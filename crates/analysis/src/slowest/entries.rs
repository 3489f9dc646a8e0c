//! Where a step's work enters the walk: the anchors that count for the step without being nested in it.

use foldhash::HashMap;

use super::Relation;
use crate::path::{Paths, ROOT};
use crate::timeline::{Role, Step, Survey, Trail};

/// How one anchor counts for one step.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// The step's anchor.
    pub(super) step: u32,
    pub(super) relation: Relation,
    pub(super) place: Place,
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// It starts paths of its own, unless it is nested in the step's work already.
    Outermost,
    /// It is an activity under the whole that has this path.
    Under(u32),
    /// It is a poll of the lifetime that has this path, and adds nothing to the path.
    PollOf(u32),
}

/// Adds the entries of one step, by anchor.
pub(super) fn add<'a>(
    entries: &mut HashMap<u32, Vec<Entry>>,
    step: &Step,
    trail: &Trail,
    survey: &Survey<'a>,
    paths: &mut Paths<'a>,
) {
    let anchors = &survey.anchors;
    let mut own = HashMap::default();
    // By anchor, the relation and the path of each activity that may have parts.
    let mut wholes = HashMap::default();
    let mut linked: Vec<_> = trail.links.keys().map(|&consumer| (consumer, Relation::Linked)).collect();
    linked.sort_unstable_by_key(|&(consumer, _)| consumer);
    for (anchor, relation) in linked.into_iter().chain([(step.anchor, Relation::Inside)]) {
        own.insert(anchor, (relation, Place::Outermost));
        if anchor == step.anchor || anchors[anchor].is_activity() {
            wholes.insert(anchor, (relation, paths.child(ROOT, anchors[anchor].event.name(), 0)));
        }
    }

    let mut parts: Vec<_> =
        trail.parts.iter().map(|(&part, &whole)| (part, whole)).filter(|&(part, _)| part != step.anchor).collect();
    parts.sort_unstable_by_key(|&(part, _)| (anchors[part].start_ns, std::cmp::Reverse(anchors[part].end_ns()), part));
    // The activities around the current one. Unlike a lifetime, an activity does not say which it was made in.
    let mut around = Vec::<u32>::new();
    for (part, whole) in parts {
        let anchor = &anchors[part];
        while around
            .pop_if(|outer| anchor.role == Role::Activity && anchors[*outer].end_ns() < anchor.end_ns())
            .is_some()
        {}
        let whole = around
            .last()
            .filter(|&outer| anchor.role == Role::Activity && trail.parts[outer] == whole)
            .unwrap_or(&whole);
        let entry = match wholes.get(whole).copied() {
            Some((relation, path)) if anchor.role == Role::Poll => (relation, Place::PollOf(path)),
            Some((relation, path)) if anchor.is_activity() => {
                wholes.insert(part, (relation, paths.child(path, anchor.event.name(), 0)));
                around.extend((anchor.role == Role::Activity).then_some(part));
                (relation, Place::Under(path))
            }
            _ => (Relation::Linked, Place::Outermost),
        };
        own.insert(part, entry);
    }
    for (anchor, (relation, place)) in own {
        entries.entry(anchor).or_default().push(Entry { step: step.anchor, relation, place });
    }
}
