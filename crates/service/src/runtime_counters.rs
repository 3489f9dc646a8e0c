//! The five counters that every Arm NN runtime has.

use tracewright_counters::{Counter, CounterError, CounterRegistry, CounterSpec};

const CATEGORY: &str = "ArmNN_Runtime";

/// Name, units and description, in order of uid. They are Arm NN's to the letter, because gatord
/// withdraws a counter that two processes describe differently.
const COUNTERS: [[&str; 3]; 5] = [
    ["Network loads", "networks", "The number of networks loaded at runtime"],
    ["Network unloads", "networks", "The number of networks unloaded at runtime"],
    ["Backends registered", "backends", "The number of registered backends"],
    ["Backends unregistered", "backends", "The number of unregistered backends"],
    ["Inferences run", "inferences", "The number of inferences run"],
];

pub(crate) const MAX_UID: u16 = COUNTERS.len() as u16 - 1;

#[derive(Clone, Copy)]
pub(crate) enum RuntimeCounter {
    NetworkLoads,
    NetworkUnloads,
    BackendsRegistered,
    BackendsUnregistered,
    InferencesRun,
}

/// The default initialiser. It registers Arm NN's counters of networks, backends and
/// inferences with the uids 0 to 4, unless they are there. The service then keeps them up to date.
///
/// # Errors
///
/// If another counter has one of those uids.
pub fn register_runtime_counters(registry: &CounterRegistry) -> Result<(), CounterError> {
    if !registry.has_category(CATEGORY) {
        registry.register_category(CATEGORY)?;
    }
    for ([name, units, description], uid) in COUNTERS.into_iter().zip(0..) {
        match registry.uid_of(CATEGORY, name) {
            // Another service's, which may be reset before this one.
            Some(uid) => registry.share(uid)?,
            None => {
                _ = registry.register_counter(CounterSpec::delta(CATEGORY, name, description).units(units).uid(uid))?
            }
        }
    }
    Ok(())
}

/// Those of them that the initialiser registered.
#[derive(Default)]
pub(crate) struct RuntimeCounters([Option<Counter>; COUNTERS.len()]);

impl RuntimeCounters {
    pub(crate) fn find(registry: &CounterRegistry) -> Self {
        Self(COUNTERS.map(|[name, ..]| registry.counter(registry.uid_of(CATEGORY, name)?).ok()))
    }

    pub(crate) fn add(&self, which: RuntimeCounter, amount: i64) {
        if let Some(counter) = &self.0[which as usize] {
            counter.add(amount);
        }
    }
}
