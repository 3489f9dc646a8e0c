//! The newest run of a folder need not be the one that has the slow request.

use std::path::Path;

use tracewright_analysis::internal::time;

use super::Run;
use crate::sharing::Readers;

/// Points to the `earlier` runs that are worth more than the newest. `trigger_ps` is the time of the longest request over
/// a limit that the answer explains. The newest run may have kept that one from an earlier snapshot.
pub fn notes_on_slower_runs(
    folder: &Path,
    newest: &Run,
    earlier: &[Run],
    trigger_ps: Option<u64>,
    readers: Readers,
) -> Vec<String> {
    // A reader who has the folder can still find the file, from beside it.
    let shown = |path: &Path| match path.strip_prefix(folder) {
        Ok(within) => Path::new(&readers.path(folder)).join(within).display().to_string(),
        Err(_) => readers.path(path),
    };
    let mut notes = Vec::new();
    // The snapshot that a flight recorder saves at exit comes after those that slow spans triggered.
    if let Some(snapshot) = earlier.iter().rev().find_map(Run::snapshot_folder)
        && trigger_ps.is_none()
    {
        notes.push(format!("no slow span triggered the newest run; the snapshot before it is {}", shown(snapshot)));
    }
    if let Some((nanos, file)) = earlier.iter().filter_map(Run::worst_incident).max()
        && newest.worst_incident().is_none_or(|(own_nanos, _)| own_nanos < nanos)
        // Two snapshots time one request a little differently.
        && trigger_ps.is_none_or(|picos| picos / 1000 < nanos - nanos / 100)
    {
        notes.push(format!(
            "a worse incident, of {}, is in another run: {}; `tracewright incidents {}` groups them all",
            time(u128::from(nanos) * 1000),
            shown(file),
            readers.path(folder)
        ));
    }
    notes
}
