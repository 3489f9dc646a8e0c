//! Finds the runs of a log folder that may be deleted, and reads what they are worth.
//!
//! Another process may be deleting them too, so what cannot be read is passed over.

use std::fs::{self, DirEntry, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tracewright_xplane::internal::{ENVIRONMENT_PLANE, skim};

use super::worth::{Crash, Worth, rank_crashes};

/// The names of those runs, with each digit as 0.
const SHAPES: [&str; 2] = ["0000_00_00_00_00_00_000_snapshot", "0000_00_00_00_00_00_000_recovered"];

#[derive(Debug)]
pub(super) struct Run {
    pub(super) path: PathBuf,
    pub(super) name: String,
    pub(super) files: Vec<PathBuf>,
    pub(super) bytes: u64,
    /// Since it was saved, which for a recovered run may be long after the time in its name.
    age: Duration,
    /// What it was worth when it was saved, and what it is worth now. Both are ordinary until [`rank`] has read them.
    pub(super) first_worth: Worth,
    pub(super) worth: Worth,
}

impl Run {
    fn of(entry: &DirEntry) -> Option<Self> {
        let name = entry.file_name().into_string().ok()?;
        let shape = name.replace(|character: char| character.is_ascii_digit(), "0");
        if !SHAPES.iter().filter_map(|known| shape.strip_prefix(known)).any(|number| ["", "_0000"].contains(&number)) {
            return None;
        }
        let (mut files, mut bytes, mut age) = (Vec::new(), 0, Duration::MAX);
        for file in entries(&entry.path()) {
            let Ok(metadata) = file.metadata() else { continue };
            if metadata.is_file() {
                files.push(file.path());
                bytes += metadata.len();
                age = age.min(metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default());
            }
        }
        // A run without files is one that another process is saving.
        files.first()?;
        Some(Self { path: entry.path(), name, files, bytes, age, first_worth: Worth::Ordinary, worth: Worth::Ordinary })
    }

    fn read_worth(&self) -> Worth {
        if self.name.contains("_recovered") {
            return Worth::CRASH;
        }
        let of_file = |path: &PathBuf| {
            let file = BufReader::new(File::open(path).ok()?);
            let skip =
                |file: &mut BufReader<File>, bytes: u64| file.seek_relative(bytes.try_into().unwrap_or(i64::MAX));
            Some(Worth::of(&skim(file, ENVIRONMENT_PLANE, skip).ok()??))
        };
        let profiles = self.files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "pb"));
        profiles.filter_map(of_file).max().unwrap_or(Worth::Ordinary)
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

pub(super) fn find(runs_folder: &Path) -> Vec<Run> {
    entries(runs_folder).filter_map(|entry| Run::of(&entry)).collect()
}

pub(super) fn bytes_of(runs: &[Run]) -> u64 {
    runs.iter().map(|run| run.bytes).sum()
}

/// The run that is about to be saved.
pub(super) struct NewRun<'a> {
    pub(super) name: &'a str,
    pub(super) bytes: u64,
    pub(super) worth: Worth,
}

/// Gives all of them their worth, and sorts the older runs with the least first, and among equals the oldest.
pub(super) fn rank(older: &mut [Run], new: &mut NewRun<'_>, max_bytes: u64) {
    let mut crashes = Vec::new();
    for run in &mut *older {
        run.first_worth = run.read_worth();
        run.worth = run.first_worth.after(run.age);
        if run.worth.is_crash() {
            crashes.push(Crash { time: time_in(&run.name), bytes: run.bytes, is_new: false, worth: &mut run.worth });
        }
    }
    if new.worth.is_crash() {
        crashes.push(Crash { time: time_in(new.name), bytes: new.bytes, is_new: true, worth: &mut new.worth });
    }
    rank_crashes(crashes, max_bytes / 2);
    older.sort_by(|a, b| (a.worth, &a.name).cmp(&(b.worth, &b.name)));
}

fn time_in(name: &str) -> SystemTime {
    let parts: Vec<_> = name.split('_').collect();
    let [year, month, day, hour, minute, second, millis, ..] = parts[..] else { return SystemTime::UNIX_EPOCH };
    humantime::parse_rfc3339(&format!("{year}-{month}-{day}T{hour}:{minute}:{second}.{millis}Z"))
        .unwrap_or(SystemTime::UNIX_EPOCH)
}

/// Takes out the first runs until they add up to `bytes`, but leaves those that the later ones make needless.
pub(super) fn take_least(runs: &mut Vec<Run>, bytes: u64) -> Vec<Run> {
    let (mut count, mut total) = (0, 0);
    while total < bytes && count < runs.len() {
        total += runs[count].bytes;
        count += 1;
    }
    let mut taken = Vec::new();
    for place in (0..count).rev() {
        if total - runs[place].bytes >= bytes {
            total -= runs[place].bytes;
        } else {
            taken.push(runs.remove(place));
        }
    }
    taken
}
