//! Sets the work in a profile against what the kernels say of themselves.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tracewright::xplane::{Event, Space, Value};
use tracewright::{AnnotatedTraceMe, annotated_trace_me};

use crate::gpu::Truth;

/// A kernel's own clock misses about a microsecond of its start and its end, which is 1% of the shortest kernel here.
const DURATION_TOLERANCE: f64 = 0.05;
/// How far work may seem to lie outside its launch and its wait, since CUPTI too goes from one clock to another.
const SKEW_TOLERANCE_NANOS: i64 = 20_000;

/// The span that kernels of this tag are launched in. Its parent must wait for them before it ends.
pub fn layer(tag: u64) -> AnnotatedTraceMe {
    annotated_trace_me!(name: format!("layer {tag}"))
}

/// How long the kernels of a tag spin.
pub fn time_of(tag: u64) -> Duration {
    Duration::from_micros(100 + 30 * tag)
}

/// An event on the GPU's plane.
pub struct Work<'a> {
    pub event: Event<'a>,
    pub line: &'a str,
    /// The spans around its launch, outermost first, and then that launch.
    pub path: Vec<Event<'a>>,
}

fn nanos(event: &Event<'_>) -> Range<i64> {
    event.offset_ps() / 1000..(event.offset_ps() + event.duration_ps()) / 1000
}

pub fn argument<'a>(event: &Event<'a>, key: &str) -> Option<Value<'a>> {
    event.arguments().find(|&(other, _)| other == key).map(|(_, value)| value)
}

fn correlation_id(event: &Event<'_>) -> Option<u64> {
    if let Value::Uint(id) = argument(event, "correlation_id")? { Some(id) } else { None }
}

pub fn host_events(space: &Space) -> impl Iterator<Item = Event<'_>> {
    space.planes()[0].lines().flat_map(|line| line.events())
}

/// In order of start.
pub fn work_in(space: &Space) -> Vec<Work<'_>> {
    let mut paths = HashMap::new();
    for line in space.planes()[0].lines() {
        let mut open = Vec::new();
        for event in line.events() {
            open.retain(|outer| nanos(outer).end > nanos(&event).start);
            open.push(event);
            paths.extend(correlation_id(&event).map(|id| (id, open.clone())));
        }
    }
    let mut work = Vec::new();
    for line in space.planes().iter().filter(|plane| plane.name() == "/device:GPU:0").flat_map(|plane| plane.lines()) {
        for event in line.events() {
            let path = correlation_id(&event).and_then(|id| paths.get(&id)).cloned().unwrap_or_default();
            work.push(Work { event, line: line.name(), path });
        }
    }
    work.sort_by_key(|work| work.event.offset_ps());
    work
}

/// Demands that the profile has each kernel of `truth` and no other, in its layer and with its duration, between its
/// launch and the wait for it. Returns the worst differences in words.
pub fn compare(space: &Space, truth: &[Truth]) -> Result<String> {
    ensure!(space.lost_events() == 0, "{} events are lost: {:?}", space.lost_events(), space.warnings());
    let mut by_layer = BTreeMap::<String, Vec<&Truth>>::new();
    for run in truth.iter().rev() {
        by_layer.entry(format!("layer {}", run.tag)).or_default().push(run);
    }
    let (mut worst_error, mut least_margins) = (0.0_f64, [i64::MAX; 2]);
    for Work { event, path, .. } in work_in(space).iter().filter(|work| work.event.name() == "spin") {
        let [.., waiter, layer, launch] = &path[..] else { anyhow::bail!("a kernel has no launch in a layer") };
        ensure!(event.annotation() == [layer.name()], "{} has the annotation {:?}", layer.name(), event.annotation());
        let run = by_layer.get_mut(layer.name()).and_then(Vec::pop);
        let run = run.with_context(|| format!("{} has a kernel too many", layer.name()))?;
        let (shown, true_nanos) = (nanos(event), (run.end - run.start) as f64);
        worst_error = worst_error.max(((shown.end - shown.start) as f64 / true_nanos - 1.0).abs());
        let margins = [shown.start - nanos(launch).start, nanos(waiter).end - shown.end];
        least_margins = [0, 1].map(|side| least_margins[side].min(margins[side]));
    }
    let missing: usize = by_layer.values().map(Vec::len).sum();
    ensure!(
        missing == 0 && !truth.is_empty(),
        "{missing} of {} kernels are missing: {:?}",
        truth.len(),
        space.warnings()
    );
    let [after_launch, before_wait_ends] = least_margins.map(|nanos| nanos as f64 / 1000.0);
    let figures = format!(
        "{} kernels, each within {:.1}% of its own clock, at least {after_launch:.1} µs after its launch began and \
         {before_wait_ends:.1} µs before its wait ended",
        truth.len(),
        100.0 * worst_error
    );
    ensure!(worst_error <= DURATION_TOLERANCE, "{figures}");
    ensure!(least_margins.iter().all(|&margin| margin >= -SKEW_TOLERANCE_NANOS), "{figures}");
    Ok(figures)
}
