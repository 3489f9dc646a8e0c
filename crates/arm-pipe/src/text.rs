//! Any text in a protocol that carries only ASCII.

use std::borrow::Cow;

const OPENING: &str = "\\u{";

/// Writes NUL and what is not ASCII as `\u{e9}`, and so too a backslash that would be read as the start of that.
pub fn escape(text: &str) -> Cow<'_, str> {
    let is_plain =
        |at: usize, character: char| matches!(character, '\x01'..='\x7f') && !text[at..].starts_with(OPENING);
    if text.char_indices().all(|(at, character)| is_plain(at, character)) {
        return text.into();
    }
    let write = |(at, character): (usize, char)| match is_plain(at, character) {
        true => character.to_string(),
        false => character.escape_unicode().to_string(),
    };
    text.char_indices().map(write).collect()
}

/// Undoes [`escape`], and leaves all other text as it is.
pub fn unescape(text: &str) -> String {
    let mut pieces = text.split(OPENING);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let decoded = piece.split_once('}').and_then(|(digits, rest)| {
            let character = char::from_u32(u32::from_str_radix(digits, 16).ok()?)?;
            (!character.is_ascii() || "\0\\".contains(character)).then(|| format!("{character}{rest}"))
        });
        plain += &decoded.unwrap_or_else(|| format!("{OPENING}{piece}"));
    }
    plain
}
