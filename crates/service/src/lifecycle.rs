//! The steps between states that the host asks for. They are taken one at a time.

use std::mem;
use std::sync::Arc;

use tracewright_counters::CounterIdMap;
use tracewright_process::internal::{Background, locked};

use crate::backend::AddedBackend;
use crate::connection::{CaptureFiles, FLUSH_TIME};
use crate::hooks::Hooks;
use crate::runtime_counters::{RuntimeCounter, RuntimeCounters};
use crate::shared::Shared;
use crate::worker::Worker;
use crate::{ProfilingOptions, ServiceError, State};

#[derive(Debug)]
pub(crate) struct Lifecycle {
    shared: Arc<Shared>,
    hooks: Arc<Hooks>,
    /// With the options that it connects by.
    worker: Option<(Background<()>, ProfilingOptions)>,
    files: CaptureFiles,
}

impl Lifecycle {
    pub(crate) fn new(shared: Arc<Shared>, hooks: Arc<Hooks>) -> Self {
        Self { shared, hooks, worker: None, files: CaptureFiles::default() }
    }

    pub(crate) fn state(&self) -> State {
        locked(&self.shared.status).state
    }

    pub(crate) fn set_options(&self, options: ProfilingOptions, keeps_tools_choice: bool) -> Result<(), ServiceError> {
        options.check()?;
        let mut status = locked(&self.shared.status);
        if !keeps_tools_choice || options.timeline_enabled != status.options.timeline_enabled {
            status.is_timeline_enabled = options.timeline_enabled;
        }
        let old = mem::replace(&mut status.options, options);
        // In this order, since a handler's destructor is the host's code.
        drop(status);
        drop(old);
        self.shared.wake_worker();
        Ok(())
    }

    pub(crate) fn initialise(&self) -> Result<(), ServiceError> {
        if self.state() == State::Uninitialised {
            let host = &self.shared.host;
            (self.hooks.initialiser)(&host.counters).map_err(ServiceError::Initialiser)?;
            let counters = RuntimeCounters::find(&host.counters);
            counters.add(RuntimeCounter::BackendsRegistered, locked(&self.hooks.backends).len() as i64);
            self.shared.runtime_counters.store(Arc::new(counters));
            locked(&self.shared.status).state = State::NotConnected;
        }
        Ok(())
    }

    /// Returns the state that this step reached, which the tool's ack may since have passed.
    pub(crate) fn configure(&mut self, options: ProfilingOptions) -> Result<State, ServiceError> {
        // A host that calls this now and then, to reconnect, must not turn a tool's timeline off.
        self.set_options(options.clone(), true)?;
        if !options.enable_profiling {
            self.stop();
            return Ok(self.state());
        }
        self.initialise()?;
        let serves = self.worker.as_ref().is_some_and(|(_, running)| running.connects_like(&options));
        if let (live @ (State::WaitingForAck | State::Active), true) = (self.state(), serves) {
            return Ok(live);
        }
        let files = self.files.reopened(&options)?;
        self.stop();
        self.files = files;
        let (worker, state) =
            Worker::start(&self.shared, &self.hooks, options.clone(), self.files.clone()).map_err(|cause| {
                self.stop();
                ServiceError::Thread(cause)
            })?;
        self.worker = Some((worker, options));
        Ok(state)
    }

    pub(crate) fn stop(&mut self) {
        let mut status = locked(&self.shared.status);
        (status.worker, status.wake) = (status.worker + 1, None);
        let outbox = self.shared.mark_disconnected(&mut status);
        drop(status);
        outbox.inspect(|outbox| outbox.hurry());
        // A second more than the flush, for the last calls to backends.
        if let Some((worker, _)) = self.worker.take() {
            worker.wait(FLUSH_TIME + FLUSH_TIME / 2);
        }
    }

    /// Returns the backends, whose destructors must run with no lock held.
    pub(crate) fn reset(&mut self) -> Vec<Arc<AddedBackend>> {
        self.stop();
        let backends = mem::take(&mut *locked(&self.hooks.backends));
        *locked(&self.shared.backend_ids) = CounterIdMap::default();
        backends.iter().for_each(|backend| backend.handle.unregister());
        self.shared.host.counters.unregister_scope();
        self.shared.runtime_counters.store(Arc::default());
        self.files = CaptureFiles::default();
        locked(&self.shared.status).state = State::Uninitialised;
        backends
    }
}
