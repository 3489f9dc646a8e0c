//! Names that are too long for their place. A kernel's name can have thousands of characters, and differ from the next
//! kernel's in one word near its end.

use std::borrow::Cow;

use foldhash::HashMap;
use textwrap::core::display_width;

use super::Inert;

/// This bounds the size of a report, whatever its profile holds.
const MAX_LABEL_WIDTH: usize = 100;
/// So many words at most are added to tell a name from those that begin as it does.
const MAX_TELLING_WORDS: usize = 3;
/// Names that are still alike after so many words have been compared get numbers.
const MAX_ROUNDS: usize = 12;

/// Which part of a long text says most.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    Start,
    /// As in a path.
    End,
    Both,
}

/// A user's text for a sentence or a report: inert, and shortened if it is long.
pub fn label(text: &str) -> String {
    distinct_labels([text]).remove(0)
}

/// The [`label`] of each of some texts. Those of different texts differ.
pub fn distinct_labels<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    labels_within(MAX_LABEL_WIDTH, texts)
}

/// [`distinct_labels`] for names of which one sentence has several.
pub(crate) fn short_labels<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    labels_within(3 * MAX_LABEL_WIDTH / 5, texts)
}

fn labels_within<'a>(width: usize, texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let texts: Vec<_> =
        texts.into_iter().map(|text| if text.is_empty() { "\"\"".into() } else { Inert(text).to_string() }).collect();
    let keep = |text: &str| {
        if text.ends_with([')', '>']) && (text.starts_with("void ") || !text.contains(" > ")) {
            Keep::Start
        } else {
            Keep::Both
        }
    };
    fitted(&Vec::from_iter(texts.iter().map(|text| (&**text, width, keep(text)))))
}

/// A user's text for a tooltip: inert, and cut where it would take more than so many bytes of HTML.
pub fn whole(text: &str, max_bytes: usize) -> String {
    let (mut inert, mut bytes) = (Inert(text).to_string(), 0);
    let overflows = |&(_, character): &(usize, char)| {
        bytes += if matches!(character, '<' | '>' | '&' | '"') { 6 } else { character.len_utf8() };
        bytes > max_bytes
    };
    if let Some((at, _)) = inert.char_indices().find(overflows) {
        inert.replace_range(at.., "…");
    }
    inert
}

/// Each inert text in its number of columns. Texts that would then look alike get the words in which they differ.
pub(super) fn fitted(texts: &[(&str, usize, Keep)]) -> Vec<String> {
    let compact: Vec<_> = texts.iter().map(|&(text, room, _)| compacted(text, room)).collect();
    let cut = |index: usize, telling: &[&str]| {
        let (_, room, keep) = texts[index];
        with_words(&compact[index], room, keep, telling)
    };
    let mut labels: Vec<_> = (0..texts.len()).map(|index| cut(index, &[])).collect();
    let mut telling = vec![Vec::new(); texts.len()];
    let mut groups = alike(texts, (0..texts.len()).map(|index| (index, labels[index].clone())));
    for _ in 0..MAX_ROUNDS {
        let mut next = Vec::new();
        for group in groups {
            let first = &compact[group[0]];
            let shared = group.iter().map(|&index| shared_start(first, &compact[index])).min().unwrap_or(0);
            let words: Vec<_> =
                group.iter().map(|&index| word_at(&compact[index], shared, texts[index].1 / 2)).collect();
            if words.iter().all(|word| word.is_empty()) {
                continue;
            }
            for (&index, &word) in group.iter().zip(&words).filter(|(_, word)| !word.is_empty()) {
                telling[index].push(word);
                labels[index] = cut(index, &telling[index]);
            }
            next.extend(alike(texts, group.iter().copied().zip(words)));
        }
        groups = next;
    }
    for group in alike(texts, (0..texts.len()).map(|index| (index, labels[index].clone()))) {
        let mut numbers = HashMap::default();
        for index in group {
            let next = numbers.len() + 1;
            let number = format!("#{}", numbers.entry(texts[index].0).or_insert(next));
            labels[index] = cut(index, &[&telling[index][..], &[&number]].concat());
        }
    }
    labels
}

/// The groups of indices that have one key, and not all one text.
fn alike<K: std::hash::Hash + Eq>(
    texts: &[(&str, usize, Keep)],
    keys: impl Iterator<Item = (usize, K)>,
) -> Vec<Vec<usize>> {
    let mut groups = HashMap::<_, Vec<_>>::default();
    for (index, key) in keys {
        groups.entry(key).or_default().push(index);
    }
    groups.into_values().filter(|group| group.iter().any(|&index| texts[index].0 != texts[group[0]].0)).collect()
}

/// How many bytes two texts begin with alike. Only whole characters count.
fn shared_start(a: &str, b: &str) -> usize {
    a.chars().zip(b.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

/// The word that has the character at a byte, in about so many characters. It begins after a `_` if it is long.
fn word_at(text: &str, at: usize, max_chars: usize) -> &str {
    let (before, rest) = text.split_at(at);
    if rest.is_empty() {
        return "";
    }
    let lead = before.chars().rev().take_while(|character| character.is_alphanumeric()).take(max_chars / 3);
    let (lead_chars, lead_bytes) =
        lead.fold((0, 0), |(count, bytes), character| (count + 1, bytes + character.len_utf8()));
    let is_within = |&(place, character): &(usize, char)| place == 0 || is_in_word(character) || character == ':';
    let word = rest.chars().enumerate().take_while(is_within).take((max_chars - lead_chars).max(1));
    &text[at - lead_bytes..at + word.map(|(_, character)| character.len_utf8()).sum::<usize>()]
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether it reads like the name of a C++ function with its parameters.
fn is_signature(text: &str) -> bool {
    text.starts_with("void ") || (text.contains("::") && text.contains('<') && text.ends_with([')', '>']))
}

/// A signature that does not fit loses its return type and its namespaces, which most kernels have in common.
fn compacted(text: &str, room: usize) -> Cow<'_, str> {
    if display_width(text) <= room || !is_signature(text) || text.contains(" > ") && !text.starts_with("void ") {
        return text.into();
    }
    let text = text.strip_prefix("void ").unwrap_or(text).replace("(anonymous namespace)::", "");
    let mut compact = String::with_capacity(text.len());
    for piece in text.split_inclusive("::") {
        let Some(scope) = piece.strip_suffix("::") else { return (compact + piece).into() };
        let before = scope.trim_end_matches(is_in_word);
        let is_namespace = scope[before.len()..].starts_with(|first: char| !first.is_uppercase());
        compact += if is_namespace { before } else { piece };
    }
    compact.into()
}

/// As much of a text as fits beside the last few of the `telling` words that it then lacks.
fn with_words(text: &str, room: usize, keep: Keep, telling: &[&str]) -> String {
    if telling.is_empty() {
        return cut(text, room, keep);
    }
    let (most, mut words) = (2 * room / 3, String::new());
    for word in telling.iter().rev().take(MAX_TELLING_WORDS) {
        if words.is_empty() {
            words = cut(word, most, Keep::Both);
        } else if display_width(word) + 1 + display_width(&words) <= most {
            words = format!("{word} {words}");
        }
    }
    let rest = cut(text, room.saturating_sub(display_width(&words) + 1), keep);
    if keep == Keep::End { format!("{words} {rest}") } else { format!("{rest} {words}") }
}

fn cut(text: &str, room: usize, keep: Keep) -> String {
    if display_width(text) <= room {
        return text.into();
    }
    let within = |room: usize| {
        let mut used = 0;
        move |character: &char| {
            // Characters without a width must not make a label endless.
            used += display_width(character.encode_utf8(&mut [0; 4])).max(1);
            used <= room
        }
    };
    let room = room.saturating_sub(1);
    let for_start = match keep {
        Keep::Start => room,
        Keep::End => 0,
        Keep::Both => room / 2,
    };
    let end: Vec<_> = text.chars().rev().take_while(within(room - for_start)).collect();
    text.chars().take_while(within(for_start)).chain(['…']).chain(end.into_iter().rev()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn kernels_that_begin_alike_keep_the_word_that_tells_them_apart() {
        let kernel = |inner: &str| {
            format!(
                "void at::native::vectorized_elementwise_kernel<4, at::native::{inner}<float>(at::TensorIterator&)>(int)"
            )
        };
        let names = ["threshold_kernel_impl", "AddFunctor"].map(|inner| kernel(&format!("launch_kernel<{inner}")));
        assert_eq!(
            fitted(&names.each_ref().map(|name| (&**name, 42, Keep::Start))),
            ["vectorized_elementw… threshold_kernel_impl", "vectorized_elementwise_kernel<… AddFunctor"]
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn different_names_get_different_labels_that_fit(
            names in prop::collection::vec("(void )?((at::|kernel|日本|<|>| |,|1|2|_){0,40})", 0..30),
            room in 20..60_usize,
            keep in prop::sample::select(&[0, 1, 2][..]),
        ) {
            let keep = [Keep::Start, Keep::End, Keep::Both][keep];
            let labels = fitted(&Vec::from_iter(names.iter().map(|name| (&**name, room, keep))));
            for (name, label) in names.iter().zip(&labels) {
                prop_assert!(display_width(label) <= room, "{label}");
                prop_assert!(names.iter().zip(&labels).all(|(other, its)| (other == name) == (its == label)), "{labels:?}");
            }
        }
    }
}
