//! The flags that `summary`, `diff` and `compare` share.

use std::ops::RangeInclusive;

use tracewright_analysis::slowest::SlowestOptions;
use tracewright_analysis::summary::{GroupBy, SummaryOptions};
use tracewright_analysis::{Condition, Selection};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum By {
    /// The names of a span and of those around it
    Path,
    /// A span's own name
    Name,
}

#[derive(clap::Args)]
pub struct RowFlags {
    /// What makes a row
    #[arg(long, value_enum, default_value_t = By::Path)]
    pub by: By,
    /// Tell repeated siblings apart by their order, as layer[3]
    #[arg(long)]
    numbered: bool,
    /// Only rows whose name contains this
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// Only threads and streams whose name contains this
    #[arg(long, value_name = "TEXT")]
    thread: Option<String>,
    /// Only framework operations (name:Type), with self times as in XProf's op statistics
    #[arg(long)]
    ops: bool,
    #[command(flatten)]
    selection: SelectionFlags,
}

/// The flags that `slowest` and `report` have too.
#[derive(clap::Args)]
pub struct SelectionFlags {
    /// Only these steps, by number: 7, 5-9 or 5-
    #[arg(long, value_name = "RANGE", value_parser = step_range)]
    step: Option<RangeInclusive<i64>>,
    /// Leave out the first N steps of each name, and what came before them
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub warmup: usize,
    /// Take the spans of this name as the steps
    #[arg(long, value_name = "NAME")]
    pub root: Option<String>,
    /// Only what has such an argument, its own or its request's: 'tokens>100' or phase=decode. Repeat it for more
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<Condition>,
    /// Keep spans apart by this argument's value
    #[arg(long, value_name = "KEY")]
    group_by: Option<String>,
    /// Divide time by this argument, such as tokens
    #[arg(long, value_name = "KEY")]
    per: Option<String>,
    /// Take the totals of the whole run, and not only a snapshot's events [default for a capture that outgrew its budget]
    #[arg(long)]
    whole_run: bool,
}

impl SelectionFlags {
    fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        selection.whole_run = self.whole_run;
        selection.root = self.root.clone();
        selection.warmup = self.warmup;
        selection.steps = self.step.clone();
        selection.question.conditions = self.conditions.clone();
        selection.question.group_by = self.group_by.clone();
        selection.question.per = self.per.clone();
        selection
    }

    pub fn slowest_options(&self, top: u16) -> SlowestOptions {
        let mut options = SlowestOptions::from(self.selection());
        options.top = top.into();
        options
    }
}

impl RowFlags {
    pub fn options(&self) -> SummaryOptions {
        let mut options = SummaryOptions::from(self.selection.selection());
        options.by = if self.by == By::Name { GroupBy::Name } else { GroupBy::Path };
        (options.numbered, options.operations) = (self.numbered, self.ops);
        (options.name, options.thread) = (self.name.clone(), self.thread.clone());
        options
    }
}

fn step_range(text: &str) -> Result<RangeInclusive<i64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let last = if last.is_empty() { Ok(i64::MAX) } else { last.parse() };
    match (first.parse(), last) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a step's number, FIRST-LAST or FIRST-"),
    }
}
