//! A page's prose and tables as values, for a caller that lays them out itself.

use anstyle::Style;

use super::{BAD, FAINT, GOOD, HEADING, WARNING};

/// One part of a page. Users' text in it is [inert](super::Inert), and is not escaped for any markup.
#[derive(Clone, Debug)]
pub enum Block {
    /// A line of prose, or a heading.
    Line(Tone, String),
    /// A table.
    Grid(Grid),
}

/// How a line or a row stands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Tone {
    Plain,
    Heading,
    Faint,
    Good,
    Warning,
    Bad,
}

/// Rows that each have a name and some figures.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The title of the names.
    pub label_title: &'static str,
    /// The titles of the figures.
    pub titles: Vec<String>,
    /// In order.
    pub rows: Vec<GridRow>,
}

/// One row of a [`Grid`].
#[derive(Clone, Debug)]
pub struct GridRow {
    /// How it stands out.
    pub tone: Tone,
    /// The row's name, shortened if that is very long.
    pub label: String,
    /// The [whole](super::whole) name, if the label is not that.
    pub whole: Option<String>,
    /// How far it is indented.
    pub depth: usize,
    /// One for each title.
    pub figures: Vec<String>,
}

const STYLES: [(Style, Tone); 5] =
    [(HEADING, Tone::Heading), (FAINT, Tone::Faint), (GOOD, Tone::Good), (WARNING, Tone::Warning), (BAD, Tone::Bad)];

impl From<Style> for Tone {
    fn from(style: Style) -> Self {
        STYLES.into_iter().find(|&(known, _)| known == style).map_or(Self::Plain, |(_, tone)| tone)
    }
}

impl Tone {
    pub(super) fn style(self) -> Style {
        STYLES.into_iter().find(|&(_, known)| known == self).map_or(Style::new(), |(style, _)| style)
    }
}
