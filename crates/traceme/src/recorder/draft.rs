//! A record that is about to be written.

use std::borrow::Cow;

use tracewright_record::internal::{Body, BodyValue, EncodedBody, Filter, Kind, NO_SITE, Word, prefix};

use super::chunk::Position;
use super::site::Site;
use super::stream::{StreamId, Topic};

/// A longer name is cut. Both limits are above a full chunk, so the hot path need not check them.
const MAX_NAME_BYTES: usize = 256 << 10;
/// Longer text in an argument is cut, since decoding holds a few copies of an event.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// The hot path is compiled for each type of body `B`, and the rest of the recorder only for [`AnyBody`].
pub(crate) struct Draft<'a, B: ?Sized = AnyBody<'a>> {
    pub(super) kind: Kind,
    pub(super) source: Source,
    pub(super) body: &'a B,
    pub(super) body_words: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum AnyBody<'a> {
    Values(&'a [BodyValue<'a>]),
    Encoded(EncodedBody<'a>),
}

impl Body for AnyBody<'_> {
    #[inline]
    fn words(&self) -> usize {
        match self {
            Self::Values(values) => values.words(),
            Self::Encoded(encoded) => encoded.words(),
        }
    }

    #[inline]
    fn write(&self, to: &[Word]) {
        match self {
            Self::Values(values) => values.write(to),
            Self::Encoded(encoded) => encoded.write(to),
        }
    }
}

/// Where a record comes from, which gives its site and decides its stream.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Site(&'static Site),
    /// A site that is known to have this id and level.
    Registered {
        id: u32,
        level: u8,
    },
    /// A span of this level without a site.
    Level(u8),
    /// Device work or a note about a device, with this in the place of a site.
    Device(u32),
    /// An amendment of the record at this position. Its keys are those of this site, unless that is [`NO_SITE`].
    Amends(Position, u32),
}

impl<'a, B: Body + ?Sized> Draft<'a, B> {
    #[inline(always)]
    pub(super) fn new(kind: Kind, source: Source, body: &'a B) -> Self {
        Self { kind, source, body, body_words: body.words() }
    }

    #[inline(always)]
    pub(super) fn words(&self) -> usize {
        self.kind.fixed_words() + self.body_words
    }

    /// `None` if the site has no id yet.
    #[inline(always)]
    pub(super) fn site_id(&self) -> Option<u32> {
        match self.source {
            Source::Site(site) => Some(site.id()).filter(|&id| id != NO_SITE),
            Source::Registered { id, .. } | Source::Device(id) | Source::Amends(_, id) => Some(id),
            Source::Level(_) => Some(NO_SITE),
        }
    }

    #[inline(always)]
    pub(super) fn topic(&self) -> Topic {
        match self.source {
            Source::Site(site) => Topic::Spans(site.filter),
            Source::Registered { level, .. } | Source::Level(level) => Topic::Spans(Filter::of_span(level, 0)),
            Source::Amends(target, _) if target.stream() != StreamId::DEVICES => Topic::ANY_SPAN,
            Source::Amends(..) | Source::Device(_) => Topic::Devices,
        }
    }
}

impl<'a> Draft<'a> {
    /// The values with over-long text cut short. `None` if they are all within the limits.
    pub(super) fn cut_values(&self) -> Option<Vec<BodyValue<'a>>> {
        let AnyBody::Values(values) = *self.body else { return None };
        let name_index = match self.source {
            Source::Site(site) if site.name.is_none() => Some(0),
            Source::Level(_) | Source::Registered { id: NO_SITE, .. } => Some(0),
            Source::Device(_) => Some(1),
            _ => None,
        };
        let cut = |(index, value): (usize, &'a BodyValue<'a>)| {
            let limit = if Some(index) == name_index { MAX_NAME_BYTES } else { MAX_TEXT_BYTES };
            match value {
                BodyValue::Text(text) if text.len() > limit => {
                    Some(BodyValue::Text(Cow::Borrowed(prefix(text, limit))))
                }
                BodyValue::Bytes(bytes) if bytes.len() > limit => Some(BodyValue::Bytes(&bytes[..limit])),
                _ => None,
            }
        };
        let values = values.iter().enumerate();
        values.clone().find_map(cut)?;
        Some(values.map(|(index, value)| cut((index, value)).unwrap_or_else(|| value.borrowed())).collect())
    }
}
