//! Capturing one or many hosts at the same moment.

mod error;
mod host;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{io, process, thread};

use tokio::task::JoinHandle;
use tracewright_record::internal::{DEFAULT_DEVICE_LEVEL, Filter};
use tracewright_traceme::internal::mute_thread;
use tracewright_xplane::Space;

pub use self::error::CaptureError;
use self::host::Host;
use crate::proto::{ProfileOptions, ProfileRequest, TraceOptions};

/// Time for the request to reach every host before the start.
const LEAD: Duration = Duration::from_millis(100);

/// A request to the capture services of running programs, Tracewright's or JAX's.
#[derive(Clone, Debug)]
#[must_use = "call `run` to capture"]
pub struct Capture {
    duration: Duration,
    delay: Duration,
    level: u8,
    mask: u64,
    device_level: u8,
    is_ending: Arc<AtomicBool>,
}

impl Capture {
    /// Records for this long, in whole milliseconds.
    pub fn lasting(duration: Duration) -> Self {
        let Filter { level, mask } = Filter::DEFAULT;
        Self {
            duration,
            delay: Duration::ZERO,
            level,
            mask,
            device_level: DEFAULT_DEVICE_LEVEL,
            is_ending: Arc::default(),
        }
    }

    /// Waits this long before the start.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// Records host spans up to this level. The default is 2; 0 records none.
    pub fn level(mut self, level: u8) -> Self {
        self.level = level;
        self
    }

    /// Records a span that has a mask only if it shares a bit with this one. The default, 0, filters nothing.
    pub fn mask(mut self, mask: u64) -> Self {
        self.mask = mask;
        self
    }

    /// The detail of device work. The default is 1; 0 records none.
    pub fn device_level(mut self, level: u8) -> Self {
        self.device_level = level;
        self
    }

    /// Ends early once `flag` is set, as by a signal handler, and keeps what was recorded.
    pub fn end_when(mut self, flag: Arc<AtomicBool>) -> Self {
        self.is_ending = flag;
        self
    }

    /// Reaches every `host:port`, gives all that answered the same start time, and blocks until they have replied.
    ///
    /// There is one result for each address, and one that fails costs the others only a few seconds of
    /// waiting. A profile's host is named after its address. Each host starts by its own wall clock.
    pub fn run(&self, addresses: &[impl AsRef<str>]) -> Vec<Result<Space, CaptureError>> {
        let addresses: Vec<_> = addresses.iter().map(AsRef::as_ref).collect();
        on_own_thread(addresses.len(), self.capture_all(&addresses))
    }

    async fn capture_all(&self, addresses: &[&str]) -> Vec<Result<Space, CaptureError>> {
        let hosts = reach_all(addresses).await;
        let (request, expected) = (self.request(), LEAD.saturating_add(self.delay).saturating_add(self.duration));
        let capture = |host: Result<Host, _>| {
            let (request, is_ending) = (request.clone(), Arc::clone(&self.is_ending));
            tokio::spawn(async move { host?.capture(request, expected, &is_ending).await })
        };
        all(hosts.into_iter().map(capture)).await
    }

    fn request(&self) -> ProfileRequest {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let duration_ms = self.duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX);
        let options = ProfileOptions {
            version: 1,
            host_tracer_level: self.level.into(),
            device_tracer_level: self.device_level.into(),
            enable_hlo_proto: true,
            start_timestamp_ns: (now + LEAD).saturating_add(self.delay).as_nanos().try_into().unwrap_or(u64::MAX),
            duration_ms,
            trace_options: (self.mask != 0).then_some(TraceOptions { host_traceme_filter_mask: self.mask }),
            override_hostname: String::new(),
        };
        let session_id = format!("tracewright_{}_{}", process::id(), now.as_nanos());
        ProfileRequest { duration_ms, opts: Some(options), session_id, emit_xspace: true }
    }
}

/// Reaches every `host:port`, and then asks them all at once what their flight recorders hold.
pub fn snapshots(addresses: &[&str]) -> Vec<Result<Space, CaptureError>> {
    on_own_thread(addresses.len(), async {
        let snapshot = |host: Result<Host, _>| tokio::spawn(async move { host?.snapshot().await });
        all(reach_all(addresses).await.into_iter().map(snapshot)).await
    })
}

/// Runs the conversations with so many hosts. The caller's thread may belong to another runtime.
fn on_own_thread(
    hosts: usize,
    conversations: impl Future<Output = Vec<Result<Space, CaptureError>>> + Send,
) -> Vec<Result<Space, CaptureError>> {
    let converse = || {
        mute_thread();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().thread_name("capture").build()?;
        let outcomes = runtime.block_on(conversations);
        // A name that is still being looked up must not hold up the rest.
        runtime.shutdown_background();
        Ok(outcomes)
    };
    let outcomes: io::Result<_> = thread::scope(|scope| {
        let thread = thread::Builder::new().name("capture".into()).spawn_scoped(scope, converse)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    outcomes.unwrap_or_else(|error| vec![Err(CaptureError::unreachable(&error)); hosts])
}

async fn reach_all(addresses: &[&str]) -> Vec<Result<Host, CaptureError>> {
    all(addresses.iter().map(|&address| tokio::spawn(Host::reach(address.into())))).await
}

/// Starts every task before it waits for any.
async fn all<T>(tasks: impl Iterator<Item = JoinHandle<T>>) -> Vec<T> {
    let mut results = Vec::new();
    for task in tasks.collect::<Vec<_>>() {
        results.push(task.await.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic())));
    }
    results
}
