//! Where reported work waits for its session to stop, and the profiler that takes it from there.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Instant;
use std::{mem, process};

use foldhash::HashMap;
use tracewright_annotation_stack as annotations;
use tracewright_controller::{ProfileOptions, Profiler, ProfilerError};
use tracewright_traceme::__private::{Lock, reserve};
use tracewright_xplane::__private::CORRELATION;
use tracewright_xplane::{SpaceBuilder, Value};

static CAPTURE: Lock<Option<Capture>> = Lock::new(None);
/// The id of `CAPTURE`, or 0, and the process that it belongs to.
static RUNNING: AtomicU64 = AtomicU64::new(0);
static PROCESS: AtomicU32 = AtomicU32::new(0);
static LIVE_DEVICES: AtomicUsize = AtomicUsize::new(0);
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// The capture that is running. A forked child does not inherit it.
#[inline]
pub(super) fn running() -> Option<u64> {
    Some(RUNNING.load(SeqCst)).filter(|&id| id != 0 && PROCESS.load(SeqCst) == process::id())
}

fn with_capture<R>(id: u64, action: impl FnOnce(&mut Capture) -> Option<R>) -> Option<R> {
    running()?;
    action(CAPTURE.lock()?.as_mut().filter(|capture| capture.id == id)?)
}

pub(super) struct Device {
    id: u64,
    pub(super) name: String,
    clock: Box<dyn Fn() -> u64 + Send + Sync>,
}

impl Device {
    pub(super) fn new(name: String, clock: Box<dyn Fn() -> u64 + Send + Sync>) -> Self {
        LIVE_DEVICES.fetch_add(1, SeqCst);
        running().and_then(|id| {
            with_capture(id, |capture| {
                capture.enable_annotations();
                Some(())
            })
        });
        Self { id: NEXT_ID.fetch_add(1, SeqCst), name, clock }
    }

    /// The tightest of three tries, since the thread may be descheduled between
    /// two reads. A user's code, so never called under the lock.
    fn anchor(&self) -> Anchor {
        let read = || {
            let (before, ticks) = (Instant::now(), (self.clock)());
            let gap = before.elapsed();
            (gap, before + gap / 2, ticks)
        };
        let (_, instant, ticks) = read().min(read()).min(read());
        Anchor { instant, ticks }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        LIVE_DEVICES.fetch_sub(1, SeqCst);
    }
}

/// One moment on the host's clock and on a device's.
#[derive(Clone, Copy)]
struct Anchor {
    instant: Instant,
    ticks: u64,
}

#[derive(Debug)]
pub(super) struct Work {
    pub(super) name: String,
    pub(super) annotation: String,
    pub(super) correlation_id: u64,
    pub(super) stream: String,
    pub(super) ticks: Range<u64>,
}

/// Proof that a capture has counted a launch.
#[derive(Debug)]
pub(super) struct Ticket {
    capture: u64,
    device: u64,
}

impl Ticket {
    pub(super) fn issue(capture: u64, device: &Arc<Device>) -> Option<Self> {
        let counted = with_capture(capture, |capture| capture.logs.get_mut(&device.id).map(|log| log.launched += 1));
        if counted.is_none() {
            let first = Log { device: Arc::clone(device), start: device.anchor(), launched: 0, work: Vec::new() };
            with_capture(capture, |capture| {
                capture.logs.entry(device.id).or_insert(first).launched += 1;
                Some(())
            })?;
        }
        Some(Self { capture, device: device.id })
    }

    pub(super) fn redeem(self, work: Work) {
        // Twice the record, for the list's spare capacity.
        let bytes = 2 * size_of::<Work>() + work.name.len() + work.annotation.capacity() + work.stream.len();
        with_capture(self.capture, |capture| {
            capture.room = capture.room.checked_sub(bytes).filter(|_| reserve(bytes))?;
            capture.logs.get_mut(&self.device).map(|log| log.work.push(work))
        });
    }
}

struct Capture {
    id: u64,
    /// Binds only when no host recording runs to share the budget with.
    room: usize,
    logs: BTreeMap<u64, Log>,
    /// Whether annotations are on for this capture's sake.
    owns_annotations: bool,
}

impl Capture {
    fn enable_annotations(&mut self) {
        self.owns_annotations |= !annotations::is_enabled();
        annotations::enable(true);
    }
}

struct Log {
    device: Arc<Device>,
    start: Anchor,
    launched: u64,
    work: Vec<Work>,
}

impl Log {
    fn write(self, stop: Anchor, data: &mut SpaceBuilder) {
        let (name, lost) = (&self.device.name, self.launched - self.work.len() as u64);
        if lost > 0 {
            data.add_lost_events(lost);
            data.add_warning(format!(
                "Launches on {name} that were not reported before stop, or found no room: {lost}."
            ));
        }
        let (first, last) = (data.nanos(self.start.instant), data.nanos(stop.instant));
        let (from, to) = (self.start.ticks, stop.ticks.max(self.start.ticks));
        let impossible =
            self.work.iter().filter(|work| ![from, work.ticks.start, work.ticks.end, to].is_sorted()).count();
        if impossible > 0 {
            data.add_warning(format!(
                "Reports from {name} that end before they start, or lie outside the capture by its clock: {impossible}. \
                 They were cut to fit."
            ));
        }
        let nanos_per_tick = (last - first) as f64 / (to - from).max(1) as f64;
        let nanos = |ticks: u64| first + ((ticks.clamp(from, to) - from) as f64 * nanos_per_tick) as u64;

        let (plane, mut streams) = (data.device_plane(name), HashMap::default());
        for work in &self.work {
            // Two timelines of one name share a plane, so a key has to tell them apart too.
            let next_key = self.device.id << 32 | streams.len() as u64;
            let key = *streams.entry(&work.stream).or_insert(next_key);
            // Without the unsigned type, XProf draws no arrow.
            let link = (CORRELATION, Value::Uint(work.correlation_id));
            let label = (!work.annotation.is_empty()).then(|| ("annotation", work.annotation.as_str().into()));
            let when = nanos(work.ticks.start)..nanos(work.ticks.end);
            plane.line(key, &work.stream).add_event(&work.name, when, label.into_iter().chain([link]));
        }
    }
}

/// Collects from every [`DeviceTimeline`](super::DeviceTimeline).
pub(crate) struct DeviceProfiler {
    budget: usize,
    stopped: Vec<(Anchor, Log)>,
}

impl DeviceProfiler {
    pub(crate) fn new(options: &ProfileOptions) -> Option<Self> {
        (options.device_level > 0).then_some(Self { budget: options.memory_budget, stopped: Vec::new() })
    }
}

impl Profiler for DeviceProfiler {
    fn name(&self) -> &str {
        "device timelines"
    }

    fn start(&mut self) -> Result<(), ProfilerError> {
        let id = NEXT_ID.fetch_add(1, SeqCst);
        let mut slot = CAPTURE.lock().ok_or_else(|| ProfilerError::failed("started from inside the recorder"))?;
        let capture = slot.insert(Capture { id, room: self.budget, logs: BTreeMap::new(), owns_annotations: false });
        PROCESS.store(process::id(), SeqCst);
        RUNNING.store(id, SeqCst);
        // A program without devices does not pay for annotations.
        if LIVE_DEVICES.load(SeqCst) > 0 {
            capture.enable_annotations();
        }
        Ok(())
    }

    fn stop(&mut self) -> Result<(), ProfilerError> {
        RUNNING.store(0, SeqCst);
        let Some(capture) = CAPTURE.lock().and_then(|mut slot| slot.take()) else { return Ok(()) };
        if capture.owns_annotations {
            annotations::enable(false);
        }
        self.stopped = capture.logs.into_values().map(|log| (log.device.anchor(), log)).collect();
        Ok(())
    }

    fn collect_data(&mut self, data: &mut SpaceBuilder) -> Result<(), ProfilerError> {
        mem::take(&mut self.stopped).into_iter().for_each(|(stop, log)| log.write(stop, data));
        Ok(())
    }
}
