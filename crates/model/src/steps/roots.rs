//! Which of the spans that have the root's name are steps: the outermost, and those inside them that are other requests.

use tracewright_xplane::internal::Marks;

use super::Step;
use crate::arguments::recorded_arguments;
use crate::ids::SpanId;
use crate::table::{Duty, Kind, Nesting, Role, Span, SpanTable};

/// `named` are in the order of their spans, and so are the `polls` of that name.
pub(super) fn keep_steps(table: &SpanTable<'_>, named: &mut Vec<Step>, polls: impl Iterator<Item = SpanId>) {
    let role = |step: &Step| table.span(step.span).role();
    if named.iter().any(|step| role(step) == Role::Lifetime) {
        // The other spans of an async span's name are its polls.
        return named.retain(|step| role(step) == Role::Lifetime || step.is_trigger);
    }
    let mut marks = Marks::default();
    for poll in polls.map(|poll| table.span(poll)) {
        poll.read_marks(&mut marks);
        named.push(Step::new(poll.id, poll.nanos().start, &poll.event(), &marks));
    }
    named.sort_by_key(|step| step.span);
    let (mut is_step, unlike) = choose(table, named, false);
    // Requests end up inside others only now and then, and a recursive function's calls do as a rule.
    if 2 * unlike >= is_step.iter().filter(|&&is_step| is_step).count().max(1) {
        (is_step, _) = choose(table, named, true);
    }
    let mut is_step = is_step.into_iter();
    named.retain(|_| is_step.next() == Some(true));
}

/// Says whether each is a step. It also counts the steps that are inside another, and have only their arguments to say
/// that they differ from it. If the function `is_recursive`, other arguments do not make a step.
fn choose(table: &SpanTable<'_>, named: &[Step], is_recursive: bool) -> (Vec<bool>, usize) {
    let (mut steps, mut thread, mut unlike) = (Nesting::default(), None, 0);
    let mut marks = Marks::default();
    let mut request_id = |span: Span<'_>| {
        span.read_marks(&mut marks);
        marks.request_id.map(|id| id.hash)
    };
    let is_step = |step: &Step| {
        let span = table.span(step.span);
        if thread.replace(span.thread.id) != Some(span.thread.id) {
            steps = Nesting::default();
        }
        if span.kind() != Kind::Nested || span.thread.duty == Duty::Stream {
            return true;
        }
        let picos = span.picos();
        let is_step = match steps.place(&picos).parent.map(|outer| table.span(outer)) {
            Some(outer) if !step.is_trigger => match request_id(span).zip(request_id(outer)) {
                Some((own, outer)) => own != outer,
                None if is_recursive || recorded_arguments(&span.event()).eq(recorded_arguments(&outer.event())) => {
                    false
                }
                None => {
                    unlike += 1;
                    true
                }
            },
            _ => true,
        };
        if is_step {
            steps.enter(span.id, &picos);
        }
        is_step
    };
    (named.iter().map(is_step).collect(), unlike)
}
