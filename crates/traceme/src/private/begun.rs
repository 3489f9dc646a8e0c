//! Records without guards, for the `tracing` bridge and the macros.

use crate::record::Kind;
use crate::recorder::chunk::Position;
use crate::recorder::draft::{Draft, Source};
use crate::recorder::{hub, writer};
use crate::site::Site;
use crate::{Value, clock};

/// A site's id, which is nonzero and fits in [`SITE_BITS`](super::SITE_BITS).
pub fn register(site: &'static Site) -> Option<u32> {
    hub::lock()?.register(site)
}

/// A reading of the recorder's clock.
#[derive(Clone, Copy, Debug)]
pub struct Stamp(u64);

impl Stamp {
    #[inline(always)]
    pub fn now() -> Self {
        Self(clock::now())
    }
}

/// A record without a guard: nothing ends it unless told to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Begun(pub(super) Position);

impl Begun {
    pub const NONE: Self = Self(Position::NONE);

    /// A span of a site whose id came from [`register`], without reading the site.
    #[inline(always)]
    pub fn span(id: u32, level: u8, values: &[Value<'_>]) -> Self {
        Self(writer::write(Draft { kind: Kind::Span, source: Source::Registered { id, level }, values }))
    }

    pub fn instant(site: &'static Site, values: &[Value<'_>]) {
        Self::write(Kind::Instant, site, values);
    }

    #[inline(always)]
    pub(super) fn write(kind: Kind, site: &'static Site, values: &[Value<'_>]) -> Self {
        Self(writer::write(Draft { kind, source: Source::Site(site), values }))
    }

    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0.0
    }

    #[inline(always)]
    pub fn from_bits(bits: u64) -> Self {
        Self(Position(bits))
    }

    /// Ends the span where it began, whichever thread calls.
    #[inline(always)]
    pub fn end(self) {
        if self != Self::NONE {
            self.end_at(Stamp::now());
        }
    }

    #[inline(always)]
    pub fn end_at(self, stamp: Stamp) {
        writer::end(self.0, stamp.0);
    }

    /// Adds pairs of key and value, from any thread, even after the end.
    pub fn amend(self, pairs: &[Value<'_>]) {
        if self != Self::NONE && !pairs.is_empty() && crate::is_active(1) {
            writer::amend(self.0, pairs);
        }
    }
}
