use std::iter;
use std::ops::Range;

use tracewright_xplane::internal::Marks;
use tracewright_xplane::{Event, Value};

use super::{SpanTable, Thread, flag};
use crate::arguments::number;
use crate::ids::{NameId, SpanId};
use crate::names::{split_step_name, without_step_number};

/// How an event stands to the others on its thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The event is inside those that contain its time.
    Nested,
    /// The event goes on beside the thread's work, and is no one's parent or child.
    Activity,
    /// The event sums up several calls, and has no start.
    Aggregate,
    /// The event is one value of a counter.
    Reading,
}

/// What a span is to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Any span that is none of the others.
    Span,
    /// An activity that is no lifetime.
    Activity,
    /// The activity that lasts as long as an async span does.
    Lifetime,
    /// One slice of an async span.
    Poll,
}

/// One row of the table of spans.
#[derive(Clone, Copy)]
pub struct Span<'m> {
    /// Stands for it in the other tables.
    pub id: SpanId,
    /// The thread or stream that has it.
    pub thread: &'m Thread<'m>,
    pub(super) table: &'m SpanTable<'m>,
}

impl<'m> Span<'m> {
    /// The event in the file, which is decoded anew for each call.
    #[inline(always)]
    pub fn event(self) -> Event<'m> {
        self.thread.events.get(self.id.index() - self.thread.first)
    }

    /// Equal for spans of one name.
    #[inline(always)]
    pub fn name_id(self) -> NameId {
        NameId::at(self.table.names_by_span[self.id.index()] as usize)
    }

    /// Exactly as in the file.
    #[inline]
    pub fn name(self) -> &'m str {
        self.table.names.all()[self.name_id().index()]
    }

    /// What a step is called without its number, which some producers put in the name.
    pub fn step_name(self) -> &'m str {
        if self.thread.holds_device_steps() { split_step_name(self.name()).0 } else { without_step_number(self.name()) }
    }

    /// 0 for an instant, and for an event of negative length.
    #[inline(always)]
    pub fn duration_ps(self) -> u64 {
        match self.table.short_durations[self.id.index()] {
            u32::MAX => self.long_duration_ps(),
            picos => picos.into(),
        }
    }

    #[inline(never)]
    fn long_duration_ps(self) -> u64 {
        self.table.cut_durations.get(&self.id).copied().unwrap_or_else(|| self.event().duration_ps() as u64)
    }

    /// When it ran, in picoseconds on its thread's own axis.
    #[inline(always)]
    pub fn picos(self) -> Range<i64> {
        let picos = picos_of(&self.event());
        if self.table.cut_durations.is_empty() {
            return picos;
        }
        picos.start..picos.start.saturating_add_unsigned(self.duration_ps())
    }

    /// When it ran, in nanoseconds on the axis that all threads share.
    #[inline(always)]
    pub fn nanos(self) -> Range<i64> {
        let picos = self.picos();
        self.thread.nanos(picos.start)..self.thread.nanos(picos.end)
    }

    /// The innermost span on its thread that contains it.
    #[inline(always)]
    pub fn parent(self) -> Option<Self> {
        match self.table.parent_distances[self.id.index()] {
            0 => None,
            distance => Some(Self { id: SpanId::at(self.id.index() - distance as usize), ..self }),
        }
    }

    /// The id of its [parent](Self::parent).
    #[inline(always)]
    pub fn parent_id(self) -> Option<SpanId> {
        self.parent().map(|parent| parent.id)
    }

    /// If this is false, it has no children.
    #[inline(always)]
    pub fn may_have_children(self) -> bool {
        let next = self.id.index() + 1;
        let is_passed_over = |flags: &u8| flag::kind(*flags) != Kind::Nested;
        self.kind() == Kind::Nested
            && (self.table.parent_distances.get(next) == Some(&1)
                || self.table.flags.get(next).is_some_and(is_passed_over))
    }

    /// The spans from the outermost on its thread down to itself. They begin anew at another request's work.
    pub fn chain(self) -> Vec<Self> {
        let outwards = iter::successors(Some(self), |span| if span.is_stolen() { None } else { span.parent() });
        let mut chain: Vec<_> = outwards.collect();
        chain.reverse();
        chain
    }

    /// The part of its time that it takes from its parent's self time.
    #[inline(always)]
    pub fn taken_ps(self) -> u64 {
        if self.shares_time() { self.table.taken_ps[&self.id] } else { self.duration_ps() }
    }

    /// Whether an earlier sibling has some of its time.
    #[inline(always)]
    pub fn shares_time(self) -> bool {
        self.has(flag::SHARES_TIME)
    }

    /// How it stands to the other events on its thread.
    #[inline(always)]
    pub fn kind(self) -> Kind {
        flag::kind(self.table.flags[self.id.index()])
    }

    /// What it is to a request.
    #[inline(always)]
    pub fn role(self) -> Role {
        match (self.kind() == Kind::Activity, self.has(flag::OF_ASYNC_SPAN)) {
            (true, true) => Role::Lifetime,
            (true, false) => Role::Activity,
            (false, true) => Role::Poll,
            (false, false) => Role::Span,
        }
    }

    /// Whether it is one of the steps.
    #[inline(always)]
    pub fn is_step(self) -> bool {
        self.has(flag::STEP)
    }

    /// Whether it is another request's work, which its thread took up in the middle of a request's.
    #[inline(always)]
    pub fn is_stolen(self) -> bool {
        self.has(flag::STOLEN)
    }

    /// Whether it may be a step, the end of a link, a request or a part of one.
    #[inline(always)]
    pub fn is_marked(self) -> bool {
        self.has(flag::MARKED)
    }

    /// How many calls it stands for.
    #[inline(always)]
    pub fn calls(self) -> u64 {
        if self.kind() == Kind::Aggregate { self.event().occurrences().unwrap_or(0).max(0) as u64 } else { 1 }
    }

    /// The units and the value of a [`Kind::Reading`].
    pub fn reading(self) -> Option<(&'m str, Value<'m>)> {
        reading_of(&self.event())
    }

    /// Reads those of its arguments that have a meaning.
    pub fn read_marks(self, marks: &mut Marks) {
        marks.read(&self.event(), &self.table.mark_keys[self.thread.plane_index]);
    }

    #[inline(always)]
    fn has(self, flag: u8) -> bool {
        self.table.flags[self.id.index()] & flag != 0
    }
}

#[inline(always)]
pub(super) fn picos_of(event: &Event<'_>) -> Range<i64> {
    event.offset_ps()..event.offset_ps().saturating_add(event.duration_ps().max(0))
}

pub(super) fn reading_of<'a>(event: &Event<'a>) -> Option<(&'a str, Value<'a>)> {
    event.arguments().find(|(_, value)| number(value).is_some())
}
