//! What the tool sends.

use crate::frame::{self, Frames};
use crate::{ByteOrder, DecodeError, EncodeError, JobSelection, PacketKind, Selection};

/// A command from the tool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerPacket {
    /// The answer to the client's metadata.
    ConnectionAck,
    /// Send both directories again.
    RequestCounterDirectory,
    /// Sample these. `None` is an empty body, and stops sampling.
    PeriodicSelection(Option<Selection>),
    /// The same for one job.
    PerJobSelection(Option<JobSelection>),
    /// Send the timeline.
    ActivateTimeline,
    /// Stop sending it.
    DeactivateTimeline,
}

impl ServerPacket {
    /// Its header.
    pub fn kind(&self) -> PacketKind {
        match self {
            Self::ConnectionAck => PacketKind::ConnectionAck,
            Self::RequestCounterDirectory => PacketKind::RequestCounterDirectory,
            Self::PeriodicSelection(_) => PacketKind::PeriodicSelection,
            Self::PerJobSelection(_) => PacketKind::PerJobSelection,
            Self::ActivateTimeline => PacketKind::ActivateTimeline,
            Self::DeactivateTimeline => PacketKind::DeactivateTimeline,
        }
    }

    /// Appends it to `out`. Send it in one write, since Arm NN reads only once.
    ///
    /// # Errors
    ///
    /// If it is too large.
    pub fn encode(&self, order: ByteOrder, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        frame::write(self.kind(), order, out, |writer| {
            match self {
                Self::PeriodicSelection(Some(selection)) => selection.write(writer),
                Self::PerJobSelection(Some(selection)) => selection.write(writer),
                _ => {}
            }
            Ok(())
        })
    }
}

/// Turns a tool's bytes into packets, in whatever pieces they come.
#[derive(Debug)]
pub struct ServerDecoder {
    frames: Frames,
    order: ByteOrder,
}

impl ServerDecoder {
    /// A decoder for the answers to a client that wrote in this order.
    pub fn new(order: ByteOrder) -> Self {
        Self { frames: Frames::default(), order }
    }

    /// Adds the stream's next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        self.frames.push(bytes);
    }

    /// The next packet, or `None` until more bytes come.
    ///
    /// # Errors
    ///
    /// A fatal one is returned by every later call too.
    pub fn next_packet(&mut self) -> Result<Option<ServerPacket>, DecodeError> {
        while let Some((kind, body)) = self.frames.next(self.order)? {
            let packet = match kind {
                // In file-only mode, Arm NN writes eight zeros to its incoming file for each idle second.
                PacketKind::Metadata if body.rest.is_empty() => continue,
                PacketKind::ConnectionAck => Ok(ServerPacket::ConnectionAck),
                PacketKind::RequestCounterDirectory => Ok(ServerPacket::RequestCounterDirectory),
                PacketKind::PeriodicSelection => Selection::read(body).map(ServerPacket::PeriodicSelection),
                PacketKind::PerJobSelection => JobSelection::read(body).map(ServerPacket::PerJobSelection),
                PacketKind::ActivateTimeline => Ok(ServerPacket::ActivateTimeline),
                PacketKind::DeactivateTimeline => Ok(ServerPacket::DeactivateTimeline),
                _ => return Err(DecodeError::UnknownPacket(kind as u32)),
            };
            return packet.map(Some).map_err(|problem| DecodeError::Malformed { kind, problem });
        }
        Ok(None)
    }

    /// Call this at the stream's end, after the last packet.
    ///
    /// # Errors
    ///
    /// If it ended within a packet, or has failed.
    pub fn finish(&self) -> Result<(), DecodeError> {
        self.frames.finish()
    }
}
