use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use tracewright_xplane::internal::{COUNTERS_LINE, THREAD_VITALS_PLANE, holds_vitals, line_id, vitals_lines};
use tracewright_xplane::{Event, Line, Plane, Space, Value};

use super::marks::{self, Keys};

/// A thread or a device's stream: a line with its siblings.
pub(crate) struct Thread<'a> {
    /// Its place among the profile's threads, and its plane's among the planes.
    pub(crate) index: usize,
    pub(crate) plane_index: usize,
    pub(crate) plane: &'a Plane,
    pub(super) keys: Rc<Keys>,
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

    /// The value of a [`Kind::Sample`].
    pub(crate) fn sample(&self) -> Option<Value<'a>> {
        self.event.arguments().map(|(_, value)| value).find(|value| marks::number(value).is_some())
    }
}

impl<'a> Thread<'a> {
    pub(crate) fn all(space: &'a Space) -> Vec<Self> {
        let mut threads = Vec::new();
        for (plane_index, plane) in
            space.planes().iter().enumerate().filter(|(_, plane)| plane.name() != THREAD_VITALS_PLANE)
        {
            let (lines, keys) =
                (plane.lines().chain(vitals_lines(plane)).collect::<Vec<_>>(), Rc::new(Keys::of(plane)));
            for lines in lines.chunk_by(|line, next| next.is_sibling() && next.timestamp_ns() == line.timestamp_ns()) {
                threads.push(Self {
                    index: threads.len(),
                    plane_index,
                    plane,
                    keys: Rc::clone(&keys),
                    lines: lines.to_vec(),
                });
            }
        }
        threads
    }

    pub(crate) fn name(&self) -> &'a str {
        self.lines[0].display_name()
    }

    pub(crate) fn is_host(&self) -> bool {
        self.plane.name().starts_with("/host:")
    }

    pub(crate) fn holds_activities(&self) -> bool {
        self.lines[0].holds_activities()
    }

    /// Whether it is one of the program's own threads, and not a line of activities, counters or samples.
    pub(crate) fn holds_spans(&self) -> bool {
        !self.holds_activities() && self.lines[0].name() != COUNTERS_LINE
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
        let (holds_activities, has_counters) = (self.holds_activities(), self.lines[0].name() == COUNTERS_LINE);
        let mut index = 0_u32;
        // `enumerate` is not reliably inlined here, and each event would then be passed through memory.
        for event in events {
            let (start, duration) = (event.offset_ps(), event.duration_ps().max(0));
            let (end, duration_ps) = (start.saturating_add(duration), duration as u64);
            let mut span = Span { event, kind: Kind::Nested, index, start, end, duration_ps };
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
