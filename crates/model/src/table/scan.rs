//! The one pass that decodes a section's events and fills in their rows.

use std::mem;
use std::ops::Range;

use tracewright_xplane::Event;
use tracewright_xplane::internal::{ById, LinkKey, MarkKeys, Marks, RequestId, may_have_arguments};

use super::span::{picos_of, reading_of};
use super::{BLOCK_SPANS, Census, Duty, Kind, Nesting, Thread, flag};
use crate::ids::{NameId, SpanId, ThreadId};
use crate::steps::Step;

/// Some rows of the table's columns.
pub(super) struct Columns<'t> {
    pub(super) names: &'t mut [u32],
    pub(super) short_durations: &'t mut [u32],
    pub(super) parent_distances: &'t mut [u32],
    pub(super) flags: &'t mut [u8],
}

impl Columns<'_> {
    /// Takes the first so many rows.
    pub(super) fn split_off(&mut self, rows: usize) -> Self {
        Self {
            names: self.names.split_off_mut(..rows).unwrap_or_default(),
            short_durations: self.short_durations.split_off_mut(..rows).unwrap_or_default(),
            parent_distances: self.parent_distances.split_off_mut(..rows).unwrap_or_default(),
            flags: self.flags.split_off_mut(..rows).unwrap_or_default(),
        }
    }
}

/// What the marked spans of one section say. Each list is in the order of its spans.
#[derive(Default)]
pub(crate) struct Found {
    /// The spans that are marked as steps, or that have the root's name.
    pub(crate) steps: Vec<Step>,
    /// The polls that have the root's name, which are steps only if their lifetimes are all missing.
    pub(crate) polls: Vec<SpanId>,
    pub(crate) grouped: Vec<Grouped>,
    pub(crate) producers: Vec<LinkEnd>,
    pub(crate) consumers: Vec<LinkEnd>,
    /// Each lifetime, with its id.
    pub(crate) lifetimes: Vec<(SpanId, u64)>,
    /// Each poll, and each span that was made in a lifetime, with that lifetime's id.
    pub(crate) in_lifetimes: Vec<(SpanId, u64)>,
    pub(crate) identified: Vec<WithId>,
    /// If a root was asked for: the activities that have its name or make links, and whose thread is known.
    pub(crate) begun: Vec<Begun>,
    /// The id of the lifetime whose poll is the snapshot's trigger.
    pub(crate) polled_trigger: Option<u64>,
}

/// An activity, with the system's id of the thread that began it. One without a link says only which ended it.
pub(crate) struct Begun {
    pub(crate) span: SpanId,
    pub(crate) thread: i64,
    /// Whether no other thread is known to have ended it.
    pub(crate) has_stayed: bool,
}

/// A span that TensorFlow has put in a step's group.
pub(crate) struct Grouped {
    pub(crate) span: SpanId,
    pub(crate) group: u64,
    pub(crate) is_step: bool,
    pub(crate) has_step_name: bool,
}

/// A span that has a request's id. The id is taken apart so that the fields pack.
pub(crate) struct WithId {
    pub(crate) nanos: Range<i64>,
    pub(crate) hash: u64,
    pub(crate) names_a_request: bool,
    pub(crate) span: SpanId,
}

/// A span that produces or consumes a link. The key is taken apart so that the fields pack.
#[derive(Clone, Copy)]
pub(crate) struct LinkEnd {
    id: u64,
    kind: i16,
    pub(crate) span: SpanId,
}

impl LinkEnd {
    #[inline]
    pub(crate) fn key(&self) -> LinkKey {
        LinkKey { kind: self.kind, id: self.id }
    }
}

pub(super) struct Scanned {
    pub(super) thread: ThreadId,
    pub(super) rows: Range<usize>,
    pub(super) census: Census,
    pub(super) found: Found,
    pub(super) blocks: Vec<Range<i64>>,
    pub(super) taken_ps: Vec<(SpanId, u64)>,
    pub(super) still_open: Nesting,
}

impl Scanned {
    /// Gives a block's nested spans their parents.
    #[inline(never)]
    fn nest(&mut self, first: usize, block: &mut Columns<'_>, times: &[Range<i64>]) {
        let mut nesting = mem::take(&mut self.still_open);
        for (row, ((flags, distance), picos)) in
            block.flags.iter_mut().zip(&mut *block.parent_distances).zip(times).enumerate()
        {
            if flag::kind(*flags) != Kind::Nested {
                continue;
            }
            let (id, placement) = (SpanId::at(first + row), nesting.place(picos));
            // A span that has ended by the next one's start can be no parent, and most spans are such.
            if times.get(row + 1).is_none_or(|next| next.start < picos.end) {
                nesting.enter(id, picos);
            }
            if placement.overlaps {
                *flags |= flag::OVERLAPS;
                self.census.overlapping += 1;
            }
            if let Some(parent) = placement.parent {
                *distance = (first + row - parent.index()) as u32;
                if placement.takes_less(picos) {
                    *flags |= flag::SHARES_TIME;
                    self.taken_ps.push((id, placement.taken_ps));
                }
            }
        }
        self.still_open = nesting;
    }
}

pub(super) struct Scan<'s> {
    pub(super) thread: &'s Thread<'s>,
    pub(super) keys: &'s MarkKeys,
    pub(super) names: &'s ById<NameId>,
    /// By name, if a root was asked for.
    pub(super) is_root: Option<&'s [bool]>,
    /// Whether the profile may have TensorFlow's steps.
    pub(super) reads_groups: bool,
}

impl Scan<'_> {
    /// `first` is the index of the section's first row.
    pub(super) fn section(&self, first: usize, mut columns: Columns<'_>) -> Scanned {
        let count = columns.flags.len();
        let mut section = Scanned {
            thread: self.thread.id,
            rows: first..first + count,
            census: Census { events: count as u64, ..Census::default() },
            found: Found::default(),
            blocks: Vec::with_capacity(count.div_ceil(BLOCK_SPANS)),
            taken_ps: Vec::new(),
            still_open: Nesting::default(),
        };
        let (mut marks, mut times) = (Marks::default(), [const { 0..0 }; BLOCK_SPANS]);
        // Three short loops over a block keep their values in registers, which one long loop does not.
        for first in section.rows.clone().step_by(BLOCK_SPANS) {
            let mut block = columns.split_off(columns.flags.len().min(BLOCK_SPANS));
            let times = &mut times[..block.flags.len()];
            let mut unusual = self.decode(first, &mut block, times);
            while unusual != 0 {
                let row = unusual.trailing_zeros() as usize;
                block.flags[row] = self.read_marks(first + row, block.names[row], &mut marks, &mut section);
                unusual &= unusual - 1;
            }
            if self.thread.duty != Duty::Stream && !self.thread.holds_activities() {
                section.nest(first, &mut block, times);
            }
            section.blocks.push(times[0].start..times.iter().map(|picos| picos.end).max().unwrap_or(0));
        }
        section
    }

    /// Fills in a block's names and times. Gives a bit for each row that has more to read.
    #[inline(never)]
    fn decode(&self, first: usize, block: &mut Columns<'_>, times: &mut [Range<i64>]) -> u64 {
        let (first, mut unusual) = (first - self.thread.first, 0);
        let rows = block.names.iter_mut().zip(&mut *block.short_durations).zip(&mut *times).enumerate();
        for (row, ((name, short_duration), picos)) in rows {
            let event = self.thread.events.get(first + row);
            *name = self.names.get(event.name_id()).map_or(0, |name| name.index() as u32);
            *short_duration = event.duration_ps().clamp(0, u32::MAX.into()) as u32;
            *picos = picos_of(&event);
            unusual |= u64::from(may_have_arguments(&event) || event.duration_ps() < 0) << row;
        }
        if let Some(is_root) = self.is_root {
            for (row, &name) in block.names.iter().enumerate() {
                unusual |= u64::from(is_root[name as usize]) << row;
            }
        }
        block.flags.fill(self.usual_kind() as u8);
        unusual
    }

    fn usual_kind(&self) -> Kind {
        if self.thread.holds_activities() { Kind::Activity } else { Kind::Nested }
    }

    /// Reads the arguments of the span at an index, and gives its flags.
    #[inline(never)]
    fn read_marks(&self, index: usize, name: u32, marks: &mut Marks, section: &mut Scanned) -> u8 {
        let event = self.thread.events.get(index - self.thread.first);
        marks.read(&event, self.keys);
        section.census.backward += u64::from(event.duration_ps() < 0);
        section.census.asynchronous += u64::from(marks.is_async);
        if event.occurrences().is_some() {
            section.census.aggregated += 1;
            return Kind::Aggregate as u8;
        }
        if self.thread.holds_readings() && reading_of(&event).is_some() {
            return Kind::Reading as u8;
        }
        let kind = if marks.is_async { Kind::Activity } else { self.usual_kind() };
        let may_be_step = self.is_root.map_or(marks.is_step, |is_root| is_root[name as usize]);
        kind as u8 | self.note(SpanId::at(index), &event, kind, marks, may_be_step, &mut section.found)
    }

    /// Notes what a span's marks say, and gives the flags that they call for.
    #[inline(always)]
    fn note(
        &self,
        span: SpanId,
        event: &Event<'_>,
        kind: Kind,
        marks: &Marks,
        may_be_step: bool,
        found: &mut Found,
    ) -> u8 {
        let is_activity = kind == Kind::Activity;
        if may_be_step && self.is_root.is_some() && marks.poll_of.is_some() && !is_activity {
            found.polls.push(span);
        } else if may_be_step {
            found.steps.push(Step::new(span, self.thread.nanos(event.offset_ps()), event, marks));
        }
        if let Some(group) = marks.group
            && self.reads_groups
        {
            found.grouped.push(Grouped { span, group, is_step: marks.is_step, has_step_name: marks.has_step_name });
        }
        for (keys, ends) in [(&marks.produces, &mut found.producers), (&marks.consumes, &mut found.consumers)] {
            for &LinkKey { kind, id } in keys {
                ends.push(LinkEnd { id, kind, span });
            }
        }
        if let Some(lifetime) = marks.lifetime {
            found.lifetimes.push((span, lifetime));
        }
        if let Some(lifetime) = marks.poll_of.or(marks.part_of) {
            found.in_lifetimes.push((span, lifetime));
        }
        if is_activity
            && self.is_root.is_some()
            && marks.lifetime.is_none()
            && let Some(thread) = marks.from_thread.or(self.thread.ender())
            && (may_be_step || !marks.produces.is_empty())
        {
            found.begun.push(Begun { span, thread, has_stayed: marks.from_thread.is_none() });
        }
        if marks.is_trigger && found.polled_trigger.is_none() {
            found.polled_trigger = marks.poll_of;
        }
        // Every poll repeats its lifetime's id, and only a step or an activity can be a request.
        let is_identified =
            |id: &RequestId| marks.poll_of.is_none() && (id.names_a_request || may_be_step || is_activity);
        let id = marks.request_id.filter(is_identified);
        if let Some(id) = id {
            let (picos, RequestId { hash, names_a_request }) = (picos_of(event), id);
            let nanos = self.thread.nanos(picos.start)..self.thread.nanos(picos.end);
            found.identified.push(WithId { nanos, hash, names_a_request, span });
        }

        let is_of_async_span = if is_activity { marks.lifetime.is_some() } else { marks.poll_of.is_some() };
        let is_linked = !marks.produces.is_empty() || !marks.consumes.is_empty();
        let is_tied = id.is_some() || marks.lifetime.or(marks.poll_of).or(marks.part_of).is_some();
        let mut flags = if is_of_async_span { flag::OF_ASYNC_SPAN } else { 0 };
        if may_be_step || is_linked || is_tied {
            flags |= flag::MARKED;
        }
        flags
    }
}
