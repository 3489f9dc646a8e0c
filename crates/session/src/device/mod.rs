//! Work that runs elsewhere than where it was asked for.

mod clocks;
pub(crate) mod cuda;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fmt, mem};

use tracewright_annotation_stack as annotations;
use tracewright_record::internal::frames;
use tracewright_traceme::internal::{Begun, device_epoch};
use tracewright_traceme::trace_me;

use self::clocks::Device;
pub(crate) use self::clocks::DeviceClocks;

/// Lets a backend show its asynchronous work on a plane of its own.
///
/// Make one for each device and keep it: it takes part in every session and flight recorder, and
/// costs one load for each launch while there is none. Work is labelled with the
/// annotation stack at its launch, and an arrow leads to it from there.
///
/// ```
/// use std::time::Instant;
/// use tracewright_session::{DeviceTimeline, Session};
/// use tracewright_traceme::annotated_trace_me;
///
/// let boot = Instant::now();
/// let device_clock = move || boot.elapsed().as_nanos() as u64;
/// let npu = DeviceTimeline::new("npu", device_clock);
///
/// let session = Session::start()?;
/// let layer = annotated_trace_me!("layer 0");
/// let launch = npu.launch("gemm");
/// drop(layer);
/// std::thread::spawn(move || {
///     let start = device_clock();
///     // ... the kernel runs ...
///     launch.report("stream 0", start..device_clock());
/// })
/// .join()
/// .unwrap();
/// assert_eq!(session.stop()?.summary().planes[1].name, "/device:CUSTOM:npu");
/// # Ok::<(), tracewright_session::SessionError>(())
/// ```
#[derive(Clone)]
pub struct DeviceTimeline(Arc<Device>);

impl DeviceTimeline {
    /// `clock` reads the device's own time, in ticks of any steady rate and
    /// origin. It is called at a capture's first launch, at about one launch a second after that, and
    /// at a stop or a snapshot. Reported times are placed between those moments.
    pub fn new(name: impl Into<String>, clock: impl Fn() -> u64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(Device::new(name.into(), Box::new(clock))))
    }

    /// Call this on the thread that enqueues the work, before enqueueing it. It
    /// adds a short `launch` span inside the one that is open there.
    #[inline]
    pub fn launch(&self, name: &str) -> Launch {
        Launch(device_epoch().map_or(Begun::NONE, |epoch| self.launch_in(epoch, name)))
    }

    fn launch_in(&self, epoch: u64, name: &str) -> Begun {
        // Programs give their own spans a `correlation_id` too, and a small one must not pass for a launch's.
        static NEXT: AtomicU64 = AtomicU64::new(0xC000_0000);
        let correlation_id = NEXT.fetch_add(1, Relaxed);
        let _span = trace_me!("launch", work = name, correlation_id = correlation_id);
        self.0.anchor_if_due(epoch);
        let annotation = annotations::read(|stack| frames::join(stack.names())).unwrap_or_default();
        Begun::device_work(self.0.id, name, &annotation, correlation_id)
    }
}

impl fmt::Debug for DeviceTimeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceTimeline").field(&self.0.name).finish()
    }
}

/// Travels with a piece of device work until it has run. Work that has not been
/// reported when its session stops is counted as lost.
#[derive(Debug)]
#[must_use = "the work is not shown until this is reported"]
pub struct Launch(Begun);

impl Launch {
    /// Whether a capture wants this work, and so whether it is worth timing.
    pub fn is_recording(&self) -> bool {
        self.0 != Begun::NONE
    }

    /// Says on which stream the work ran, and when, by the device's clock.
    pub fn report(mut self, stream: &str, ticks: Range<u64>) {
        mem::replace(&mut self.0, Begun::NONE).report(stream, ticks);
    }
}

/// A launch that will never be reported is closed, so that a ring need not keep it for ever.
impl Drop for Launch {
    #[inline]
    fn drop(&mut self) {
        self.0.end();
    }
}
