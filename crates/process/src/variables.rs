//! Reads environment variables as people type them.

use std::ffi::OsString;
use std::{env, fmt};

/// A variable whose value cannot be honoured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The variable.
    pub name: &'static str,
    /// Its value.
    pub value: String,
    /// What would do.
    pub remedy: &'static str,
}

impl Refusal {
    /// Refuses the value that the variable has now.
    pub fn of(name: &'static str, remedy: &'static str) -> Self {
        Self { name, value: text(name).unwrap_or_default(), remedy }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ignoring {:?} in {}; {}", self.value, self.name, self.remedy)
    }
}

/// A variable's value without the spaces, line ends, quotes and last comma that files of settings leave around it. `None`
/// if nothing else is left.
pub fn value(name: &str) -> Option<OsString> {
    let value = env::var_os(name)?;
    let value = value.to_str().map_or_else(|| value.clone(), |text| trimmed(text).into());
    (!value.is_empty()).then_some(value)
}

/// A variable's [value] as text.
pub fn text(name: &str) -> Option<String> {
    value(name).map(|value| value.to_string_lossy().into_owned())
}

/// A variable's [text], unless that is a word for "off". `0` is no such word, since it may be a port or a rank.
pub fn setting(name: &str) -> Option<String> {
    text(name).filter(|text| text == "0" || switch(text) != Some(false))
}

/// What `parse` makes of a variable's [setting], if it has one.
///
/// # Errors
///
/// If `parse` gives nothing.
pub fn parsed<T>(
    name: &'static str,
    remedy: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Refusal> {
    setting(name).map(|text| parse(&text).ok_or_else(|| Refusal::of(name, remedy))).transpose()
}

/// Reads a whole number, which one of these units may follow.
pub fn number<T: std::str::FromStr>(text: &str, units: &[&str]) -> Option<T> {
    let (digits, unit) = text.split_at(text.find(|next: char| next.is_alphabetic()).unwrap_or(text.len()));
    let has_known_unit = unit.is_empty() || units.iter().any(|known| unit.eq_ignore_ascii_case(known));
    if has_known_unit { digits.trim().parse().ok() } else { None }
}

/// Reads a value that is on or off.
pub fn switch(text: &str) -> Option<bool> {
    match &*text.to_ascii_lowercase() {
        "1" | "true" | "yes" | "on" | "enabled" => Some(true),
        "0" | "false" | "no" | "off" | "none" | "disabled" => Some(false),
        _ => None,
    }
}

/// Whether a variable that is on or off is on.
pub fn is_on(name: &str) -> bool {
    text(name).is_some_and(|text| switch(&text) == Some(true))
}

/// The entries of a list that has commas, semicolons or line ends between them. Those inside braces are an entry's own.
pub fn list(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let is_between = move |character| {
        depth = (depth + usize::from(character == '{')).saturating_sub(usize::from(character == '}'));
        depth == 0 && matches!(character, ',' | ';' | '\n')
    };
    text.split(is_between).map(str::trim).filter(|entry| !entry.is_empty())
}

fn trimmed(text: &str) -> &str {
    fn trim(text: &str) -> &str {
        text.trim().trim_end_matches([',', ';']).trim_end()
    }
    let text = trim(text);
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).map_or(text, trim)
}
