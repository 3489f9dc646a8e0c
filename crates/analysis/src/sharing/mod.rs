//! What may be in a report or in Markdown, which are made to be passed on: numbers, ids, and short text that many spans
//! share. The analyses read a [view](for_sharing) of the profile that has nothing else, so no page has to decide.

pub(crate) mod commands;
mod paths;

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use tracewright_process::internal::{KeyList, is_secret, parallel};
use tracewright_record::internal::SHORT_TEXT_BYTES;
use tracewright_record::internal::keys::{LOG_LEVEL, LOG_TARGET, POLL_OF, REQUEST_IDS};
use tracewright_xplane::internal::{
    Screen, estimated_events, event_names, may_have_text, screened, sections, shown_texts, visit_texts,
};
use tracewright_xplane::{Event, Line, Plane, Space, Value};

pub(crate) use self::paths::without_local_paths;
use self::paths::{may_name_a_file, without_absolute_paths};

/// What is shown in the place of text that is left out.
pub(crate) const WITHHELD: &str = "(withheld)";
/// Text is shared if so many spans of one name have it under one key.
const MANY_SPANS: u32 = 5;
const MAX_WORDS: usize = 3;
const MAX_ID_BYTES: usize = 64;
/// Text with more digits may be the number of a telephone or a card.
const MAX_DIGITS: usize = 8;
/// A longer list of numbers is data, not a shape.
const MAX_DIMENSIONS: usize = 6;
/// A snapshot's warning goes on from here with the program's own words.
const PROGRAMS_REASON: &str = "the program asked";

/// A load test sends one prompt many times, so text under these keys is left out however many spans share it.
static FREE_TEXT_KEYS: LazyLock<KeyList> = LazyLock::new(|| {
    let keys = "answer body completion content dir email file filename folder input inputs message messages msg output \
                prompt prompts query question text";
    KeyList::of(keys.split(' '))
});
/// A list under these keys may be a prompt's tokens.
static TOKEN_KEYS: LazyLock<KeyList> = LazyLock::new(|| KeyList::of(["ids", "tokens"]));
static ID_KEYS: LazyLock<KeyList> = LazyLock::new(|| KeyList::of(["id", "uuid"]));

/// A view of the profile for results that will be passed on. Prompts, messages, secrets and local paths read as
/// `(withheld)` in what the analyses make of it. A file that is written or converted from the view still has them all.
pub fn for_sharing(space: Space) -> Space {
    screened(space, screen)
}

fn screen(plane: &Plane) -> Screen {
    let mut screen = Screen::default();
    for (id, name) in event_names(plane) {
        if let Cow::Owned(shown) = without_local_paths(name) {
            screen.event_names.insert(id, shown);
        }
    }
    let lines: Vec<_> = plane.lines().enumerate().filter(|(_, line)| may_have_text(line)).collect();
    let jobs = lines.iter().flat_map(|&(place, line)| sections(&line).map(move |section| (place, line, section)));
    let events = lines.iter().map(|(_, line)| estimated_events(line)).sum();
    let mut counts = HashMap::<u64, u32>::default();
    for (place, texts) in parallel::map(events, jobs, |(place, line, section)| (place, Texts::of(&line, section))) {
        for (text, count) in texts.counts {
            *counts.entry(text).or_default() += count;
        }
        screen.event_names.extend(texts.log_events);
        if texts.name_the_line {
            screen.line_names.push((place, format!("request {WITHHELD}")));
        }
    }
    screen.shown_texts = counts.into_iter().filter(|&(_, count)| count >= MANY_SPANS).map(|(text, _)| text).collect();
    screen
}

/// The text among the arguments of some of a line's events.
#[derive(Default)]
struct Texts {
    /// How many spans have each short text, by its [`hash`].
    counts: HashMap<u64, u32>,
    /// The name of a log event is its message, so it gets another.
    log_events: HashMap<i64, String>,
    /// Whether the line is a request's row, and is named after text that is no id.
    name_the_line: bool,
}

impl Texts {
    fn of<'a>(line: &Line<'a>, events: impl Iterator<Item = Event<'a>>) -> Self {
        let (mut this, mut short) = (Self::default(), Vec::new());
        for event in events {
            let (mut level, mut target) = (None, None);
            visit_texts(&event, |key, text| {
                if line.holds_activities() && REQUEST_IDS.contains(&key) && !is_id(key, text) {
                    this.name_the_line |= line.name().contains(&format!("{text:.8}"));
                }
                if text.len() <= SHORT_TEXT_BYTES {
                    short.push(hash(&event, key, text));
                }
                match key {
                    LOG_LEVEL => level = Some(text),
                    LOG_TARGET => target = Some(text),
                    _ => {}
                }
            });
            if let (0, Some(level), Some(target)) = (event.duration_ps(), level, target) {
                this.log_events.entry(event.name_id()).or_insert_with(|| format!("{level} event in {target}"));
            }
            // The polls of one request all repeat its fields.
            if !short.is_empty() && event.arguments().any(|(key, _)| key == POLL_OF) {
                short.clear();
            }
            for text in short.drain(..) {
                *this.counts.entry(text).or_default() += 1;
            }
        }
        this
    }
}

fn hash(event: &Event<'_>, key: &str, text: &str) -> u64 {
    FixedState::default().hash_one((event.name_id(), key, text))
}

/// An argument as a reader may see it. Only a [view](for_sharing) changes any.
pub(crate) fn shown<'a>(event: &Event<'a>, key: &str, value: Value<'a>) -> Value<'a> {
    let (Some(shared), Value::Text(text)) = (shown_texts(event), &value) else { return value };
    if may_be_shown(key, text, || shared.contains(&hash(event, key, text))) { value } else { WITHHELD.into() }
}

/// An argument that is known only as text, and that so many spans of one name have, as a view would show it.
pub(crate) fn shown_argument<'a>(key: &str, text: &'a str, spans: u64) -> &'a str {
    if may_be_shown(key, text, || text.len() <= SHORT_TEXT_BYTES && spans >= MANY_SPANS.into()) {
        text
    } else {
        WITHHELD
    }
}

fn may_be_shown(key: &str, text: &str, is_on_many_spans: impl Fn() -> bool) -> bool {
    let is_harmless = || {
        let is_shared = is_on_many_spans() && text.split_whitespace().count() <= MAX_WORDS;
        is_shared && !text.contains(['@', '?']) && !may_name_a_file(text) || is_numbers(text)
    };
    let is_free_text = || FREE_TEXT_KEYS.matches(key) || text.contains(',') && TOKEN_KEYS.matches(key);
    !is_secret(key) && (is_id(key, text) || !is_free_text() && is_harmless())
}

fn is_id(key: &str, text: &str) -> bool {
    (REQUEST_IDS.contains(&key) || ID_KEYS.matches(key))
        && text.len() <= MAX_ID_BYTES
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:.".contains(&byte))
        && text.bytes().any(|byte| byte.is_ascii_digit())
}

/// A number or a shape, which `tracing` and lists turn into text.
fn is_numbers(text: &str) -> bool {
    let is_number = |number: &str| {
        let whole = number.trim_start_matches('-').split('.').next().unwrap_or_default();
        whole.len() <= MAX_DIGITS && !number.starts_with('+') && number.parse::<f64>().is_ok()
    };
    let mut numbers = text.trim_matches(['[', ']', '(', ')']).split(',').map(str::trim);
    text.len() <= SHORT_TEXT_BYTES && numbers.clone().count() <= MAX_DIMENSIONS && numbers.all(is_number)
}

/// A profile's warning or error as a view shows it.
pub(crate) fn shown_note(note: &str) -> String {
    match note.split_once(PROGRAMS_REASON) {
        Some((start, _)) => format!("{start}{PROGRAMS_REASON}."),
        None => without_local_paths(note).into(),
    }
}

/// A condition, which is a key, a sign and a value with spaces between them, as a view shows it.
pub(crate) fn shown_condition(condition: &str) -> String {
    let Some((key, rest)) = condition.split_once(['=', '!', '<', '>']) else { return condition.into() };
    let value = rest.split_once(' ').map_or("", |(_, value)| value);
    let shown = shown_argument(key.trim(), value, u64::MAX);
    format!("{}{shown}", &condition[..condition.len() - value.len()])
}

/// A label as a view shows it. Whoever ran the program chose it to be read.
pub(crate) fn shown_label(key: &str, value: &str) -> String {
    if is_secret(key) { WITHHELD.into() } else { without_absolute_paths(value).into() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_count_or_a_shape_is_numbers_and_a_telephone_a_card_or_a_long_list_is_not() {
        assert_eq!(["12", "-0.123456789012", "[1, 12, 384]"].map(super::is_numbers), [true; 3]);
        assert_eq!(["+1555010", "4111111111111111", "[1,2,3,4,5,6,7]"].map(super::is_numbers), [false; 3]);
    }
}
