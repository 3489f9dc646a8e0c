//! What may be in a report or in Markdown, which are made to be passed on: numbers, ids, and short text that many spans
//! share. The analyses read a [view](for_sharing) of the profile that has nothing else, so no page has to decide.

mod paths;

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use tracewright_process::internal::{KeyList, is_secret};
use tracewright_record::internal::SHORT_TEXT_BYTES;
use tracewright_record::internal::keys::{LOG_LEVEL, LOG_TARGET, POLL_OF, REQUEST_IDS};
use tracewright_xplane::internal::{Screen, screened, shown_texts};
use tracewright_xplane::{Event, Plane, Space, Value};

use self::paths::{may_name_a_file, without_absolute_paths, without_local_paths};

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

/// A view of the profile without the text that must not be passed on.
pub fn for_sharing(space: Space) -> Space {
    screened(space, screen)
}

fn screen(plane: &Plane) -> Screen {
    let (mut screen, mut counts) = (Screen::default(), HashMap::<u64, u32>::default());
    let (mut names, mut texts) = (HashMap::<i64, Option<String>>::default(), Vec::new());
    for (place, line) in plane.lines().enumerate() {
        let mut is_named_by_text = false;
        for event in line.events() {
            names.entry(event.name_id()).or_insert_with(|| shown_name(&event));
            // The polls of one request all repeat its fields.
            let mut is_poll = false;
            for (key, value) in event.arguments() {
                is_poll |= key == POLL_OF;
                let Value::Text(text) = value else { continue };
                if line.holds_activities() && REQUEST_IDS.contains(&key) && !is_id(key, &text) {
                    is_named_by_text |= line.name().contains(&format!("{text:.8}"));
                }
                if text.len() <= SHORT_TEXT_BYTES {
                    texts.push(hash(&event, key, &text));
                }
            }
            for text in texts.drain(..).filter(|_| !is_poll) {
                *counts.entry(text).or_default() += 1;
            }
        }
        if is_named_by_text {
            screen.line_names.push((place, format!("request {WITHHELD}")));
        }
    }
    screen.event_names = names.into_iter().filter_map(|(id, name)| Some((id, name?))).collect();
    screen.shown_texts = counts.into_iter().filter(|&(_, count)| count >= MANY_SPANS).map(|(text, _)| text).collect();
    screen
}

/// `None` if the event keeps its name. The name of a log event is its message.
fn shown_name(event: &Event<'_>) -> Option<String> {
    let text = |wanted: &str| match event.arguments().filter(|&(key, _)| key == wanted).last() {
        Some((_, Value::Text(text))) => Some(text),
        _ => None,
    };
    if let (0, Some(level), Some(target)) = (event.duration_ps(), text(LOG_LEVEL), text(LOG_TARGET)) {
        return Some(format!("{level} event in {target}"));
    }
    match without_local_paths(event.name()) {
        Cow::Borrowed(_) => None,
        Cow::Owned(name) => Some(name),
    }
}

fn hash(event: &Event<'_>, key: &str, text: &str) -> u64 {
    FixedState::default().hash_one((event.name_id(), key, text))
}

/// An argument as a reader may see it. Only a [view](for_sharing) changes any.
pub(crate) fn shown<'a>(event: &Event<'a>, key: &str, value: Value<'a>) -> Value<'a> {
    let (Some(shared), Value::Text(text)) = (shown_texts(event), &value) else { return value };
    let is_harmless = || {
        let is_shared = shared.contains(&hash(event, key, text)) && text.split_whitespace().count() <= MAX_WORDS;
        is_shared && !text.contains(['@', '?']) && !may_name_a_file(text) || is_numbers(text)
    };
    let is_free_text = || FREE_TEXT_KEYS.matches(key) || text.contains(',') && TOKEN_KEYS.matches(key);
    let may_be_shown = !is_secret(key) && (is_id(key, text) || !is_free_text() && is_harmless());
    if may_be_shown { value } else { WITHHELD.into() }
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
