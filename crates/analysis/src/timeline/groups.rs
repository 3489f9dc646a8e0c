//! TensorFlow's steps. All the events of one have the same `group_id`, and some of them have its `step_name`.
//!
//! Those may be the host's event that began the step, and a marker on each device that worked for it. One stands for
//! the step: the host's if there is one, and otherwise the longest.

use foldhash::HashMap;

use super::marks::{Marks, step_name};
use super::{Span, Thread};

#[derive(Clone, Copy, Default)]
struct Marker {
    is_named: bool,
    /// Whether it is marked as a step already, whether it is the host's, and its duration.
    claim: (bool, bool, u64),
    /// The index of its thread, and its place in that thread's walk.
    place: (usize, u32),
}

/// By group.
#[derive(Default)]
pub(super) struct NamedGroups(HashMap<u64, Marker>);

impl NamedGroups {
    pub(super) fn find(threads: &[Thread<'_>]) -> Self {
        let (mut groups, mut marks) = (HashMap::<u64, Marker>::default(), Marks::default());
        let has_names = threads.iter().any(|thread| thread.keys.has_step_names);
        for thread in threads.iter().filter(|_| has_names) {
            thread.walk(|span| {
                marks.read(&span.event, &thread.keys, false);
                let Some(group) = marks.group else { return };
                let is_named = thread.keys.has_step_names && step_name(&span.event).is_some();
                if is_named || marks.is_step {
                    let claim = (marks.is_step, thread.is_host(), span.duration_ps);
                    let own = Marker { is_named, claim, place: (thread.index, span.index) };
                    let best = groups.entry(group).or_insert(own);
                    *best =
                        Marker { is_named: is_named || best.is_named, ..if claim > best.claim { own } else { *best } };
                }
            });
        }
        groups.retain(|_, marker| marker.is_named);
        Self(groups)
    }

    /// Whether a span stands for this group's step, or `None` if the group is no step.
    #[inline]
    pub(super) fn is_marker(&self, group: u64, thread: &Thread<'_>, span: &Span<'_>) -> Option<bool> {
        self.0.get(&group).map(|marker| marker.place == (thread.index, span.index))
    }
}
