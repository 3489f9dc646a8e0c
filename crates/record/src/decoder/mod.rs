//! The one reader of chunks, for sessions and snapshots alike.
//!
//! It first gathers the [descriptions](descriptions) and finds the [amendments](chunks). Then it puts the
//! records in [order](order), and [turns each into an event](emit). It trusts nothing: a damaged chunk is
//! read as far as it makes sense and is counted, and the other chunks are unaffected.

mod chunks;
mod descriptions;
mod devices;
mod emit;
mod gpu;
mod order;
mod origin;
mod reader;
mod sampled;
mod simple;
mod sink;
mod text_form;
mod timescale;
mod tracks;
mod window;

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use self::chunks::{Chunks, Words};
use self::descriptions::Descriptions;
use self::emit::Emitter;
pub use self::reader::RecordReader;
pub use self::simple::{RawValue, SimpleSpan, SimpleSpans};
pub use self::sink::{DeviceWork, Event, Sample, Sink};
pub use self::text_form::split_text_form;
use self::timescale::Timescale;
pub use self::window::Window;
use crate::layout::Word;

/// A file counts picoseconds in 63 bits, which is 106 days.
const LONGEST_WINDOW: Duration = Duration::from_secs(100 * 24 * 3600);

/// What a [`Decoder`] found along the way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// Events of the host that went to the sink.
    pub events: u64,
    /// Spans that were still open at stop.
    pub clipped_spans: u64,
    /// Spans that were open before the start.
    pub adopted_spans: u64,
    /// Times at which the clock had gone back.
    pub backward_stamps: u64,
    /// Events that are left out for being older than a ring's history.
    pub hidden_events: u64,
    /// Events that there was no memory to read.
    pub unread_events: u64,
    /// Amendments that were beyond an event's limit, or that there was no memory to read.
    pub dropped_arguments: u64,
    /// Chunks that could not be read to their end.
    pub damaged_chunks: u64,
    /// Time that the system's clock missed, as it does while the machine sleeps.
    pub slept: Duration,
    /// Time that the recorder's clock missed.
    pub frozen: Duration,
}

/// Turns chunks into events. Each chunk is dropped once it is decoded.
pub struct Decoder<'c> {
    chunks: Chunks<'c>,
    emitter: Emitter,
    origin_nanos: u64,
    /// The messages that were written in [pieces](crate::internal::Piece) and are whole, oldest first.
    pub messages: Vec<Vec<u8>>,
}

impl<'c> Decoder<'c> {
    /// The chunks may be in any order, except that those without addresses keep theirs.
    pub fn new(chunks: Vec<impl Deref<Target = [Word]> + 'c>, window: Window) -> Self {
        Self::of(chunks.into_iter().map(|words| Box::new(words) as Words<'c>).collect(), window)
    }

    fn of(chunks: Vec<Words<'c>>, mut window: Window) -> Self {
        let mut descriptions = Descriptions::default();
        let mut findings = Findings::default();
        let chunks = Chunks::new(chunks, &mut descriptions, &mut findings);
        descriptions.devices.sort();
        if window.is_recovered {
            descriptions.devices.extend_to(window.stop.stamp);
        }
        // Spans from before then would seem to have launched nothing. If that is all of them, a warning says so instead.
        if let Some(horizon) = descriptions.gpu.horizon()
            && horizon < window.stop.stamp
        {
            window.not_before = window.not_before.max(Some(horizon));
        }

        let anchors = std::mem::take(&mut descriptions.anchors);
        let mut scale = Timescale::new(window.start, window.stop, anchors, window.nanos_per_tick);
        scale.leave_out(&window.waits);
        let longest_ticks = (LONGEST_WINDOW.as_nanos() as f64 / window.nanos_per_tick) as u64;
        let origin = origin::find(&mut window, &chunks.all).max(window.stop.stamp.saturating_sub(longest_ticks));

        let (slept, frozen) = scale.pauses_since(origin);
        findings.slept = Duration::from_nanos(slept);
        findings.frozen = Duration::from_nanos(frozen);
        findings.backward_stamps = (window.stop.stamp < window.start.stamp).into();
        let origin_nanos = scale.system_nanos(origin);
        let messages = descriptions.take_messages();
        Self { chunks, emitter: Emitter::new(descriptions, window, scale, origin, findings), origin_nanos, messages }
    }

    /// The moment that times count from, as an [anchor's](crate::layout::header::Anchor) `nanos`.
    pub fn origin_nanos(&self) -> u64 {
        self.origin_nanos
    }

    /// Where a stamp is on the events' time axis.
    pub fn nanos(&self, stamp: u64) -> u64 {
        self.emitter.nanos(stamp)
    }

    /// Gives everything to `sink`.
    pub fn decode(mut self, sink: &mut dyn Sink) -> Findings {
        order::emit_all(&mut self.chunks, &mut self.emitter, sink);
        self.emitter.finish(sink)
    }
}

impl fmt::Debug for Decoder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").field("chunks", &self.chunks.all.len()).finish_non_exhaustive()
    }
}
