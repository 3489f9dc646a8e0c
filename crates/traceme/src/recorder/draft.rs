use super::chunk::Position;
use crate::Value;
use crate::filter::Filter;
use crate::record::{Kind, body_words};
use crate::site::Site;

/// One record to be written.
#[derive(Clone, Copy)]
pub(crate) struct Draft<'a> {
    pub(crate) kind: Kind,
    pub(crate) source: Source,
    pub(crate) values: &'a [Value<'a>],
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Site(&'static Site),
    /// A site that is known to have this id and level.
    Registered {
        id: u32,
        level: u8,
    },
    /// The values start with this level and the name.
    Level(u8),
    /// An amendment of the record at this position.
    Amends(Position),
}

impl Draft<'_> {
    #[inline(always)]
    pub(super) fn words(&self) -> usize {
        self.kind.fixed_words() + body_words(self.values)
    }

    pub(super) fn filter(&self) -> Filter {
        match self.source {
            Source::Site(site) => site.filter,
            Source::Registered { level, .. } | Source::Level(level) => Filter::of_span(level, 0),
            Source::Amends(_) => Filter::of_span(1, 0),
        }
    }
}
