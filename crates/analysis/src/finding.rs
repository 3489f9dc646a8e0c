//! What a result shows, in sentences. The terminal, Markdown, JSON and a report all have these same ones.

use std::fmt;

use crate::text::{Inert, Page, Tone, counted, label, shortened};

/// This stands on each side of a name. It is a noncharacter, which [`Inert`] never lets through.
const FENCE: char = '\u{fdd1}';
const MAX_QUOTED_CHARS: usize = 600;
/// A brief text and a report have only so many warnings and notes.
const MAX_CAUTIONS: usize = 4;

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Topic {
    Crash,
    Error,
    Losses,
    /// Which part of the profile the other findings are about.
    Filter,
    Straggler,
    Hosts,
    Device,
    Time,
    Latency,
    /// The slow step that has this place in the list of those, from 1.
    Slow(usize),
    Polls,
    Memory,
    Verdict,
    Gate,
    Change,
    Warning,
    Note,
}

/// One thing that a result shows, in a sentence or a few. It displays as those sentences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub(crate) topic: Topic,
    pub(crate) tone: Tone,
    text: String,
}

impl Topic {
    /// The word that stands before a finding, in lower case.
    pub fn word(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::Error => "error",
            Self::Losses => "losses",
            Self::Filter => "filter",
            Self::Straggler => "straggler",
            Self::Hosts => "hosts",
            Self::Device => "device",
            Self::Time => "time",
            Self::Latency => "latency",
            Self::Slow(_) => "slow",
            Self::Polls => "polls",
            Self::Memory => "memory",
            Self::Verdict => "verdict",
            Self::Gate => "gate",
            Self::Change => "change",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

impl Finding {
    /// Users' text must have come through [`name`] or [`quoted`].
    pub(crate) fn new(topic: Topic, text: String) -> Self {
        let tone = match topic {
            Topic::Error | Topic::Losses => Tone::Bad,
            Topic::Crash | Topic::Straggler | Topic::Warning => Tone::Warning,
            _ => Tone::Plain,
        };
        Self { topic, tone, text }
    }

    pub(crate) fn with_tone(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    /// Says which of a run's hosts it is about.
    pub(crate) fn on_host(self, host: &str) -> Self {
        Self { text: format!("On {}: {}", name(host), self.text), ..self }
    }

    pub(crate) fn is_caution(&self) -> bool {
        matches!(self.topic, Topic::Error | Topic::Warning | Topic::Note)
    }

    /// A brief page leaves out all but the first few cautions.
    pub(crate) fn write_all(all: &[Self], page: &mut Page) {
        for finding in if page.is_brief() { with_few_cautions(all) } else { all.into() } {
            let label = match finding.topic {
                Topic::Slow(place) => format!("slow {place}"),
                topic => topic.word().into(),
            };
            page.labelled(finding.tone, &label, &finding.to_string());
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pieces().try_for_each(|(text, _)| f.write_str(text))
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Finding {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("topic", self.topic.word()), ("text", &self.to_string())])
    }
}

/// What Tracewright's other crates know of a finding besides its text.
pub trait InParts {
    /// What it is about.
    fn topic(&self) -> Topic;

    /// How it stands out.
    fn tone(&self) -> Tone;

    /// The text in pieces, each with whether it is a user's name for something.
    fn pieces(&self) -> impl Iterator<Item = (&str, bool)>;
}

impl InParts for Finding {
    fn topic(&self) -> Topic {
        self.topic
    }

    fn tone(&self) -> Tone {
        self.tone
    }

    fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        self.text.split(FENCE).zip([false, true].into_iter().cycle())
    }
}

/// A warning that is worded elsewhere. It stays as it is, since it may begin with a name.
pub(crate) fn warning(sentence: &str) -> Finding {
    Finding::new(Topic::Warning, Inert(sentence).to_string())
}

/// A note that is worded elsewhere, and may have users' text in it.
pub fn note(sentence: &str) -> Finding {
    Finding::new(Topic::Note, quoted(sentence))
}

/// The findings without all but the first few cautions, and with a note that counts those.
pub(crate) fn with_few_cautions(all: &[Finding]) -> Vec<Finding> {
    let count = all.iter().filter(|finding| finding.is_caution()).count();
    // A note about one more would take as much room as that one.
    let most = if count == MAX_CAUTIONS + 1 { count } else { MAX_CAUTIONS };
    let (mut shown, mut cautions) = (all.to_vec(), 0);
    shown.retain(|finding| {
        cautions += usize::from(finding.is_caution());
        !finding.is_caution() || cautions <= most
    });
    for finding in shown.iter_mut().filter(|finding| finding.is_caution()) {
        finding.text = shortened(&finding.text, MAX_QUOTED_CHARS);
    }
    if count > most {
        shown.push(note(&format!("the command with --full shows {}", counted((count - most) as u64, "more warning"))));
    }
    shown
}

/// A user's name for something, within a finding's text.
pub(crate) fn name(text: impl ToString) -> String {
    format!("{FENCE}{}{FENCE}", label(&text.to_string()))
}

/// A sentence from elsewhere, which may have users' text in it. It gets a capital and a full stop.
pub(crate) fn quoted(sentence: &str) -> String {
    let mut sentence = shortened(&Inert(sentence).to_string(), 2 * MAX_QUOTED_CHARS);
    if let Some(first) = sentence.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    if sentence.trim_end_matches(')').ends_with(['.', '…']) { sentence } else { sentence + "." }
}

/// Such as `a, b and c`.
pub(crate) fn listed(mut items: Vec<String>) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}
