//! The few spans that others depend on: steps, the ends of links, and requests with their parts.

use tracewright_record::internal::keys::OPEN_AT_STOP;
use tracewright_xplane::Event;

use super::{Span, Thread};

/// Stands for no anchor, or no step.
pub(super) const NONE: u32 = u32::MAX;

pub(crate) struct Anchor<'a> {
    pub(crate) event: Event<'a>,
    pub(crate) start_ns: i64,
    /// The index of its thread, and its place in that thread's walk.
    pub(crate) thread: u32,
    pub(super) place: u32,
    /// The innermost anchor around it, or `NONE`.
    pub(super) parent: u32,
    /// For device work, the anchor of its launch, or else `NONE`.
    pub(super) launch: u32,
    pub(crate) role: Role,
    /// Whether it is another request's work, which its thread took up in the middle of a request's.
    pub(crate) is_stolen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Span,
    Activity,
    /// The activity that lasts as long as an async span does.
    Lifetime,
    /// One slice of an async span.
    Poll,
}

impl Anchor<'_> {
    pub(crate) fn end_ns(&self) -> i64 {
        self.start_ns.saturating_add(self.event.duration_ps().max(0) / 1000)
    }

    pub(crate) fn parent(&self) -> Option<u32> {
        Some(self.parent).filter(|&parent| parent != NONE)
    }

    pub(crate) fn launch(&self) -> Option<u32> {
        Some(self.launch).filter(|&launch| launch != NONE)
    }

    pub(crate) fn is_activity(&self) -> bool {
        matches!(self.role, Role::Activity | Role::Lifetime)
    }
}

/// Whether the end of the capture stands in for the event's own.
pub(crate) fn is_clipped(event: &Event<'_>) -> bool {
    event.arguments().any(|(key, _)| key == OPEN_AT_STOP)
}

/// Anchors are numbered in the order of the walk.
#[derive(Default)]
pub(crate) struct Anchors<'a> {
    pub(crate) all: Vec<Anchor<'a>>,
}

impl<'a> std::ops::Index<u32> for Anchors<'a> {
    type Output = Anchor<'a>;

    fn index(&self, anchor: u32) -> &Anchor<'a> {
        &self.all[anchor as usize]
    }
}

impl Anchors<'_> {
    /// Says which anchor each span of a thread's walk is, if it is one. It must be asked about every span.
    pub(crate) fn finder(&self, thread: &Thread<'_>) -> impl FnMut(&Span<'_>) -> Option<u32> + use<'_> {
        let before = |index: usize| self.all.partition_point(|anchor| (anchor.thread as usize) < index);
        let mut anchors = (before(thread.index)..before(thread.index + 1)).peekable();
        move |span| anchors.next_if(|&anchor| self.all[anchor].place == span.index).map(|anchor| anchor as u32)
    }

    /// In order of start, so that an anchor comes after those around it and, as a rule, after those that lead to it.
    pub(crate) fn by_start(&self) -> Vec<u32> {
        let mut order: Vec<_> = (0..self.all.len() as u32).collect();
        order.sort_by_key(|&anchor| (self[anchor].start_ns, std::cmp::Reverse(self[anchor].end_ns())));
        order
    }
}
