//! Gives each event of a trace its place in the profile.

use std::collections::BTreeMap;
use std::io::Read;
use std::mem;
use std::ops::ControlFlow::Continue;
use std::time::Instant;

use foldhash::HashSet;
use tracewright_process::internal::parallel;
use tracewright_record::internal::keys::{CORRELATION, OPEN_AT_STOP};
use tracewright_xplane::internal::{name_id, plane_at, plane_index, prepare_argument};
use tracewright_xplane::{Space, SpaceBuilder, Value};

use crate::batch::Batch;
use crate::category::{Category, is_known_arrow};
use crate::counters::Counters;
use crate::document::{self, Ending};
use crate::event::TraceEvent;
use crate::header::Header;
use crate::json::{Json, Kind, Scanner};
use crate::names::{HOST_PLANE, Names};
use crate::nodes::Nodes;
use crate::staged::Staged;
use crate::time::{self, Axis};
use crate::tracks::{Shelf, Tracks};
use crate::unusable::{Reason, Unusable};
use crate::{ImportError, arguments, devices};

/// An end looks for the begin of its name among so many of the innermost, since guards can be dropped out of order.
const MAX_SEARCHED_BEGINS: usize = 64;

/// Reads a whole trace. `input` needs no buffer.
///
/// # Errors
///
/// If reading `input` fails, or if the input is not a trace, is damaged, has no event that can be used, or is past a limit.
pub fn read(input: impl Read) -> Result<Space, ImportError> {
    let (mut importer, mut header) = (Importer::new(), Header::default());
    // This thread reads and scans, and in a long trace another one places the events.
    let scan = |hand_over: &mut dyn FnMut(Batch)| {
        let mut batch = Batch::default();
        let ending = document::walk(input, &mut header, |scanner, _| {
            batch.scan(scanner)?;
            if batch.is_full() {
                let next = batch.successor();
                hand_over(mem::replace(&mut batch, next));
            }
            Ok(Continue(()))
        });
        hand_over(batch);
        ending
    };
    let ending = parallel::pipeline(scan, |batch| {
        batch.each_event(|event| {
            if let Err(reason) = importer.add(event) {
                importer.unusable.add(reason);
            }
        });
    })?;
    importer.finish(header, ending)
}

/// What an end has in common with its begin.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Pairing {
    /// The index of their track.
    Thread(usize),
    /// The events' process and their id.
    Async(Vec<u8>, Vec<u8>),
}

/// A span that has its place on its track, and waits for its end and its arguments.
struct Begun {
    track: usize,
    place: usize,
    name: Vec<u8>,
    /// The begin's JSON, if it has arguments.
    source: Vec<u8>,
}

struct Importer {
    builder: SpaceBuilder,
    /// The index of the host's plane.
    host: usize,
    names: Names,
    tracks: Tracks,
    counters: Counters,
    nodes: Nodes,
    /// The innermost is last.
    begun: BTreeMap<Pairing, Vec<Begun>>,
    unusable: Unusable,
}

impl Importer {
    fn new() -> Self {
        let mut builder = SpaceBuilder::new(Instant::now());
        let host = plane_index(&mut builder, HOST_PLANE);
        let (names, tracks, counters, nodes, begun, unusable) = Default::default();
        Self { builder, host, names, tracks, counters, nodes, begun, unusable }
    }

    fn add(&mut self, event: &TraceEvent<'_>) -> Result<(), Reason> {
        let nanos = || time::nanos(event.time.bytes).ok_or(Reason::NoTime);
        match event.phase.bytes {
            b"X" => {
                let (start, duration) = (nanos()?, time::nanos(event.duration.bytes).filter(|&nanos| nanos >= 0));
                self.add_whole(
                    event,
                    start,
                    duration.and_then(|nanos| start.checked_add(nanos)).ok_or(Reason::NoDuration)?,
                )
            }
            b"i" | b"I" | b"n" | b"R" => self.add_whole(event, nanos()?, nanos()?),
            b"B" => self.begin(event, Shelf::Thread, nanos()?),
            b"b" | b"S" => self.begin(event, Shelf::Async, nanos()?),
            b"E" => self.end(event, Shelf::Thread, nanos()?),
            b"e" | b"F" => self.end(event, Shelf::Async, nanos()?),
            b"C" => self.counters.add(event, nanos()?),
            b"M" => {
                self.names.learn(event);
                Ok(())
            }
            b"s" | b"t" | b"f" => is_known_arrow(event).then_some(()).ok_or(Reason::Arrow),
            // Some writers put an empty object after the last comma.
            b"" => (event.source == b"{}").then_some(()).ok_or(Reason::NoPhase),
            _ => Err(Reason::UnknownPhase),
        }
    }

    fn add_whole(&mut self, event: &TraceEvent<'_>, start: i64, end: i64) -> Result<(), Reason> {
        let category = Category::of(event);
        let (track, place) = self.stage(event, Shelf::of(category), None, start)?;
        let line = &mut self.tracks.all[track];
        line.has_children_first |= category == Category::Onnx;
        line.has_operators |= matches!(category, Category::Operator | Category::Onnx);
        line.has_launches |= category == Category::Launch;
        if category == Category::Onnx {
            self.nodes.add(line.events[place].name_id, track, place, start);
        }
        self.complete(track, place, end, event, category);
        if category.is_device_work()
            && let Some(node) = event.argument("parent_name")
        {
            let name_id = name_id(plane_at(&mut self.builder, self.host), &node.text());
            if let Some((node, is_first)) = self.nodes.launch_of(name_id, start) {
                self.add_correlation(track, place, node.id);
                if is_first {
                    self.add_correlation(node.track, node.place, node.id);
                }
            }
        }
        Ok(())
    }

    /// Gives an event that is complete the id that joins a launch to its work.
    fn add_correlation(&mut self, track: usize, place: usize, id: u64) {
        let track = &mut self.tracks.all[track];
        let arguments = &mut track.events[place].arguments;
        if arguments.end != track.arguments.len() {
            let first = track.arguments.len();
            track.arguments.extend_from_within(arguments.clone());
            arguments.start = first;
        }
        prepare_argument(plane_at(&mut self.builder, track.plane), CORRELATION, &Value::Uint(id), &mut track.arguments);
        arguments.end = track.arguments.len();
    }

    /// Gives the index of the event's track, and its place there. An async span is given its parent's `track`.
    #[inline]
    fn stage(
        &mut self,
        event: &TraceEvent<'_>,
        shelf: Shelf,
        track: Option<usize>,
        start: i64,
    ) -> Result<(usize, usize), Reason> {
        if !event.name.is_present() {
            return Err(Reason::NoName);
        }
        let index = track.map_or_else(|| self.tracks.find(event, shelf, &self.names, &mut self.builder), Ok)?;
        let track = &mut self.tracks.all[index];
        let name_id = name_id(plane_at(&mut self.builder, track.plane), &event.name.text());
        track.events.push(Staged { nanos: start..start, name_id, arguments: 0..0 });
        Ok((index, track.events.len() - 1))
    }

    #[inline]
    fn complete(&mut self, track: usize, place: usize, end: i64, event: &TraceEvent<'_>, category: Category) {
        let track = &mut self.tracks.all[track];
        let (plane, first) = (plane_at(&mut self.builder, track.plane), track.arguments.len());
        arguments::visit(event, category, track.plane == self.host, |key, value| {
            prepare_argument(plane, key, value, &mut track.arguments)
        });
        let staged = &mut track.events[place];
        (staged.nanos.end, staged.arguments) = (end.max(staged.nanos.start), first..track.arguments.len());
    }

    fn pairing(&mut self, event: &TraceEvent<'_>, shelf: Shelf) -> Result<Pairing, Reason> {
        match shelf {
            Shelf::Async => Ok(Pairing::Async(event.process.bytes.into(), event.id.bytes.into())),
            _ => self.tracks.find(event, shelf, &self.names, &mut self.builder).map(Pairing::Thread),
        }
    }

    fn begin(&mut self, event: &TraceEvent<'_>, shelf: Shelf, start: i64) -> Result<(), Reason> {
        let pairing = self.pairing(event, shelf)?;
        let outermost =
            if shelf == Shelf::Async { self.begun.get(&pairing).and_then(|open| open.first()) } else { None };
        let family = outermost.map(|begun| (begun.track, self.tracks.all[begun.track].families[begun.place]));
        let (track, place) = self.stage(event, shelf, family.map(|(track, _)| track), start)?;
        if shelf == Shelf::Async {
            self.tracks.all[track].families.push(family.map_or(place, |(_, first)| first));
            self.tracks.has_async_trees |= family.is_some();
        }
        let source = if event.arguments.is_empty() { Vec::new() } else { event.source.into() };
        self.begun.entry(pairing).or_default().push(Begun { track, place, name: event.name.bytes.into(), source });
        Ok(())
    }

    fn end(&mut self, event: &TraceEvent<'_>, shelf: Shelf, end: i64) -> Result<(), Reason> {
        let pairing = self.pairing(event, shelf)?;
        let open = self.begun.get_mut(&pairing).filter(|open| !open.is_empty()).ok_or(Reason::NoBeginning)?;
        let depth = open.iter().rev().take(MAX_SEARCHED_BEGINS).position(|begun| begun.name == event.name.bytes);
        let begun = open.remove(open.len() - 1 - depth.unwrap_or(0));
        if open.is_empty() && shelf == Shelf::Async {
            self.begun.remove(&pairing);
        }
        self.close(&begun, end, &event.arguments);
        Ok(())
    }

    /// An end's arguments replace those of its begin that have the same keys.
    fn close(&mut self, begun: &Begun, end: i64, later: &[(Json<'_>, Json<'_>)]) {
        // A source that is empty has nothing to scan, and any other has been scanned before.
        let mut event = TraceEvent::scan(&mut Scanner::new(&begun.source)).unwrap_or_default();
        event.name = Json { bytes: &begun.name, kind: Kind::String };
        let replaced: HashSet<_> = later.iter().map(|(key, _)| key.bytes).collect();
        event.arguments.retain(|(key, _)| !replaced.contains(key.bytes));
        event.arguments.extend(later);
        self.complete(begun.track, begun.place, end, &event, Category::Unknown);
    }

    fn finish(mut self, mut header: Header, ending: Ending) -> Result<Space, ImportError> {
        let cut = "The trace ends before its last bracket, so it was cut short. The events before that are here.";
        let mut warnings = Vec::from_iter((ending == Ending::CutShort).then(|| cut.to_owned()));
        let spans = self.tracks.all.iter().flat_map(|track| &track.events).map(|event| event.nanos.clone());
        let times = spans.chain(self.counters.times());
        if times.clone().next().is_none() {
            let is_trace = header.has_event_list || (header.is_bare_array && !self.unusable.are_all_strangers());
            warnings.extend(self.unusable.warning());
            return Err(if is_trace { ImportError::NoEvents { warnings } } else { header.not_a_trace() });
        }
        let mut axis = Axis::around(times, header.base_ns != 0);
        if !header.knows_wall_clock_at(axis.extent.start) {
            axis.keep_small_times();
        }

        let open: Vec<_> = mem::take(&mut self.begun).into_values().flatten().collect();
        let mark =
            [(OPEN_AT_STOP, Kind::String), ("1", Kind::Word)].map(|(text, kind)| Json { bytes: text.as_bytes(), kind });
        for begun in &open {
            self.close(begun, axis.extent.end, &[mark.into()]);
        }
        if !open.is_empty() {
            self.builder.add_clipped_spans(open.len() as u64);
            warnings.push(format!("Spans that never end: {}. They are cut off at the trace's last time.", open.len()));
        }

        warnings.extend(self.nodes.warning());
        warnings.extend(devices::settle(&mut self.tracks, self.host, &self.names, &mut self.builder));
        if !self.names.has_planes() {
            header.notes.clear();
            header.process = self.tracks.only_process(self.host);
        }
        let Self { mut builder, names, mut tracks, counters, mut unusable, .. } = self;
        counters.finish(&axis, (&mut tracks, &names), &mut builder, &mut unusable);
        tracks.finish(&axis, &names, &mut builder, &mut unusable);
        for warning in warnings.into_iter().chain(unusable.warning()) {
            builder.add_warning(warning);
        }
        Ok(header.finish(builder, axis.extent))
    }
}
