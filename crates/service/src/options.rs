use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tracewright_arm_pipe::{ClientPacket, DEFAULT_SOCKET_NAME, PacketKind, ServerPacket, padded_socket_name};

use crate::ServiceError;

/// Whether to profile, and where the packets go.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfilingOptions {
    /// The master switch. It is off by default.
    pub enable_profiling: bool,
    /// Sends the timeline from the tool's ack on, rather than once the tool asks.
    pub timeline_enabled: bool,
    /// Gets a copy of the packets that are sent, which `tracewright summary` reads.
    /// It is emptied at its first use, and a later connection adds to it.
    pub outgoing_capture_file: Option<PathBuf>,
    /// The same for the packets that are received.
    pub incoming_capture_file: Option<PathBuf>,
    /// Uses no socket: the service acks its own metadata. With neither a file nor a handler, this has no effect.
    pub file_only: bool,
    /// In file-only mode, samples every counter this often, but at most every 10 ms.
    /// Without it, only a handler can select counters.
    pub capture_period: Option<Duration>,
    /// In file-only mode, these stand in for the tool.
    pub local_packet_handlers: Vec<Arc<dyn LocalPacketHandler>>,
    /// The abstract socket to connect to. The default is gatord's.
    pub socket_name: String,
    /// Tries again this often while there is no tool. Without it, only `configure` connects.
    pub reconnect_period: Option<Duration>,
    /// The bytes of the runtime's packets that may wait for the tool. The service's own may take as
    /// many again. The default is 4 MiB.
    pub queue_bytes: usize,
}

impl Default for ProfilingOptions {
    fn default() -> Self {
        Self {
            enable_profiling: false,
            timeline_enabled: false,
            outgoing_capture_file: None,
            incoming_capture_file: None,
            file_only: false,
            capture_period: None,
            local_packet_handlers: Vec::new(),
            socket_name: DEFAULT_SOCKET_NAME.into(),
            reconnect_period: None,
            queue_bytes: 4 << 20,
        }
    }
}

impl ProfilingOptions {
    pub(crate) fn check(&self) -> Result<(), ServiceError> {
        if self.timeline_enabled && !self.enable_profiling {
            return Err(ServiceError::TimelineWithoutProfiling);
        }
        padded_socket_name(&self.socket_name).map(drop).map_err(ServiceError::SocketName)
    }

    /// Whether a connection that was made with these would serve for the others.
    pub(crate) fn connects_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.local_packet_handlers, &other.local_packet_handlers);
        self.socket_name == other.socket_name
            && self.file_only == other.file_only
            && self.outgoing_capture_file == other.outgoing_capture_file
            && self.incoming_capture_file == other.incoming_capture_file
            && self.capture_period == other.capture_period
            && self.queue_bytes == other.queue_bytes
            && ours.len() == theirs.len()
            && ours.iter().zip(theirs).all(|(ours, theirs)| Arc::ptr_eq(ours, theirs))
    }

    pub(crate) fn is_local(&self) -> bool {
        let has_file = self.outgoing_capture_file.is_some() || self.incoming_capture_file.is_some();
        self.file_only && (has_file || !self.local_packet_handlers.is_empty())
    }
}

/// Plays the tool's part within the process, on one of the service's threads.
pub trait LocalPacketHandler: Send + Sync {
    /// The packets that it wants. The default, an empty list, means all.
    fn kinds(&self) -> &[PacketKind] {
        &[]
    }

    /// Takes an outgoing packet, and returns any commands for the service.
    fn handle(&self, packet: &ClientPacket) -> Vec<ServerPacket>;
}

impl fmt::Debug for dyn LocalPacketHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalPacketHandler").field(&self.kinds()).finish()
    }
}
