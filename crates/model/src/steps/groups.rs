//! TensorFlow's steps. All the events of one have the same `group_id`, and some of them have its `step_name`.
//!
//! The events with that name may be the host's event that began the step, and a marker on each device that worked for it. One stands for
//! the step: the host's if there is one, and otherwise the longest.

use foldhash::HashMap;
use tracewright_record::internal::keys::STEP_NAME;
use tracewright_record::internal::value_as_text;
use tracewright_xplane::internal::Marks;

use super::Step;
use crate::ids::SpanId;
use crate::names::split_step_name;
use crate::table::{Duty, Grouped, Kind, Nesting, Span, SpanTable};
use crate::ties::Link;

struct Marker {
    span: SpanId,
    /// Whether it is marked as a step already, whether it is the host's, and its duration.
    claim: (bool, bool, u64),
    /// Whether any event of its group has a step's name.
    is_named: bool,
}

/// Makes a step of each group's marker, and gives the ties from those to the outermost spans of their groups. `steps`
/// and `grouped` are in the order of their spans.
pub(super) fn add_steps(table: &SpanTable<'_>, grouped: &[Grouped], steps: &mut Vec<Step>) -> Vec<Link> {
    let (markers, mut ties, mut added) = (markers(table, grouped), Vec::new(), Vec::new());
    // The spans that are tied already. Those inside them need no tie of their own.
    let (mut tied, mut thread) = (Nesting::default(), None);
    for &Grouped { span, group, is_step, .. } in grouped {
        let (Some(marker), span) = (markers.get(&group), table.span(span)) else { continue };
        if thread.replace(span.thread.id) != Some(span.thread.id) {
            tied = Nesting::default();
        }
        let (can_nest, picos) = (span.kind() == Kind::Nested && span.thread.duty != Duty::Stream, span.picos());
        let is_in_tied_span = can_nest && tied.place(&picos).parent.is_some();
        if marker.span == span.id {
            let step = marked_step(span, group);
            match steps.binary_search_by_key(&span.id, |step| step.span) {
                Ok(place) => steps[place] = step,
                Err(_) => added.push(step),
            }
        } else if is_step || is_in_tied_span || span.thread.duty == Duty::Derived {
            continue;
        } else {
            ties.push(Link { from: marker.span, to: span.id });
        }
        if can_nest {
            tied.enter(span.id, &picos);
        }
    }
    steps.append(&mut added);
    steps.sort_by_key(|step| step.span);
    ties
}

fn markers(table: &SpanTable<'_>, grouped: &[Grouped]) -> HashMap<u64, Marker> {
    let mut markers = HashMap::<u64, Marker>::default();
    for own in grouped.iter().filter(|own| own.has_step_name || own.is_step) {
        let span = table.span(own.span);
        let claim = (own.is_step, span.thread.is_host(), span.duration_ps());
        let best = markers.entry(own.group).or_insert(Marker { span: own.span, claim, is_named: false });
        best.is_named |= own.has_step_name;
        if claim > best.claim {
            (best.span, best.claim) = (own.span, claim);
        }
    }
    markers.retain(|_, marker| marker.is_named);
    markers
}

fn marked_step(marker: Span<'_>, group: u64) -> Step {
    let (event, mut marks) = (marker.event(), Marks::default());
    marker.read_marks(&mut marks);
    if marks.step_number.is_none() {
        let name = event.arguments().find(|&(key, _)| key == STEP_NAME).and_then(|(_, name)| value_as_text(name));
        marks.step_number = name.and_then(|name| split_step_name(&name).1);
    }
    if marks.step_number.is_none() && !marks.is_step {
        marks.step_number = Some(group as i64);
    }
    Step::new(marker.id, marker.nanos().start, &event, &marks)
}
