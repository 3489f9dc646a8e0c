//! Finds the innermost span that a thread had open at each of many moments.

use std::ops::Range;

use crate::stretch::Intervals;
use crate::table::{Kind, Span, SpanTable, Thread};

/// Moments in order, ready to be looked for.
pub(super) struct Times {
    nanos: Vec<i64>,
    as_windows: Intervals<()>,
}

impl FromIterator<i64> for Times {
    fn from_iter<I: IntoIterator<Item = i64>>(nanos: I) -> Self {
        let nanos = Vec::from_iter(nanos);
        Self { as_windows: nanos.iter().map(|&moment| (moment..moment, ())).collect(), nanos }
    }
}

/// Calls `each` with each run of `times` that has one innermost span, as indices.
pub(super) fn visit<'m>(
    table: &'m SpanTable<'m>,
    thread: &'m Thread<'m>,
    times: &Times,
    mut each: impl FnMut(Range<usize>, Span<'m>),
) {
    // Each open span with its end, and the index of the first moment that is still to come.
    let (mut open, mut next) = (Vec::<(Span<'m>, i64)>::new(), 0);
    let mut advance = |open: &mut Vec<(Span<'m>, i64)>, until: i64| loop {
        let end = open.last().map_or(until, |&(_, end)| end.min(until));
        if times.nanos.get(next).is_some_and(|&time| time < end) {
            let covered = next..next + times.nanos[next..].partition_point(|&time| time < end);
            next = covered.end;
            if let Some(&(innermost, _)) = open.last() {
                each(covered, innermost);
            }
        }
        if open.pop_if(|&mut (_, end)| end <= until).is_none() {
            break;
        }
    };
    for span in table.spans_near(thread, &times.as_windows).filter(|span| span.kind() == Kind::Nested) {
        let nanos = span.nanos();
        if !nanos.is_empty() {
            advance(&mut open, nanos.start);
            open.push((span, nanos.end));
        }
    }
    advance(&mut open, i64::MAX);
}
