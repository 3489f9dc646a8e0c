//! Laying a profile's events out on tracks where they nest exactly.

use std::io::{self, Write};
use std::iter::Peekable;
use std::time::UNIX_EPOCH;
use std::vec;

use foldhash::HashMap;
use tracewright_model::internal::{Kind, Link, Model, Span, SpanId, SpanTable, Thread};
use tracewright_xplane::Space;
use tracewright_xplane::internal::Lanes;

use super::tracks::{Format, Slice, Track, TrackKind};
use crate::Health;

const FLUSH_BYTES: usize = 1 << 16;
/// Perfetto's trace processor takes a slice that has this many around it out of its place, in both formats.
const PERFETTOS_DEPTH: usize = 512;

pub(super) fn write<'a>(
    models: &'a [Model<'a>],
    format: impl Format<'a>,
    out: &mut dyn Write,
) -> io::Result<Vec<String>> {
    let hosts = &Vec::from_iter(models.iter().map(|model| model.space));
    let mut layout =
        Layout { format, out, written: Ok(()), next_id: 1, shift_ns: 0, counters: HashMap::default(), too_deep: 0 };
    let (mut notes, mut first_flow) = (Vec::new(), 1);
    for ((prefix, model), shift_ns) in super::host_prefixes(hosts).zip(models).zip(shifts(models)) {
        notes.extend(super::notes(&prefix, &Health::of(model)));
        let mut flows = Flows::new(model.links(), first_flow);
        first_flow += model.links().len() as u64;
        layout.shift_ns = shift_ns;
        for threads in model.table.threads.chunk_by(|a, b| a.plane_index == b.plane_index) {
            let group = layout.new_id();
            layout.format.group(group, &format!("{prefix}{}", threads[0].plane.name()), threads[0].is_host());
            layout.counters.clear();
            for thread in threads {
                layout.add_thread(group, thread, model, &mut flows);
            }
        }
    }
    if let count @ 1.. = layout.too_deep {
        notes.push(format!(
            "Spans more than {PERFETTOS_DEPTH} deep, which are in the file and which Perfetto will not show in their place: {count}."
        ));
    }
    layout.format.finish(&mut notes);
    layout.flush();
    layout.written?;
    layout.out.flush()?;
    Ok(notes)
}

/// What to add to each host's times. Hosts are aligned by their wall clocks. One
/// host keeps its file's times, unless they are negative or too large for a double.
fn shifts(models: &[Model<'_>]) -> Vec<i128> {
    let started = |space: &Space| Some(space.started()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() as i128);
    let first_started = models.iter().filter_map(|model| started(model.space)).min().unwrap_or(0);
    let (mut shifts, mut earliest_of_all) = (Vec::new(), i128::MAX);
    for model in models {
        let earliest = model.table.earliest_ns().map_or(0, i128::from);
        let origin = if model.table.counts_from_1970() { 0 } else { started(model.space).unwrap_or(first_started) };
        shifts.push(origin - first_started);
        earliest_of_all = earliest_of_all.min(earliest + origin - first_started);
    }
    let correction =
        if (0..SpanTable::SINCE_1970_FROM_NS.into()).contains(&earliest_of_all) { 0 } else { earliest_of_all };
    shifts.into_iter().map(|shift| shift - correction).collect()
}

/// A host's links, each with an id of its own, since a flow with several consumers would be drawn as a chain.
struct Flows {
    /// Each link's producer and id, in order, for the spans that are still to come.
    leaving: Peekable<vec::IntoIter<(SpanId, u64)>>,
    /// Each link with its id, in the order of consumers, for the spans that are still to come.
    reaching: Peekable<vec::IntoIter<(Link, u64)>>,
}

impl Flows {
    fn new(links: &[Link], first_id: u64) -> Self {
        let mut by_producer = links.to_vec();
        by_producer.sort();
        let mut reaching: Vec<_> = by_producer.into_iter().zip(first_id..).collect();
        let leaving: Vec<_> = reaching.iter().map(|&(link, id)| (link.from, id)).collect();
        reaching.sort_by_key(|(link, _)| link.to);
        Self { leaving: leaving.into_iter().peekable(), reaching: reaching.into_iter().peekable() }
    }
}

/// The tracks for one kind of event on one thread.
struct TrackSet {
    name: String,
    first_kind: TrackKind<'static>,
    lanes: Lanes,
    /// Each lane's track, and the ends of its open slices in picoseconds.
    tracks: Vec<(Track, Vec<i64>)>,
}

impl TrackSet {
    fn new(name: String, first_kind: TrackKind<'static>, nests: bool) -> Self {
        Self { name, first_kind, lanes: Lanes::new(nests), tracks: Vec::new() }
    }
}

struct Layout<'a, 'o, F> {
    format: F,
    out: &'o mut dyn Write,
    /// The first failure. Nothing is written after it.
    written: io::Result<()>,
    next_id: u64,
    shift_ns: i128,
    /// The tracks of the current plane's counters, by name.
    counters: HashMap<&'a str, Track>,
    too_deep: u64,
}

impl<'a, F: Format<'a>> Layout<'a, '_, F> {
    fn add_thread(&mut self, group: u64, thread: &'a Thread<'a>, model: &'a Model<'a>, flows: &mut Flows) {
        let (name, own_kind) = (thread.name(), if thread.is_host() { TrackKind::Thread } else { TrackKind::Plain });
        let activities = if thread.holds_activities() { name.into() } else { format!("{name} (async)") };
        let mut shelves = [
            TrackSet::new(name.into(), own_kind, true),
            // On a line of activities, one lies inside another only in a request's row.
            TrackSet::new(activities, TrackKind::Activities, thread.holds_activities()),
            TrackSet::new(format!("{name} (sums)"), TrackKind::Plain, false),
        ];
        let (mut flows_out, mut flows_in, mut sums_end) = (Vec::new(), Vec::new(), 0_i64);
        for span in model.table.spans_of(thread) {
            if self.format.buffer().len() >= FLUSH_BYTES {
                self.flush();
            }
            if self.written.is_err() {
                return;
            }
            let (shelf, picos) = match span.kind() {
                Kind::Nested => (&mut shelves[0], span.picos()),
                Kind::Activity => (&mut shelves[1], span.picos()),
                // Sums have no start, so they lie end to end.
                Kind::Aggregate => {
                    let start = sums_end;
                    sums_end = start.saturating_add_unsigned(span.duration_ps());
                    (&mut shelves[2], start..sums_end)
                }
                Kind::Reading => {
                    self.add_reading(group, span);
                    continue;
                }
            };
            flows_out.clear();
            flows_in.clear();
            while let Some((_, id)) = flows.leaving.next_if(|&(from, _)| from == span.id) {
                flows_out.push(id);
            }
            while let Some((link, id)) = flows.reaching.next_if(|(link, _)| link.to == span.id) {
                flows_in.push((id, self.shifted(model.table.span(link.from).nanos().start)));
            }
            let track = self.place(group, thread, shelf, picos.start, picos.end);
            // Rounding both ends down keeps a child inside its parent.
            let [start_ns, end_ns] = [picos.start, picos.end].map(|picos| self.shifted(thread.nanos(picos)));
            let end_ns = if picos.is_empty() { None } else { Some(end_ns) };
            let slice = Slice { event: &span.event(), start_ns, end_ns, flows_out: &flows_out, flows_in: &flows_in };
            self.format.begin(track, &slice);
        }
        for (track, open) in shelves.iter_mut().flat_map(|shelf| &mut shelf.tracks) {
            self.close(thread, *track, open, i64::MAX);
        }
    }

    /// Finds a slice its track, and ends the slices there that are over.
    #[inline]
    fn place(&mut self, group: u64, thread: &Thread<'_>, shelf: &mut TrackSet, start: i64, end: i64) -> Track {
        let lane = shelf.lanes.place(start.abs_diff(i64::MIN), end.abs_diff(i64::MIN));
        if lane == shelf.tracks.len() {
            let track = Track { group, id: self.new_id() };
            match shelf.tracks.first() {
                None => self.format.track(track, &shelf.name, shelf.first_kind),
                Some((first, _)) => {
                    let is_own = shelf.first_kind != TrackKind::Activities;
                    let kind = if is_own { TrackKind::SiblingOf(first.id) } else { TrackKind::Activities };
                    self.format.track(track, &format!("{} ({})", shelf.name, lane + 1), kind);
                }
            }
            shelf.tracks.push((track, Vec::new()));
        }
        let (track, open) = &mut shelf.tracks[lane];
        self.close(thread, *track, open, start);
        self.too_deep += u64::from(open.len() >= PERFETTOS_DEPTH);
        if end > start {
            open.push(end);
        }
        *track
    }

    #[inline]
    fn close(&mut self, thread: &Thread<'_>, track: Track, open: &mut Vec<i64>, until: i64) {
        while let Some(end) = open.pop_if(|end| *end <= until) {
            self.format.end(track, self.shifted(thread.nanos(end)));
        }
    }

    fn add_reading(&mut self, group: u64, span: Span<'a>) {
        let (name, Some((units, value))) = (span.name(), span.reading()) else { return };
        let track = self.counters.get(name).copied().unwrap_or_else(|| {
            let track = Track { group, id: self.new_id() };
            self.format.track(track, name, TrackKind::Counter(units));
            self.counters.insert(name, track);
            track
        });
        self.format.sample(track, name, self.shifted(span.nanos().start), units, &value);
    }

    #[inline]
    fn shifted(&self, nanos: i64) -> u64 {
        (i128::from(nanos) + self.shift_ns).clamp(0, i64::MAX.into()) as u64
    }

    fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }

    fn flush(&mut self) {
        if self.written.is_ok() {
            self.written = self.out.write_all(self.format.buffer());
        }
        self.format.buffer().clear();
    }
}
