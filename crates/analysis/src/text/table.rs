//! Figures in columns. Names come last on each line, so that their width never shifts a column.

use std::fmt::Write;

use anstyle::Style;
use textwrap::core::display_width;

use super::labels::{Keep, distinct_labels, fitted, whole};
use super::{Block, FAINT, Grid, GridRow, Inert, MAX_TOOLTIP_BYTES, Page, markdown};
use crate::SpanPath;

const GAP: &str = "  ";
/// Columns are left out until names have this much room, or all that they need.
const MIN_NAME_WIDTH: usize = 24;
/// In a table whose names are mostly longer, as kernels' are, they get this much.
const WIDTH_OF_LONG_NAMES: usize = 40;
/// A comment on a pull request has limited room, and a kernel's name can have thousands of characters.
const MARKDOWN_NAME_WIDTH: usize = 160;
const MAX_GRID_ROWS: usize = 128;

/// The last cell of a row.
pub(crate) struct Label {
    text: String,
    depth: usize,
    keep: Keep,
}

impl Label {
    pub(crate) fn name(name: &str) -> Self {
        Self {
            text: if name.is_empty() { "\"\"".into() } else { Inert(name).to_string() },
            depth: 0,
            keep: Keep::Start,
        }
    }

    /// A path's last name, under its parent's row.
    pub(crate) fn in_tree(path: &SpanPath) -> Self {
        Self { depth: path.depth(), ..Self::name(&path.readable_label()) }
    }

    pub(crate) fn path(path: &SpanPath) -> Self {
        // The end of a path says more than its start.
        Self { keep: if path.depth() > 0 { Keep::End } else { Keep::Start }, ..Self::name(&path.to_string()) }
    }

    /// Says which plane or host it is on.
    pub(crate) fn after(self, place: &str) -> Self {
        Self { text: format!("{} {}", Inert(place), self.text), ..self }
    }

    /// Says more of it, such as its group.
    pub(crate) fn before(self, detail: &str) -> Self {
        Self { text: format!("{}{}", self.text, Inert(detail)), ..self }
    }

    /// What stands before the name. Past the middle of the room, the depth is a number instead.
    fn indent(&self, room: usize) -> String {
        let max_indent = (room / 2).min(60);
        match 2 * self.depth {
            indent if indent <= max_indent => " ".repeat(indent),
            _ => format!("{:>max_indent$} ", format!("({})", self.depth)),
        }
    }

    /// Each label with its indent, in so many columns.
    fn fit_all<'l>(labels: impl Iterator<Item = &'l Self> + Clone, room: usize) -> Vec<(String, String)> {
        let indents: Vec<_> = labels.clone().map(|label| label.indent(room)).collect();
        let texts =
            labels.zip(&indents).map(|(label, indent)| (&*label.text, room.saturating_sub(indent.len()), label.keep));
        let names = fitted(&Vec::from_iter(texts));
        indents.into_iter().zip(names).collect()
    }
}

pub(crate) struct Table<'t, const N: usize> {
    /// Each column's title, and its rank: the highest is the first to be left out.
    columns: [(&'t str, u8); N],
    label_title: &'static str,
    rows: Vec<(Style, [String; N], Label)>,
}

impl<'t, const N: usize> Table<'t, N> {
    pub(crate) fn new(columns: [(&'t str, u8); N], label_title: &'static str) -> Self {
        Self { columns, label_title, rows: Vec::new() }
    }

    /// The cells are figures and words of our own. A column whose cells are all empty is not shown.
    pub(crate) fn row(&mut self, style: Style, cells: [String; N], label: Label) {
        self.rows.push((style, cells, label));
    }

    /// Says how many rows are not shown, if any.
    pub(crate) fn more(&mut self, rows: usize) {
        if rows > 0 {
            self.rows.push(Self::row_of_more(rows));
        }
    }

    fn row_of_more(rows: usize) -> (Style, [String; N], Label) {
        (FAINT, [const { String::new() }; N], Label::name(&format!("({rows} more)")))
    }

    pub(crate) fn write(self, page: &mut Page) {
        let widest = |column: usize| self.rows.iter().map(|(_, cells, _)| display_width(&cells[column])).max();
        let mut shown: Vec<_> = (0..N)
            .filter_map(|column| Some((column, widest(column).filter(|&width| width > 0)?)))
            .map(|(column, width)| (column, width.max(display_width(self.columns[column].0))))
            .collect();
        let columns = || Vec::from_iter(shown.iter().map(|&(column, _)| column));
        if let Some(blocks) = &mut page.blocks {
            return blocks.push(Block::Grid(self.grid(&columns())));
        }
        if page.is_markdown() {
            return self.write_markdown(&columns(), page);
        }
        let page_width = page.style.width.unwrap_or(usize::MAX);
        let room =
            |shown: &[(_, usize)]| page_width.saturating_sub(shown.iter().map(|(_, width)| width + GAP.len()).sum());
        let labels = self.rows.iter().map(|(.., label)| 2 * label.depth + display_width(&label.text));
        let are_long = 2 * labels.clone().filter(|&width| width > WIDTH_OF_LONG_NAMES).count() >= self.rows.len();
        let enough = if are_long { WIDTH_OF_LONG_NAMES } else { MIN_NAME_WIDTH };
        let wanted = labels.max().unwrap_or(0).min(enough).min(page_width / 2);
        let mut left_out = Vec::new();
        while room(&shown) < wanted
            && let Some(least) = (0..shown.len()).max_by_key(|&at| self.columns[shown[at].0].1)
        {
            left_out.push(self.columns[shown.remove(least).0].0);
        }

        let titles = (FAINT, self.columns.map(|(title, _)| title.into()), Label::name(self.label_title));
        let rows = std::iter::once(&titles).chain(&self.rows);
        let labels = Label::fit_all(rows.clone().map(|(.., label)| label), room(&shown));
        for ((style, cells, _), (indent, name)) in rows.zip(labels) {
            let figures = shown.iter().map(|&(column, width)| format!("{:>width$}{GAP}", cells[column]));
            page.push(*style, &figures.chain([indent, name]).collect::<String>());
        }
        if page.is_brief() {
            left_out.retain(|title| page.lacking_columns.iter().all(|known| known != title));
            page.lacking_columns.extend(left_out.into_iter().map(String::from));
        } else if !left_out.is_empty() {
            page.line(FAINT, &format!("(no room for {})", left_out.join(", ")));
        }
    }

    fn grid(&self, shown: &[usize]) -> Grid {
        let more = Self::row_of_more(self.rows.len().saturating_sub(MAX_GRID_ROWS));
        let rows = self.rows.iter().take(MAX_GRID_ROWS).chain((self.rows.len() > MAX_GRID_ROWS).then_some(&more));
        let labels = distinct_labels(rows.clone().map(|(.., name)| &*name.text));
        let row = |((style, cells, name), label): (&(Style, [String; N], Label), String)| GridRow {
            tone: (*style).into(),
            whole: (label != name.text).then(|| whole(&name.text, MAX_TOOLTIP_BYTES)),
            label,
            depth: name.depth,
            figures: shown.iter().map(|&column| cells[column].clone()).collect(),
        };
        let rows = rows.zip(labels).map(row).collect();
        let titles = shown.iter().map(|&column| self.columns[column].0.into()).collect();
        Grid { label_title: self.label_title, titles, rows }
    }

    fn write_markdown(&self, shown: &[usize], page: &mut Page) {
        let mut add_line = |cells: Vec<String>| _ = writeln!(page.text, "| {} |", cells.join(" | "));
        let titles = shown.iter().map(|&column| self.columns[column].0).chain([self.label_title]);
        add_line(titles.map(markdown::escaped).collect());
        add_line(shown.iter().map(|_| "--:").chain([":--"]).map(String::from).collect());
        let labels = Label::fit_all(self.rows.iter().map(|(.., label)| label), MARKDOWN_NAME_WIDTH);
        for ((_, cells, _), (indent, name)) in self.rows.iter().zip(labels) {
            // A figure would otherwise be wrapped away from its unit.
            let figures = shown.iter().map(|&column| cells[column].replace(' ', "\u{a0}"));
            let depth = indent.trim_start_matches(' ');
            let spaces = "&emsp;".repeat((indent.len() - depth.len()) / 2);
            add_line(figures.chain([spaces + &markdown::escaped(&format!("{depth}{name}"))]).collect());
        }
        page.text.push('\n');
    }
}
