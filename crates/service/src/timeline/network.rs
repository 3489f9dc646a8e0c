use std::process;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tracewright_arm_pipe::well_known::{
    BACKEND_ID, CHILD, CONNECTION, LAYER, NAME, NETWORK, PROCESS_ID, UNNAMED_LAYER, WORKLOAD,
};
use tracewright_arm_pipe::{Guid, Message};
use tracewright_process::internal::locked;

use super::writer::next_guid;
use crate::TimelineWriter;
use crate::runtime_counters::RuntimeCounter;
use crate::shared::Shared;

/// A layer of a [`Network`]. It converts to its GUID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layer(Guid);

/// A layer's code on one backend. It converts to its GUID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Workload(Guid);

impl From<Layer> for Guid {
    fn from(layer: Layer) -> Self {
        layer.0
    }
}

impl From<Workload> for Guid {
    fn from(workload: Workload) -> Self {
        workload.0
    }
}

/// Describes a network, each layer after its inputs.
#[derive(Debug)]
#[must_use = "call `load` to put the network on the timeline"]
pub struct NetworkBuilder {
    shared: Arc<Shared>,
    guid: Guid,
    structure: TimelineWriter,
}

impl NetworkBuilder {
    pub(crate) fn new(shared: Arc<Shared>, name: &str) -> Self {
        let (guid, mut structure) = (next_guid(), TimelineWriter::collecting(shared.clone()));
        structure.entity(guid, NETWORK);
        structure.start(guid);
        structure.tag(guid, PROCESS_ID, &process::id().to_string());
        if !name.is_empty() {
            structure.tag(guid, NAME, name);
        }
        Self { shared, guid, structure }
    }

    /// Adds a layer that reads from `inputs`.
    pub fn layer(&mut self, name: &str, inputs: &[Layer]) -> Layer {
        let layer = Layer(next_guid());
        self.structure.add(Message::Entity(layer.0));
        self.structure.tag(layer, NAME, if name.is_empty() { UNNAMED_LAYER } else { name });
        self.structure.mark_type(layer.0, LAYER);
        self.structure.retain(self.guid, layer, CHILD);
        inputs.iter().for_each(|&input| self.structure.retain(input, layer, CONNECTION));
        layer
    }

    /// Adds the code that runs a layer on a backend.
    pub fn workload(&mut self, layer: Layer, backend: &str) -> Workload {
        let workload = Workload(next_guid());
        self.structure.entity(workload, WORKLOAD);
        self.structure.tag(workload, BACKEND_ID, backend);
        self.structure.retain(layer, workload, CHILD);
        workload
    }

    /// Sends the description, now and to every tool that comes later.
    pub fn load(self) -> Network {
        let Self { shared, guid, structure } = self;
        shared.count(RuntimeCounter::NetworkLoads);
        if !shared.is_inherited() {
            let packets: Arc<[_]> = structure.into_packets().into();
            locked(&shared.networks).insert(guid, packets.clone());
            if shared.is_timeline_live() && !packets.iter().all(|packet| shared.offer(packet.clone())) {
                shared.is_structure_owed.store(true, Ordering::SeqCst);
                shared.wake_worker();
            }
        }
        Network { shared, guid }
    }
}

/// A loaded network. Dropping it unloads it.
#[derive(Debug)]
#[must_use = "the network is unloaded when this is dropped"]
pub struct Network {
    pub(super) shared: Arc<Shared>,
    guid: Guid,
}

impl Network {
    /// Its entity on the timeline.
    pub fn guid(&self) -> Guid {
        self.guid
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.shared.count(RuntimeCounter::NetworkUnloads);
        if !self.shared.is_inherited() {
            locked(&self.shared.networks).remove(&self.guid);
            TimelineWriter::live(self.shared.clone()).end(self.guid);
        }
    }
}
