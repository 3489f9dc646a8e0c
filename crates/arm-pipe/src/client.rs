//! What the profiled program sends.

use crate::bytes::Reader;
use crate::frame::{self, Frames};
use crate::metadata::{MAGIC, MAJOR_SHIFT};
use crate::{
    ByteOrder, CounterCapture, DecodeError, Directory, EncodeError, JobCapture, JobSelection, Message, Metadata,
    PacketKind, Selection, TimelineDirectory, directory,
};

/// A packet from the profiled program.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ClientPacket {
    /// Who it is.
    Metadata(Metadata),
    /// Its counters.
    CounterDirectory(Directory),
    /// What it will sample, in answer to a selection.
    PeriodicSelection(Selection),
    /// The same for one job.
    PerJobSelection(Option<JobSelection>),
    /// One sample.
    PeriodicCapture(CounterCapture),
    /// A sample before a job.
    PreJobCapture(JobCapture),
    /// A sample after it.
    PostJobCapture(JobCapture),
    /// The layouts of its timeline's messages.
    TimelineDirectory(TimelineDirectory),
    /// Some of those messages.
    TimelineMessages(Vec<Message>),
}

impl ClientPacket {
    /// Its header.
    pub fn kind(&self) -> PacketKind {
        match self {
            Self::Metadata(_) => PacketKind::Metadata,
            Self::CounterDirectory(_) => PacketKind::CounterDirectory,
            Self::PeriodicSelection(_) => PacketKind::PeriodicSelection,
            Self::PerJobSelection(_) => PacketKind::PerJobSelection,
            Self::PeriodicCapture(_) => PacketKind::PeriodicCapture,
            Self::PreJobCapture(_) => PacketKind::PreJobCapture,
            Self::PostJobCapture(_) => PacketKind::PostJobCapture,
            Self::TimelineDirectory(_) => PacketKind::TimelineDirectory,
            Self::TimelineMessages(_) => PacketKind::TimelineMessages,
        }
    }

    /// Appends it to `out`.
    ///
    /// # Errors
    ///
    /// If the protocol cannot carry it.
    pub fn encode(&self, order: ByteOrder, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        frame::write(self.kind(), order, out, |writer| {
            match self {
                Self::Metadata(metadata) => metadata.write(writer)?,
                Self::CounterDirectory(counters) => directory::write(counters, writer)?,
                Self::PeriodicSelection(selection) => selection.write(writer),
                Self::PerJobSelection(selection) => selection.iter().for_each(|selection| selection.write(writer)),
                Self::PeriodicCapture(capture) => capture.write(None, writer),
                Self::PreJobCapture(job) | Self::PostJobCapture(job) => job.capture.write(Some(job.object_id), writer),
                Self::TimelineDirectory(layouts) => layouts.write(writer)?,
                Self::TimelineMessages(messages) => messages.iter().try_for_each(|message| message.write(writer))?,
            }
            Ok(())
        })
    }
}

/// Turns a client's bytes into packets, in whatever pieces they come.
#[derive(Debug, Default)]
pub struct ClientDecoder {
    frames: Frames,
    order: Option<ByteOrder>,
    has_wide_threads: bool,
}

impl ClientDecoder {
    /// How many bytes [`recognises`](Self::recognises) needs.
    pub const SIGNATURE_BYTES: usize = 12;

    /// A decoder at the start of a stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether a stream that starts like this is a client's.
    pub fn recognises(start: &[u8]) -> bool {
        order_of(start).is_some()
    }

    /// Adds the stream's next bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        self.frames.push(bytes);
    }

    /// The order to answer in, once the first packet has come.
    pub fn byte_order(&self) -> Option<ByteOrder> {
        self.order
    }

    /// The next packet, or `None` until more bytes come.
    ///
    /// # Errors
    ///
    /// A fatal one is returned by every later call too.
    pub fn next_packet(&mut self) -> Result<Option<ClientPacket>, DecodeError> {
        let Some(order) = self.learn_order()? else { return Ok(None) };
        let Some((kind, body)) = self.frames.next(order)? else { return Ok(None) };
        let packet = match kind {
            PacketKind::Metadata => Metadata::read(body).map(ClientPacket::Metadata),
            PacketKind::CounterDirectory => directory::read(body).map(ClientPacket::CounterDirectory),
            PacketKind::PeriodicSelection => {
                Selection::read(body).map(|selection| ClientPacket::PeriodicSelection(selection.unwrap_or_default()))
            }
            PacketKind::PerJobSelection => JobSelection::read(body).map(ClientPacket::PerJobSelection),
            PacketKind::PeriodicCapture => CounterCapture::read(body).map(ClientPacket::PeriodicCapture),
            PacketKind::PreJobCapture => JobCapture::read(body).map(ClientPacket::PreJobCapture),
            PacketKind::PostJobCapture => JobCapture::read(body).map(ClientPacket::PostJobCapture),
            PacketKind::TimelineDirectory => TimelineDirectory::read(body)
                .inspect(|layouts| self.has_wide_threads = layouts.thread_id_size == 8)
                .map(ClientPacket::TimelineDirectory),
            PacketKind::TimelineMessages => {
                body.entries(|body| Message::read(body, self.has_wide_threads)).map(ClientPacket::TimelineMessages)
            }
            _ => return Err(DecodeError::UnknownPacket(kind as u32)),
        };
        match packet {
            Ok(ClientPacket::Metadata(Metadata { version, .. })) if version >> MAJOR_SHIFT != 1 => {
                Err(self.frames.fail(DecodeError::UnsupportedVersion(version >> MAJOR_SHIFT)))
            }
            packet => packet.map(Some).map_err(|problem| DecodeError::Malformed { kind, problem }),
        }
    }

    /// Call this at the stream's end, after the last packet.
    ///
    /// # Errors
    ///
    /// If it ended within a packet, or has failed.
    pub fn finish(&self) -> Result<(), DecodeError> {
        self.frames.finish()
    }

    fn learn_order(&mut self) -> Result<Option<ByteOrder>, DecodeError> {
        let start = self.frames.pending()?;
        if self.order.is_none() && start.len() >= Self::SIGNATURE_BYTES {
            self.order = Some(order_of(start).ok_or_else(|| self.frames.fail(DecodeError::NoMetadata))?);
        }
        Ok(self.order)
    }
}

fn order_of(start: &[u8]) -> Option<ByteOrder> {
    [ByteOrder::Little, ByteOrder::Big].into_iter().find(|&order| {
        let mut start = Reader { rest: start, order };
        matches!((start.u32(), start.u32(), start.u32()), (Ok(0), _, Ok(MAGIC)))
    })
}
