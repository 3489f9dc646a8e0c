//! Which spans a trigger or a histogram is for: a name, perhaps with conditions, such as `request{route=/infer}`.

use crate::Value;
use crate::value::value_as_text;

/// For a span of `tracing`, this key stands for its target.
const TARGET: &str = "target";

/// A span's name, and the values that some of its arguments must have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    name: String,
    conditions: Vec<(String, String)>,
}

impl Selector {
    /// Text that is not a name with `key=value` pairs in braces is all name.
    pub fn new(text: &str) -> Self {
        let pair = |pair: &str| {
            let (key, value) = pair.split_once('=')?;
            Some((key.trim().into(), value.trim().trim_matches(['"', '\'']).into()))
        };
        let with_conditions = || {
            let (name, pairs) = text.strip_suffix('}')?.split_once('{')?;
            Some(Self { name: name.trim_end().into(), conditions: pairs.split(',').map(pair).collect::<Option<_>>()? })
        };
        with_conditions().unwrap_or_else(|| Self { name: text.into(), conditions: Vec::new() })
    }

    /// The name of its spans.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it leaves out some spans of that name.
    pub fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    /// Whether it takes a span of its name that has this target and these arguments.
    pub fn conditions_hold<'a, A>(&self, target: Option<&str>, arguments: impl Fn() -> A) -> bool
    where
        A: Iterator<Item = (&'a str, Value<'a>)>,
    {
        self.conditions.iter().all(|(key, wanted)| {
            let fits = |text: &str| wanted.strip_suffix('*').map_or(text == wanted, |start| text.starts_with(start));
            let is_in_module = |target: &str| target.strip_prefix(wanted).is_some_and(|rest| rest.starts_with("::"));
            key == TARGET && target.is_some_and(|target| fits(target) || is_in_module(target))
                || arguments().any(|(own, value)| {
                    own == key && value_as_text(value).is_some_and(|text| fits(text.trim_matches('"')))
                })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_are_on_arguments_and_the_target() {
        let arguments = || [("route", Value::from("/v1/infer")), ("batch", Value::Uint(8))].into_iter();
        let holds = |text| Selector::new(text).conditions_hold(Some("app::http"), arguments);
        let true_ones =
            ["a", "a{route=/v1/infer}", "a { route = \"/v1/*\", batch=8 }", "a{target=app}", "a{target=app::http}"];
        assert_eq!(true_ones.map(holds), [true; 5]);
        assert_eq!(["a{route=/v1}", "a{batch=8,phase=x}", "a{target=ap}"].map(holds), [false; 3]);
        assert_eq!(["a {b=c}", "GET /{id}"].map(|text| Selector::new(text).name), ["a", "GET /{id}"]);
    }
}
