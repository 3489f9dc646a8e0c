//! The profiler of the host's spans: a recording, turned into the host plane.

use tracewright_controller::{ProfileOptions, Profiler, ProfilerError};
use tracewright_traceme::Value;
use tracewright_traceme::recording::{Findings, Recording, RecordingOptions, Trace};
use tracewright_xplane::{SpaceBuilder, Stat};

use crate::thread_cpu::Reading;

/// The stat that marks a clipped span.
const OPEN_AT_STOP: &str = "open_at_stop";

pub(crate) struct HostProfiler {
    options: RecordingOptions,
    recording: Option<Recording>,
    trace: Option<Trace>,
    cpu_at_start: Option<Reading>,
    cpu_at_stop: Option<Reading>,
}

impl HostProfiler {
    pub(crate) fn new(asked: &ProfileOptions) -> Option<Self> {
        let mut options = RecordingOptions::default();
        (options.level, options.mask, options.memory_budget) = (asked.level, asked.mask, asked.memory_budget);
        (asked.level > 0).then_some(Self {
            options,
            recording: None,
            trace: None,
            cpu_at_start: None,
            cpu_at_stop: None,
        })
    }

    fn report(&self, trace: &Trace, findings: Findings, data: &mut SpaceBuilder) {
        data.set_clock(trace.clock());
        data.add_lost_events(trace.lost_events());
        data.add_clipped_spans(findings.clipped_spans);
        let remedy = format!(
            "Raise the memory budget ({} bytes, {} used), lower the level or capture for less time.",
            self.options.memory_budget,
            trace.recorded_bytes()
        );
        let mut warn = |count: u64, what: &str, consequence: &str| {
            if count > 0 {
                data.add_warning(format!("{what}: {count}. {consequence}"));
            }
        };
        warn(trace.lost_events() - trace.stray_events(), "Host events lost for lack of room", &remedy);
        warn(
            trace.stray_events(),
            "Host events lost outside the budget",
            "They came from an exiting thread or an allocator.",
        );
        warn(trace.lost_arguments(), "Later arguments and links lost for lack of room", &remedy);
        warn(findings.clipped_spans, "Spans still open at stop", "They end there, and are marked open_at_stop.");
        warn(findings.backward_stamps, "Times that the clock went back", "The order is right, but not the durations.");
    }
}

impl Profiler for HostProfiler {
    fn name(&self) -> &str {
        "of host spans"
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        self.cpu_at_start = Reading::at_start();
        self.recording = Some(Recording::start(self.options.clone()));
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        self.trace = self.recording.take().map(Recording::stop);
        self.cpu_at_stop = Reading::at_stop();
        Ok(())
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        let Some(trace) = self.trace.take() else { return Ok(()) };
        let shift = data.nanos(trace.started());
        let plane = data.host_plane();
        let findings = trace.visit(|event| {
            let (thread, nanos) = (event.thread(), event.nanos());
            let mut line = if event.is_activity() {
                plane.flat_line(thread.number(), format_args!("{} (activities)", thread.name()))
            } else {
                plane.line(thread.number(), thread.name())
            };
            let mark = event.is_clipped().then_some((OPEN_AT_STOP, Stat::Int(1)));
            let stats = event.arguments().map(|(key, value)| (key, stat(value))).chain(mark);
            line.add_event(event.name(), shift + nanos.start..shift + nanos.end, stats);
        });
        self.report(&trace, findings, data);
        if let (Some(start), Some(stop)) = (&self.cpu_at_start, self.cpu_at_stop.take()) {
            stop.since(start, &trace).into_iter().for_each(|thread| data.add_thread_cpu(thread));
        }
        Ok(())
    }
}

#[inline]
fn stat(value: Value<'_>) -> Stat<'_> {
    match value {
        Value::Int(number) => Stat::Int(number),
        Value::Uint(number) => Stat::Uint(number),
        Value::Float(number) => Stat::Float(number),
        Value::Text(text) => Stat::Text(text),
        other => Stat::Text(format!("{other:?}").into()),
    }
}
