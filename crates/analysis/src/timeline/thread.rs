use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use tracewright_xplane::internal::{COUNTERS_LINE, THREAD_VITALS_PLANE, holds_vitals, line_id, vitals_lines};
use tracewright_xplane::{Event, Line, Plane, Space, Value};

use super::Duty;
use super::marks::{self, Keys};
use crate::names::{shared_step_name, split_step_name};

/// A thread or a device's stream: a line with its siblings.
pub(crate) struct Thread<'a> {
    /// Its place among the profile's threads, and its plane's among the planes.
    pub(crate) index: usize,
    pub(crate) plane_index: usize,
    pub(crate) plane: &'a Plane,
    pub(crate) duty: Duty,
    pub(super) keys: Arc<Keys>,
    name: Cow<'a, str>,
    lines: Vec<Line<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Nested,
    /// Goes on beside the thread's work, and is no one's parent or child.
    Activity,
    /// Sums up several calls, and has no start.
    Aggregate,
    /// One value of a counter.
    Sample,
}

/// An event, as a walk of its thread meets it.
pub(crate) struct Span<'a> {
    pub(crate) event: Event<'a>,
    pub(crate) kind: Kind,
    /// Whether it can have no children, even if its time contains another's.
    pub(crate) is_leaf: bool,
    /// Its place in the walk.
    pub(crate) index: u32,
    /// Picoseconds on its thread's own axis.
    pub(crate) start: i64,
    pub(crate) end: i64,
    pub(crate) duration_ps: u64,
}

impl<'a> Span<'a> {
    pub(crate) fn calls(&self) -> u64 {
        self.event.occurrences().map_or(1, |count| count.max(0) as u64)
    }

    /// The units and the value of a [`Kind::Sample`].
    pub(crate) fn sample(&self) -> Option<(&'a str, Value<'a>)> {
        self.event.arguments().find(|(_, value)| marks::number(value).is_some())
    }
}

impl<'a> Thread<'a> {
    pub(crate) fn all(space: &'a Space) -> Vec<Self> {
        let mut threads = Vec::new();
        for (plane_index, plane) in
            space.planes().iter().enumerate().filter(|(_, plane)| plane.name() != THREAD_VITALS_PLANE)
        {
            let (lines, keys) =
                (plane.lines().chain(vitals_lines(plane)).collect::<Vec<_>>(), Arc::new(Keys::of(plane)));
            let duty_of = Duty::in_plane(plane);
            for lines in lines.chunk_by(|line, next| next.is_sibling() && next.timestamp_ns() == line.timestamp_ns()) {
                let name = Some(lines[0].display_name()).filter(|name| !name.is_empty());
                threads.push(Self {
                    index: threads.len(),
                    plane_index,
                    plane,
                    duty: duty_of(&lines[0]),
                    keys: Arc::clone(&keys),
                    name: name.map_or_else(|| line_id(&lines[0]).to_string().into(), Cow::Borrowed),
                    lines: lines.to_vec(),
                });
            }
        }
        threads
    }

    /// A line without a name goes by its id.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// What one of its steps is called without its number, which some producers put in the name.
    pub(crate) fn step_name(&self, event: &Event<'a>) -> &'a str {
        match event.name() {
            name if self.lines[0].name() == "Steps" && !self.is_host() => split_step_name(name).0,
            name => shared_step_name(name).unwrap_or(name),
        }
    }

    pub(crate) fn is_host(&self) -> bool {
        self.plane.name().starts_with("/host:")
    }

    pub(crate) fn holds_activities(&self) -> bool {
        self.lines[0].holds_activities()
    }

    /// Whether it is one of the program's own threads, and not a line of activities, counters or samples.
    pub(crate) fn holds_spans(&self) -> bool {
        !self.holds_activities() && !self.holds_samples()
    }

    pub(crate) fn holds_samples(&self) -> bool {
        self.lines[0].name() == COUNTERS_LINE
    }

    pub(crate) fn holds_vitals(&self) -> bool {
        holds_vitals(&self.lines[0])
    }

    /// The system's id of the thread, in our profiles from Linux.
    pub(crate) fn os_id(&self) -> i64 {
        line_id(&self.lines[0])
    }

    /// A time of this thread on the axis that all threads share. Picoseconds
    /// would overflow there, since some producers count from 1970.
    #[inline]
    pub(crate) fn nanos(&self, picos: i64) -> i64 {
        self.lines[0].timestamp_ns().saturating_add(picos.div_euclid(1000))
    }

    /// Visits the events in order of start, parents first.
    #[inline(always)]
    pub(crate) fn walk(&self, mut each: impl FnMut(&Span<'a>)) {
        if let [only] = &*self.lines {
            self.walk_over(only.events_by_start(), &mut each);
        } else {
            self.walk_over(self.merged(), &mut each);
        }
    }

    #[inline(always)]
    fn walk_over(&self, events: impl Iterator<Item = Event<'a>>, each: &mut impl FnMut(&Span<'a>)) {
        let (holds_activities, has_counters) = (self.holds_activities(), self.holds_samples());
        let (mut index, is_leaf) = (0_u32, self.duty == Duty::Stream);
        // `enumerate` is not reliably inlined here, and each event would then be passed through memory.
        for event in events {
            let (start, duration) = (event.offset_ps(), event.duration_ps().max(0));
            let (end, duration_ps) = (start.saturating_add(duration), duration as u64);
            let mut span = Span { event, kind: Kind::Nested, is_leaf, index, start, end, duration_ps };
            if event.occurrences().is_some() {
                span.kind = Kind::Aggregate;
            } else if has_counters && span.sample().is_some() {
                span.kind = Kind::Sample;
            } else if holds_activities || (self.keys.has_async && self.keys.is_async(&event)) {
                span.kind = Kind::Activity;
            }
            each(&span);
            index = index.wrapping_add(1);
        }
    }

    fn merged(&self) -> impl Iterator<Item = Event<'a>> {
        let mut lines: Vec<_> = self.lines.iter().map(|line| line.events_by_start().peekable()).collect();
        let key = |line: usize, event: &Event<'_>| Reverse((event.offset_ps(), Reverse(event.duration_ps()), line));
        let heads = lines.iter_mut().enumerate().filter_map(|(line, events)| Some(key(line, events.peek()?)));
        let mut heads: BinaryHeap<_> = heads.collect();
        std::iter::from_fn(move || {
            let Reverse((.., line)) = heads.pop()?;
            let event = lines[line].next();
            heads.extend(lines[line].peek().map(|next| key(line, next)));
            event
        })
    }
}
