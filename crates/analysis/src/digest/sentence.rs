//! A finding's sentences, in which users' names can be told from our words.

use crate::text::{Inert, Tone, label, shortened};

/// This stands on each side of a name. It is a noncharacter, which [`Inert`] never lets through.
const FENCE: char = '\u{fdd1}';
const MAX_QUOTED_CHARS: usize = 600;

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Topic {
    Time,
    Devices,
    Latency,
    /// The slow step that has this place in the list of those, from 1.
    Slow(usize),
    Memory,
    Hosts,
    Death,
    Losses,
    Caution,
    Verdict,
    Gate,
    Change,
}

/// A sentence or two.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What it is about.
    pub topic: Topic,
    /// How it stands out.
    pub tone: Tone,
    text: String,
}

impl Finding {
    /// Users' text must have come through [`name`] or [`quoted`].
    pub(super) fn new(topic: Topic, tone: Tone, text: String) -> Self {
        Self { topic, tone, text }
    }

    /// The text in pieces, each with whether it is a user's name for something.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        self.text.split(FENCE).zip([false, true].into_iter().cycle())
    }
}

pub(super) fn name(text: impl ToString) -> String {
    format!("{FENCE}{}{FENCE}", label(&text.to_string()))
}

/// A sentence from elsewhere, which may have users' text in it. It gets a capital and a full stop.
pub(super) fn quoted(sentence: &str) -> String {
    let mut sentence = shortened(&Inert(sentence).to_string(), MAX_QUOTED_CHARS);
    if let Some(first) = sentence.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    if sentence.ends_with(['.', '…']) { sentence } else { sentence + "." }
}

/// Such as `a, b and c`.
pub(super) fn listed(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// Such as `1 span` or `12,000 spans`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{} {noun}{}", groups.join(","), if count == 1 { "" } else { "s" })
}
