//! The finding that says which part of a profile a result is about.

use crate::Selection;
use crate::finding::{Finding, Topic, listed, name};
use crate::sharing::shown_condition;
use crate::text::counted;

/// `None` if all of the profile counts. `others` are the result's own filters, each as a phrase.
pub(crate) fn finding(selection: &Selection, others: Vec<String>, is_screened: bool) -> Option<Finding> {
    let mut filters = Vec::new();
    match &selection.steps {
        Some(steps) if steps.start() == steps.end() => filters.push(format!("step {}", steps.start())),
        Some(steps) if *steps.end() == i64::MAX => filters.push(format!("the steps from {} on", steps.start())),
        Some(steps) => filters.push(format!("the steps {} to {}", steps.start(), steps.end())),
        None => {}
    }
    if selection.warmup > 0 {
        filters.push(format!("what follows a warm-up of {}", counted(selection.warmup as u64, "step")));
    }
    for condition in selection.question.conditions.iter().map(ToString::to_string) {
        filters.push(format!("what has {}", name(if is_screened { shown_condition(&condition) } else { condition })));
    }
    filters.extend(others);
    (!filters.is_empty()).then(|| Finding::new(Topic::Filter, format!("This is only about {}.", listed(filters))))
}
