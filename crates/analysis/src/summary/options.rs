use std::ops::{Deref, DerefMut};

use tracewright_xplane::Space;

use crate::whole_run::Totals;
use crate::{Selection, SelectionError};

/// What a [`Summary`](super::Summary) selects, and how it is arranged. The default is every event, by path.
///
/// The options dereference to their [`Selection`], so `options.warmup` is `options.selection.warmup`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SummaryOptions {
    /// The steps, and the question.
    pub selection: Selection,
    /// What makes a row.
    pub by: GroupBy,
    /// Tells a parent's children of one name apart by their order, as `layer[3]`.
    /// Spans with no parent, such as a device's, are counted within their step.
    pub numbered: bool,
    /// The order of rows, or of siblings in a tree.
    pub sort: SortBy,
    /// Keeps a plane's first rows in that order, with their parents. Without it,
    /// every row is kept and text shows 100.
    pub top: Option<usize>,
    /// Keeps the rows and counters whose names contain this, with their parents. No figure changes.
    pub name: Option<String>,
    /// Takes only the threads and streams whose names contain this.
    pub thread: Option<String>,
    /// Takes only framework operations (`name:Type`, or a device's), as XProf's op statistics do: other
    /// spans count as their own time, and a TPU's are timed by its own clock.
    pub operations: bool,
    /// Sets the warm-up beside the steady figures.
    pub show_warmup: bool,
    /// Lists the functions inside the selected spans of this name, from stack samples. Text then has those in place of
    /// the rows.
    pub inside: Option<String>,
    /// Gives each row its bytes, from a counting allocator's samples. Text then has those in place of the times.
    pub memory: bool,
    /// Gives each row its time in each step, for a comparison of paired steps.
    pub(crate) keeps_each_step: bool,
    /// Makes the summary an [outline](super::outline), for a drawing that shows one part in so many of a plane's time.
    pub(crate) outline_parts: Option<u128>,
}

impl Deref for SummaryOptions {
    type Target = Selection;

    fn deref(&self) -> &Selection {
        &self.selection
    }
}

impl DerefMut for SummaryOptions {
    fn deref_mut(&mut self) -> &mut Selection {
        &mut self.selection
    }
}

impl From<Selection> for SummaryOptions {
    fn from(selection: Selection) -> Self {
        Self { selection, ..Self::default() }
    }
}

impl SummaryOptions {
    /// How many rows of a plane text shows, unless [`top`](Self::top) says.
    pub const ROWS_IN_TEXT: usize = 100;

    /// The totals of the whole run, if the rows are to come from them.
    pub(crate) fn totals(&self, space: &Space) -> Result<Option<Totals>, SelectionError> {
        let options = [
            (self.numbered, "--numbered"),
            (self.thread.is_some(), "--thread"),
            (self.operations, "--ops"),
            (self.inside.is_some(), "--inside"),
            (self.keeps_each_step, "a comparison in lockstep"),
        ];
        Totals::chosen(space, self, options.into_iter().find(|&(is_set, _)| is_set).map(|(_, flag)| flag))
    }

    /// Whether a path alone says which row a call counts for.
    pub(crate) fn selects_every_call(&self) -> bool {
        let asks_about_arguments = !self.question.conditions.is_empty() || self.question.group_by.is_some();
        self.thread.is_none()
            && self.steps.is_none()
            && self.warmup == 0
            && !self.operations
            && !self.numbered
            && !asks_about_arguments
    }
}

/// What makes a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GroupBy {
    /// The names of a span and of those around it.
    #[default]
    Path,
    /// A span's own name. One inside another of its name counts twice in the total, and once in the outermost and the
    /// self time.
    Name,
}

/// The order of rows. Figures go from largest to smallest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SortBy {
    /// The time of the outermost calls, children included.
    #[default]
    Total,
    /// Self time, and so share.
    SelfTime,
    /// The number of calls.
    Count,
    /// The mean call.
    Mean,
    /// The median call.
    P50,
    /// The 99th percentile.
    P99,
    /// The longest call.
    Max,
    /// By name, then by place.
    Name,
    /// As they first ran, thread by thread.
    Order,
    /// Live bytes, with those of its children. It needs [`memory`](SummaryOptions::memory), as does the next.
    LiveBytes,
    /// Allocated bytes, with those of its children.
    AllocatedBytes,
    /// The total, or the time of the device work that the calls launched if that is greater.
    Device,
}
