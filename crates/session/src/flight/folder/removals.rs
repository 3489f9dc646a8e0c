//! Deletes runs, and says which.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use tracewright_process::internal::tell;

use super::runs::Run;

/// A notice names so many runs, and counts the others.
const MAX_NAMED: usize = 5;

/// The runs that have gone for one reason.
#[derive(Debug, Default)]
pub(super) struct Removals(Vec<Run>);

impl Removals {
    pub(super) fn remove(&mut self, run: Run) {
        if fs::remove_dir_all(&run.path).is_ok() {
            self.note(run);
        }
    }

    /// For a run that has gone in another way.
    pub(super) fn note(&mut self, run: Run) {
        self.0.push(run);
    }

    /// The runs that were worth most are named first.
    pub(super) fn tell(mut self, log_dir: &Path, reason: &str) {
        if self.0.is_empty() {
            return;
        }
        self.0.sort_by(|a, b| (b.first_worth, &a.name).cmp(&(a.first_worth, &b.name)));
        let named = self.0.iter().take(MAX_NAMED).map(|run| format!("{} ({})", run.name, run.first_worth));
        let mut list = named.collect::<Vec<_>>().join(", ");
        if self.0.len() > MAX_NAMED {
            let _ = write!(list, " and {} more", self.0.len() - MAX_NAMED);
        }
        tell(format_args!("removed {list} from {}, {reason}", log_dir.display()));
    }
}
