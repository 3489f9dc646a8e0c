//! A name that selects nothing may be misspelt, so its error gives the nearest names that there are.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, anyhow};
use tracewright_analysis::diff::{Gate, GateError, Outcome};
use tracewright_analysis::internal::label;
use tracewright_analysis::summary::SummaryOptions;
use tracewright_analysis::{Diff, SelectionError, Summary};
use tracewright_model::internal::{readable, recorded_arguments};
use tracewright_xplane::Space;
use tracewright_xplane::internal::event_names;

const MAX_NAMES: usize = 3;
/// From 0 for nothing in common to 1 for equal.
const LEAST_LIKENESS: f64 = 0.6;
/// A name is left out if the nearest one is more alike by this much.
const MOST_LESS_ALIKE: f64 = 0.15;
/// The keys of so many events of each line are looked at.
const MAX_EVENTS: usize = 100_000;
/// A longer name is a kernel's signature, of which nobody types more.
const MAX_COMPARED_CHARS: usize = 200;

/// Why the options select nothing in this profile, in words.
pub fn refusal(error: SelectionError, space: &Space, options: &SummaryOptions) -> String {
    let lines = || space.planes().iter().flat_map(|plane| plane.lines());
    let spans = || space.planes().iter().flat_map(event_names).map(|(_, name)| name);
    let advice = match (&error, &options.name) {
        (SelectionError::NoSteps, _) => format!(" (--root NAME){}", likely_roots(space)),
        (SelectionError::NoSuchRoot(wanted) | SelectionError::NoSuchSpan(wanted), _) => advice(wanted, spans()),
        (SelectionError::NothingSelected, Some(wanted)) => advice(wanted, spans()),
        (SelectionError::NoSuchThread { wanted, .. }, _) => advice(wanted, lines().map(|line| line.display_name())),
        (SelectionError::NoSuchArgument { key, .. }, _) => {
            let events = lines().flat_map(|line| line.events().take(MAX_EVENTS));
            advice(key, events.flat_map(|event| recorded_arguments(&event)).map(|(key, _)| key))
        }
        _ => String::new(),
    };
    format!("{error}{advice}")
}

/// The outermost spans that repeat and take the most time, as the end of a sentence.
fn likely_roots(space: &Space) -> String {
    let summary = Summary::of(space);
    let mut rows = Vec::from_iter(summary.planes.first().into_iter().flat_map(|plane| &plane.rows));
    rows.retain(|row| row.path.parent().is_none() && row.count > 1 && row.total_ps > 0);
    rows.sort_by_key(|row| Reverse(row.total_ps));
    let mut seen = HashSet::new();
    let names = rows.iter().map(|row| row.path.span_name()).filter(|&name| seen.insert(name));
    let names: Vec<_> = names.take(MAX_NAMES).map(|name| format!("{:?}", label(name))).collect();
    if names.is_empty() { String::new() } else { format!(", such as {}", names.join(" or ")) }
}

/// What a gate makes of a comparison.
pub fn judge<'a>(gate: &'a Gate, diff: &'a Diff) -> Result<Outcome<'a>> {
    gate.judge(diff).map_err(|error| match &error {
        GateError::NoSuchRow { name, .. } => {
            let matched = diff.rows.iter().filter(|row| row.mean.is_some());
            anyhow!("{error}{}", advice(name.rsplit(" > ").next().unwrap_or(name), matched.map(|row| row.path.name())))
        }
        _ => error.into(),
    })
}

/// The end of an error. It is empty if no name is near.
fn advice<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    let wanted = wanted.chars().take(MAX_COMPARED_CHARS).collect::<String>().to_lowercase();
    let likeness = |name: &str| {
        let name = name.chars().take(MAX_COMPARED_CHARS).collect::<String>().to_lowercase();
        // A user may know only one word of a name, as `linear` of `aten::linear`.
        let words = name.split(|character: char| !character.is_alphanumeric() && character != '_');
        let of_words =
            words.map(|word| 0.9 * strsim::normalized_damerau_levenshtein(word, &wanted)).fold(0.0, f64::max);
        let of_whole = strsim::normalized_damerau_levenshtein(&name, &wanted);
        of_whole.max(of_words).max(if name.contains(&wanted) { LEAST_LIKENESS } else { 0.0 })
    };
    let names = BTreeSet::from_iter(names).into_iter().map(readable);
    let mut near: Vec<_> =
        names.map(|name| (likeness(&name), name)).filter(|&(likeness, _)| likeness >= LEAST_LIKENESS).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.len().cmp(&b.1.len())));
    let best = near.first().map_or(0.0, |&(likeness, _)| likeness);
    near.retain(|&(likeness, _)| likeness >= best - MOST_LESS_ALIKE);
    let quoted: Vec<_> = near.iter().take(MAX_NAMES).map(|(_, name)| format!("\"{}\"", label(name))).collect();
    if quoted.is_empty() { String::new() } else { format!(". Did you mean {}?", quoted.join(" or ")) }
}
