//! The calls that a summary adds up: a thread's spans, or its operations as XProf's op statistics see them.

use std::ops::Range;

use tracewright_model::internal::{Duty, Kind, Nesting, Span, SpanId};
use tracewright_xplane::Value;
use tracewright_xplane::internal::operation_type;

use super::SummaryOptions;

/// One call of a row: a span, or in a summary of operations that span as XProf times it.
#[derive(Clone, Copy)]
pub(super) struct Call<'m> {
    pub(super) span: Span<'m>,
    pub(super) parent: Option<SpanId>,
    pub(super) duration_ps: u64,
    /// The part of that which it takes from its parent's self time.
    pub(super) taken_ps: u64,
    pub(super) may_have_children: bool,
}

impl<'m> Call<'m> {
    #[inline(always)]
    pub(super) fn of(span: Span<'m>) -> Self {
        let (parent, duration_ps, taken_ps) = (span.parent_id(), span.duration_ps(), span.taken_ps());
        Self { span, parent, duration_ps, taken_ps, may_have_children: span.may_have_children() }
    }
}

/// Visits the calls among one thread's spans, which are in order of start.
#[inline(always)]
pub(super) fn each_call<'m>(
    spans: impl Iterator<Item = Span<'m>>,
    options: &SummaryOptions,
    mut each: impl FnMut(&Call<'m>),
) {
    let spans = spans.filter(|span| span.kind() != Kind::Reading);
    if options.operations {
        for call in operations(spans) {
            each(&call);
        }
    } else {
        for span in spans {
            each(&Call::of(span));
        }
    }
}

/// The operations among one thread's spans. Each has the innermost operation around it as its parent.
fn operations<'m>(spans: impl Iterator<Item = Span<'m>>) -> impl Iterator<Item = Call<'m>> {
    let mut nesting = Nesting::default();
    spans.filter_map(move |span| {
        let picos = time_of_operation(span)?;
        let duration_ps = picos.end.abs_diff(picos.start);
        if span.kind() != Kind::Nested || span.thread.duty == Duty::Stream {
            return Some(Call { span, parent: None, duration_ps, taken_ps: 0, may_have_children: false });
        }
        let placement = nesting.place(&picos);
        nesting.enter(span.id, &picos);
        Some(Call {
            span,
            parent: placement.parent,
            duration_ps,
            taken_ps: placement.taken_ps,
            may_have_children: true,
        })
    })
}

/// `None` if the span is not an operation. A TPU's are timed by its own clock, which can differ from their places on
/// the timeline by a tenth.
fn time_of_operation(span: Span<'_>) -> Option<Range<i64>> {
    let (event, mut is_operation) = (span.event(), operation_type(span.name()).is_some());
    let (mut device_start, mut device_duration) = (None, None);
    for (key, value) in event.arguments().chain(event.shared_arguments()) {
        let integer = match value {
            Value::Int(value) => Some(value),
            Value::Uint(value) => i64::try_from(value).ok(),
            _ => None,
        };
        match key {
            "tf_op" | "hlo_category" => is_operation = true,
            "device_offset_ps" => device_start = integer,
            "device_duration_ps" => device_duration = integer.filter(|&picos| picos >= 0),
            _ => {}
        }
    }
    if !is_operation || span.kind() == Kind::Activity {
        return None;
    }
    Some(match device_start.zip(device_duration) {
        Some((start, picos)) => start..start.saturating_add(picos),
        None => span.picos(),
    })
}
