//! What the timeline formats have in common: groups of tracks, with slices that nest.

use tracewright_xplane::{Event, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TrackKind<'u> {
    /// A host thread's own track.
    Thread,
    /// A device's stream, or events that have no start.
    Plain,
    Activities,
    /// The spans that do not nest on the track with this id.
    SiblingOf(u64),
    /// With its units.
    Counter(&'u str),
}

/// Groups and tracks are numbered together, from 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Track {
    pub(super) group: u64,
    pub(super) id: u64,
}

pub(super) struct Slice<'a, 's> {
    pub(super) event: &'s Event<'a>,
    pub(super) start_ns: u64,
    /// `None` for an instant.
    pub(super) end_ns: Option<u64>,
    /// The ids of the flows that leave it.
    pub(super) flows_out: &'s [u64],
    /// The flows that reach it, each with the time at which it left.
    pub(super) flows_in: &'s [(u64, u64)],
}

/// Appends a format's bytes to a buffer. A track's slices come in order of start, parents first.
pub(super) trait Format<'a> {
    fn buffer(&mut self) -> &mut Vec<u8>;
    fn group(&mut self, id: u64, name: &str, is_host: bool);
    fn track(&mut self, track: Track, name: &str, kind: TrackKind<'_>);
    fn begin(&mut self, track: Track, slice: &Slice<'a, '_>);
    /// Ends the track's innermost open slice. Instants get no such call.
    fn end(&mut self, track: Track, end_ns: u64);
    fn sample(&mut self, track: Track, name: &'a str, nanos: u64, units: &str, value: &Value<'_>);
    /// May add notes of its own.
    fn finish(&mut self, notes: &mut Vec<String>);
}
