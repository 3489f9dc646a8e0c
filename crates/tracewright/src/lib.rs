//! A profiler that lives inside Rust ML runtimes. It says where the time went and why a request was slow, and is cheap
//! enough to leave on. The `tracewright` command reads its profiles, and so does XProf.
//!
//! Most programs call [`init`] first in `main`, and let the environment say what to record. This one decides for itself:
//!
//! ```
//! use tracewright::{Session, step, trace_me};
//!
//! let session = Session::start()?;
//! for n in 0..10_u64 {
//!     let _step = step!("infer", n);
//!     let _span = trace_me!("matmul", m = 512, dtype = "f32");
//! }
//! let profile = session.stop()?;
//! println!("{}", profile.summary());
//! # let logs = tempfile::tempdir()?;
//! profile.save(&logs)?; // then: xprof --logdir <logs>
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | mark a scope, a step or a moment | [`trace_me!`], [`step!`], [`instant!`] |
//! | follow work across threads | [`activity!`], [`Link`], [`TracePolls`] |
//! | take the spans of `tracing`, such as candle's or an instrumented `async fn`'s | [`TracingBridge`] |
//! | capture from code | [`Session`] |
//! | capture some steps | [`SessionBuilder::capture_steps`] |
//! | record for ever, and keep the slow request | [`FlightRecorder`], [`Triggers`] |
//! | keep what a server was doing when it crashed or was killed | [`FlightRecorderBuilder::ring_file_in`] |
//! | record what `TRACEWRIGHT_DIR` and the other variables ask for | [`init`] |
//! | do that in a Python extension or another library | [`init_library`] |
//! | see each layer's time on an NVIDIA GPU | the feature `cuda` |
//! | show a backend's asynchronous work | [`DeviceTimeline`], [`annotated_trace_me!`] |
//! | say where the time went, why a request was slow or what changed | [`analysis`] |
//! | say which commit or model a profile is of | [`set_label`] |
//! | have the profiles of a job's processes read as one run | [`set_rank`] |
//! | name the functions inside a span | the feature `stacks` |
//! | see which spans hold the memory | [`CountingAllocator`] |
//! | count things, and see them in a profile | [`counters`], [`stats`], [`CounterTracks`] |
//! | put a span's latency on a dashboard | the feature `prometheus` |
//! | add a source of your own | [`Profiler`] |
//!
//! This crate only re-exports. Each module is a crate that stands alone; a
//! library that just wants to be instrumented needs only `tracewright-traceme`.
//!
//! | feature | adds |
//! |---|---|
//! | `analysis` | [`analysis`] and [`Profile::summary`]. A program that only records builds sooner without it. |
//! | `layer` | `TracingBridge::layer`, for programs that already have a `tracing-subscriber` stack |
//! | `remote` | `remote`, the service behind XProf's Capture Profile button, and its client |
//! | `stacks` | `sample_hz` on both builders, and `TRACEWRIGHT_SAMPLE_HZ`, which sample every thread's stack |
//! | `cuda` | `cuda` on both builders, and `TRACEWRIGHT_CUDA`, which trace the kernels and copies of NVIDIA GPUs |
//! | `prometheus` | `prometheus`, a scrape page of counters, statistics and spans' latency, and `TRACEWRIGHT_METRICS` |
//! | `metrics` | `stats_export::MetricsForwarder`, which reaches StatsD and OpenTelemetry |
//! | `arm` | `arm`, the profiling service for Arm Streamline and `tracewright listen` |
//! | `report` | `report`, the HTML pages that the command writes |
//! | `serde` | `Serialize` for the results of `analysis` |
//! | `flamegraph` | `analysis::convert::flamegraph`, which brings in inferno (CDDL) |
//!
//! Only `analysis` is on by default, and only `remote` brings in an async runtime. The minimum Rust version is 1.88.

#[doc(inline)]
pub use {
    tracewright_annotation_stack as annotation_stack, tracewright_controller as controller,
    tracewright_counters as counters, tracewright_guid as guid, tracewright_stats_export as stats_export,
    tracewright_traceme as traceme, tracewright_xplane as xplane,
};

#[cfg(feature = "analysis")]
#[doc(inline)]
pub use {tracewright_analysis as analysis, tracewright_analysis::Summary};

#[cfg(feature = "prometheus")]
#[doc(inline)]
pub use tracewright_prometheus as prometheus;

#[cfg(feature = "remote")]
#[doc(inline)]
pub use tracewright_remote as remote;

#[cfg(feature = "report")]
#[doc(inline)]
pub use tracewright_report as report;

/// Arm NN's profiling protocol.
#[cfg(feature = "arm")]
pub mod arm {
    #[doc(inline)]
    pub use {tracewright_arm_import as import, tracewright_arm_pipe as pipe, tracewright_service as service};
}

pub use tracewright_annotation_stack::ScopedAnnotation;
pub use tracewright_controller::{Profiler, ProfilerError, SpaceBuilder};
pub use tracewright_counter_tracks::CounterTracks;
pub use tracewright_heap::CountingAllocator;
pub use tracewright_session::{
    DeviceTimeline, FlightRecorder, FlightRecorderBuilder, Launch, Profile, SaveError, Session, SessionBuilder,
    SessionError, StepWindow, TriggerHandle, Triggers, save_run, set_label, set_rank,
};
pub use tracewright_setup::{InitError, InitGuard, init, init_library};
pub use tracewright_stats_export::stats;
pub use tracewright_traceme::{
    Activity, AnnotatedTraceMe, Link, Step, TraceMe, TracePolls, activity, annotated_trace_me, instant, step, trace_me,
};
pub use tracewright_tracing::{BridgeError, TracingBridge};
