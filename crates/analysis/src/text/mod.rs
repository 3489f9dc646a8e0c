//! Text for a terminal, Markdown, or blocks for a report. Everything passes through a [`Page`], which makes users' names harmless.

mod blocks;
mod labels;
mod markdown;
mod table;
mod titles;
mod units;

use std::fmt::Write;

use anstyle::{AnsiColor, Color, Style};

pub use self::blocks::{Block, Grid, GridRow, Tone};
pub(crate) use self::labels::short_labels;
pub use self::labels::{distinct_labels, label, whole};
pub(crate) use self::table::{Label, Table};
pub(crate) use self::titles::{in_group, in_group_by, per_unit_title, step_title};
pub use self::units::{amount, bytes, percent, time};
pub(crate) use self::units::{counted, signed_percent};
pub(crate) use tracewright_process::internal::Inert;

pub(crate) const MAX_ARGUMENT_CHARS: usize = 60;
/// These bound the size of a report, whatever its profile holds.
const MAX_BLOCK_CHARS: usize = 600;
pub(crate) const MAX_TOOLTIP_BYTES: usize = 600;
const MAX_BLOCKS: usize = 100;
/// A brief text aims to fit so many lines of so many columns.
pub(crate) const SCREEN_LINES: usize = 38;
const SCREEN_COLUMNS: usize = 80;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const HEADING: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = Style::new().fg_color(Some(Color::Ansi(AnsiColor::Green)));
pub(crate) const WARNING: Style = Style::new().fg_color(Some(Color::Ansi(AnsiColor::Yellow)));
pub(crate) const BAD: Style = Style::new().fg_color(Some(Color::Ansi(AnsiColor::Red)));

/// How a result is laid out. The default, which `Display` uses, is plain text of any width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextStyle {
    /// Columns to fit in. Tables then leave out their least useful figures and shorten names.
    pub width: Option<usize>,
    /// Whether to use ANSI colours.
    pub colour: bool,
    /// Whether to write GitHub's Markdown, as for a pull request's comment. Width and colour then do not apply.
    pub markdown: bool,
    /// Whether to leave out all but the findings and the rows that fit about one screen.
    pub brief: bool,
}

/// A sentence by itself, laid out as those in a result are.
pub fn prose(style: TextStyle, text: &str) -> String {
    Page::of(style, |page| page.line(PLAIN, text))
}

/// The start of a text, with `…` if there is more.
pub(crate) fn shortened(text: &str, max_chars: usize) -> String {
    format!("{text:.max_chars$}{}", text.chars().nth(max_chars).map_or("", |_| "…"))
}

/// Arguments to go at the end of a line, each after a semicolon.
pub(crate) fn listed_arguments(arguments: &[(String, String)]) -> String {
    arguments.iter().map(|(key, value)| format!("; {key} = {}", shortened(value, MAX_ARGUMENT_CHARS))).collect()
}

pub(crate) struct Page {
    text: String,
    style: TextStyle,
    /// If it has these, it has no text.
    blocks: Option<Vec<Block>>,
    /// The titles of the columns for which a brief page has had no room.
    lacking_columns: Vec<String>,
}

impl Page {
    /// The text that `write` puts on a page, without its last newline.
    pub(crate) fn of(style: TextStyle, write: impl FnOnce(&mut Self)) -> String {
        let mut page = Self { text: String::new(), style, blocks: None, lacking_columns: Vec::new() };
        write(&mut page);
        page.text.pop();
        page.text
    }

    /// The lines and tables that `write` puts on a page.
    pub(crate) fn blocks(write: impl FnOnce(&mut Self)) -> Vec<Block> {
        let mut page = Self {
            text: String::new(),
            style: TextStyle::default(),
            blocks: Some(Vec::new()),
            lacking_columns: Vec::new(),
        };
        write(&mut page);
        let mut blocks = page.blocks.unwrap_or_default();
        if blocks.len() > MAX_BLOCKS {
            blocks.splice(MAX_BLOCKS.., [Block::Line(Tone::Faint, "(the command's text has more)".into())]);
        }
        blocks
    }

    /// How many lines of a screen `write` takes in a brief text, with the gap before them.
    pub(crate) fn height(write: impl FnOnce(&mut Self)) -> usize {
        let style = TextStyle { width: Some(SCREEN_COLUMNS), brief: true, ..TextStyle::default() };
        let text = Self::of(style, write);
        if text.is_empty() { 0 } else { text.lines().count() + 1 }
    }

    /// Prose after a word that says what it is about.
    pub(crate) fn labelled(&mut self, tone: Tone, label: &str, text: &str) {
        let start = self.text.len();
        self.line(PLAIN, &format!("{label}: {text}"));
        if self.style.colour && !self.style.markdown && self.text[start..].starts_with(label) {
            let style = tone.style().bold();
            self.text.replace_range(start..start + label.len(), &format!("{style}{label}{style:#}"));
        }
    }

    /// Says what a brief text has left out.
    pub(crate) fn left_out(&mut self, what: &[&str]) {
        let columns = std::mem::take(&mut self.lacking_columns);
        let parts = [("--full also shows", what.join(", ")), ("no room for", columns.join(", "))];
        let parts = parts.iter().filter(|(_, list)| !list.is_empty()).map(|(lead, list)| format!("{lead} {list}"));
        let parts: Vec<_> = parts.collect();
        if !parts.is_empty() {
            self.line(FAINT, &format!("({})", parts.join("; ")));
        }
    }

    pub(crate) fn is_brief(&self) -> bool {
        self.style.brief
    }

    /// Prose, wrapped to the width.
    pub(crate) fn line(&mut self, style: Style, text: &str) {
        if let Some(blocks) = &mut self.blocks {
            return blocks.push(Block::Line(style.into(), shortened(&Inert(text).to_string(), MAX_BLOCK_CHARS)));
        }
        if self.style.markdown {
            return self.markdown_paragraph(style, text);
        }
        let options = textwrap::Options::new(self.style.width.unwrap_or(usize::MAX))
            .subsequent_indent("  ")
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for line in &textwrap::wrap(&Inert(text).to_string(), options) {
            self.push(style, line);
        }
    }

    /// A line with a gap before it.
    pub(crate) fn paragraph(&mut self, style: Style, text: &str) {
        if !self.text.is_empty() && !self.style.markdown {
            self.text.push('\n');
        }
        self.line(style, text);
    }

    /// A command on a line of its own, which is never wrapped, so that it can be copied.
    pub(crate) fn command(&mut self, command: &str) {
        // In Markdown that indent makes a block of code, in which no character has a meaning.
        let (indent, gap) = if self.style.markdown { ("    ", "\n") } else { ("  ", "") };
        let _ = writeln!(self.text, "{indent}{}{gap}", Inert(command));
    }

    pub(crate) fn is_markdown(&self) -> bool {
        self.style.markdown
    }

    /// Each paragraph and table has an empty line after it, so that pages can be joined.
    fn markdown_paragraph(&mut self, style: Style, text: &str) {
        let (text, mark) = (markdown::escaped(&Inert(text).to_string()), if style == HEADING { "#### " } else { "" });
        if !text.is_empty() {
            let _ = writeln!(self.text, "{mark}{text}\n");
        }
    }

    fn push(&mut self, style: Style, inert_line: &str) {
        let style = if self.style.colour { style } else { PLAIN };
        let _ = writeln!(self.text, "{style}{inert_line}{style:#}");
    }
}

/// Gives a result that has `write(&self, &mut Page)` its public forms as text.
macro_rules! as_text {
    ($type:ty) => {
        impl $type {
            /// The text that `Display` gives, fitted to a terminal or as Markdown.
            pub fn to_text(&self, style: $crate::TextStyle) -> String {
                $crate::text::Page::of(style, |page| self.write(page))
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.to_text($crate::TextStyle::default()))
            }
        }
    };
}
pub(crate) use as_text;
