use std::sync::Arc;

use tracewright_arm_pipe::{ClientPacket, CounterCapture, Selection};

use crate::distinct_names;
use crate::shared::Shared;

/// Sends counter packets by hand, beside those that the service sends itself.
///
/// No call waits. Each returns whether its packet was queued, which takes a connection and room.
#[derive(Clone, Debug)]
pub struct CounterSender(pub(crate) Arc<Shared>);

impl CounterSender {
    /// The stream's metadata.
    pub fn send_metadata(&self) -> bool {
        self.send(&ClientPacket::Metadata(self.0.host.metadata.clone()))
    }

    /// The registry's directory.
    pub fn send_directory(&self) -> bool {
        !self.0.is_inherited()
            && self.send(&ClientPacket::CounterDirectory(distinct_names::directory(&self.0.host.counters)))
    }

    /// Values by global uid, as they are.
    pub fn send_capture(&self, capture: CounterCapture) -> bool {
        self.send(&ClientPacket::PeriodicCapture(capture))
    }

    /// Tells the tool what is being sampled. It does not change that.
    pub fn send_selection(&self, selection: Selection) -> bool {
        self.send(&ClientPacket::PeriodicSelection(selection))
    }

    fn send(&self, packet: &ClientPacket) -> bool {
        self.0.encode(packet).is_some_and(|packet| self.0.offer(packet))
    }
}
