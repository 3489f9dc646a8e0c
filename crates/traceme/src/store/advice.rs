//! Lets a source of records tell a profile's reader why its records may be missing.

use tracewright_process::internal::{Lock, Rank};

type Adviser = fn() -> Option<String>;

static ADVISERS: Lock<Vec<Adviser>> = Lock::new(Rank::Source, Vec::new());

/// Has `adviser` asked for a warning whenever a profile is made.
pub fn add_adviser(adviser: Adviser) {
    ADVISERS.lock().into_iter().for_each(|mut advisers| advisers.push(adviser));
}

/// The advisers' warnings as of now.
pub fn advice() -> Vec<String> {
    let advisers = ADVISERS.lock().map(|advisers| advisers.clone()).unwrap_or_default();
    advisers.into_iter().filter_map(|adviser| adviser()).collect()
}
