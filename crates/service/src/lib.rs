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
//!
//! # Counters and states
//!
//! The tool is offered every counter in the registry, and Arm NN's five of networks, backends and inferences, which the
//! helpers keep up to date. A tool that comes later is sent every loaded network. As with Arm NN, a counter's first
//! sample has all that it counted before it was selected. gatord takes names such as `Cache hits` and `Cache_hits` for
//! one, so the later of two such counters or devices is sent with ` (2)` after its name.
//!
//! | state | reached by |
//! |---|---|
//! | `Uninitialised` | `build`, `reset` |
//! | `NotConnected` | The initialiser having run, a failure to connect, `disconnect`, the tool going |
//! | `WaitingForAck` | `configure`, or the reconnect period, finding a tool |
//! | `Active` | The tool's ack. In file-only mode the service gives it itself, before `configure` returns. |
//!
//! A backend that keeps its counters in hardware implements `BackendContext`, and is asked for values only while a tool
//! has selected them. Those values are put in the registry, so profiles and Prometheus see them from then on. To feed
//! those without a tool, call `Backend::report_counters`, or use ordinary counters.
//!
//! # Arm NN's members and ours
//!
//! | `IProfilingService` | `ProfilingService` |
//! |---|---|
//! | `CreateProfilingService` | `builder()`, with `info`, `software_version` and `hardware_version` |
//! | its `IInitialiseProfilingService` and `maxGlobalCounterId` | The builder's `initialiser` |
//! | its `IReportStructure` | The builder's `structure_reporter` |
//! | `ConfigureProfilingService(options, reset)` | `reset()` if wanted, then `configure(options)` |
//! | `ResetExternalProfilingOptions(options, reset)` | `reset()` if wanted, then `set_options(options)` |
//! | `Disconnect` | `disconnect` |
//! | `GetCurrentState` | `state` |
//! | `WaitForProfilingServiceActivation` | `wait_until_active` |
//! | `NotifyProfilingServiceActive` | Done by the ack |
//! | `IsProfilingEnabled`, `IsTimelineReportingEnabled` | `is_profiling_enabled`, `is_timeline_enabled` |
//! | `GetCaptureData`, `Holder` | `capture_data` |
//! | `AddBackendProfilingContext` | `add_backend` |
//! | `GetCounterMappings` | `counter_mappings` |
//! | `GetCounterMappingRegistry` | `register_counter_mapping` |
//! | `GetCounterRegistry` | `counter_registry` |
//! | `GetSendCounterPacket` | `counter_sender`, with `send_metadata`, `send_directory`, `send_capture` and `send_selection` |
//! | `GetSendTimelinePacket` | `timeline_writer`, with `write` and `commit`. The service sends the message directory. |
//! | `NextGuid`, `GetNextGuid`, `ResetGuidGenerator` | `guid_generator()`, with `next` and `reset` |
//! | `GenerateStaticId`, `GetStaticId` | `StaticGuid::of` |
//!
//! | its counters | `CounterRegistry` |
//! |---|---|
//! | `RegisterCategory`, `RegisterDevice`, `RegisterCounterSet` | `register_category`, `register_device`, `register_counter_set` |
//! | `RegisterCounter`, `InitializeCounterValue` | `declare_counter`, `initialise`; or `register_counter` for both |
//! | `IsCategoryRegistered` | `has_category` |
//! | `IsCounterRegistered` | `info` by uid, `uid_of` by name |
//! | `GetCounterCount` | `uid_count` |
//! | `GetAbsoluteCounterValue`, `GetDeltaCounterValue` | `value`, and `delta` on a `sampler()` |
//! | `SetCounterValue`, `AddCounterValue`, `SubtractCounterValue`, `IncrementCounterValue` | `set`, `add`, `subtract`, `increment` |
//!
//! | its backends and options | ours |
//! |---|---|
//! | `IBackendProfilingContext` | `BackendContext`, whose five methods have the same names |
//! | `IBackendProfiling` | `Backend`: `counter_registry` and `register_counter`, `report_counters`, `counter_status`, `active_counters`, `timeline_writer`, `is_profiling_enabled`. Its GUIDs come from `GuidGenerator::global()`. |
//! | `TimelineUtilityMethods` | `network`, and the writer's `entity`, `tag`, `retain`, `start` and `end` |
//! | `ILocalPacketHandler` | `LocalPacketHandler` |
//! | `ProfilingOptions` | The same fields. There is no `FileFormat`, since binary is the only one. |
//!
//! # Where it differs from Arm NN
//!
//! | | Arm NN | Tracewright |
//! |---|---|---|
//! | values | 32 bits, unsigned | 64 bits, signed. On the wire a level saturates, a large change goes in several captures, and a fall waits for the next rises. |
//! | the delta read | Subtracts what it read | Each sampler has a cursor |
//! | an absolute counter | Sent once, and then as 0 | Sent in every round |
//! | overlapping uids, or an unknown device with explicit cores | Accepted | Errors |
//! | a device's or set's parent category | Checked, with no other effect | There is none |
//! | an empty category, or a directory over 4 KiB | Cannot be sent | Sent |
//! | a counter registered after the ack | Unknown to the tool | The directory is sent again |
//! | reset | Clears every counter | Clears those that the service and its backends registered |
//! | a tool that has gone | Stays active, and 20.08 aborts | Not connected, and can reconnect |
//! | no free buffer | Throws | Drops and counts. The count goes on the timeline, under the attribute `droppedPackets`. |
//! | configuring file-only mode | Returns before the ack | Returns active |
//! | configuring another socket or file while connected | Keeps the connection | Connects again |
//! | the end of sampling | Loses the last changes | Takes a last sample |
//! | activate, with the timeline on from the option | Does nothing, so gatord misses the networks | A tool's first one sends everything |
//! | activate, without a structure reporter | An error | Works: the service knows the networks that its helpers described |
//! | a network that is sent again | Lacks its start and process, and has every workload under every layer | Is as it was at first. The importer undoes Arm NN's form. |
//! | unloading a network | Never sent by 20.08 | Sent |
//! | a backend's `GetCounterStatus` | Never selected | Right |
//! | `EnableTimelineReporting` | At every deactivate | Only when it changes |
//! | `EnableProfiling(false)` | Never called | When the connection ends |
//! | `CapturePeriod` | Unused | Selects every counter in file-only mode |
//! | the incoming file in file-only mode | Gains zeros while idle | Has only packets. The decoder skips such zeros. |
//!
//! The timeline directory is four bytes short, like Arm NN's, since that is what Streamline is known to take. Both
//! forms are read. The decoder of gatord 9.7.2 accepts our client, with exact totals. Streamline itself is untried.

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
