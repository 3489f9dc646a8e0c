//! The host's own code that the service calls. No lock is held during such a call.

use std::fmt;
use std::sync::{Arc, Mutex};

use tracewright_counters::CounterRegistry;

use crate::backend::AddedBackend;
use crate::{HostError, TimelineWriter};

type Initialiser = dyn Fn(&CounterRegistry) -> Result<(), HostError> + Send + Sync;
type StructureReporter = dyn Fn(&mut TimelineWriter) + Send + Sync;

pub(crate) struct Hooks {
    pub(crate) initialiser: Box<Initialiser>,
    pub(crate) structure_reporter: Option<Box<StructureReporter>>,
    pub(crate) backends: Mutex<Vec<Arc<AddedBackend>>>,
}

impl fmt::Debug for Hooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hooks").finish_non_exhaustive()
    }
}
