//! Headers, and cutting a stream into packets.

use std::fmt;

use crate::bytes::{Reader, Writer};
use crate::{ByteOrder, DecodeError, EncodeError};

/// The largest body that is read or written: what a timeline packet's 24 bits of length can say.
pub const MAX_BODY_BYTES: usize = (1 << 24) - 1;

/// The size of Arm NN's largest packet, with its header. Tools take larger ones.
pub const USUAL_PACKET_BYTES: usize = 4096;

const TIMELINE_FAMILY: u32 = 1;
const STREAM_ID: u32 = 0xff;
const HAS_SEQUENCE_NUMBER: u32 = 1 << 24;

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

/// Appends a whole packet, or nothing.
pub(crate) fn write(
    kind: PacketKind,
    order: ByteOrder,
    out: &mut Vec<u8>,
    body: impl FnOnce(&mut Writer<'_>) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let (start, mut writer) = (out.len(), Writer { out, order });
    writer.u32(kind as u32);
    let (length, base) = (writer.reserve(1), writer.position());
    let mut result = body(&mut writer);
    if writer.position() - base > MAX_BODY_BYTES {
        result = Err(EncodeError::TooLarge);
    }
    writer.point_here(length, base);
    result.inspect_err(|_| out.truncate(start))
}

/// Bytes that have come and are not yet packets.
#[derive(Debug, Default)]
pub(crate) struct Frames {
    buffer: Vec<u8>,
    consumed: usize,
    failure: Option<DecodeError>,
}

impl Frames {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        if self.failure.is_none() {
            self.buffer.drain(..std::mem::take(&mut self.consumed));
            self.buffer.extend_from_slice(bytes);
        }
    }

    pub(crate) fn pending(&self) -> Result<&[u8], DecodeError> {
        self.failure.clone().map_or(Ok(&self.buffer[self.consumed..]), Err)
    }

    /// Ends the stream for good.
    pub(crate) fn fail(&mut self, error: DecodeError) -> DecodeError {
        *self = Self { failure: Some(error.clone()), ..Self::default() };
        error
    }

    pub(crate) fn next(&mut self, order: ByteOrder) -> Result<Option<(PacketKind, Reader<'_>)>, DecodeError> {
        let mut reader = Reader { rest: self.pending()?, order };
        let (Ok(mut header), Ok(mut length)) = (reader.u32(), reader.u32()) else { return Ok(None) };
        if header >> 26 == TIMELINE_FAMILY {
            if length & HAS_SEQUENCE_NUMBER != 0 && reader.u32().is_err() {
                return Ok(None);
            }
            (header, length) = (header & !STREAM_ID, length & !HAS_SEQUENCE_NUMBER);
        }
        if length as usize > MAX_BODY_BYTES {
            return Err(self.fail(DecodeError::Oversized(length)));
        }
        let Some(after) = reader.rest.len().checked_sub(length as usize) else { return Ok(None) };
        self.consumed = self.buffer.len() - after;
        let body = Reader { rest: &self.buffer[self.consumed - length as usize..self.consumed], order };
        let known = PacketKind::ALL.iter().find(|&&(kind, _)| kind as u32 == header);
        known.map(|&(kind, _)| Some((kind, body))).ok_or(DecodeError::UnknownPacket(header))
    }

    pub(crate) fn finish(&self) -> Result<(), DecodeError> {
        match self.pending()?.len() {
            0 => Ok(()),
            bytes => Err(DecodeError::Truncated(bytes)),
        }
    }
}
