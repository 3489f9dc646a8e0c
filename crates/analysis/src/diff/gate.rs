//! Whether a comparison fails a build.

use super::change::NEGLIGIBLE_PERCENT;
use super::{Diff, DiffRow, Scope, Verdict, Whole};
use crate::text::{counted, label};

const MAX_EXAMPLES: usize = 8;

/// What a comparison must show in order to pass. The default passes any.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Gate {
    /// The whole, or a row, fails if it is slower by more than this many percent, and beyond the noise.
    pub fail_above: Option<f64>,
    /// If there are any, only the rows with one of these names count, or with a path that ends in one. The
    /// whole does not count then.
    pub names: Vec<String>,
    /// Only rows that take at least this many percent of their plane's time count.
    pub min_share_percent: f64,
    /// Whether a row fails if its noise could hide such a change.
    pub requires_verdict: bool,
}

/// A gate that would pass whatever had happened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GateError {
    /// No row is on both sides.
    #[error("they have no row in common, so there is nothing to pass or fail")]
    NothingInCommon,
    /// A name is that of no row on both sides.
    #[error("no row on both sides is called {name:?}, so --gate cannot judge it; the first names are {examples:?}")]
    #[non_exhaustive]
    NoSuchRow {
        /// The name.
        name: String,
        /// The first few names that there are.
        examples: Vec<String>,
    },
    /// The least share, in percent.
    #[error(
        "no row that the gate covers takes {0}% of the time, so there is nothing to pass or fail; lower --min-share"
    )]
    AllTooSmall(f64),
}

/// What a [`Gate`] makes of a comparison.
#[derive(Debug)]
pub struct Outcome<'a> {
    /// The rows that are slower by more than it allows.
    pub regressions: Vec<&'a DiffRow>,
    /// The other rows whose noise could hide such a change.
    pub undecided: Vec<&'a DiffRow>,
    /// The figures of the whole that are slower by more than it allows.
    pub slower_whole: Vec<&'a Whole>,
    gate: &'a Gate,
}

impl Gate {
    /// Sorts out the rows that it covers.
    ///
    /// # Errors
    ///
    /// If it can fail, and covers nothing or has a name that matches nothing.
    pub fn judge<'a>(&'a self, diff: &'a Diff) -> Result<Outcome<'a>, GateError> {
        if !self.can_fail() {
            return Ok(Outcome {
                regressions: Vec::new(),
                undecided: Vec::new(),
                slower_whole: Vec::new(),
                gate: self,
            });
        }
        let matched = || diff.rows.iter().filter(|row| row.mean.is_some());
        matched().next().ok_or(GateError::NothingInCommon)?;
        if let Some(name) = self.names.iter().find(|name| !matched().any(|row| is_called(row, name))) {
            let examples = matched().take(MAX_EXAMPLES).map(|row| row.path.name().into()).collect();
            return Err(GateError::NoSuchRow { name: name.clone(), examples });
        }
        self.covered(diff).next().ok_or(GateError::AllTooSmall(self.min_share_percent))?;
        let (regressions, mut undecided): (_, Vec<_>) =
            self.covered(diff).partition(|row| self.fail_above.is_some_and(|percent| row.is_regression(percent)));
        undecided.retain(|row| self.is_undecided(row));
        let is_slower = |whole: &&Whole| self.fail_above.is_some_and(|percent| whole.row.is_regression(percent));
        Ok(Outcome {
            regressions,
            undecided,
            slower_whole: self.covered_whole(diff).filter(is_slower).collect(),
            gate: self,
        })
    }

    /// Whether a row is surely over the limit, or every row is surely within it. Without a limit, whether every row
    /// has a verdict. A pass needs the mean too, so that a few slow calls have the time to show.
    pub(super) fn is_settled(&self, diff: &Diff) -> bool {
        let is_over = |row: &DiffRow, percent| {
            let interval = row.change().and_then(|change| change.interval_percent);
            row.is_regression(percent) && interval.is_some_and(|(low, _)| low > percent)
        };
        let is_known = |row: &DiffRow| {
            let is_changed = self.fail_above.is_none() && matches!(row.verdict, Verdict::Slower | Verdict::Faster);
            is_changed || (row.most_hidden_in_mean_percent <= self.limit() && !self.is_undecided(row))
        };
        let covered = || self.covered(diff).chain(self.covered_whole(diff).map(|whole| &whole.row));
        self.fail_above.is_some_and(|percent| covered().any(|row| is_over(row, percent))) || covered().all(is_known)
    }

    fn can_fail(&self) -> bool {
        self.fail_above.is_some() || self.requires_verdict
    }

    fn limit(&self) -> f64 {
        self.fail_above.unwrap_or(NEGLIGIBLE_PERCENT)
    }

    fn covered<'a>(&'a self, diff: &'a Diff) -> impl Iterator<Item = &'a DiffRow> {
        let is_named = |row: &DiffRow| self.names.is_empty() || self.names.iter().any(|name| is_called(row, name));
        let is_large = |row: &DiffRow| 100.0 * row.total_share >= self.min_share_percent;
        diff.rows.iter().filter(move |row| row.mean.is_some() && is_named(row) && is_large(row))
    }

    fn covered_whole<'a>(&'a self, diff: &'a Diff) -> impl Iterator<Item = &'a Whole> {
        diff.whole
            .iter()
            .filter(|whole| self.names.is_empty() && 100.0 * whole.row.total_share >= self.min_share_percent)
    }

    fn is_undecided(&self, row: &DiffRow) -> bool {
        let has_answer = self.fail_above.is_none() && row.verdict != Verdict::Inconclusive;
        !has_answer && row.most_hidden_percent > self.limit()
    }
}

/// `layer` is also each of `layer[0]` and `layer[1]`, and `mlp > linear` is any path that ends so.
fn is_called(row: &DiffRow, name: &str) -> bool {
    let is_end_of =
        |path: String| path.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with(" > "));
    row.path.name() == name || is_end_of(row.path.to_string()) || is_end_of(row.path.names().join(" > "))
}

impl Outcome<'_> {
    /// Whether the build fails.
    pub fn fails(&self) -> bool {
        !self.regressions.is_empty()
            || !self.slower_whole.is_empty()
            || (self.gate.requires_verdict && !self.undecided.is_empty())
    }

    /// Says whether it fails, and why. `None` if the gate passes anything.
    pub fn sentence(&self) -> Option<String> {
        let (percent, undecided) = (self.gate.limit(), self.undecided.len());
        let is_limited = !self.gate.names.is_empty() || self.gate.min_share_percent > 0.0;
        let rows = if is_limited { "gated" } else { "matched" };
        let rows_of =
            |count: usize| format!("{} {}", counted(count as u64, "row"), if count == 1 { "is" } else { "are" });
        let noise = format!("the noise could hide more than {percent}% in {}", counted(undecided as u64, "row"));
        let whole = self.slower_whole.first().map(|whole| match whole.scope {
            Scope::Run => "the program".into(),
            Scope::Device => format!("the device work of {}", label(whole.row.path.name())),
            Scope::Cycle | Scope::Step => format!("each {}", label(whole.row.path.name())),
        });
        let sentence = match (whole, self.regressions.first(), self.undecided.first()) {
            (Some(whole), None, _) => format!("failed: {whole} is slower by more than {percent}%."),
            (whole, Some(first), _) => format!(
                "failed: {} slower by more than {percent}%{}. The first is {}",
                rows_of(self.regressions.len()),
                whole.map(|whole| format!(", and so is {whole}")).unwrap_or_default(),
                label(&first.title())
            ),
            (None, None, Some(first)) if self.gate.requires_verdict => {
                format!("failed, for lack of a verdict: {noise}. The first is {}", label(&first.title()))
            }
            (None, None, Some(_)) => format!("has not failed, but is inconclusive: {noise}."),
            (None, None, None) if self.gate.fail_above.is_none() => {
                format!("passed: the noise hides no change above {percent}% in any {rows} row.")
            }
            (None, None, None) => format!("passed: no {rows} row is slower by more than {percent}%."),
        };
        self.gate.can_fail().then_some(sentence)
    }
}
