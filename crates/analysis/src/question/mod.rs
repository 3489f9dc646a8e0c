//! Questions by argument: which spans to take, how to group them, and what to divide their time by.

mod answers;
mod condition;
mod hint;
mod titles;

use tracewright_xplane::Value;

pub(crate) use self::answers::Answers;
pub use self::condition::{Condition, ConditionError};
pub use self::hint::Hint;
pub(crate) use self::titles::{in_group, per};

/// What to ask of spans' arguments. The default asks nothing.
///
/// A span that lacks an argument inherits it: from the spans around it, and then from its step or its request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Question {
    /// Takes only the spans that meet all of these.
    pub conditions: Vec<Condition>,
    /// Keeps spans apart by this argument's value, of which there may be 1,000.
    pub group_by: Option<String>,
    /// Divides time by this argument, such as a number of tokens.
    pub per: Option<String>,
}

/// An argument's value as a number. Text counts if it reads as one, since `tracing` turns many numbers into text.
pub(crate) fn amount_of(value: &Value<'_>) -> Option<f64> {
    match value {
        Value::Text(text) => text.parse().ok(),
        _ => crate::timeline::number(value),
    }
}
