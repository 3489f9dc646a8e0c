//! Lets a source of records tell a profile's reader why its records may be missing.

use std::collections::BTreeMap;

use crate::lock::Lock;
use crate::rank::LockRank;

type Adviser = fn() -> Option<String>;

static ADVISERS: Lock<Vec<Adviser>> = Lock::new(LockRank::Source, Vec::new());
static HIDDEN: Lock<BTreeMap<&'static str, String>> = Lock::new(LockRank::Source, BTreeMap::new());

/// Has `adviser` asked for a warning whenever a profile is made.
pub fn add_adviser(adviser: Adviser) {
    if let Some(mut advisers) = ADVISERS.lock() {
        advisers.push(adviser);
    }
}

/// The advisers' warnings as of now.
pub fn advice() -> Vec<String> {
    let advisers = ADVISERS.lock().map(|advisers| advisers.clone()).unwrap_or_default();
    advisers.into_iter().filter_map(|adviser| adviser()).collect()
}

/// Notes that some spans of this name cannot be recorded. `why` gives the cause and its remedy, in sentences.
pub fn note_hidden(name: &'static str, why: impl FnOnce() -> String) {
    if let Some(mut hidden) = HIDDEN.lock() {
        hidden.entry(name).or_insert_with(why);
    }
    crate::idle::note_work();
}

/// What [`note_hidden`] was told of this name.
pub fn why_hidden(name: &str) -> Option<String> {
    HIDDEN.lock()?.get(name).cloned()
}
