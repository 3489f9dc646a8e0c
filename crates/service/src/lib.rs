//! Arm NN's profiling service, for a Rust runtime.
//!
//! A [`ProfilingService`] connects to a tool, which is Arm's gatord or `tracewright listen`,
//! or else writes a capture file. It sends the counters that the tool selects, and a
//! timeline of [networks](Network) and their inferences.
//!
//! ```
//! use tracewright_service::{ProfilingOptions, ProfilingService};
//!
//! let service = ProfilingService::builder().info("my runtime").build();
//! let mut options = ProfilingOptions::default();
//! (options.enable_profiling, options.timeline_enabled) = (true, true);
//! # let folder = tempfile::tempdir()?;
//! (options.file_only, options.outgoing_capture_file) = (true, Some(folder.path().join("capture.bin")));
//! service.configure(options)?;
//!
//! let mut network = service.network("mlp");
//! let input = network.layer("input", &[]);
//! let dense = network.layer("dense", &[input]);
//! let matmul = network.workload(dense, "Cpu");
//! let network = network.load();
//!
//! for _ in 0..3 {
//!     let inference = network.inference();
//!     let _execution = inference.execute(matmul);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Nothing here makes the runtime's threads wait for the tool. Packets go through a
//! bounded queue, and those that do not fit are [counted](ProfilingService::dropped_packets).
//!
//! The socket needs Linux or Android. Capture files work everywhere.

mod backend;
mod builder;
mod connection;
mod distinct_names;
mod error;
mod hooks;
mod lifecycle;
mod meter;
mod options;
mod outbox;
mod runtime_counters;
mod sender;
mod service;
mod shared;
mod state;
mod system;
mod timeline;
mod worker;

pub use backend::{Backend, BackendContext, BackendSample, CounterStatus};
pub use builder::ServiceBuilder;
pub use error::{HostError, ServiceError};
pub use options::{LocalPacketHandler, ProfilingOptions};
pub use runtime_counters::register_runtime_counters;
pub use sender::CounterSender;
pub use service::ProfilingService;
pub use state::{CaptureData, State};
pub use system::now_ns;
pub use timeline::{Execution, Inference, Layer, Network, NetworkBuilder, TimelineWriter, Workload};
