//! Laying a profile's events out on tracks where they nest exactly.

use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use foldhash::HashMap;
use tracewright_xplane::Space;
use tracewright_xplane::internal::Lanes;

use super::tracks::{Format, Slice, Track, TrackKind};
use crate::timeline::{Kind, Link, Span, Survey, Thread};

const FLUSH_BYTES: usize = 1 << 16;
/// Perfetto's trace processor takes a slice that has this many around it out of its place, in both formats.
const PERFETTOS_DEPTH: usize = 512;
/// A profile that starts later than this, about 12 days, counts from 1970 and not from its own start.
const ABSOLUTE_FROM_NS: i128 = 1_000_000_000_000_000;

pub(super) fn write<'a>(hosts: &[&'a Space], format: impl Format<'a>, out: &mut dyn Write) -> io::Result<Vec<String>> {
    let surveys: Vec<_> = hosts.iter().map(|space| Survey::of(space, None)).collect();
    let mut layout =
        Layout { format, out, written: Ok(()), next_id: 1, shift_ns: 0, counters: HashMap::default(), too_deep: 0 };
    let (mut notes, mut first_flow) = (Vec::new(), 1);
    for ((prefix, survey), shift_ns) in super::host_prefixes(hosts).zip(&surveys).zip(shifts(hosts, &surveys)) {
        notes.extend(super::notes(&prefix, &survey.health));
        let flows = Flows::new(&survey.links, first_flow);
        first_flow += survey.links.len() as u64;
        layout.shift_ns = shift_ns;
        for threads in survey.threads.chunk_by(|a, b| a.plane_index == b.plane_index) {
            let group = layout.new_id();
            layout.format.group(group, &format!("{prefix}{}", threads[0].plane.name()), threads[0].is_host());
            layout.counters.clear();
            threads.iter().for_each(|thread| layout.add_thread(group, thread, survey, &flows));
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
fn shifts(hosts: &[&Space], surveys: &[Survey<'_>]) -> Vec<i128> {
    let started = |space: &Space| Some(space.started()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() as i128);
    let first_started = hosts.iter().filter_map(|space| started(space)).min().unwrap_or(0);
    let (mut shifts, mut earliest_of_all) = (Vec::new(), i128::MAX);
    for (space, survey) in hosts.iter().zip(surveys) {
        let earliest = survey.earliest_ns.map_or(0, i128::from);
        let origin = if earliest < ABSOLUTE_FROM_NS { started(space).unwrap_or(first_started) } else { 0 };
        shifts.push(origin - first_started);
        earliest_of_all = earliest_of_all.min(earliest + origin - first_started);
    }
    let correction = if (0..ABSOLUTE_FROM_NS).contains(&earliest_of_all) { 0 } else { earliest_of_all };
    shifts.into_iter().map(|shift| shift - correction).collect()
}

/// A host's links, each with an id of its own, since a flow with several consumers would be drawn as a chain.
struct Flows<'a> {
    links: &'a [Link],
    /// Places in `links`.
    by_consumer: Vec<u32>,
    first_id: u64,
}

impl<'a> Flows<'a> {
    fn new(links: &'a [Link], first_id: u64) -> Self {
        let mut by_consumer: Vec<_> = (0..links.len() as u32).collect();
        by_consumer.sort_by_key(|&place| links[place as usize].consumer);
        Self { links, by_consumer, first_id }
    }

    fn leaving(&self, anchor: u32) -> impl Iterator<Item = u64> {
        Link::leaving(self.links, anchor).map(|(place, _)| self.first_id + place as u64)
    }

    fn reaching(&self, anchor: u32) -> impl Iterator<Item = (u64, &Link)> {
        let first = self.by_consumer.partition_point(|&place| self.links[place as usize].consumer < anchor);
        let links = self.by_consumer[first..]
            .iter()
            .map(|&place| (self.first_id + u64::from(place), &self.links[place as usize]));
        links.take_while(move |(_, link)| link.consumer == anchor)
    }
}

/// The tracks for one kind of event on one thread.
struct Shelf {
    name: String,
    first_kind: TrackKind<'static>,
    lanes: Lanes,
    /// Each lane's track, and the ends of its open slices in picoseconds.
    tracks: Vec<(Track, Vec<i64>)>,
}

impl Shelf {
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
    /// Those of the current plane.
    counters: HashMap<&'a str, Track>,
    too_deep: u64,
}

impl<'a, F: Format<'a>> Layout<'a, '_, F> {
    fn add_thread(&mut self, group: u64, thread: &Thread<'a>, survey: &Survey<'_>, flows: &Flows<'_>) {
        let (name, own_kind) = (thread.name(), if thread.is_host() { TrackKind::Thread } else { TrackKind::Plain });
        let activities = if thread.holds_activities() { name.into() } else { format!("{name} (async)") };
        let mut shelves = [
            Shelf::new(name.into(), own_kind, true),
            // On a line of activities, one lies inside another only in a request's row.
            Shelf::new(activities, TrackKind::Activities, thread.holds_activities()),
            Shelf::new(format!("{name} (sums)"), TrackKind::Plain, false),
        ];
        let mut anchor_of = survey.anchors.finder(thread);
        let (mut flows_out, mut flows_in, mut sums_end) = (Vec::new(), Vec::new(), 0_i64);
        thread.walk(|span| {
            if self.format.buffer().len() >= FLUSH_BYTES {
                self.flush();
            }
            if self.written.is_err() {
                return;
            }
            let (shelf, start, end) = match span.kind {
                Kind::Sample => return self.add_sample(group, thread, span),
                Kind::Nested => (&mut shelves[0], span.start, span.end),
                Kind::Activity => (&mut shelves[1], span.start, span.end),
                // They have no start, so they lie end to end.
                Kind::Aggregate => {
                    let start = sums_end;
                    sums_end = start.saturating_add_unsigned(span.duration_ps);
                    (&mut shelves[2], start, sums_end)
                }
            };
            flows_out.clear();
            flows_in.clear();
            if let Some(anchor) = anchor_of(span) {
                flows_out.extend(flows.leaving(anchor));
                flows_in.extend(flows.reaching(anchor).map(|(id, link)| (id, self.shifted(link.produced_ns))));
            }
            let track = self.place(group, thread, shelf, start, end);
            // Rounding both ends down keeps a child inside its parent.
            let [start_ns, end_ns] = [start, end].map(|picos| self.shifted(thread.nanos(picos)));
            let end_ns = (end > start).then_some(end_ns);
            self.format.begin(
                track,
                &Slice { event: &span.event, start_ns, end_ns, flows_out: &flows_out, flows_in: &flows_in },
            );
        });
        for (track, open) in shelves.iter_mut().flat_map(|shelf| &mut shelf.tracks) {
            self.close(thread, *track, open, i64::MAX);
        }
    }

    /// Finds a slice its track, and ends the slices there that are over.
    #[inline]
    fn place(&mut self, group: u64, thread: &Thread<'_>, shelf: &mut Shelf, start: i64, end: i64) -> Track {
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
        open.extend((end > start).then_some(end));
        *track
    }

    #[inline]
    fn close(&mut self, thread: &Thread<'_>, track: Track, open: &mut Vec<i64>, until: i64) {
        while let Some(end) = open.pop_if(|end| *end <= until) {
            self.format.end(track, self.shifted(thread.nanos(end)));
        }
    }

    fn add_sample(&mut self, group: u64, thread: &Thread<'_>, span: &Span<'a>) {
        let (name, Some((units, value))) = (span.event.name(), span.sample()) else { return };
        let track = self.counters.get(name).copied().unwrap_or_else(|| {
            let track = Track { group, id: self.new_id() };
            self.format.track(track, name, TrackKind::Counter(units));
            self.counters.insert(name, track);
            track
        });
        self.format.sample(track, name, self.shifted(thread.nanos(span.start)), units, &value);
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
