//! Counts the events that are left out, by reason.

use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    NoPhase,
    UnknownPhase,
    NoName,
    NoTime,
    NoDuration,
    NoBeginning,
    NoNumber,
    Arrow,
    FarAway,
    TooManyTracks,
}

#[derive(Default)]
pub(crate) struct Unusable(BTreeMap<Reason, u64>);

impl Unusable {
    pub(crate) fn add(&mut self, reason: Reason) {
        *self.0.entry(reason).or_default() += 1;
    }

    /// Whether there were elements, and all that were left out were not events at all.
    pub(crate) fn are_all_strangers(&self) -> bool {
        self.0.keys().eq(&[Reason::NoPhase])
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let parts: Vec<_> = self.0.iter().map(|(&reason, count)| format!("{count} {}", phrase(reason))).collect();
        let total: u64 = self.0.values().sum();
        (total > 0).then(|| format!("Events that could not be used: {total} ({}).", parts.join(", ")))
    }
}

fn phrase(reason: Reason) -> &'static str {
    match reason {
        Reason::NoPhase => "without a `ph`",
        Reason::UnknownPhase => "of a kind that is not read, such as stack samples or objects",
        Reason::NoName => "without a name",
        Reason::NoTime => "without a valid `ts`",
        Reason::NoDuration => "without a valid `dur`",
        Reason::NoBeginning => "ending a span that never began",
        Reason::NoNumber => "of counters without a number",
        Reason::Arrow => "of arrows",
        Reason::FarAway => "at a time far from the rest",
        Reason::TooManyTracks => "past the limit on threads, streams, counters or devices",
    }
}
