//! A span and a frame of the annotation stack, under one guard and one name.

use tracewright_annotation_stack::{self as annotations, ScopedAnnotation};

use crate::recorder::chunk::Position;
use crate::{TraceMe, is_active};

/// A span whose name is also on the annotation stack, so that device work
/// launched inside it carries the same label.
///
/// The label is built at most once, and not at all when neither side is on.
/// [`annotated_trace_me!`](crate::annotated_trace_me) adds typed arguments.
#[derive(Debug)]
#[must_use = "the span ends when this is dropped; bind it with `let _span = ...`"]
pub struct AnnotatedTraceMe {
    // In this order, so that the name is popped before the span closes.
    _annotation: Option<ScopedAnnotation>,
    pub(super) span: TraceMe,
}

impl AnnotatedTraceMe {
    /// Pushes the label if annotations are on, then opens a span if `level` is
    /// being recorded.
    #[inline]
    pub fn new<N: AsRef<str>>(level: u8, label: impl FnOnce() -> N) -> Self {
        if !is_active(level) && !annotations::is_enabled() {
            return unannotated();
        }
        let label = label();
        annotated(annotate(label.as_ref()), TraceMe::new(level, || label))
    }
}

/// The first half of an [`AnnotatedTraceMe`].
#[inline]
pub fn annotate(label: &str) -> ScopedAnnotation {
    ScopedAnnotation::new(|| label)
}

/// Joins the halves.
#[inline]
pub fn annotated(annotation: ScopedAnnotation, span: TraceMe) -> AnnotatedTraceMe {
    AnnotatedTraceMe { _annotation: Some(annotation), span }
}

/// For when neither side is on.
#[inline]
pub fn unannotated() -> AnnotatedTraceMe {
    AnnotatedTraceMe { _annotation: None, span: TraceMe::at(Position::NONE) }
}
