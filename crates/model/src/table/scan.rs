//! The one pass that decodes a section's events and fills in their rows.

use std::ops::Range;

use tracewright_xplane::Event;
use tracewright_xplane::internal::{ById, LinkKey, MarkKeys, Marks, RequestId, has_arguments};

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
    pub(crate) grouped: Vec<Grouped>,
    pub(crate) producers: Vec<LinkEnd>,
    pub(crate) consumers: Vec<LinkEnd>,
    /// Each lifetime, with its id.
    pub(crate) lifetimes: Vec<(SpanId, u64)>,
    /// Each poll, and each span that was made in a lifetime, with that lifetime's id.
    pub(crate) in_lifetimes: Vec<(SpanId, u64)>,
    pub(crate) identified: Vec<(SpanId, RequestId)>,
    /// The id of the lifetime whose poll is the snapshot's trigger.
    pub(crate) polled_trigger: Option<u64>,
}

/// A span that TensorFlow has put in a step's group.
pub(crate) struct Grouped {
    pub(crate) span: SpanId,
    pub(crate) group: u64,
    pub(crate) is_step: bool,
    pub(crate) has_step_name: bool,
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

pub(super) struct Section {
    pub(super) thread: ThreadId,
    pub(super) rows: Range<usize>,
    pub(super) census: Census,
    pub(super) found: Found,
    pub(super) blocks: Vec<Range<i64>>,
    pub(super) taken_ps: Vec<(SpanId, u64)>,
    pub(super) still_open: Nesting,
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
    pub(super) fn section(&self, first: usize, columns: Columns<'_>) -> Section {
        let (thread, count) = (self.thread, columns.flags.len());
        let (holds_activities, holds_readings) = (thread.holds_activities(), thread.holds_readings());
        let (mut census, mut found) = (Census { events: count as u64, ..Census::default() }, Found::default());
        let (mut nesting, mut blocks, mut taken_ps) = (Nesting::default(), Vec::<Range<i64>>::new(), Vec::new());
        let (mut own_marks, no_marks) = (Marks::default(), Marks::default());
        for row in 0..count {
            let (id, event) = (SpanId::at(first + row), thread.events.get(first + row - thread.first));
            let name = self.names.get(event.name_id()).map_or(0, |name| name.index());
            let (picos, duration_ps) = (picos_of(&event), event.duration_ps().max(0) as u64);
            let mut marks = &no_marks;
            if has_arguments(&event) {
                own_marks.read(&event, self.keys);
                marks = &own_marks;
            }
            let kind = if event.occurrences().is_some() {
                Kind::Aggregate
            } else if holds_readings && reading_of(&event).is_some() {
                Kind::Reading
            } else if holds_activities || marks.is_async {
                Kind::Activity
            } else {
                Kind::Nested
            };
            census.asynchronous += u64::from(marks.is_async);
            census.aggregated += u64::from(kind == Kind::Aggregate);
            census.backward += u64::from(event.duration_ps() < 0);

            let mut flags = kind as u8;
            if kind == Kind::Nested && thread.duty != Duty::Stream {
                let placement = nesting.place(&picos);
                nesting.enter(id, picos.end);
                if placement.overlaps {
                    flags |= flag::OVERLAPS;
                    census.overlapping += 1;
                }
                if let Some(parent) = placement.parent {
                    columns.parent_distances[row] = (id.index() - parent.index()) as u32;
                    if placement.taken_ps != picos.end.abs_diff(picos.start) {
                        flags |= flag::SHARES_TIME;
                        taken_ps.push((id, placement.taken_ps));
                    }
                }
            }
            let may_be_step = self.is_root.map_or(marks.is_step, |is_root| is_root[name]);
            if (may_be_step || has_arguments(&event)) && matches!(kind, Kind::Nested | Kind::Activity) {
                flags |= self.note(id, &event, kind, marks, may_be_step, &mut found);
            }

            columns.names[row] = name as u32;
            columns.short_durations[row] = duration_ps.try_into().unwrap_or(u32::MAX);
            columns.flags[row] = flags;
            match blocks.last_mut() {
                Some(block) if row % BLOCK_SPANS != 0 => block.end = block.end.max(picos.end),
                _ => blocks.push(picos),
            }
        }
        Section { thread: thread.id, rows: first..first + count, census, found, blocks, taken_ps, still_open: nesting }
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
        if may_be_step {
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
        if marks.is_trigger && found.polled_trigger.is_none() {
            found.polled_trigger = marks.poll_of;
        }
        // Every poll repeats its lifetime's id, and only a step or an activity can be a request.
        let is_identified =
            |id: &RequestId| marks.poll_of.is_none() && (id.names_a_request || may_be_step || is_activity);
        let id = marks.request_id.filter(is_identified);
        if let Some(id) = id {
            found.identified.push((span, id));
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
