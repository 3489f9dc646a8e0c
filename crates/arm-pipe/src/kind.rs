//! The kinds of packet, and the sizes that a packet may have.

use std::fmt;

/// The largest body that is read or written: what a timeline packet's 24 bits of length can say.
pub const MAX_BODY_BYTES: usize = (1 << 24) - 1;

/// The size of Arm NN's largest packet, with its header. Tools take larger ones.
pub const USUAL_PACKET_BYTES: usize = 4096;

/// A kind of packet. As a `u32` it is the header's first word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(u32)]
pub enum PacketKind {
    /// The client introduces itself.
    Metadata = 0x0000_0000,
    /// The server accepts it.
    ConnectionAck = 0x0001_0000,
    /// The client's counters.
    CounterDirectory = 0x0002_0000,
    /// The server asks for them again.
    RequestCounterDirectory = 0x0003_0000,
    /// The server chooses counters, or the client confirms them.
    PeriodicSelection = 0x0004_0000,
    /// The same for one job.
    PerJobSelection = 0x0005_0000,
    /// The server turns the timeline on.
    ActivateTimeline = 0x0006_0000,
    /// It turns it off.
    DeactivateTimeline = 0x0007_0000,
    /// Counters' values.
    PeriodicCapture = 0x0C00_0000,
    /// Their values before a job.
    PreJobCapture = 0x0C08_0000,
    /// Their values after it.
    PostJobCapture = 0x0C09_0000,
    /// The layouts of the timeline's messages.
    TimelineDirectory = 0x0400_0000,
    /// The messages.
    TimelineMessages = 0x0401_0000,
}

impl PacketKind {
    /// With their names, in the order of Arm NN's version table.
    pub(crate) const ALL: [(Self, &str); 13] = [
        (Self::Metadata, "stream metadata"),
        (Self::ConnectionAck, "connection ack"),
        (Self::CounterDirectory, "counter directory"),
        (Self::RequestCounterDirectory, "request counter directory"),
        (Self::PeriodicSelection, "periodic selection"),
        (Self::PerJobSelection, "per-job selection"),
        (Self::ActivateTimeline, "activate timeline"),
        (Self::DeactivateTimeline, "deactivate timeline"),
        (Self::PeriodicCapture, "periodic capture"),
        (Self::PreJobCapture, "pre-job capture"),
        (Self::PostJobCapture, "post-job capture"),
        (Self::TimelineDirectory, "timeline directory"),
        (Self::TimelineMessages, "timeline messages"),
    ];
}

impl fmt::Display for PacketKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::ALL.iter().find(|(kind, _)| kind == self).map_or("", |(_, name)| name))
    }
}
