//! A span's parent is the innermost span on its thread that contains it, and its self time is what its children leave:
//!
//! ```text
//! [layer..................]    layer            total 25, self 7
//!    [matmul....] [norm]       layer > matmul   total 12, self 12
//! ```

use std::ops::Range;

use crate::ids::SpanId;
use crate::stretch::Coverage;

/// Finds parents from times. It is not the call stack, since nesting has no limit.
#[derive(Default)]
pub struct Nesting {
    open: Vec<Open>,
}

struct Open {
    span: SpanId,
    end: i64,
    children: Coverage,
}

/// Where one span lies among those before it.
pub struct Placement {
    /// The innermost span that contains it.
    pub parent: Option<SpanId>,
    /// The part of its time that it takes from that parent's self time, which is all of it unless a sibling has some.
    pub taken_ps: u64,
    /// Whether it began inside another span and ended after that one.
    pub overlaps: bool,
}

impl Placement {
    /// Whether the span takes less than its duration from its parent. An end that is too late to count is cut short too.
    #[inline(always)]
    pub(super) fn takes_less(&self, picos: &Range<i64>) -> bool {
        self.taken_ps != picos.end.abs_diff(picos.start) || picos.end == i64::MAX
    }
}

impl Nesting {
    /// Moves on to the next span in order of start.
    #[inline(always)]
    pub fn place(&mut self, picos: &Range<i64>) -> Placement {
        let mut overlaps = false;
        while let Some(over) = self.open.pop_if(|open| open.end <= picos.start || open.end < picos.end) {
            overlaps |= over.end > picos.start;
        }
        let Some(parent) = self.open.last_mut() else { return Placement { parent: None, taken_ps: 0, overlaps } };
        let taken = parent.children.add(picos);
        Placement { parent: Some(parent.span), taken_ps: taken.end.abs_diff(taken.start), overlaps }
    }

    /// Makes that span the parent of those inside it.
    #[inline(always)]
    pub fn enter(&mut self, span: SpanId, picos: &Range<i64>) {
        self.open.push(Open { span, end: picos.end, children: Coverage::from(picos.start) });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Goes on with the spans that are open at the end of a later stretch of the thread.
    pub(super) fn continue_with(&mut self, later: Self) {
        self.open.extend(later.open);
    }
}

/// A value of the caller's for each of the spans around the current one, while it goes through spans in order.
pub struct Ancestors<T> {
    open: Vec<(SpanId, T)>,
}

impl<T> Default for Ancestors<T> {
    fn default() -> Self {
        Self { open: Vec::new() }
    }
}

impl<T> Ancestors<T> {
    /// The value that was entered for a span's parent.
    #[inline(always)]
    pub fn find(&mut self, parent: Option<SpanId>) -> Option<&mut T> {
        let parent = parent?;
        while self.open.pop_if(|(span, _)| *span > parent).is_some() {}
        self.open.last_mut().filter(|(span, _)| *span == parent).map(|(_, value)| value)
    }

    /// Whether a span is around the one whose parent has just been [found](Self::find).
    pub fn contains(&self, span: SpanId) -> bool {
        self.open.binary_search_by_key(&span, |&(open, _)| open).is_ok()
    }

    /// Keeps a value for the children of a nested span, whose parent has just been [looked for](Self::find).
    #[inline(always)]
    pub fn enter(&mut self, span: SpanId, parent: Option<SpanId>, value: T) {
        if parent.is_none() {
            self.open.clear();
        }
        self.open.push((span, value));
    }
}
