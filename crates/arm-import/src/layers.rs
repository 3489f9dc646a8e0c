//! Which layer a workload belongs to, and what layers and networks are called.

use std::collections::BTreeMap;

use foldhash::HashMap;
use tracewright_arm_pipe::Guid;
use tracewright_arm_pipe::well_known::{INFERENCE, LAYER, NETWORK, UNNAMED_LAYER};

use crate::graph::Entities;

/// When a tool turns its timeline on, Arm NN lists all of a network's workloads under each layer that has
/// one. Both lists are in topological order, so the nth workload is the nth layer's.
pub(crate) fn settle_parents(entities: &mut Entities<'_>) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (child, mut parents) in std::mem::take(&mut entities.disputed) {
        parents.sort_by_key(|&parent| (entities.place(parent), parent));
        parents.dedup();
        groups.entry(parents).or_default().push(child);
    }
    for (parents, mut children) in groups.into_iter().filter(|(parents, children)| parents.len() == children.len()) {
        children.sort_by_key(|&child| entities.place(child));
        for (child, parent) in children.into_iter().zip(parents) {
            entities.mention(child).parent = Some(parent);
        }
    }
}

/// Of each layer, and of each network's inferences. Those that would be alike for want of a name are numbered.
pub(crate) fn names(entities: &Entities<'_>) -> HashMap<Guid, String> {
    let (mut names, mut places) = (HashMap::default(), HashMap::default());
    for (guid, layer) in entities.of_kind(LAYER) {
        let place = places.entry(layer.parent).and_modify(|place| *place += 1).or_insert(1);
        names.insert(
            guid,
            layer.name.filter(|&name| name != UNNAMED_LAYER).map_or_else(|| format!("layer {place}"), Into::into),
        );
    }
    let is_alone = entities.of_kind(NETWORK).count() == 1;
    for ((guid, network), number) in entities.of_kind(NETWORK).zip(1..) {
        let unnamed = || if is_alone { INFERENCE.text.into() } else { format!("network {number}") };
        names.insert(guid, network.name.map_or_else(unnamed, Into::into));
    }
    names
}
