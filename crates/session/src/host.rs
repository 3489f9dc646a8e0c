//! The profiler of the host's spans: a recording, turned into the host plane.

use std::iter;

use tracewright_controller::{ProfileOptions, Profiler, ProfilerError};
use tracewright_traceme::Value as Recorded;
use tracewright_traceme::recording::{Findings, Recording, RecordingBuilder, Trace};
use tracewright_xplane::__private::{OPEN_AT_STOP, PARTLY_OVERWRITTEN, TRIGGER};
use tracewright_xplane::{SpaceBuilder, Value};

use crate::thread_cpu::Reading;

const MARKS: [&str; 3] = [OPEN_AT_STOP, PARTLY_OVERWRITTEN, TRIGGER];

pub(crate) struct HostProfiler {
    options: ProfileOptions,
    recording: Option<Recording>,
    trace: Option<Trace>,
    cpu_at_start: Option<Reading>,
    cpu_at_stop: Option<Reading>,
}

impl HostProfiler {
    pub(crate) fn new(asked: &ProfileOptions) -> Option<Self> {
        let options = asked.clone();
        (asked.level > 0).then_some(Self {
            options,
            recording: None,
            trace: None,
            cpu_at_start: None,
            cpu_at_stop: None,
        })
    }
}

impl Profiler for HostProfiler {
    fn name(&self) -> &str {
        "host spans"
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        self.cpu_at_start = Reading::at_start();
        self.recording = Some(recording(&self.options).start());
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        self.trace = self.recording.take().map(Recording::stop);
        self.cpu_at_stop = Reading::at_stop();
        Ok(())
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        let Some(trace) = self.trace.take() else { return Ok(()) };
        let remedy = format!(
            "Raise the memory budget ({} bytes, {} used), lower the level or capture for less time.",
            self.options.memory_budget,
            trace.recorded_bytes()
        );
        write_trace(&trace, None, &remedy, data);
        if let (Some(start), Some(stop)) = (&self.cpu_at_start, self.cpu_at_stop.take()) {
            stop.since(start, &trace).into_iter().for_each(|thread| data.add_thread_cpu(thread));
        }
        Ok(())
    }
}

pub(crate) fn recording(options: &ProfileOptions) -> RecordingBuilder {
    Recording::builder().level(options.level).mask(options.mask).memory_budget(options.memory_budget)
}

/// `offender` is the place of the event to mark as a trigger. `remedy` is the advice for events that found no room.
pub(crate) fn write_trace(trace: &Trace, offender: Option<u64>, remedy: &str, data: &mut SpaceBuilder) {
    let shift = data.nanos(trace.started());
    let (plane, mut place) = (data.host_plane(), 0);
    // An event takes about as much in a file as in the recorder.
    trace.bytes_by_thread().for_each(|(thread, bytes)| plane.expect_bytes(thread, bytes + bytes / 4));
    let findings = trace.visit(|event| {
        let (thread, nanos) = (event.thread(), event.nanos());
        let mut line = if event.is_activity() {
            plane.activity_line(thread.number(), format_args!("{} (activities)", thread.name()))
        } else {
            plane.line(thread.number(), thread.name())
        };
        // In the order of `MARKS`.
        let mut marks = u8::from(event.is_clipped())
            | u8::from(event.is_partly_overwritten()) << 1
            | u8::from(offender == Some(place)) << 2;
        let marks = iter::from_fn(move || {
            let key = MARKS.get(marks.trailing_zeros() as usize)?;
            marks &= marks - 1;
            Some((*key, Value::Int(1)))
        });
        let arguments = event.arguments().map(|(key, value)| (key, stored(value))).chain(marks);
        line.add_event(event.name(), shift + nanos.start..shift + nanos.end, arguments);
        place += 1;
    });
    report(trace, findings, remedy, data);
}

fn report(trace: &Trace, findings: Findings, remedy: &str, data: &mut SpaceBuilder) {
    data.set_clock(trace.clock());
    data.add_lost_events(trace.lost_events());
    data.add_overwritten_events(findings.overwritten_events);
    data.add_clipped_spans(findings.clipped_spans);
    let mut warn = |count: u64, what: &str, consequence: &str| {
        if count > 0 {
            data.add_warning(format!("{what}: {count}. {consequence}"));
        }
    };
    warn(trace.lost_events() - trace.stray_events(), "Host events lost for lack of room", remedy);
    warn(
        trace.stray_events(),
        "Host events lost outside the budget",
        "They came from an exiting thread or an allocator.",
    );
    warn(trace.lost_arguments(), "Later arguments and links lost for lack of room", remedy);
    warn(
        findings.overwritten_events,
        "Events from before this snapshot's history",
        "A busy thread's history starts later than a quiet one's, and a span that reaches back beyond it is marked \
         partly_overwritten.",
    );
    warn(findings.clipped_spans, "Spans still open at stop", "They end there, and are marked open_at_stop.");
    warn(findings.backward_stamps, "Times that the clock went back", "The order is right, but not the durations.");
}

#[inline]
fn stored(value: Recorded<'_>) -> Value<'_> {
    match value {
        Recorded::Int(number) => Value::Int(number),
        Recorded::Uint(number) => Value::Uint(number),
        Recorded::Float(number) => Value::Float(number),
        Recorded::Text(text) => Value::Text(text),
        other => Value::Text(format!("{other:?}").into()),
    }
}
