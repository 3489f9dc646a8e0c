use std::sync::{Arc, Mutex};
use std::time::Duration;

use tracewright_arm_pipe::{ClientPacket, CounterCapture};
use tracewright_counters::{CounterClass, CounterError, CounterRegistry, CounterSpec, Item};
use tracewright_process::internal::locked;

use crate::shared::Shared;
use crate::{HostError, State, TimelineWriter};

/// A backend that keeps its counters' values itself, such as in hardware, and reads them only when a tool asks.
///
/// After the first, the calls come one at a time from the service's thread. An error or a panic in
/// one becomes the [last problem](crate::ProfilingService::last_problem), and the service goes on.
///
/// A backend whose counters are always up to date needs none of this: it registers them like anyone else.
pub trait BackendContext: Send + Sync {
    /// Called when it is added, to [register](Backend::register_counter) its counters. It must not configure or
    /// reset the service, nor add or remove a backend.
    ///
    /// # Errors
    ///
    /// The backend is then not added, and what it registered is removed.
    fn register_counters(&self, backend: &Backend) -> Result<(), HostError>;

    /// The tool now wants these of its ids, this often. A zero period with no ids means off.
    ///
    /// # Errors
    ///
    /// If it cannot comply. The call is not repeated.
    fn activate_counters(&self, period: Duration, ids: &[u16]) -> Result<(), HostError>;

    /// Called in each round of sampling while it has active counters.
    fn report_counter_values(&self) -> Vec<BackendSample>;

    /// A tool has connected, or has gone.
    ///
    /// # Errors
    ///
    /// If it cannot comply. The call is not repeated.
    fn enable_profiling(&self, is_enabled: bool) -> Result<(), HostError> {
        let _ = is_enabled;
        Ok(())
    }

    /// The timeline has been turned on or off. Until the first call, it is as
    /// [`timeline_enabled`](crate::ProfilingOptions::timeline_enabled) says.
    ///
    /// # Errors
    ///
    /// If it cannot comply. The call is not repeated.
    fn enable_timeline_reporting(&self, is_enabled: bool) -> Result<(), HostError> {
        let _ = is_enabled;
        Ok(())
    }
}

/// A backend's values at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackendSample {
    /// From [`now_ns`](crate::now_ns).
    pub time_ns: u64,
    /// Each of its own ids with the value, or for a delta counter the change since it was last reported.
    pub values: Vec<(u16, i64)>,
}

/// Whether a tool wants one of a backend's counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CounterStatus {
    /// The backend's id for it.
    pub id: u16,
    /// The global one.
    pub uid: u16,
    /// How often it is sampled, if it is selected.
    pub period: Option<Duration>,
}

pub(crate) struct AddedBackend {
    pub(crate) handle: Backend,
    pub(crate) context: Arc<dyn BackendContext>,
    /// What it was last told, over any connection.
    pub(crate) is_timeline_on: Mutex<Option<bool>>,
}

/// A backend's way to the service. It may be cloned and kept.
#[derive(Clone, Debug)]
pub struct Backend {
    shared: Arc<Shared>,
    id: Arc<str>,
    counters: CounterRegistry,
}

impl Backend {
    pub(crate) fn new(shared: &Arc<Shared>, id: &str) -> Self {
        Self { shared: shared.clone(), id: id.into(), counters: shared.host.counters.scope() }
    }

    /// The id that it was added with.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// For its categories, devices and counter sets. What it registers here is removed with it.
    pub fn counter_registry(&self) -> &CounterRegistry {
        &self.counters
    }

    /// Gives a counter the next free uids above the host's, and returns the first. Its cores get the ids from `id` up.
    ///
    /// # Errors
    ///
    /// If it breaks a rule of the registry.
    pub fn register_counter(&self, id: u16, spec: CounterSpec) -> Result<u16, CounterError> {
        let info = self.counters.declare_counter(spec.uid_from(self.shared.host.max_uid.saturating_add(1)))?;
        let last = id.checked_add(info.max_uid - info.uid).ok_or(CounterError::UidOverflow(Item::Counter))?;
        let mut ids = locked(&self.shared.backend_ids);
        info.uids().zip(id..=last).for_each(|(uid, id)| ids.register(uid, &self.id, id));
        Ok(info.uid)
    }

    /// Reports values unasked, without waiting. They go to the registry, and to the tool if there is one.
    ///
    /// # Errors
    ///
    /// If an id is not registered. The other values are still reported.
    pub fn report_counters(&self, samples: &[BackendSample]) -> Result<(), CounterError> {
        if self.shared.is_inherited() {
            return Ok(());
        }
        let is_active = self.shared.read(|status| status.state == State::Active);
        let (captures, result) = self.record(samples, is_active);
        let packets = captures.into_iter().map(ClientPacket::PeriodicCapture);
        packets.filter_map(|packet| self.shared.encode(&packet)).for_each(|packet| _ = self.shared.offer(packet));
        result
    }

    /// Puts the values in the registry, where the other outputs see them too.
    pub(crate) fn record(
        &self,
        samples: &[BackendSample],
        wants_captures: bool,
    ) -> (Vec<CounterCapture>, Result<(), CounterError>) {
        let (mut captures, mut result) = (Vec::new(), Ok(()));
        for sample in samples {
            let store = |&(id, value): &(u16, i64)| {
                let counter = self.counters.initialise(self.uid_of(id)?)?;
                match counter.info().class {
                    CounterClass::Delta => _ = counter.add(value),
                    CounterClass::Absolute => counter.set(value),
                }
                Ok(counter.uid())
            };
            let uids: Vec<_> = sample
                .values
                .iter()
                .map(store)
                .filter_map(|uid| uid.map_err(|error| result = Err(error)).ok())
                .collect();
            if wants_captures {
                captures.extend(locked(&self.shared.meter).read(sample.time_ns, &uids));
            }
        }
        (captures, result)
    }

    /// Whether the tool has selected one of its counters.
    ///
    /// # Errors
    ///
    /// If the id is not registered.
    pub fn counter_status(&self, id: u16) -> Result<CounterStatus, CounterError> {
        let (period, selected) = self.selection();
        Ok(CounterStatus { id, uid: self.uid_of(id)?, period: selected.contains(&id).then_some(period) })
    }

    /// Those that the tool has selected.
    pub fn active_counters(&self) -> Vec<CounterStatus> {
        let (period, selected) = self.selection();
        let status = |id| Some(CounterStatus { id, uid: self.uid_of(id).ok()?, period: Some(period) });
        selected.into_iter().filter_map(status).collect()
    }

    /// The option [`enable_profiling`](crate::ProfilingOptions::enable_profiling).
    pub fn is_profiling_enabled(&self) -> bool {
        self.shared.read(|status| status.options.enable_profiling)
    }

    /// A writer of its own timeline messages.
    pub fn timeline_writer(&self) -> TimelineWriter {
        TimelineWriter::live(self.shared.clone())
    }

    /// Removes all that it registered.
    pub(crate) fn unregister(&self) {
        locked(&self.shared.backend_ids).remove_backend(&self.id);
        self.counters.unregister_scope();
    }

    fn uid_of(&self, id: u16) -> Result<u16, CounterError> {
        locked(&self.shared.backend_ids).global_uid(&self.id, id)
    }

    fn selection(&self) -> (Duration, Vec<u16>) {
        self.shared.read(|status| {
            (status.capture.period, status.capture.active_backends.get(self.id()).cloned().unwrap_or_default())
        })
    }
}
