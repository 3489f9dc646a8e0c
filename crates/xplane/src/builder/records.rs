//! Puts what the decoder finds in a profile: the host's events, device work, counter tracks, samples and CPU times.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Range;
use std::time::Instant;

use foldhash::HashMap;
use tracewright_record::internal::keys::{
    ANNOTATION, CORRELATION, OPEN_AT_STOP, OWN_NAME, PARTLY_OVERWRITTEN, TRIGGER,
};
use tracewright_record::internal::{
    Decoder, DeviceWork, Event, Findings, Gpus, Heap, Sample, SimpleSpans, Sink, Stacks, Subject, ThreadCpu,
};

use super::gpu::{GpuGaps, add_gpus};
use super::memory_page::add_memory_page;
use super::names::Names;
use super::sampled::{add_heap, add_stacks};
use super::sites::{Sites, apart_from_marks};
use super::{HOST_PLANE, PlaneBuilder, SpaceBuilder, add_vital, device_plane_name, set_thread_id};
use crate::Value;

/// How many different names, and how many different keys, a plane takes from a program that makes them at run
/// time. Each costs every reader far more than an event does.
pub const MAX_DISTINCT_NAMES: usize = 100_000;
const MAX_NAME_TABLE_BYTES: usize = 8 << 20;
/// The name of the events beyond that limit, which keep their own as an argument.
const OTHER_NAMES: &str = "(other names)";
const MAX_STREAMS_OF_A_DEVICE: usize = 4096;
const OTHER_STREAMS: &str = "(other streams)";

/// What [`add_records`] met, for its caller to count and to warn of.
#[derive(Debug, Default)]
pub struct Added {
    /// What the decoder met.
    pub findings: Findings,
    /// Events whose name was beyond [`MAX_DISTINCT_NAMES`].
    pub renamed_events: u64,
    /// Arguments that were left out because their key was beyond that limit.
    pub arguments_with_new_keys: u64,
    /// By the id of its timeline, each device that had a launch.
    pub devices: BTreeMap<u64, DeviceTally>,
    /// `None` if no GPU was traced.
    pub gpu_gaps: Option<GpuGaps>,
    /// Stack samples that were due and are missing.
    pub lost_stack_samples: u64,
    /// Sampled allocations whose release could not be followed.
    pub lost_heap_samples: u64,
    /// What samplers had to say.
    pub warnings: Vec<String>,
}

/// What went wrong with one device's work.
#[derive(Debug, Default)]
pub struct DeviceTally {
    /// The device's name.
    pub name: String,
    /// Launches that have no times.
    pub unreported: u64,
    /// Reports whose times were impossible.
    pub cut_to_fit: u64,
    /// The index of the device's plane, and the key of each stream's line there.
    plane: usize,
    streams: HashMap<String, u64>,
}

/// Decodes into `builder`. `origin` is the moment that the decoder's times count from.
pub fn add_records(builder: &mut SpaceBuilder, decoder: Decoder<'_>, origin: Instant) -> Added {
    let mut writer = EventWriter::new(builder, origin);
    let findings = decoder.decode(&mut writer);
    Added { findings, ..writer.finish() }
}

/// The sink that puts events in a builder.
#[allow(missing_debug_implementations)]
pub struct EventWriter<'a> {
    builder: &'a mut SpaceBuilder,
    /// The vitals are added last, so that their names take no room from the program's.
    vitals: SpaceBuilder,
    /// The index of the host's plane.
    host: usize,
    /// The nanoseconds from the builder's origin to the decoder's.
    shift: u64,
    sites: Sites,
    /// The heap's size by time.
    heap_track: Vec<(u64, u64)>,
    added: Added,
}

#[inline]
pub(super) fn is_full(names: &Names) -> bool {
    names.has_reached(MAX_DISTINCT_NAMES, MAX_NAME_TABLE_BYTES)
}

fn has_room_for(names: &Names, name: &str) -> bool {
    !is_full(names) || names.contains(name)
}

#[inline]
fn shifted(nanos: &Range<u64>, shift: u64) -> Range<u64> {
    nanos.start.saturating_add(shift)..nanos.end.saturating_add(shift)
}

/// Adds an event under `name`, with the marks that it has after `arguments`.
#[inline(always)]
fn add_host_event<'a>(
    plane: &mut PlaneBuilder,
    event: &Event<'_>,
    name: &str,
    shift: u64,
    arguments: impl Iterator<Item = (&'a str, Value<'a>)>,
) {
    const MARKS: [&str; 3] = [OPEN_AT_STOP, PARTLY_OVERWRITTEN, TRIGGER];
    let thread = event.thread;
    let mut line = if event.is_activity {
        let mut line = plane.activity_line(thread.number(), format_args!("{} (activities)", thread.name()));
        line.line.may_hold_requests = true;
        set_thread_id(&mut line, thread.os_id());
        line
    } else {
        let mut line = plane.line(thread.number(), thread.name());
        set_thread_id(&mut line, thread.os_id());
        line
    };
    // A bit for each of `MARKS`.
    let mut marks =
        u8::from(event.is_clipped) | u8::from(event.is_partly_overwritten) << 1 | u8::from(event.is_trigger) << 2;
    let marks = iter::from_fn(move || {
        let key = MARKS.get(marks.trailing_zeros() as usize)?;
        marks &= marks - 1;
        Some((*key, Value::Int(1)))
    });
    let arguments = arguments.map(|(key, value)| (apart_from_marks(key), value));
    let name_id = line.event_names.id(name);
    line.add_event_by_id(name_id, shifted(&event.nanos, shift), event.size_bound(), arguments.chain(marks));
}

impl<'a> EventWriter<'a> {
    /// `origin` is the moment that the events' times count from.
    pub fn new(builder: &'a mut SpaceBuilder, origin: Instant) -> Self {
        Self {
            vitals: SpaceBuilder::new(builder.origin()),
            shift: builder.nanos(origin),
            host: builder.plane_index(HOST_PLANE),
            builder,
            sites: Sites::default(),
            heap_track: Vec::new(),
            added: Added::default(),
        }
    }

    /// Call this after the last event.
    pub fn finish(self) -> Added {
        self.builder.merge(self.vitals);
        self.added
    }

    #[cold]
    fn add_event_beyond_limits(&mut self, event: &Event<'_>) {
        let plane = &mut self.builder.planes[self.host];
        let keeps_name = event.has_literal_name || has_room_for(&plane.event_names, event.name);
        let own_name = (!keeps_name).then(|| (OWN_NAME, event.name.into()));
        let mut arguments: Vec<_> = event.arguments().collect();
        let all = arguments.len();
        arguments.retain(|(key, _)| has_room_for(&plane.keys.names, key));
        self.added.renamed_events += u64::from(!keeps_name);
        self.added.arguments_with_new_keys += (all - arguments.len()) as u64;
        let name = if keeps_name { event.name } else { OTHER_NAMES };
        add_host_event(plane, event, name, self.shift, own_name.into_iter().chain(arguments));
    }
}

impl Sink for EventWriter<'_> {
    #[inline]
    fn event(&mut self, event: &Event<'_>) {
        let plane = &mut self.builder.planes[self.host];
        if is_full(&plane.event_names) || is_full(&plane.keys.names) {
            return self.add_event_beyond_limits(event);
        }
        if event.size_bound() == 0 {
            // Most events have no arguments, and this call compiles to far less.
            return add_host_event(plane, event, event.name, self.shift, iter::empty());
        }
        add_host_event(plane, event, event.name, self.shift, event.arguments());
    }

    fn simple_spans(&mut self, run: SimpleSpans<'_>) {
        let plane = &mut self.builder.planes[self.host];
        let mut line = plane.line(run.thread.number(), run.thread.name());
        set_thread_id(&mut line, run.thread.os_id());
        for span in run.spans {
            self.sites.add(&mut line, &run, span, shifted(&span.nanos, self.shift));
        }
    }

    fn device_work(&mut self, work: &DeviceWork<'_>) {
        let device = self.added.devices.entry(work.device).or_insert_with(|| DeviceTally {
            name: work.device_name.into(),
            plane: self.builder.plane_index(&device_plane_name(work.device_name)),
            ..DeviceTally::default()
        });
        device.cut_to_fit += u64::from(work.is_cut_to_fit);
        let Some((mut stream, nanos)) = work.ran.clone() else { return device.unreported += 1 };
        if device.streams.len() >= MAX_STREAMS_OF_A_DEVICE && !device.streams.contains_key(stream) {
            stream = OTHER_STREAMS;
        }
        // Two timelines of one name share a plane, so a line's key has to tell them apart too.
        let next_key = work.device << 32 | device.streams.len() as u64;
        let key = device
            .streams
            .get(stream)
            .copied()
            .unwrap_or_else(|| *device.streams.entry(stream.into()).or_insert(next_key));

        let plane = &mut self.builder.planes[device.plane];
        let keeps_name = has_room_for(&plane.event_names, work.name);
        self.added.renamed_events += u64::from(!keeps_name);
        let own_name = (!keeps_name).then(|| (OWN_NAME, work.name.into()));
        let label = (!work.annotation.is_empty()).then(|| (ANNOTATION, work.annotation.into()));
        // Without the unsigned type, XProf draws no arrow.
        let link = (CORRELATION, Value::Uint(work.correlation_id));
        let arguments = own_name.into_iter().chain(label).chain([link]);
        plane.line(key, stream).add_event(
            if keeps_name { work.name } else { OTHER_NAMES },
            shifted(&nanos, self.shift),
            arguments,
        );
    }

    fn sample(&mut self, sample: &Sample<'_>) {
        let nanos = sample.nanos.saturating_add(self.shift);
        if sample.subject == Subject::Heap {
            self.heap_track.push((nanos, sample.value as u64));
        }
        if matches!(sample.subject, Subject::Counter | Subject::Heap) {
            self.builder.tally.has_uneven_counters = true;
            self.builder.planes[self.host].add_sample(sample.track, nanos, sample.units, sample.value);
        } else {
            add_vital(&mut self.vitals, &Sample { nanos, ..*sample });
        }
    }

    fn wants_sampled(&self) -> bool {
        true
    }

    fn stacks(&mut self, stacks: Stacks) {
        self.added.lost_stack_samples = stacks.lost;
        add_stacks(self.builder, &stacks, self.shift);
    }

    fn heap(&mut self, heap: Heap) {
        self.added.lost_heap_samples = heap.totals.lost;
        add_heap(self.builder, &heap, self.shift);
        add_memory_page(self.builder, &heap, self.shift, &self.heap_track);
    }

    fn gpus(&mut self, gpus: Gpus) {
        self.added.gpu_gaps = Some(add_gpus(self.builder, &gpus, self.shift));
    }

    fn warning(&mut self, text: String) {
        self.added.warnings.push(text);
    }

    fn thread_cpu(&mut self, time: ThreadCpu) {
        self.builder.tally.threads.push(time);
    }
}
