use std::sync::Mutex;
use std::{fmt, process};

use tracewright_arm_pipe::{Metadata, escape};
use tracewright_counters::{CounterError, CounterRegistry};

use crate::hooks::Hooks;
use crate::shared::Host;
use crate::{HostError, ProfilingService, TimelineWriter, register_runtime_counters, runtime_counters, system};

/// What a service knows of its host.
#[must_use = "call `build` to get the service"]
pub struct ServiceBuilder {
    host: Host,
    hooks: Hooks,
}

impl ProfilingService {
    /// Describes the host. By default it has the process's counter registry, with Arm NN's runtime counters in it.
    pub fn builder() -> ServiceBuilder {
        let host = Host {
            metadata: Metadata::new(process::id(), escape(&system::process_name())),
            counters: CounterRegistry::global().scope(),
            max_uid: runtime_counters::MAX_UID,
        };
        let hooks = Hooks {
            initialiser: Box::new(|registry| register_runtime_counters(registry).map_err(CounterError::into)),
            structure_reporter: None,
            backends: Mutex::default(),
        };
        ServiceBuilder { host, hooks }.info("Tracewright")
    }
}

impl ServiceBuilder {
    /// The runtime's name, for the tool.
    pub fn info(mut self, name: &str) -> Self {
        self.host.metadata.info = escape(name).into();
        self
    }

    /// The runtime's version.
    pub fn software_version(mut self, version: &str) -> Self {
        self.host.metadata.software = escape(version).into();
        self
    }

    /// The hardware's version.
    pub fn hardware_version(mut self, version: &str) -> Self {
        self.host.metadata.hardware = escape(version).into();
        self
    }

    /// Offers this registry's counters to the tool, instead of the process's.
    pub fn counters(mut self, registry: &CounterRegistry) -> Self {
        self.host.counters = registry.scope();
        self
    }

    /// Registers the host's counters, at first and again after each reset. Backends get uids above
    /// `max_host_uid`. The default is [`register_runtime_counters`], with 4.
    ///
    /// It must not configure or reset the service, nor add or remove a backend.
    pub fn initialiser(
        mut self,
        max_host_uid: u16,
        initialiser: impl Fn(&CounterRegistry) -> Result<(), HostError> + Send + Sync + 'static,
    ) -> Self {
        (self.host.max_uid, self.hooks.initialiser) = (max_host_uid, Box::new(initialiser));
        self
    }

    /// Declares again what the host has put on the timeline by hand, whenever a tool begins
    /// to take it. It runs on the service's thread. A [`Network`](crate::Network) needs no such help.
    pub fn structure_reporter(mut self, reporter: impl Fn(&mut TimelineWriter) + Send + Sync + 'static) -> Self {
        self.hooks.structure_reporter = Some(Box::new(reporter));
        self
    }

    /// An uninitialised service, with profiling off.
    pub fn build(self) -> ProfilingService {
        ProfilingService::new(self.host, self.hooks)
    }
}

impl fmt::Debug for ServiceBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceBuilder").field("metadata", &self.host.metadata).finish_non_exhaustive()
    }
}
