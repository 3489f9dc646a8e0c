use std::io::Read;
use std::ops::Range;
use std::time::{Duration, Instant, SystemTime};

use tracewright_arm_pipe::{ByteOrder, ClientDecoder, ClientPacket, DecodeError, Message, Metadata, unescape};
use tracewright_xplane::{Space, SpaceBuilder};

use crate::MAX_STREAM_BYTES;
use crate::graph::Graph;
use crate::tracks::Tracks;
use crate::{ImportError, spans};

/// A server may have loaded its networks days ago. The profile reaches back to a load only this far.
const LONGEST_LEAD_NS: u64 = 1_000_000_000;

/// Imports a capture file: the packets that a client sent. One that is cut short or damaged gives what came before.
///
/// # Errors
///
/// If it cannot be read, is too long, or does not begin with a client's metadata.
pub fn read(mut file: impl Read) -> Result<Space, ImportError> {
    let (mut importer, mut piece) = (Importer::new(), Vec::new());
    while file.by_ref().take(64 << 10).read_to_end(&mut piece)? > 0 {
        match importer.push(&piece, |_| ()) {
            Ok(()) => piece.clear(),
            Err(ImportError::Decode(_)) => break,
            Err(error) => return Err(error),
        }
    }
    importer.finish()
}

/// Gathers one client's stream as it comes.
#[derive(Debug, Default)]
pub struct Importer {
    decoder: ClientDecoder,
    bytes: u64,
    metadata: Option<Metadata>,
    graph: Graph,
    tracks: Tracks,
    /// The earliest and latest time in the stream.
    times: Option<Range<u64>>,
    /// In a live stream, the best bound so far on the wall time at which the client's clock read 0.
    clock_zero: Option<SystemTime>,
    is_live: bool,
    skipped: u64,
    first_skipped: Option<String>,
}

impl Importer {
    /// For a stream that was recorded earlier. Its profile does not say when.
    pub fn new() -> Self {
        Self::default()
    }

    /// For a stream that is being sent now. Its profile says when it ran, going by when its packets came.
    pub fn live() -> Self {
        Self { is_live: true, ..Self::default() }
    }

    /// Takes the stream's next bytes, and shows `watch` each packet that they complete.
    ///
    /// # Errors
    ///
    /// If no more can be taken. What came before is still there to [`finish`](Self::finish).
    pub fn push(&mut self, bytes: &[u8], mut watch: impl FnMut(&ClientPacket)) -> Result<(), ImportError> {
        self.bytes += bytes.len() as u64;
        if self.bytes > MAX_STREAM_BYTES {
            return Err(ImportError::TooLong);
        }
        self.decoder.push(bytes);
        while let Some(packet) = self.decoder.next_packet().transpose() {
            match packet.inspect(&mut watch) {
                Ok(packet) => self.add(packet),
                Err(error) if error.is_fatal() => return Err(error.into()),
                Err(error) => self.skip(error),
            }
        }
        if let Some(times) = self.times.as_ref()
            && self.is_live
        {
            let zero = SystemTime::now().checked_sub(Duration::from_nanos(times.end));
            self.clock_zero = self.clock_zero.into_iter().chain(zero).min();
        }
        Ok(())
    }

    /// Who the client is, once it has said.
    pub fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }

    /// The order to answer it in.
    pub fn byte_order(&self) -> Option<ByteOrder> {
        self.decoder.byte_order()
    }

    /// The profile, whose host is named after the client's process.
    ///
    /// # Errors
    ///
    /// If the stream has no metadata.
    pub fn finish(self) -> Result<Space, ImportError> {
        let ending = self.decoder.finish();
        let Some(metadata) = self.metadata else { return Err(ending.err().unwrap_or(DecodeError::NoMetadata).into()) };
        let (mut data, times) = (SpaceBuilder::new(Instant::now()), self.times.unwrap_or_default());
        data.set_host_name(unescape(&metadata.process));
        if self.bytes > MAX_STREAM_BYTES {
            data.add_warning(format!("The end of the stream is missing: {}.", ImportError::TooLong));
        } else if let Err(error) = ending {
            data.add_warning(format!("The end of the stream is missing: {error}."));
        }
        if let Some(first) = self.first_skipped {
            data.add_warning(format!("Packets skipped: {}. The first because {first}.", self.skipped));
        }
        let entities = self.graph.entities();
        let began = entities.earliest_ns().into_iter().chain(self.tracks.earliest_ns()).min().unwrap_or(times.end);
        let origin = if began - times.start > LONGEST_LEAD_NS { began } else { times.start };
        spans::write(entities, self.graph.clashes, metadata.pid, origin, &mut data);
        self.tracks.write(origin, &mut data);
        if data.is_empty() {
            data.add_warning(
                "The program sent no inference and no counter's value. Was its timeline on, and did it run?",
            );
        }
        let on_wall = |nanos| self.clock_zero?.checked_add(Duration::from_nanos(nanos));
        Ok(data.finish_imported(on_wall(origin).zip(on_wall(times.end)).map(|(start, end)| start..end)))
    }

    fn add(&mut self, packet: ClientPacket) {
        match packet {
            ClientPacket::Metadata(metadata) => _ = self.metadata.get_or_insert(metadata),
            ClientPacket::CounterDirectory(directory) => self.tracks.describe(directory),
            ClientPacket::PeriodicCapture(capture) => {
                self.note_time(capture.time_ns);
                self.tracks.add(capture);
            }
            ClientPacket::TimelineMessages(messages) => {
                for message in messages {
                    if let Message::Event { time_ns, .. } = message {
                        self.note_time(time_ns);
                    }
                    self.graph.add(message);
                }
            }
            ClientPacket::PreJobCapture(_) | ClientPacket::PostJobCapture(_) => {
                self.skip("per-job captures are not imported")
            }
            _ => {}
        }
    }

    fn note_time(&mut self, nanos: u64) {
        let times = self.times.get_or_insert(nanos..nanos);
        *times = times.start.min(nanos)..times.end.max(nanos);
    }

    fn skip(&mut self, why: impl ToString) {
        self.skipped += 1;
        self.first_skipped.get_or_insert_with(|| why.to_string());
    }
}
