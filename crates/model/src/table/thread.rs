use std::borrow::Cow;
use std::ops::Range;

use tracewright_process::internal::parallel;
use tracewright_xplane::internal::{
    COUNTERS_LINE, SortedEvents, THREAD_VITALS_PLANE, holds_vitals, line_id, process_of, thread_of_activities,
    vitals_lines,
};
use tracewright_xplane::{Line, Plane, Space};

use super::Duty;
use crate::ids::ThreadId;

/// A thread or a device's stream: a line with its siblings.
pub struct Thread<'a> {
    /// The thread's place among the profile's threads.
    pub id: ThreadId,
    /// The thread's plane's place among the planes.
    pub plane_index: usize,
    /// The plane of its host or device.
    pub plane: &'a Plane,
    /// Whether its events are a device's work.
    pub duty: Duty,
    pub(super) events: SortedEvents<'a>,
    /// The index of its first span in the table.
    pub(super) first: usize,
    /// From the first start to the latest end, in picoseconds, for each block of its spans.
    pub(super) blocks: Vec<Range<i64>>,
    line: Line<'a>,
    name: Cow<'a, str>,
    origin_ns: i64,
    holds_readings: bool,
}

impl<'a> Thread<'a> {
    /// The profile has about so many `events`.
    pub(super) fn all(space: &'a Space, events: usize) -> Vec<Self> {
        let mut found = Vec::new();
        for (plane_index, plane) in space.planes().iter().enumerate() {
            if plane.name() == THREAD_VITALS_PLANE {
                continue;
            }
            let (lines, duty_of) = (Vec::from_iter(plane.lines().chain(vitals_lines(plane))), Duty::in_plane(plane));
            for lines in lines.chunk_by(|line, next| next.is_sibling() && next.timestamp_ns() == line.timestamp_ns()) {
                found.push((plane_index, duty_of(&lines[0]), lines.to_vec()));
            }
        }
        let mut threads =
            parallel::map(events, found.into_iter().enumerate(), |(index, (plane_index, duty, lines))| {
                let line = lines[0];
                Self {
                    id: ThreadId::at(index),
                    plane_index,
                    plane: &space.planes()[plane_index],
                    duty,
                    events: SortedEvents::of(line, &lines[1..]),
                    first: 0,
                    blocks: Vec::new(),
                    line,
                    name: match line.display_name() {
                        "" => line_id(&line).to_string().into(),
                        name => name.into(),
                    },
                    origin_ns: line.timestamp_ns(),
                    holds_readings: line.name() == COUNTERS_LINE,
                }
            });
        let mut first = 0;
        for thread in &mut threads {
            thread.first = first;
            first += thread.events.len();
        }
        threads
    }

    /// A line without a name goes by its id.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is in a host's plane.
    pub fn is_host(&self) -> bool {
        self.plane.name().starts_with("/host:")
    }

    /// Whether it is a line of activities.
    pub fn holds_activities(&self) -> bool {
        self.line.holds_activities()
    }

    /// Whether it is one of the program's own threads, and not a line of activities, counters or vitals.
    pub fn holds_spans(&self) -> bool {
        !self.holds_activities() && !self.holds_readings()
    }

    /// Whether it is a line of counters or of vitals.
    pub fn holds_readings(&self) -> bool {
        self.holds_readings
    }

    /// Whether it is a line of vitals, which are no events of the program's.
    pub fn holds_vitals(&self) -> bool {
        holds_vitals(&self.line)
    }

    /// Whether it is the line on which TensorFlow marks a device's steps, with their numbers for names.
    pub(super) fn holds_device_steps(&self) -> bool {
        self.line.name() == "Steps" && !self.is_host()
    }

    /// The system's id of the thread, in our profiles from Linux.
    pub fn os_id(&self) -> i64 {
        line_id(&self.line)
    }

    /// In a joined profile, the place of its process among the others. In any other it is 0.
    #[inline]
    pub fn process(&self) -> u32 {
        process_of(&self.line)
    }

    /// For a line of activities, the system's id of the thread that ended them.
    pub(super) fn ender(&self) -> Option<i64> {
        thread_of_activities(&self.line)
    }

    /// A time of this thread on the axis that all threads share. Picoseconds would overflow there, since some
    /// producers count from 1970.
    #[inline(always)]
    pub fn nanos(&self, picos: i64) -> i64 {
        self.origin_ns.saturating_add(picos.div_euclid(1000))
    }

    /// The indices of its spans in the table.
    pub fn indices(&self) -> Range<usize> {
        self.first..self.first + self.events.len()
    }
}
