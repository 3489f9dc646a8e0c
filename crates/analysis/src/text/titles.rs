//! How a question shows in the names of rows and columns.

use tracewright_record::internal::keys::{REQUEST, REQUEST_IDS};

use super::{Inert, MAX_ARGUMENT_CHARS, shortened};
use crate::Question;
use crate::sharing::WITHHELD;

const MAX_TITLE_CHARS: usize = 16;

/// A name, with its group if the question makes groups.
pub(crate) fn in_group(name: &str, group: Option<&str>, question: &Question) -> String {
    in_group_by(name, group, question.group_by.as_deref())
}

/// A name, with its group if there is a key that makes groups.
pub(crate) fn in_group_by(name: &str, group: Option<&str>, key: Option<&str>) -> String {
    match (key, group) {
        (None, _) => name.into(),
        (Some(key), None) => format!("{name} (no {key})"),
        (Some(key), Some(value)) => format!("{name} ({key} = {})", shortened(value, MAX_ARGUMENT_CHARS)),
    }
}

/// The title of the column of time for each unit.
pub(crate) fn per_unit_title(question: &Question) -> String {
    format!("/{}", Inert(&shortened(question.per.as_deref().unwrap_or_default(), MAX_TITLE_CHARS)))
}

/// What one step is called. A request goes by its own id if it has one, since its number is then only its place.
pub(crate) fn step_title(name: &str, number: i64, arguments: &[(String, String)]) -> String {
    // On a span of another name, the other keys name the request that it is a part of.
    let keys = if name == REQUEST { &REQUEST_IDS } else { &REQUEST_IDS[..1] };
    match arguments.iter().find(|(key, _)| keys.contains(&key.as_str())) {
        Some((_, id)) if *id != number.to_string() && id != WITHHELD => {
            format!("{name} id={}", shortened(id, MAX_ARGUMENT_CHARS))
        }
        _ => format!("{name} {number}"),
    }
}
