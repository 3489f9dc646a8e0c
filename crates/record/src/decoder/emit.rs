//! Turns one record, with its amendments, into what a [`Sink`] takes.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use foldhash::HashMap;

use super::descriptions::Descriptions;
use super::simple::{SimpleSpan, SimpleSpans};
use super::timescale::Timescale;
use super::tracks::Point;
use super::{DeviceWork, Event, Findings, Sample, Sink, Window, text_form};
use crate::Thread;
use crate::internal::keys::{BEGAN_AT, FROM_THREAD, LOG_TARGET, OPEN_BEFORE_START, PRODUCED_AFTER, PRODUCER};
use crate::layout::BodyValue;
use crate::layout::values::Values;
use crate::layout::{Address, Head, Kind, WITHDRAWN, Word, body};
use crate::thread::thread;

/// 4 MiB. Amendments of one event beyond this are dropped, since an event is held in memory whole.
const MAX_AMENDMENT_WORDS: usize = 1 << 19;
/// Simple spans go to the sink this many at a time, so that they stay in the fastest cache.
const MAX_SIMPLE_SPANS: usize = 256;
const MAX_SIMPLE_BODY_WORDS: usize = 250;
const SIMPLE_SHAPES: usize = 64;

/// A record whose fixed words have been read.
pub(super) struct OpenedRecord<'a> {
    pub(super) head: Head,
    pub(super) begin: u64,
    pub(super) second: u64,
    pub(super) address: Address,
    /// From the record's head to the end of its chunk.
    pub(super) words: &'a [Word],
}

/// What is carried from one of a thread's events to the next.
pub(super) struct ThreadState {
    thread: Thread,
    horizon: u64,
    /// The last event's raw begin, and the nanoseconds that it was given.
    last_begin: u64,
    last_nanos: Range<u64>,
}

pub(super) struct Emitter {
    pub(super) findings: Findings,
    descriptions: Descriptions,
    telling_targets: HashMap<u32, String>,
    window: Window,
    scale: Timescale,
    /// The stamp that times count from, and its place on the scale.
    origin: u64,
    origin_nanos: u64,
    values: Values,
    simple_spans: Vec<SimpleSpan>,
    /// Sites of recent simple spans, each with a first word of a body that says all there is to check of that body.
    simple_shapes: [(u32, u64); SIMPLE_SHAPES],
    last_activity_start: u64,
}

impl Emitter {
    pub(super) fn new(
        descriptions: Descriptions,
        window: Window,
        scale: Timescale,
        origin: u64,
        findings: Findings,
    ) -> Self {
        Self {
            findings,
            telling_targets: descriptions.telling_targets(),
            descriptions,
            window,
            origin,
            origin_nanos: scale.nanos(origin),
            scale,
            values: Values::default(),
            simple_spans: Vec::with_capacity(MAX_SIMPLE_SPANS),
            simple_shapes: [(u32::MAX, 0); SIMPLE_SHAPES],
            last_activity_start: 0,
        }
    }

    pub(super) fn begin_thread(&self, number: u64) -> ThreadState {
        let known = &self.descriptions.threads[&number];
        ThreadState {
            thread: thread(number, known.os_id().unwrap_or(0), known.name()),
            horizon: self.window.horizon(number),
            last_begin: self.window.start.stamp,
            last_nanos: 0..u64::MAX,
        }
    }

    /// Emits the [simple spans](SimpleSpans) at the start of `words` that begin before `before`, and returns how many
    /// words they take. None of the records in `words` has an amendment. `first` is the address of the first.
    #[inline(never)]
    pub(super) fn emit_simple_spans(
        &mut self,
        words: &[Word],
        (first, base): (Address, u64),
        before: u64,
        thread: &mut ThreadState,
        sink: &mut dyn Sink,
    ) -> usize {
        if first < self.window.first_own_address {
            return 0;
        }
        let before_trigger =
            self.window.trigger.and_then(|trigger| usize::try_from(trigger.0.checked_sub(first.0)?).ok());
        let words = before_trigger.and_then(|len| words.get(..len)).unwrap_or(words);
        let earliest = thread.horizon.max(self.window.not_before.unwrap_or(0)).max(1);
        let (mut spans, mut at) = (std::mem::take(&mut self.simple_spans), 0);
        spans.clear();
        while spans.len() < MAX_SIMPLE_SPANS
            && let Some([head, end, rest @ ..]) = words.get(at..)
        {
            let (head, end) = (Head(head.load(Relaxed)), end.load(Acquire));
            let begin = base.saturating_add(head.offset());
            let is_whole = earliest <= begin && begin <= end && end <= self.window.stop.stamp;
            if !is_whole || begin >= before {
                break;
            }
            let Some(body_words) = (if head.is_plain_span() { Some(0) } else { self.simple_body_len(head, rest) })
            else {
                break;
            };
            spans.push(SimpleSpan {
                site: head.site(),
                nanos: self.place(begin, end, thread),
                at: at as u16,
                body_words,
            });
            at += Kind::Span.fixed_words() + usize::from(body_words);
        }
        self.findings.events += spans.len() as u64;
        if !spans.is_empty() {
            let (descriptions, values) = (&self.descriptions, &mut self.values);
            sink.simple_spans(SimpleSpans {
                thread: &thread.thread,
                spans: &spans,
                first,
                words,
                descriptions,
                values,
            });
        }
        self.simple_spans = spans;
        at
    }

    /// `None` unless this is a span whose site has its name and all its keys, and whose body is short and whole.
    #[inline(always)]
    fn simple_body_len(&mut self, head: Head, body: &[Word]) -> Option<u8> {
        let shape = (head.site(), body.first()?.load(Relaxed));
        let len = shape.1 as u8;
        if head.kind() != Kind::Span || usize::from(len) > body.len() {
            return None;
        }
        let is_known = self.simple_shapes[head.site() as usize % SIMPLE_SHAPES] == shape;
        (is_known || self.is_simple_body(shape, body)).then_some(len)
    }

    #[inline(never)]
    fn is_simple_body(&mut self, shape @ (id, _): (u32, u64), body: &[Word]) -> bool {
        let Some(site) = self.descriptions.site(id).filter(|site| site.name.is_some()) else { return false };
        let (mut values, mut has_lengths) = (0, false);
        let len = body::walk(body, |tag, _, _| {
            (values, has_lengths) = (values + 1, has_lengths || body::has_length_word(tag));
            Some(())
        });
        // The index of a run's last record must fit its type.
        let is_simple = values <= site.keys.len() && len.is_some_and(|len| len <= MAX_SIMPLE_BODY_WORDS);
        if is_simple && !has_lengths && values < body::TAGS_IN_FIRST_WORD {
            self.simple_shapes[id as usize % SIMPLE_SHAPES] = shape;
        }
        is_simple
    }

    /// Reads the record's own values, and returns its length. `None` if it is damaged, or there is no memory.
    #[inline(always)]
    pub(super) fn read_values(&mut self, record: &OpenedRecord<'_>) -> Option<usize> {
        self.values.clear();
        let fixed = record.head.kind().fixed_words();
        let body = record.words.get(fixed..)?;
        Some(fixed + if record.head.has_body() { self.values.read_body(body)? } else { 0 })
    }

    /// Call [`read_values`](Self::read_values) first.
    #[inline]
    pub(super) fn emit<'a>(
        &mut self,
        record: &OpenedRecord<'_>,
        amendments: impl Iterator<Item = &'a [Word]>,
        thread: &mut ThreadState,
        sink: &mut dyn Sink,
    ) {
        let kind = record.head.kind();
        if kind == Kind::Sample {
            return self.emit_sample(record, sink);
        }
        let is_adopted = record.address < self.window.first_own_address;
        if is_adopted && (1..=self.window.start.stamp).contains(&record.second) {
            return;
        }
        if kind == Kind::Activity && record.second == WITHDRAWN {
            return;
        }
        if self.window.hides(kind, record.second, thread.horizon) {
            self.findings.hidden_events += 1;
            return;
        }
        if kind == Kind::TextSpan {
            text_form::expand(&mut self.values);
        }
        let began_at = (kind == Kind::Activity).then(|| self.take_last_stamp(0, BEGAN_AT)).flatten();
        let mut amendment_words = 0;
        for amendment in amendments {
            self.fill_site_keys(record.head);
            self.amend(record.begin, amendment, &mut amendment_words);
        }
        // A thread may still fill in an end, and that end is later than the stop.
        let end = Some(record.second).filter(|&end| end != 0 && end <= self.window.stop.stamp);
        if kind == Kind::DeviceWork {
            self.emit_device_work(end.is_some(), sink);
        } else if is_adopted && record.begin < self.window.start.stamp {
            let at_start = self.clip_at_start(record, began_at);
            self.emit_event(&at_start, None, end, amendment_words > 0, thread, sink);
        } else {
            self.emit_event(record, began_at, end, amendment_words > 0, thread, sink);
        }
    }

    /// Moves an adopted span's begin to the start, and adds an argument that says how much earlier it really was.
    #[cold]
    fn clip_at_start<'a>(&mut self, record: &OpenedRecord<'a>, began_at: Option<u64>) -> OpenedRecord<'a> {
        let ticks = self.window.start.stamp.saturating_sub(began_at.unwrap_or(record.begin));
        self.fill_site_keys(record.head);
        self.findings.adopted_spans += 1;
        self.values.push(&OPEN_BEFORE_START.into());
        self.values.push(&BodyValue::Uint((ticks as f64 * self.window.nanos_per_tick) as u64));
        OpenedRecord { begin: self.window.start.stamp, ..*record }
    }

    /// A record may leave out its last values, and an amendment's pairs must not be taken for those.
    fn fill_site_keys(&mut self, head: Head) {
        self.values.fill_to(self.descriptions.first_values(head));
    }

    fn amend(&mut self, begin: u64, amendment: &[Word], words_so_far: &mut usize) {
        let [head, _target, body @ ..] = amendment else { return };
        let before = self.values.len();
        let Some(words) = (*words_so_far < MAX_AMENDMENT_WORDS).then(|| self.values.read_body(body)).flatten() else {
            self.values.truncate(before);
            self.findings.dropped_arguments += 1;
            return;
        };
        *words_so_far += Kind::Amendment.fixed_words() + words;
        if let Some(site) = self.descriptions.site(Head(head.load(Relaxed)).site()) {
            self.values.insert_keys(before, &site.keys);
        }
        if let Some(stamp) = self.take_last_stamp(before, PRODUCED_AFTER) {
            self.values.push(&PRODUCED_AFTER.into());
            self.values.push(&BodyValue::Uint(self.scale.nanos(stamp).saturating_sub(self.scale.nanos(begin))));
        }
    }

    /// Takes out the last pair of the values from index `from` on, if it has this key and a stamp.
    fn take_last_stamp(&mut self, from: usize, key: &str) -> Option<u64> {
        let index = self.values.len().checked_sub(2).filter(|&index| index >= from)?;
        let stamp = self.values.uint(index + 1).filter(|_| self.values.text(index) == key)?;
        self.values.truncate(index);
        Some(stamp)
    }

    #[inline]
    fn emit_event(
        &mut self,
        record: &OpenedRecord<'_>,
        began_at: Option<u64>,
        end: Option<u64>,
        is_amended: bool,
        state: &mut ThreadState,
        sink: &mut dyn Sink,
    ) {
        let kind = record.head.kind();
        let is_activity = kind == Kind::Activity;
        let is_clipped = end.is_none() && kind != Kind::Instant;
        let last_stamp = if kind == Kind::Instant { record.begin } else { end.unwrap_or(self.window.stop.stamp) };
        let mut nanos = self.place(record.begin, last_stamp, state);
        let mut thread = &state.thread;
        if is_activity {
            self.last_activity_start = nanos.start.max(self.last_activity_start);
            nanos = self.last_activity_start..nanos.end.max(self.last_activity_start);
            nanos.start = began_at.map_or(nanos.start, |stamp| self.nanos(stamp).min(nanos.start));
            let ender = end.map(|_| record.words[2].load(Relaxed)).filter(|&number| number != 0);
            thread = ender.and_then(|number| self.descriptions.threads.get(&number)).unwrap_or(thread);
        }
        if is_amended
            && thread.number() != state.thread.number()
            && let Some(id) = state.thread.os_id()
        {
            let is_lifetime = self.descriptions.site(record.head.site()).is_some_and(|site| site.has_unique_keys);
            let mut keys = (self.descriptions.first_values(record.head)..self.values.len()).step_by(2);
            if !is_lifetime && keys.any(|key| self.values.text(key) == PRODUCER) {
                self.values.push(&FROM_THREAD.into());
                self.values.push(&BodyValue::Uint(id));
            }
        }

        let site = self.descriptions.site(record.head.site());
        // A server often gives one name to a handler and to its call of a backend, and those are not alike.
        if is_activity
            && let Some(target) = self.telling_targets.get(&record.head.site())
            && site.is_some_and(|site| site.keys.iter().all(|key| &**key != LOG_TARGET))
        {
            self.values.fill_to(self.descriptions.first_values(record.head));
            self.values.push(&LOG_TARGET.into());
            self.values.push(&target.as_str().into());
        }
        if let Some(site) = site.filter(|site| is_amended && site.has_unique_keys) {
            self.values.drop_replaced(&site.keys);
        }
        let literal_name = self.descriptions.literal_name(record.head.site());
        self.findings.events += 1;
        self.findings.clipped_spans += u64::from(is_clipped);
        sink.event(&Event {
            name: literal_name.unwrap_or_else(|| self.values.text(0)),
            has_literal_name: literal_name.is_some(),
            thread,
            nanos,
            address: record.address,
            is_activity,
            is_clipped,
            is_partly_overwritten: record.begin < state.horizon && !is_activity,
            is_trigger: Some(record.address) == self.window.trigger,
            site: record.head.site(),
            descriptions: &self.descriptions,
            keys: site.map_or(&[], |site| &site.keys),
            values: &self.values,
        });
    }

    /// Gives an event times that keep the order in which things really happened, whatever the clock did.
    #[inline(always)]
    fn place(&mut self, begin: u64, end: u64, thread: &mut ThreadState) -> Range<u64> {
        self.findings.backward_stamps += u64::from(begin < thread.last_begin) + u64::from(end < begin);
        let mut start = self.nanos(begin).max(thread.last_nanos.start);
        let end = self.nanos(end).max(start);
        // On a coarse clock, an empty span and the next can start together, and readers would take the
        // longer one for the parent.
        if thread.last_nanos == (start..start) && end > start {
            start += 1;
        }
        thread.last_begin = begin;
        thread.last_nanos = start..end;
        start..end
    }

    #[inline]
    pub(super) fn nanos(&self, stamp: u64) -> u64 {
        self.scale.nanos(stamp).saturating_sub(self.origin_nanos)
    }

    fn emit_device_work(&mut self, has_ended: bool, sink: &mut dyn Sink) {
        let values = &self.values;
        let id = values.uint(0).unwrap_or_default();
        let device = self.descriptions.devices.get(id);
        let report =
            device.zip(values.uint(5).zip(values.uint(6)).map(|(start, end)| start..end)).filter(|_| has_ended);
        sink.device_work(&DeviceWork {
            device: id,
            device_name: device.map_or("(unknown device)", |device| &device.name),
            name: values.text(1),
            annotation: values.text(2),
            correlation_id: values.uint(3).unwrap_or_default(),
            is_cut_to_fit: report.as_ref().is_some_and(|(device, ticks)| !device.is_possible(ticks)),
            ran: report.map(|(device, ticks)| {
                (values.text(4), self.nanos(device.stamp(ticks.start))..self.nanos(device.stamp(ticks.end)))
            }),
        });
    }

    fn emit_sample(&mut self, record: &OpenedRecord<'_>, sink: &mut dyn Sink) {
        let sample = Point { stamp: record.begin, value: f64::from_bits(record.second) };
        let count = self.values.uint(0).unwrap_or(0);
        let point = self.descriptions.tracks.point(record.head.site(), sample, count, &self.window);
        if let Some((track, point)) = point.filter(|_| record.begin >= self.origin) {
            let nanos = self.scale.nanos(point.stamp).saturating_sub(self.origin_nanos);
            sink.sample(&Sample::new(track, nanos, point.value));
        }
    }

    fn emit_sampled(&mut self, sink: &mut dyn Sink) {
        let mut sampled = std::mem::take(&mut self.descriptions.sampled);
        let with_spans = self.descriptions.threads.values();
        let horizons: HashMap<_, _> =
            with_spans.filter_map(|thread| Some((thread.os_id()?, self.window.horizon(thread.number())))).collect();
        // A thread without spans may have worked for any other.
        let latest_horizon = self.window.horizons.values().copied().max().unwrap_or(0);
        let place = |thread: u32, stamp: u64| {
            let horizon = horizons.get(&thread.into()).copied().unwrap_or(latest_horizon);
            (horizon.max(self.origin)..=self.window.stop.stamp).contains(&stamp).then(|| self.nanos(stamp))
        };
        let signed_nanos = |stamp| (self.scale.nanos(stamp) as i64).wrapping_sub(self.origin_nanos as i64);
        sampled.take_stacks(place).into_iter().for_each(|stacks| sink.stacks(stacks));
        sampled.take_heap(place, signed_nanos).into_iter().for_each(|heap| sink.heap(heap));
        sampled.warnings.into_iter().for_each(|text| sink.warning(text));
    }

    fn emit_gpus(&mut self, sink: &mut dyn Sink) {
        let (batches, stop) = (std::mem::take(&mut self.descriptions.gpu), self.window.stop.stamp);
        // The scale ends where the profile does, and the clock's rough rate goes on from there.
        let place = |stamp: u64| {
            let within = stamp.clamp(self.origin.min(stop), stop);
            let beyond = stamp.wrapping_sub(within) as i64 as f64 * self.window.nanos_per_tick;
            (beyond as i64).saturating_add_unsigned(self.nanos(within))
        };
        if let Some(gpus) = batches.join(self.origin..=stop, place) {
            sink.gpus(gpus);
        }
    }

    pub(super) fn finish(mut self, sink: &mut dyn Sink) -> Findings {
        for (track, point) in self.descriptions.tracks.last_points().filter(|(_, point)| point.stamp >= self.origin) {
            sink.sample(&Sample::new(track, self.nanos(point.stamp), point.value));
        }
        if sink.wants_sampled() {
            self.emit_sampled(sink);
            self.emit_gpus(sink);
        }
        self.descriptions.cpu_times.into_iter().for_each(|time| sink.thread_cpu(time));
        self.findings
    }
}
