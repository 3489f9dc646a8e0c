//! Records without guards, for the macros, other libraries' spans and device timelines.

use std::ops::Range;

use tracewright_record::internal::{BodyValue, DeviceAnchor, EncodedBody, Kind, NO_SITE, Note, WITHDRAWN};

use crate::recorder::chunk::Position;
use crate::recorder::draft::{AnyBody, Source};
use crate::recorder::site::Site;
use crate::recorder::{gate, writer};
use crate::{Link, clock};

/// A reading of the recorder's clock.
#[derive(Clone, Copy, Debug)]
pub struct Stamp(pub u64);

impl Stamp {
    /// The time now.
    #[inline(always)]
    pub fn now() -> Self {
        Self(clock::now())
    }
}

/// A record that nothing ends unless it is told to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Begun(pub(crate) Position);

impl Begun {
    /// Stands for a record that was not written.
    pub const NONE: Self = Self(Position::NONE);

    /// Begins a span of the site that has this [id](Site::register) and level, without reading the site.
    pub fn span(id: u32, level: u8, values: &[BodyValue<'_>]) -> Self {
        Self(writer::write(Kind::Span, Source::Registered { id, level }, values))
    }

    /// Begins such a span with values that were encoded earlier, or with none.
    pub fn encoded_span(id: u32, level: u8, body: EncodedBody<'_>) -> Self {
        Self(writer::write_any(Kind::Span, Source::Registered { id, level }, AnyBody::Encoded(body)))
    }

    /// Like [`encoded_span`](Self::encoded_span), but compiled into its caller with no call. `None` if the thread's
    /// chunk cannot take the record as it is.
    #[inline(always)]
    pub fn try_encoded_span(id: u32, level: u8, body: EncodedBody<'_>) -> Option<Self> {
        writer::try_write(Kind::Span, Source::Registered { id, level }, &body).map(Self)
    }

    /// Like [`span`](Self::span) for an activity, which [`end_activity`](Self::end_activity) ends.
    pub fn activity(id: u32, level: u8, values: &[BodyValue<'_>]) -> Self {
        Self(writer::write(Kind::Activity, Source::Registered { id, level }, values))
    }

    /// Records a moment.
    pub fn instant(site: &'static Site, values: &[BodyValue<'_>]) {
        writer::write(Kind::Instant, Source::Site(site), values);
    }

    /// Records a launch on a device. [`report`](Self::report) ends it.
    pub fn device_work(device: u64, name: &str, annotation: &str, correlation_id: u64) -> Self {
        let values = &[device.into(), name.into(), annotation.into(), correlation_id.into()];
        Self(writer::write(Kind::DeviceWork, Source::Device(NO_SITE), values))
    }

    /// For keeping it in an atomic.
    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0.0
    }

    /// The reverse of [`to_bits`](Self::to_bits).
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self(Position(bits))
    }

    /// Ends the span now. It stays on the thread where it began, whichever thread calls.
    #[inline(always)]
    pub fn end(self) {
        if self != Self::NONE {
            writer::end(self.0);
        }
    }

    /// Ends the span at an earlier moment.
    pub fn end_at(self, stamp: Stamp) {
        if self != Self::NONE {
            writer::end_at(self.0, stamp.0);
        }
    }

    /// Ends an activity now. `unwritten_ticks` is how long it had lasted before its record was written.
    pub fn end_activity(self, unwritten_ticks: u64) {
        match unwritten_ticks {
            _ if self == Self::NONE => {}
            0 => writer::end_activity(self.0),
            _ => writer::end_backdated_activity(self.0, unwritten_ticks),
        }
    }

    /// Takes back an activity, so that it is in no profile. One that is open is then in no totals either.
    pub fn withdraw_activity(self) {
        if self != Self::NONE {
            writer::end_activity_at(self.0, WITHDRAWN);
        }
    }

    /// Makes this the start of a link, even after its end. `handed_over` is when the work's wait began, if that
    /// is known.
    pub fn produce(self, handed_over: Option<Stamp>) -> Link {
        if self == Self::NONE || !gate::is_open() {
            return Link::default();
        }
        Link::start_at(self.0, handed_over.map(|stamp| stamp.0))
    }

    /// Makes this the end of a link, even after its end.
    pub fn consume(self, link: Link) {
        if self != Self::NONE && gate::is_open() {
            link.end_at(self.0);
        }
    }

    /// Adds pairs of key and value, from any thread, even after the end.
    pub fn amend(self, pairs: &[BodyValue<'_>]) {
        if self != Self::NONE && !pairs.is_empty() && gate::is_open() {
            writer::amend(self.0, pairs);
        }
    }

    /// Ends device work, with the stream that it ran on and its times by the device's clock.
    pub fn report(self, stream: &str, ticks: Range<u64>) {
        if gate::takes_devices() {
            self.amend(&[stream.into(), ticks.start.into(), ticks.end.into()]);
            self.end();
        }
    }
}

/// While any recording wants device work, a number that changes whenever a recording starts or stops.
#[inline]
pub fn device_epoch() -> Option<u64> {
    gate::takes_devices().then(gate::epoch)
}

/// Gives a reading of a device's clock to the recordings that want device work.
pub fn add_device_anchor(anchor: DeviceAnchor) {
    let note = Note::DeviceAnchor(anchor);
    let (id, values) = note.encode();
    writer::write(Kind::Note, Source::Device(id), &values);
}
