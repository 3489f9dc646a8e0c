//! One condition on an argument, as a person writes it.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;
use std::str::FromStr;

use tracewright_xplane::Value;

use crate::arguments::amount_of;

/// Longer signs come first, so that `<=` is not read as `<`.
const SIGNS: [(&str, &[Ordering]); 7] = [
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("=", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

/// A key, a sign and a value, such as `tokens>100` or `phase=decode`. A span that lacks the key never meets it.
///
/// The signs are `=`, `==` and `!=`, and for numbers also `<`, `<=`, `>` and `>=`. A value in quotes is only text.
///
/// ```
/// let long: tracewright_model::Condition = "tokens > 100".parse()?;
/// assert_eq!(long.to_string(), "tokens > 100");
/// # Ok::<(), tracewright_model::ConditionError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub(super) key: String,
    sign: &'static str,
    accepted: &'static [Ordering],
    value: String,
    is_quoted: bool,
}

/// Text that is not a [`Condition`].
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}; a condition is a key, one of = != < <= > >=, and a value, such as tokens>100 or phase=decode")]
pub struct ConditionError(&'static str);

/// `?` in `main` prints this form, so it has to carry the remedy too.
impl fmt::Debug for ConditionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Condition {
    type Err = ConditionError;

    fn from_str(text: &str) -> Result<Self, ConditionError> {
        let no_sign = ConditionError("it has no sign, which a shell takes away unless the condition is in quotes");
        let (key, rest) = text.split_at(text.find(['=', '!', '<', '>']).ok_or(no_sign.clone())?);
        let &(sign, accepted) = SIGNS.iter().find(|(sign, _)| rest.starts_with(sign)).ok_or(no_sign)?;
        let (key, written) = (key.trim(), rest[sign.len()..].trim());
        let quoted = ['"', '\''].iter().find_map(|&quote| written.strip_prefix(quote)?.strip_suffix(quote));
        let value = quoted.unwrap_or(written).into();
        let condition = Self { key: key.into(), sign, accepted, value, is_quoted: quoted.is_some() };
        let problem = match written {
            _ if key.is_empty() => "it has no key",
            "" => "it has no value",
            _ if quoted.is_none() && written.contains(['=', '<', '>']) => {
                "it has a second sign, so give each condition by itself, or put the value in quotes"
            }
            _ if sign.starts_with(['<', '>']) && condition.number().is_none() => "only numbers have an order",
            _ => return Ok(condition),
        };
        Err(ConditionError(problem))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = if self.is_quoted { "\"" } else { "" };
        write!(f, "{} {} {quote}{}{quote}", self.key, self.sign, self.value)
    }
}

impl Condition {
    pub(super) fn is_met_by(&self, value: &Value<'_>) -> bool {
        // Ids are integers too large for a double.
        let whole = if self.is_quoted { None } else { self.value.parse::<i128>().ok() };
        let order = match (value, whole) {
            (Value::Int(own), Some(whole)) => Some(i128::from(*own).cmp(&whole)),
            (Value::Uint(own), Some(whole)) => Some(i128::from(*own).cmp(&whole)),
            (Value::Text(own), _) if !self.sign.starts_with(['<', '>']) => Some(str::cmp(own, &self.value)),
            _ => amount_of(value).zip(self.number()).and_then(|(own, number)| own.partial_cmp(&number)),
        };
        order.map_or(self.sign == "!=", |order| self.accepted.contains(&order))
    }

    /// A `bool` is recorded as 0 or 1.
    fn number(&self) -> Option<f64> {
        let truth = self.value.parse::<bool>().ok().map(f64::from);
        truth.or(self.value.parse().ok()).filter(|number: &f64| !self.is_quoted && !number.is_nan())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_compared_by_their_own_kind() {
        for (condition, value, is_met) in [
            ("tokens>100", Value::Uint(101), true),
            (" tokens >= 1e2 ", Value::Int(100), true),
            ("tokens<100", Value::Float(100.0), false),
            ("tokens<100", "99".into(), true),
            ("tokens<100", "few".into(), false),
            ("id=18446744073709551615", Value::Uint(u64::MAX - 1), false),
            ("id==7", "007".into(), false),
            ("id='7'", Value::Int(7), false),
            ("cached=true", true.into(), true),
            ("phase!=decode", "prefill".into(), true),
            ("phase!=decode", Value::Int(1), true),
            ("query=\"a=b\"", "a=b".into(), true),
        ] {
            assert_eq!(condition.parse::<Condition>().unwrap().is_met_by(&value), is_met, "{condition} on {value:?}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, problem) in [
            ("tokens", "no sign"),
            ("tokens!", "no sign"),
            (">5", "no key"),
            ("tokens>", "no value"),
            ("tokens=>5", "second sign"),
            ("tokens>5 && tokens<9", "second sign"),
            ("phase>decode", "only numbers"),
        ] {
            assert!(text.parse::<Condition>().unwrap_err().to_string().contains(problem), "{text}");
        }
    }
}
