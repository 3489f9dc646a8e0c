//! One thread's spans, as the stretches between one begin or end and the next.
//!
//! Another profiler's span on the same thread nests with these, so it begins and ends with the same span open.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use tracewright_xplane::Space;
use tracewright_xplane::internal::{COUNTERS_LINE, HOST_PLANE, line_id};

/// What a call from one language to another may add around the span that it leads to.
pub(super) const ROOM_OF_A_CALL_NS: u64 = 200_000;

/// A stretch in which no span begins or ends.
#[derive(Clone, Debug)]
pub(super) struct Gap<'a> {
    pub(super) nanos: Range<i64>,
    /// The innermost span that is open, by its place and its name.
    pub(super) inside: Option<(usize, &'a str)>,
    /// The name of the span that has just ended, if the gap does not start with a begin.
    pub(super) after: Option<&'a str>,
}

#[derive(Debug, Default)]
pub(super) struct Timeline<'a> {
    /// In order of start, parents first. Instants are left out.
    spans: Vec<(Range<i64>, &'a str)>,
    /// In order, from the beginning of time to its end.
    pub(super) gaps: Vec<Gap<'a>>,
}

impl<'a> Timeline<'a> {
    /// The host's threads in some profiles, by the ids of their lines. Each profile comes with what to add to its times.
    pub(super) fn by_line(spaces: impl IntoIterator<Item = (&'a Space, i64)>) -> BTreeMap<i64, Self> {
        let mut all = BTreeMap::<i64, Self>::new();
        for (space, shift_ns) in spaces {
            let lines =
                space.planes().iter().filter(|plane| plane.name() == HOST_PLANE).flat_map(|plane| plane.lines());
            let mut id = 0;
            for line in lines.filter(|line| !line.holds_activities() && line.name() != COUNTERS_LINE) {
                if !line.is_sibling() {
                    id = line_id(&line);
                }
                let nanos = |picos: i64| shift_ns.saturating_add(line.timestamp_ns()).saturating_add(picos / 1000);
                let spans = line.events().filter(|event| event.duration_ps() > 0).map(|event| {
                    (
                        nanos(event.offset_ps())..nanos(event.offset_ps().saturating_add(event.duration_ps())),
                        event.name(),
                    )
                });
                all.entry(id).or_default().spans.extend(spans);
            }
        }
        all.retain(|_, timeline| !timeline.spans.is_empty());
        all.values_mut().for_each(Self::find_gaps);
        all
    }

    fn find_gaps(&mut self) {
        self.spans.sort_by_key(|(nanos, _)| (nanos.start, Reverse(nanos.end)));
        let (mut open, mut from, mut after) = (Vec::<usize>::new(), i64::MIN, None);
        let starts = self.spans.iter().map(|(nanos, _)| nanos.start).chain([i64::MAX]);
        for (place, start) in starts.enumerate() {
            loop {
                let inside = open.last().map(|&place| (place, self.spans[place].1));
                let end = inside.map(|(place, _)| self.spans[place].0.end).filter(|&end| end <= start);
                let until = end.unwrap_or(start).max(from);
                self.gaps.push(Gap { nanos: from..until, inside, after });
                (from, after) = (until, inside.filter(|_| end.is_some()).map(|(_, name)| name));
                if end.is_none() {
                    break;
                }
                open.pop();
            }
            open.push(place);
        }
    }

    /// From its first begin to its last end.
    pub(super) fn extent(&self) -> Range<i64> {
        self.gaps[0].nanos.end..self.gaps[self.gaps.len() - 1].nanos.start
    }

    /// The outermost among the spans that lie within a stretch. A span around all of it does not hide the others.
    pub(super) fn outermost_within(&self, stretch: &Range<i64>) -> Vec<Range<i64>> {
        let mut found = Vec::<Range<i64>>::new();
        for (span, _) in self.spans.iter().filter(|(span, _)| stretch.start <= span.start && span.end <= stretch.end) {
            if found.last().is_none_or(|last| last.end <= span.start) {
                found.push(span.clone());
            }
        }
        found
    }

    /// How much room a span of another profiler's would have here, from the nearest begin or end before it to the
    /// nearest after it. `None` if it would not nest.
    pub(super) fn room_around(&self, span: &Range<i64>, shift: i64) -> Option<u64> {
        let [(start, first), (end, last)] = [span.start, span.end].map(|moment| self.gap_at(moment, shift));
        let room = start.abs_diff(first.nanos.start).saturating_add(last.nanos.end.abs_diff(end));
        (first.inside.map(|(place, _)| place) == last.inside.map(|(place, _)| place)).then_some(room)
    }

    /// Whether such a span would nest, with some of these spans inside it.
    pub(super) fn has_spans_inside(&self, span: &Range<i64>, shift: i64) -> bool {
        self.room_around(span, shift).is_some()
            && self.gap_at(span.start, shift).1.nanos != self.gap_at(span.end, shift).1.nanos
    }

    pub(super) fn has_spans_around_or_inside(&self, span: &Range<i64>, shift: i64) -> bool {
        self.gap_at(span.start, shift).1.inside.is_some() || self.has_spans_inside(span, shift)
    }

    /// The shifted moment, and the gap that has it.
    fn gap_at(&self, moment: i64, shift: i64) -> (i64, &Gap<'a>) {
        let moment = moment.saturating_add(shift);
        (moment, &self.gaps[self.gaps.partition_point(|gap| gap.nanos.end <= moment).min(self.gaps.len() - 1)])
    }
}
