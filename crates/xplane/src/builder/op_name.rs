//! TensorFlow's convention that `name:type` is an operation. The viewer shows
//! its type, but only if the file spells that out.

use std::borrow::Cow;

/// What the viewer should show for an event of this name, if not the name itself.
pub fn display_name(full: &str) -> Option<Cow<'_, str>> {
    let Some((name, kind)) = full.split_once(':') else {
        let starts_with = |copy: &&str| full.get(..copy.len()).is_some_and(|start| start.eq_ignore_ascii_case(copy));
        return ["MemcpyHToD", "MemcpyDToH", "MemcpyDToD", "MemcpyHToH"].into_iter().find(starts_with).map(Cow::from);
    };
    if name == "Iterator" {
        return Some(format!("Iterator::{}", full.rsplit_once("::")?.1).into());
    }
    if kind.is_empty() {
        let last = name.rsplit('/').next()?;
        let numbered = last.rsplit_once('_').filter(|(_, number)| number.parse::<u64>().is_ok());
        return Some(numbered.map_or(last, |(stem, _)| stem).into());
    }
    if is_tensorflow(full) {
        return Some(kind.into());
    }
    let kind = kind.split_once('[').filter(|_| kind.ends_with(']')).map_or(kind, |(stem, _)| stem);
    let lower = |letter: char| letter.is_ascii_lowercase() || letter == '_';
    is_word(kind, lower, |next| lower(next) || next.is_ascii_digit()).then_some(kind.into())
}

/// Whether it has the form `scope/name:Type`.
pub(super) fn is_tensorflow(full: &str) -> bool {
    let Some((name, kind)) = full.split_once(':') else { return false };
    is_word(
        kind,
        |first| first.is_ascii_uppercase() || first == '_',
        |next| next.is_ascii_alphanumeric() || next == '_',
    ) && is_word(
        name,
        |first| first.is_ascii_alphanumeric() || first == '.',
        |next| next.is_ascii_alphanumeric() || "_./>-".contains(next),
    )
}

fn is_word(text: &str, first: impl Fn(char) -> bool, rest: impl Fn(char) -> bool) -> bool {
    text.strip_prefix(first).is_some_and(|tail| tail.chars().all(rest))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_operations_get_a_display_name() {
        for (name, shown) in [
            ("dense/MatMul:MatMul", Some("MatMul")),
            ("http:get", Some("get")),
            ("any name:dot_general[dims=2]", Some("dot_general")),
            ("a/b_1:", Some("b")),
            ("Iterator::Batch::Map", Some("Iterator::Map")),
            ("MemcpyHToD x", Some("MemcpyHToD")),
            ("a::b", None),
            ("my op:Foo", None),
            ("matmul", None),
            ("", None),
        ] {
            assert_eq!(super::display_name(name).as_deref(), shown, "{name}");
        }
    }
}
