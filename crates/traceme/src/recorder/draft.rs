//! A record that is about to be written.

use std::borrow::Cow;

use tracewright_record::internal::{Filter, Kind, NO_SITE, body_words};

use super::chunk::Position;
use super::stream::{StreamId, Topic};
use crate::site::Site;
use crate::{ToValue, Value};

/// A longer name is cut. Both limits are above a full chunk, so the hot path need not check them.
const MAX_NAME_BYTES: usize = 256 << 10;
/// Longer text in an argument is cut, since decoding holds a few copies of an event.
const MAX_TEXT_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Draft<'a> {
    pub(super) kind: Kind,
    pub(super) source: Source,
    pub(super) values: &'a [Value<'a>],
    body_words: usize,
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
    /// An amendment of the record at this position.
    Amends(Position),
}

impl<'a> Draft<'a> {
    #[inline(always)]
    pub(crate) fn new(kind: Kind, source: Source, values: &'a [Value<'a>]) -> Self {
        Self::measured(kind, source, values, body_words(values))
    }

    /// For a caller that has the values' [`body_words`] already.
    #[inline(always)]
    pub(crate) fn measured(kind: Kind, source: Source, values: &'a [Value<'a>], body_words: usize) -> Self {
        Self { kind, source, values, body_words: if values.is_empty() { 0 } else { body_words } }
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
            Source::Registered { id, .. } | Source::Device(id) => Some(id),
            Source::Level(_) | Source::Amends(_) => Some(NO_SITE),
        }
    }

    #[inline(always)]
    pub(super) fn topic(&self) -> Topic {
        match self.source {
            Source::Site(site) => Topic::Spans(site.filter),
            Source::Registered { level, .. } | Source::Level(level) => Topic::Spans(Filter::of_span(level, 0)),
            Source::Amends(target) if target.stream() != StreamId::DEVICES => Topic::ANY_SPAN,
            Source::Amends(_) | Source::Device(_) => Topic::Devices,
        }
    }

    /// The values with over-long text cut short. `None` if they are all within the limits.
    pub(super) fn cut_values(&self) -> Option<Vec<Value<'a>>> {
        let name_index = match self.source {
            Source::Site(site) if site.name.is_none() => Some(0),
            Source::Level(_) | Source::Registered { id: NO_SITE, .. } => Some(0),
            Source::Device(_) => Some(1),
            _ => None,
        };
        let cut = |(index, value): (usize, &'a Value<'a>)| {
            let limit = if Some(index) == name_index { MAX_NAME_BYTES } else { MAX_TEXT_BYTES };
            match value {
                Value::Text(text) if text.len() > limit => Some(Value::Text(Cow::Borrowed(prefix(text, limit)))),
                Value::Bytes(bytes) if bytes.len() > limit => Some(Value::Bytes(&bytes[..limit])),
                _ => None,
            }
        };
        let values = self.values.iter().enumerate();
        values.clone().find_map(cut)?;
        Some(values.map(|(index, value)| cut((index, value)).unwrap_or_else(|| value.to_value())).collect())
    }
}

/// The longest start of `text` that has at most `max_bytes`.
pub(super) fn prefix(text: &str, max_bytes: usize) -> &str {
    (0..=max_bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}
