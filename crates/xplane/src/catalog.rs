//! Looking up what a plane's ids stand for, without decoding its tables.

use std::ops::Range;

use foldhash::HashSet;
use once_cell::sync::OnceCell;

use crate::by_id::ById;
use crate::wire::{self, Payload, number};

/// An `XPlane` without its lines, as it was built here or has been checked.
#[derive(Clone)]
pub(crate) struct Tables {
    pub(crate) encoded: Vec<u8>,
    /// Made on first use, since saving does not need it.
    catalog: OnceCell<Box<Catalog>>,
}

impl Tables {
    pub(crate) fn new(encoded: Vec<u8>) -> Self {
        Self { encoded, catalog: OnceCell::new() }
    }

    #[inline]
    pub(crate) fn catalog(&self) -> &Catalog {
        self.catalog.get_or_init(|| Catalog::new(&self.encoded).into())
    }

    pub(crate) fn catalog_mut(&mut self) -> &mut Catalog {
        self.catalog();
        self.catalog.get_mut().expect("it has just been made")
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    text: String,
    /// Ranges of `text`.
    event_names: ById<Range<usize>>,
    stat_names: ById<Range<usize>>,
    /// The `XEventMetadata` of the few names that have stats.
    with_stats: ById<Box<[u8]>>,
    /// `None` unless the plane has a [screen](crate::screen).
    pub(crate) shown_texts: Option<HashSet<u64>>,
}

impl Catalog {
    fn new(tables: &[u8]) -> Self {
        let mut catalog = Self::default();
        for field in wire::fields(tables) {
            if let Some((id, metadata)) = field.bytes(number::PLANE_EVENT_METADATA).map(entry) {
                let name = catalog.add_name(metadata);
                catalog.event_names.insert(id, name);
                if wire::repeated(metadata, number::METADATA_STAT).next().is_some() {
                    catalog.with_stats.insert(id, metadata.into());
                }
            } else if let Some((id, metadata)) = field.bytes(number::PLANE_STAT_METADATA).map(entry) {
                let name = catalog.add_name(metadata);
                catalog.stat_names.insert(id, name);
            }
        }
        catalog
    }

    fn add_name(&mut self, metadata: &[u8]) -> Range<usize> {
        let (start, name) = (self.text.len(), wire::repeated(metadata, number::METADATA_NAME).last());
        self.text.push_str(str::from_utf8(name.unwrap_or_default()).unwrap_or_default());
        start..self.text.len()
    }

    pub(crate) fn rename_event(&mut self, id: i64, name: &str) {
        self.event_names.insert(id, self.text.len()..self.text.len() + name.len());
        self.text.push_str(name);
    }

    #[inline]
    pub(crate) fn event_name(&self, id: i64) -> &str {
        self.event_names.get(id).map_or("", |range| &self.text[range.clone()])
    }

    #[inline]
    pub(crate) fn stat_name(&self, id: i64) -> &str {
        self.stat_names.get(id).map_or("", |range| &self.text[range.clone()])
    }

    pub(crate) fn event_names(&self) -> impl Iterator<Item = (i64, &str)> {
        self.event_names.iter().map(|(id, range)| (id, &self.text[range.clone()]))
    }

    pub(crate) fn stat_names(&self) -> impl Iterator<Item = (i64, &str)> {
        self.stat_names.iter().map(|(id, range)| (id, &self.text[range.clone()]))
    }

    pub(crate) fn has_shared_stats(&self) -> bool {
        !self.with_stats.is_empty()
    }

    #[inline]
    pub(crate) fn shared_stats(&self, id: i64) -> impl Iterator<Item = &[u8]> {
        wire::repeated(self.with_stats.get(id).map_or(&[], |metadata| metadata), number::METADATA_STAT)
    }
}

/// The key and value of a map's entry.
fn entry(message: &[u8]) -> (i64, &[u8]) {
    wire::fields(message).fold((0, &[]), |(key, value), field| match (field.number, field.payload) {
        (number::ENTRY_KEY, Payload::Integer(key)) => (key as i64, value),
        (number::ENTRY_VALUE, Payload::Bytes(value)) => (key, value),
        _ => (key, value),
    })
}
