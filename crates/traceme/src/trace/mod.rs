//! A stopped recording or a snapshot, and the walk that turns its records into events.

mod amendments;
mod event;
pub(crate) mod text_form;
mod window;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use self::amendments::Amendments;
pub use self::event::Event;
use self::event::Marks;
use self::window::Window;
use crate::clock::{Anchor, Scale};
use crate::filter::Filter;
use crate::record::{Head, Kind, Values};
use crate::recorder::chunk::{Position, Written};
use crate::recorder::hub;
use crate::recorder::ledger::Harvest;
use crate::recorder::thread::Thread;
use crate::site::{Site, filter_of};

/// A file counts picoseconds in 63 bits, which is 106 days.
const LONGEST_WINDOW: Duration = Duration::from_secs(100 * 24 * 3600);

/// What a [`Recording`](crate::recording::Recording) caught. Dropping it frees
/// the memory for the next one.
#[derive(Debug)]
pub struct Trace {
    harvest: Harvest,
    filter: Filter,
    clock: &'static str,
    start: Anchor,
    stop: Anchor,
    window: Window,
}

/// What [`Trace::visit`] found along the way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Findings {
    /// Events visited.
    pub events: u64,
    /// Spans that were still open at stop.
    pub clipped_spans: u64,
    /// Times at which the clock had gone back. Such events are kept, in order,
    /// but their times are not to be trusted.
    pub backward_stamps: u64,
    /// Events that a ring has overwritten, or that were too old to show.
    #[doc(hidden)]
    pub overwritten_events: u64,
}

impl Trace {
    pub(crate) fn new(harvest: Harvest, filter: Filter, clock: &'static str, start: Anchor, stop: Anchor) -> Self {
        Self { harvest, filter, clock, start, stop, window: Window::WHOLE }
    }

    /// Narrows it to what ended from `not_before` on. Times then count from the first such event.
    pub(crate) fn of_ring(
        mut self,
        not_before: u64,
        horizons: BTreeMap<u64, u64>,
        overwritten: u64,
        culprit: Position,
    ) -> Self {
        self.window = Window { not_before, shift_nanos: 0, horizons, overwritten, culprit };
        let (scale, first) = (Scale::between(self.start, self.stop), self.window.survey(&self.harvest.chunks));
        let earliest = scale.nanos(self.stop.ticks).saturating_sub(LONGEST_WINDOW.as_nanos() as u64);
        self.window.shift_nanos = scale.nanos(first.unwrap_or(not_before)).max(earliest);
        self
    }

    /// The moment that event times count from.
    pub fn started(&self) -> Instant {
        self.start.instant + Duration::from_nanos(self.window.shift_nanos)
    }

    /// The moment that it ends.
    pub fn stopped(&self) -> Instant {
        self.stop.instant
    }

    /// The clock behind the times: `tsc`, `cntvct` or `os`.
    pub fn clock(&self) -> &'static str {
        self.clock
    }

    /// Events that could not be kept. Kept plus lost equals emitted.
    pub fn lost_events(&self) -> u64 {
        self.harvest.lost.events
    }

    /// The lost events that a larger budget would not have saved: those from a
    /// thread's last destructors, or from an allocator called by the recorder.
    #[doc(hidden)]
    pub fn stray_events(&self) -> u64 {
        self.harvest.stray_events
    }

    /// Arguments and links that were added to a kept span and found no room.
    pub fn lost_arguments(&self) -> u64 {
        self.harvest.lost.amendments
    }

    /// How much of the memory budget was used.
    pub fn recorded_bytes(&self) -> usize {
        self.harvest.bytes
    }

    /// The threads that wrote to it, by number.
    #[doc(hidden)]
    pub fn threads(&self) -> impl DoubleEndedIterator<Item = &Thread> {
        let threads = self.harvest.chunks.iter().map(|written| (written.chunk.thread.number(), &*written.chunk.thread));
        threads.collect::<BTreeMap<_, _>>().into_values()
    }

    /// The size of each thread's records, by its number.
    #[doc(hidden)]
    pub fn bytes_by_thread(&self) -> impl Iterator<Item = (u64, usize)> {
        let mut bytes = BTreeMap::new();
        for written in &self.harvest.chunks {
            *bytes.entry(written.chunk.thread.number()).or_default() += size_of_val(written.words());
        }
        bytes.into_iter()
    }

    /// Calls `each` for every event. One thread's events, other than
    /// activities, come in order of start, with parents before their children.
    pub fn visit(&self, mut each: impl FnMut(&Event<'_>)) -> Findings {
        let mut walk = Walk {
            trace: self,
            scale: Scale::between(self.start, self.stop),
            amendments: Amendments::index(&self.harvest.chunks),
            values: Values::default(),
            findings: Findings {
                backward_stamps: (self.stop.ticks < self.start.ticks).into(),
                overwritten_events: self.window.overwritten,
                ..Findings::default()
            },
        };
        let mut threads = HashMap::new();
        for written in &self.harvest.chunks {
            let previous = threads.entry(written.chunk.thread.number()).or_insert(Previous {
                stamp: self.start.ticks,
                start: 0,
                end: u64::MAX,
            });
            walk.chunk(written, previous, &mut each);
        }
        walk.findings
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        self.harvest.chunks.drain(..).for_each(|written| hub::recycle(written.chunk));
    }
}

struct Walk<'a> {
    trace: &'a Trace,
    scale: Scale,
    amendments: Amendments<'a>,
    values: Values,
    findings: Findings,
}

/// A thread's last event: its raw begin, and the nanoseconds it was given.
struct Previous {
    stamp: u64,
    start: u64,
    end: u64,
}

impl Walk<'_> {
    fn chunk(&mut self, written: &Written, previous: &mut Previous, each: &mut impl FnMut(&Event<'_>)) {
        let (chunk, words, harvest) = (&written.chunk, written.words(), &self.trace.harvest);
        let window = &self.trace.window;
        let horizon = window.horizons.get(&chunk.thread.number()).copied().unwrap_or(0);
        self.amendments.seek(Position(chunk.origin));
        let mut next = 0;
        while next < words.len() {
            let (at, head) = (next, Head(words[next].load(Relaxed)));
            let kind = head.kind();
            next += kind.fixed_words();
            self.values.clear();
            if head.has_body() {
                next += self.values.read_body(&words[next..]);
            }
            let site = Site::of(head, &harvest.sites);
            if kind == Kind::Amendment || !self.trace.filter.admits(filter_of(site, &self.values)) {
                continue;
            }
            let (position, end) = (Position(chunk.origin + at as u64 + 1), words[at + 1].load(Acquire));
            if window.is_too_old(end) {
                self.findings.overwritten_events += 1;
                continue;
            }
            if kind == Kind::TextSpan {
                text_form::expand(&mut self.values);
            }
            let (at_begin, begin, scale) = (self.values.len(), chunk.base + head.offset(), self.scale);
            self.amendments
                .apply(position, &mut self.values, |stamp| scale.nanos(stamp).saturating_sub(scale.nanos(begin)));
            if self.values.len() > at_begin && site.is_some_and(|site| site.has_unique_keys) {
                self.values.drop_replaced_pairs();
            }

            // A thread may still fill in an end, and that end is later than the stop.
            let end = Some(end).filter(|&end| end != 0 && end <= self.trace.stop.ticks);
            let ender = (kind == Kind::Activity && end.is_some()).then(|| words[at + 2].load(Relaxed));
            let thread = ender.and_then(|number| harvest.enders.get(&number)).unwrap_or(&chunk.thread);
            let clipped = end.is_none() && kind != Kind::Instant;
            let end = if kind == Kind::Instant { begin } else { end.unwrap_or(self.trace.stop.ticks) };
            let (from, to) = self.place(begin, end, previous);
            let nanos = (from.saturating_sub(window.shift_nanos), to.saturating_sub(window.shift_nanos));
            let is_partly_overwritten = begin < horizon && kind != Kind::Activity;

            self.findings.events += 1;
            self.findings.clipped_spans += u64::from(clipped);
            let marks = Marks { is_clipped: clipped, is_partly_overwritten, is_trigger: position == window.culprit };
            each(&Event::new(kind, site, &self.values, thread, nanos, marks));
        }
    }

    /// Gives an event times that keep the order in which things really happened.
    #[inline]
    fn place(&mut self, begin: u64, end: u64, previous: &mut Previous) -> (u64, u64) {
        self.findings.backward_stamps += u64::from(begin < previous.stamp) + u64::from(end < begin);
        let mut start = self.scale.nanos(begin).max(previous.start);
        let end = self.scale.nanos(end).max(start);
        // On a coarse clock, an empty span and the next can start together, and
        // readers would take the longer one for the parent.
        if start == previous.end && start == previous.start && end > start {
            start += 1;
        }
        *previous = Previous { stamp: begin, start, end };
        (start, end)
    }
}

#[cfg(all(test, not(tracewright_loom)))]
mod tests {
    use std::time::Duration;

    use crate::clock::SKEW;
    use crate::recording::Recording;
    use crate::trace_me;

    /// One test, since every recording in the process sees these spans.
    #[test]
    fn a_clock_that_jumps_keeps_every_span_in_order_and_in_bounds() {
        // Within a chunk's slack, beyond it, and beyond the range of a head.
        for (jump, comes_back) in [(-1 << 31, true), (-1 << 31, false), (-1 << 38, true), (1 << 41, true)] {
            SKEW.set(1 << 40);
            let recording = Recording::start();
            let outer = trace_me!("outer");
            drop(trace_me!("before"));
            let across = trace_me!("across");
            SKEW.set((1 << 40) + jump);
            drop(across);
            drop(trace_me!("after"));
            if comes_back {
                SKEW.set(1 << 40);
            }
            drop(trace_me!("last"));
            drop(outer);
            let trace = recording.stop();
            let elapsed = trace.started().elapsed();

            let mut seen = Vec::new();
            let findings = trace.visit(|event| seen.push((event.name().to_owned(), event.nanos())));
            let names: Vec<_> = seen.iter().map(|(name, _)| name.as_str()).collect();
            assert_eq!(names, ["outer", "before", "across", "after", "last"], "jump {jump}");
            assert!(seen.is_sorted_by_key(|(_, nanos)| nanos.start), "jump {jump}: {seen:?}");
            for (_, nanos) in &seen {
                assert!(
                    nanos.start <= nanos.end && Duration::from_nanos(nanos.end) <= elapsed,
                    "jump {jump}: {seen:?}"
                );
            }
            assert!(findings.backward_stamps > 0, "jump {jump}");
            assert_eq!(trace.lost_events(), 0);
        }
    }
}
