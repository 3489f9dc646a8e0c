//! Headers, and cutting a stream into packets.

use crate::bytes::{Reader, Writer};
use crate::{ByteOrder, DecodeError, EncodeError, MAX_BODY_BYTES, PacketKind};

const TIMELINE_FAMILY: u32 = 1;
const STREAM_ID: u32 = 0xff;
const HAS_SEQUENCE_NUMBER: u32 = 1 << 24;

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
