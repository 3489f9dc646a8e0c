//! Free text as the names that Prometheus allows, and that its linter accepts.

/// Endings that mean a counter or a part of a histogram.
const RESERVED_ENDINGS: [&str; 4] = ["_total", "_count", "_sum", "_bucket"];

/// The stem of a metric's names. It is `_` only for the empty text, which no label can stand for.
pub(crate) fn stem(text: &str) -> String {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    match name.bytes().next() {
        None if text.is_empty() => "_".into(),
        None => "unnamed".into(),
        Some(first) if first.is_ascii_digit() => format!("_{name}"),
        Some(_) => name,
    }
}

pub(crate) fn of_counter(stem: &str) -> String {
    format!("{}_total", stem.strip_suffix("_total").unwrap_or(stem))
}

pub(crate) fn of_gauge_or_histogram(stem: &str) -> String {
    if has_reserved_ending(stem) { with_suffix(stem) } else { stem.into() }
}

pub(crate) fn with_suffix(name: &str) -> String {
    format!("{name}_value")
}

/// Whether another key could have the same names, so that a label must tell them apart.
pub(crate) fn is_ambiguous(key: &str, stem: &str) -> bool {
    key != stem || has_reserved_ending(stem) || stem.ends_with("_value")
}

fn has_reserved_ending(stem: &str) -> bool {
    RESERVED_ENDINGS.iter().any(|ending| stem.ends_with(ending))
}
