//! Keeps each line's events until the trace has ended, and they can be sorted.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use tracewright_xplane::SpaceBuilder;
use tracewright_xplane::internal::{add_prepared, plane_at, plane_index, set_thread_id};

use crate::category::{Category, MTIA_EVENTS};
use crate::event::TraceEvent;
use crate::json::Json;
use crate::lanes;
use crate::names::{HOST_PLANE, Id, Names};
use crate::processes::Device;
use crate::staged::Staged;
use crate::time::Axis;
use crate::unusable::{Reason, Unusable};

pub(crate) const MAX_TRACKS: usize = 250_000;
const MAX_PLANES: usize = 1024;

/// Which of the lines of a thread or a stream an event goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shelf {
    Thread,
    Async,
    Overhead,
    Stream,
    StreamAnnotations,
    StreamWaits,
    /// A line of a device that is not its work. The device's streams count in its place.
    DeviceView,
    /// Such a line of a device that has no streams.
    DeviceActivities,
}

pub(crate) struct StagedLine {
    pub(crate) plane: usize,
    pub(crate) events: Vec<Staged>,
    pub(crate) arguments: Vec<u8>,
    /// Whether its producer writes children before their parents, which matters where their times are equal.
    pub(crate) has_children_first: bool,
    /// For each async span, the place of the outermost one with its id.
    pub(crate) families: Vec<usize>,
    /// Whether it has a framework's operators, which only a host's thread can.
    pub(crate) has_operators: bool,
    /// Whether it has calls of a device's runtime.
    pub(crate) has_launches: bool,
    pub(crate) shelf: Shelf,
    pub(crate) process: Id,
    /// For a stream, this is its number.
    pub(crate) thread: Id,
    /// It has a meaning only for the lines of streams.
    pub(crate) device: Device,
}

#[derive(Default)]
pub(crate) struct Tracks {
    pub(crate) all: Vec<StagedLine>,
    /// Whether any async span is inside another. If none is, they are all activities.
    pub(crate) has_async_trees: bool,
    /// By shelf, process and thread, joined into one key.
    indices: HashMap<Vec<u8>, usize>,
    /// The key that was looked for last, and the index that it has.
    key: Vec<u8>,
    last: Option<usize>,
    planes: HashSet<String>,
}

impl Shelf {
    pub(crate) fn of(category: Category) -> Self {
        match category {
            Category::Kernel | Category::Copy | Category::Fill => Self::Stream,
            Category::DeviceAnnotation => Self::StreamAnnotations,
            Category::DeviceWait => Self::StreamWaits,
            Category::CountedRange => Self::DeviceActivities,
            Category::Overhead => Self::Overhead,
            Category::Operator | Category::Launch | Category::Onnx | Category::Unknown => Self::Thread,
        }
    }

    fn is_of_stream(self) -> bool {
        matches!(self, Self::Stream | Self::StreamAnnotations | Self::StreamWaits)
    }
}

impl Tracks {
    /// The index of an event's track.
    #[inline]
    pub(crate) fn find(
        &mut self,
        event: &TraceEvent<'_>,
        shelf: Shelf,
        names: &Names,
        builder: &mut SpaceBuilder,
    ) -> Result<usize, Reason> {
        let [mut process, mut thread] = [event.process, event.thread];
        if shelf.is_of_stream() {
            process = event.argument("device").map_or(process, Json::as_id);
            thread = event.argument("stream").map_or(thread, Json::as_id);
        }
        // Most traces have long runs of one thread's events.
        if let Some(index) = self.last
            && is_joined(&self.key, shelf, process.bytes, thread.bytes)
        {
            return Ok(index);
        }
        self.last = None;
        let index = match self.indices.get(joined(&mut self.key, shelf, process.bytes, thread.bytes)) {
            Some(&index) => index,
            None => {
                let kind = if event.category.bytes == MTIA_EVENTS { "MTIA" } else { "GPU" };
                self.add(shelf, kind, [&process.text(), &thread.text()], names, builder)?
            }
        };
        Ok(*self.last.insert(index))
    }

    #[cold]
    fn add(
        &mut self,
        shelf: Shelf,
        kind_of_device: &str,
        [process, thread]: [&str; 2],
        names: &Names,
        builder: &mut SpaceBuilder,
    ) -> Result<usize, Reason> {
        let first = names.thread(process, thread).and_then(|facts| facts.sibling_of.as_ref());
        let mut key = Vec::new();
        let shared =
            first.and_then(|first| self.indices.get(joined(&mut key, shelf, process.as_bytes(), first.as_bytes())));
        let index = shared.copied().unwrap_or(self.all.len());
        if self.indices.len() == MAX_TRACKS {
            return Err(Reason::TooManyTracks);
        }
        if index == self.all.len() {
            let device = Device::new(kind_of_device, &process.parse().unwrap_or(0_u32).to_string());
            let plane = match shelf {
                Shelf::Thread | Shelf::Async | Shelf::Overhead => names.plane_of(process),
                Shelf::StreamWaits => HOST_PLANE.into(),
                _ => device.plane(),
            };
            let plane = self.plane(plane, builder)?;
            self.all.push(StagedLine::new(plane, shelf, process, thread, device));
        }
        self.indices.insert(self.key.clone(), index);
        Ok(index)
    }

    pub(crate) fn plane(&mut self, name: String, builder: &mut SpaceBuilder) -> Result<usize, Reason> {
        if self.planes.len() == MAX_PLANES && !self.planes.contains(&name) {
            return Err(Reason::TooManyTracks);
        }
        let index = plane_index(builder, &name);
        self.planes.insert(name);
        Ok(index)
    }

    /// Whether the host's threads are of several processes.
    pub(crate) fn has_processes(&self, host: usize) -> bool {
        self.processes(host).next().is_some() && self.only_process(host).is_none()
    }

    pub(crate) fn only_process(&self, host: usize) -> Option<u32> {
        let mut processes = self.processes(host);
        processes.next().filter(|&first| processes.all(|other| other == first))
    }

    /// Kineto's own marks have words for a `pid`.
    fn processes(&self, host: usize) -> impl Iterator<Item = u32> {
        let threads = self.all.iter().filter(move |track| track.plane == host && track.shelf == Shelf::Thread);
        threads.filter_map(|track| track.process.parse().ok())
    }

    /// Each track's memory is given back as its events move to the profile.
    pub(crate) fn finish(self, axis: &Axis, names: &Names, builder: &mut SpaceBuilder, unusable: &mut Unusable) {
        let host = plane_index(builder, HOST_PLANE);
        let has_processes = self.has_processes(host);
        let mut key = 0;
        for mut track in self.all {
            if track.has_children_first {
                track.events.reverse();
            }
            let (name, nests) = track.line(names, has_processes && track.plane == host);
            let has_trees = self.has_async_trees && track.shelf == Shelf::Async;
            let lanes = if has_trees { lanes::spread(&mut track.events, &track.families) } else { None };
            let nests = nests || lanes.is_some();
            for (lane, mut events) in lanes.unwrap_or_else(|| vec![track.events]).into_iter().enumerate() {
                events.sort_by_key(|event| (event.nanos.start, Reverse(event.nanos.end)));
                let name = if lane == 0 { name.clone() } else { format!("{name} {}", lane + 1) };
                let plane = plane_at(builder, track.plane);
                let mut line = if nests { plane.line(key, name) } else { plane.activity_line(key, name) };
                let is_thread = nests && track.shelf == Shelf::Thread;
                set_thread_id(&mut line, if is_thread { track.thread.parse().ok() } else { None });
                for Staged { nanos, name_id, arguments } in events {
                    match axis.place(&nanos) {
                        Some(nanos) => add_prepared(&mut line, name_id, nanos, &track.arguments[arguments]),
                        None => unusable.add(Reason::FarAway),
                    }
                }
                key += 1;
            }
        }
    }
}

impl StagedLine {
    pub(crate) fn new(plane: usize, shelf: Shelf, process: &str, thread: &str, device: Device) -> Self {
        Self {
            plane,
            events: Vec::new(),
            arguments: Vec::new(),
            has_children_first: false,
            families: Vec::new(),
            has_operators: false,
            has_launches: false,
            shelf,
            process: process.into(),
            thread: thread.into(),
            device,
        }
    }

    pub(crate) fn thread_name(&self, names: &Names) -> String {
        let thread = &self.thread;
        match names.thread(&self.process, thread).map(|facts| &facts.name).filter(|name| !name.is_empty()) {
            Some(name) => name.clone(),
            None if thread.is_empty() || thread.parse::<i64>().is_ok() => format!("thread {thread}").trim_end().into(),
            None => thread.clone(),
        }
    }

    /// The track's line's name, and whether its events nest or are activities.
    fn line(&self, names: &Names, says_process: bool) -> (String, bool) {
        let Self { process, thread, device, .. } = self;
        let (facts, stream) = (names.thread(process, thread), thread.trim_start_matches("stream "));
        let mut name = self.thread_name(names);
        if says_process {
            name = format!("{}: {name}", names.process_title(process));
        }
        match self.shelf {
            Shelf::Thread => (name, !facts.is_some_and(|facts| facts.holds_activities)),
            Shelf::Async => (format!("{name} (async)"), false),
            Shelf::Overhead => (format!("{name} (profiler)"), false),
            Shelf::Stream => (format!("Stream #{stream}"), true),
            Shelf::StreamAnnotations => (format!("Annotations of stream {stream}"), true),
            Shelf::StreamWaits => (format!("Waits for stream {stream} of {device}"), false),
            Shelf::DeviceView => (thread.clone(), true),
            Shelf::DeviceActivities => (thread.clone(), false),
        }
    }
}

#[inline]
fn joined<'k>(key: &'k mut Vec<u8>, shelf: Shelf, process: &[u8], thread: &[u8]) -> &'k [u8] {
    key.clear();
    key.extend_from_slice(process);
    key.extend_from_slice(&[0, shelf as u8]);
    key.extend_from_slice(thread);
    key
}

/// Whether `key` is what [`joined`] gives. The ids are so short that a loop is quicker than a call.
#[inline]
fn is_joined(key: &[u8], shelf: Shelf, process: &[u8], thread: &[u8]) -> bool {
    let equal = |a: &[u8], b: &[u8]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b);
    match key.split_at_checked(process.len()) {
        Some((first, [0, own, second @ ..])) => *own == shelf as u8 && equal(first, process) && equal(second, thread),
        _ => false,
    }
}
