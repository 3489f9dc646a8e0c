//! A span's parent is the innermost span on its thread that contains it, and its
//! self time is what its children leave:
//!
//! ```text
//! [layer..................]    layer            total 25, self 7
//!    [matmul....] [norm]       layer > matmul   total 12, self 12
//! ```

use super::{Kind, Span};

/// The spans around the current one, each with a value of the caller's. It is
/// not the call stack, since nesting has no limit.
pub(crate) struct Nesting<T> {
    open: Vec<(i64, T)>,
    /// Spans that began inside another and ended after it.
    pub(super) overlapping: u64,
}

impl<T> Nesting<T> {
    pub(crate) fn new() -> Self {
        Self { open: Vec::new(), overlapping: 0 }
    }

    /// Moves on to the next span of a walk.
    #[inline]
    pub(crate) fn parent_of(&mut self, span: &Span<'_>) -> Option<&mut T> {
        if span.kind != Kind::Nested {
            return None;
        }
        let mut overlaps = false;
        while let Some((end, _)) = self.open.pop_if(|(end, _)| *end <= span.start || *end < span.end) {
            overlaps |= end > span.start;
        }
        self.overlapping += u64::from(overlaps);
        self.open.last_mut().map(|(_, value)| value)
    }

    /// Makes that span the parent of those inside it.
    #[inline]
    pub(crate) fn enter(&mut self, span: &Span<'_>, value: T) {
        if span.kind == Kind::Nested && !span.is_leaf {
            self.open.push((span.end, value));
        }
    }
}

/// How far a span's children reach, so that time in two at once counts once.
pub(crate) struct Coverage(i64);

impl Coverage {
    pub(crate) fn of(parent: &Span<'_>) -> Self {
        Self(parent.start)
    }

    /// The picoseconds that this child newly takes from its parent's self time.
    #[inline]
    pub(crate) fn add(&mut self, child: &Span<'_>) -> u64 {
        let from = self.0.max(child.start);
        self.0 = from.max(child.end);
        self.0.abs_diff(from)
    }
}
