use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tracewright_counters::{CounterIdMap, CounterRegistry};
use tracewright_guid::GuidGenerator;
use tracewright_process::internal::locked;

use crate::backend::AddedBackend;
use crate::hooks::Hooks;
use crate::lifecycle::Lifecycle;
use crate::runtime_counters::RuntimeCounter;
use crate::shared::{Host, Shared};
use crate::{
    Backend, BackendContext, CaptureData, CounterSender, NetworkBuilder, ProfilingOptions, ServiceError, State,
    TimelineWriter,
};

/// It takes microseconds, unless a backend or a handler is slow.
const OWN_ACK_TIME: Duration = Duration::from_secs(3);

/// The connection to a profiling tool, and what is offered over it. Dropping it [resets](Self::reset) it.
///
/// In the child of a `fork` it sends nothing, and leaves the parent's connection alone.
#[derive(Debug)]
pub struct ProfilingService {
    shared: Arc<Shared>,
    hooks: Arc<Hooks>,
    lifecycle: Mutex<Lifecycle>,
}

impl ProfilingService {
    pub(crate) fn new(host: Host, hooks: Hooks) -> Self {
        let (shared, hooks) = (Arc::new(Shared::new(host)), Arc::new(hooks));
        Self { lifecycle: Mutex::new(Lifecycle::new(shared.clone(), hooks.clone())), shared, hooks }
    }

    /// Stores the options and acts on them, without waiting for the tool. Returns the state that it reached.
    ///
    /// With profiling enabled it initialises the service and tries to connect, unless it is
    /// connected in the same way. Call it again to reconnect. In file-only mode it also waits for
    /// its own ack, so that nothing is missed. With profiling disabled it stops, in any state.
    ///
    /// # Errors
    ///
    /// If the options are not valid, a capture file cannot be opened, or the initialiser fails.
    pub fn configure(&self, options: ProfilingOptions) -> Result<State, ServiceError> {
        let is_local = options.enable_profiling && options.is_local();
        let state = self.lifecycle()?.configure(options)?;
        Ok(if is_local && self.wait_until_active(OWN_ACK_TIME) { State::Active } else { state })
    }

    /// Stores the options, and sets the timeline's flag from them. It neither connects nor disconnects,
    /// and a change of socket or files waits for the next [`configure`](Self::configure).
    ///
    /// # Errors
    ///
    /// If the options are not valid.
    pub fn set_options(&self, options: ProfilingOptions) -> Result<(), ServiceError> {
        self.lifecycle()?.set_options(options, false)
    }

    /// Runs the initialiser if it has not run, so that the other outputs see its counters while profiling is off.
    ///
    /// # Errors
    ///
    /// If it fails.
    pub fn initialise(&self) -> Result<(), ServiceError> {
        self.lifecycle()?.initialise()
    }

    /// Waits for the tool's ack, and says whether it has come. It returns at once if none can.
    pub fn wait_until_active(&self, timeout: Duration) -> bool {
        if self.shared.is_inherited() {
            return false;
        }
        let waited = self.shared.state_changed.wait_timeout_while(locked(&self.shared.status), timeout, |status| {
            let is_retrying = status.reconnect_period().is_some();
            status.state == State::WaitingForAck || status.state == State::NotConnected && is_retrying
        });
        waited.unwrap_or_else(PoisonError::into_inner).0.state == State::Active
    }

    /// If it is active, takes a last sample, sends what is queued and closes. A tool
    /// that does not read gets 2 seconds. It also ends any attempts to
    /// reconnect. While the service waits for an ack, this does nothing.
    pub fn disconnect(&self) {
        if let Ok(mut lifecycle) = self.lifecycle()
            && lifecycle.state() != State::WaitingForAck
        {
            lifecycle.stop();
        }
    }

    /// Stops in any state, and becomes uninitialised. It removes the backends, the id
    /// mappings and what was registered through it. Other counters in the registry stay.
    pub fn reset(&self) {
        drop(self.lifecycle().map(|mut lifecycle| lifecycle.reset()));
    }

    /// The state. A tool that has gone is noticed at once.
    pub fn state(&self) -> State {
        self.shared.read(|status| status.state)
    }

    /// The option [`enable_profiling`](ProfilingOptions::enable_profiling).
    pub fn is_profiling_enabled(&self) -> bool {
        self.shared.read(|status| status.options.enable_profiling)
    }

    /// The timeline's flag: the option, or what the tool last asked for. Messages are sent only while also active.
    pub fn is_timeline_enabled(&self) -> bool {
        self.shared.read(|status| status.is_timeline_enabled)
    }

    /// A copy of what is being sampled.
    pub fn capture_data(&self) -> CaptureData {
        self.shared.read(|status| status.capture.clone())
    }

    /// Packets that never reached the tool or, in file-only mode, the file: the queue was full, or the connection ended.
    pub fn dropped_packets(&self) -> u64 {
        self.shared.dropped_packets.load(Ordering::Relaxed)
    }

    /// The latest thing that went wrong where no caller could be told: a refused connection, a
    /// skipped command, a backend's error, a full disk. Each also goes to the `log` crate as a warning.
    pub fn last_problem(&self) -> Option<String> {
        locked(&self.shared.last_problem).clone()
    }

    /// The registry. The tool is offered every counter in it; those registered through this handle go at a reset.
    pub fn counter_registry(&self) -> &CounterRegistry {
        &self.shared.host.counters
    }

    /// A copy of the map between global uids and backends' ids.
    pub fn counter_mappings(&self) -> CounterIdMap {
        locked(&self.shared.backend_ids).clone()
    }

    /// Has a backend report the counter `uid`, as its `id`. [`Backend::register_counter`] does this by itself.
    pub fn register_counter_mapping(&self, uid: u16, backend: &str, id: u16) {
        locked(&self.shared.backend_ids).register(uid, backend, id);
        self.shared.wake_worker();
    }

    /// Adds a backend, and has it register its counters. A tool that is connected gets the new directory.
    ///
    /// # Errors
    ///
    /// If the id is in use, or the backend fails.
    pub fn add_backend(&self, id: &str, context: Arc<dyn BackendContext>) -> Result<Backend, ServiceError> {
        let _one_at_a_time = self.lifecycle()?;
        if locked(&self.hooks.backends).iter().any(|backend| backend.handle.id() == id) {
            return Err(ServiceError::DuplicateBackend(id.into()));
        }
        let handle = Backend::new(&self.shared, id);
        if let Err(cause) = context.register_counters(&handle) {
            handle.unregister();
            return Err(ServiceError::Backend { backend: id.into(), cause });
        }
        locked(&self.hooks.backends).push(Arc::new(AddedBackend {
            handle: handle.clone(),
            context,
            is_timeline_on: Mutex::default(),
        }));
        self.shared.count(RuntimeCounter::BackendsRegistered);
        self.shared.wake_worker();
        Ok(handle)
    }

    /// Removes a backend with its counters, and says whether there was one. The service's thread then
    /// switches it off, without a last sample.
    pub fn remove_backend(&self, id: &str) -> bool {
        let Ok(one_at_a_time) = self.lifecycle() else { return false };
        let removed = locked(&self.hooks.backends).extract_if(.., |backend| backend.handle.id() == id).next();
        let Some(backend) = removed else { return false };
        backend.handle.unregister();
        self.shared.count(RuntimeCounter::BackendsUnregistered);
        self.shared.wake_worker();
        // Before the backend, whose destructor may use the service.
        drop(one_at_a_time);
        true
    }

    /// Begins to describe a network. Its name, which may be empty, names its inferences in a profile.
    pub fn network(&self, name: &str) -> NetworkBuilder {
        NetworkBuilder::new(self.shared.clone(), name)
    }

    /// A new writer of timeline messages.
    pub fn timeline_writer(&self) -> TimelineWriter {
        TimelineWriter::live(self.shared.clone())
    }

    /// A sender of counter packets.
    pub fn counter_sender(&self) -> CounterSender {
        CounterSender(self.shared.clone())
    }

    /// Where every dynamic GUID on the timeline must come from: the process's generator.
    pub fn guid_generator(&self) -> &'static GuidGenerator {
        GuidGenerator::global()
    }

    fn lifecycle(&self) -> Result<MutexGuard<'_, Lifecycle>, ServiceError> {
        if self.shared.is_inherited() { Err(ServiceError::Forked) } else { Ok(locked(&self.lifecycle)) }
    }
}

impl Drop for ProfilingService {
    fn drop(&mut self) {
        self.reset();
    }
}
