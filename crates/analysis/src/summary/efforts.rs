//! How much of each step was work and not waiting, which tells a straggler from the hosts that wait for it.

use tracewright_model::internal::{Kind, Model, Phase, Span, Thread};

use super::SummaryOptions;
use super::calls::each_call;
use crate::names::may_block;

/// What one step's spans add up to, on all threads and devices, with those of the steps inside it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Effort {
    /// Self time outside the spans that [may block](may_block).
    pub(super) work_ps: u64,
    pub(super) has_wait: bool,
}

/// By step.
pub(super) fn of<'m>(model: &'m Model<'m>, threads: &[&'m Thread<'m>], options: &SummaryOptions) -> Vec<Effort> {
    let mut efforts = vec![Effort::default(); model.steps.all.len()];
    if efforts.is_empty() {
        return efforts;
    }
    let waits: Vec<_> = model.table.names.all().iter().map(|name| may_block(name)).collect();
    let is_wait = |span: Span<'_>| waits[span.name_id().index()];
    // The step that a span counts for, if it is selected.
    let step_of = |span: Span<'_>| {
        let ownership = model.ownership(span.id);
        let is_selected = ownership.phase == Phase::Steady && model.answer(span, &ownership).is_matched;
        if is_selected && span.kind() == Kind::Nested { ownership.step.map(|step| step.id.index()) } else { None }
    };
    let is_plain = !model.has_question() && !options.operations;
    for thread in threads.iter().filter(|thread| !thread.holds_activities()) {
        let spans = model.table.spans_of(thread).filter(
            #[inline(always)]
            |&span| !(is_plain && changes_nothing(span, model, &waits)),
        );
        each_call(spans, options, |call| {
            match step_of(call.span) {
                Some(step) if is_wait(call.span) => efforts[step].has_wait = true,
                Some(step) => efforts[step].work_ps = efforts[step].work_ps.saturating_add(call.duration_ps),
                None => {}
            }
            if let Some(parent) = call.parent.map(|parent| model.table.span(parent))
                && !is_wait(parent)
                && let Some(step) = step_of(parent)
            {
                efforts[step].work_ps = efforts[step].work_ps.saturating_sub(call.taken_ps);
            }
        });
    }
    model.steps.hand_outwards(&mut efforts, |outer, inner| {
        outer.work_ps = outer.work_ps.saturating_add(inner.work_ps);
        outer.has_wait |= inner.has_wait;
    });
    efforts
}

/// Nearly every span only moves time from its parent's work to its own, within one step. `waits` is by name.
#[inline(always)]
fn changes_nothing(span: Span<'_>, model: &Model<'_>, waits: &[bool]) -> bool {
    let Some(parent) = span.parent() else { return false };
    let has_wait = waits[span.name_id().index()] || waits[parent.name_id().index()];
    model.have_one_owner(span.id, parent.id) && !has_wait && !span.shares_time()
}
