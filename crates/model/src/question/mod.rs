//! Questions by argument: which spans to take, how to group them, and what to divide their time by.

mod answers;
mod condition;
mod values;

pub(crate) use self::answers::Answers;
pub use self::condition::{Condition, ConditionError};
use crate::ids::SpanId;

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

/// How one span's arguments answer a [`Question`].
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// Whether it meets every condition.
    pub is_matched: bool,
    /// Stands for its value of the key to group by.
    pub group: Group,
    /// The span's value of the key to divide by.
    pub units: Option<Units>,
}

/// Groups are in the order of their values. The default, which comes first, has the spans without a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group(u16);

/// An amount to divide time by.
#[derive(Clone, Copy, Debug)]
pub struct Units {
    /// The amount is above 0.
    pub amount: f64,
    /// The span that has the argument, so that an amount that many inherit can be counted once.
    pub source: SpanId,
}

impl Answer {
    /// Every span's answer if nothing is asked.
    pub const UNASKED: Self = Self { is_matched: true, group: Group(0), units: None };
}
