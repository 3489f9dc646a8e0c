//! How a question shows in the names of rows and columns.

use super::{Inert, MAX_ARGUMENT_CHARS, shortened};
use crate::Question;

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
