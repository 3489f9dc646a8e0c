//! Finds secret keys inside formatted text. Servers log their settings with `{:?}`, and a request's headers too.

use tracewright_process::internal::{REDACTED, is_secret};

/// Replaces the values in `key: "value"`, `"key": Some("value")` and `key=value`, where the key is secret.
pub(crate) fn redact(text: &mut String) {
    let mut from = 0;
    while let Some(found) = text.as_bytes()[from..].iter().position(|byte| matches!(byte, b':' | b'=')) {
        let (before, after) = (&text[..from + found], &text[from + found + 1..]);
        let is_assignment = text.as_bytes()[from + found] == b'=';
        from += found + 1;
        let value = after.trim_start_matches(' ').trim_start_matches("Some(");
        // Words after a colon are usually prose, as in "token: expired".
        let is_value = value.starts_with('"') || is_assignment && value.len() == after.len();
        if !is_value || !is_secret(key_at_end(before)) {
            continue;
        }
        let start = text.len() - value.len() + usize::from(value.starts_with('"'));
        let end = start + value_len(value);
        if start < end && text[start..end].parse::<f64>().is_err() {
            text.replace_range(start..end, REDACTED);
            from = start + REDACTED.len();
        }
    }
}

fn key_at_end(text: &str) -> &str {
    let text = text.trim_end_matches([' ', '"']);
    &text[text.trim_end_matches(|character: char| character.is_alphanumeric() || "_-.".contains(character)).len()..]
}

/// The bytes of the value at the start of `text`, without its quotes.
fn value_len(text: &str) -> usize {
    let Some(quoted) = text.strip_prefix('"') else {
        let word = ["Bearer ", "Basic "].iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(text);
        let end = word.find(|next: char| next.is_whitespace() || "&,;)}\"".contains(next));
        return text.len() - word.len() + end.unwrap_or(word.len());
    };
    let mut is_escaped = false;
    let is_end = |byte: u8| {
        let is_end = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    };
    quoted.bytes().position(is_end).unwrap_or(quoted.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_values_under_secret_keys_go() {
        for (text, expected) in [
            (
                r#"Args { api_key: Some("s\"k"), hf_token: None, id: "é" }"#,
                r#"Args { api_key: Some("X"), hf_token: None, id: "é" }"#,
            ),
            (r#"{"authorization": "Bearer k", "host": "a:1"}"#, r#"{"authorization": "X", "host": "a:1"}"#),
            ("/embed?access_token=k=1&tokens=a token=7", "/embed?access_token=X&tokens=a token=7"),
            ("authorization=Bearer k user=a", "authorization=X user=a"),
            ("token: expired; password=", "token: expired; password="),
            (r#"secret = "cut sh"#, r#"secret = "X"#),
        ] {
            let mut text = text.to_owned();
            super::redact(&mut text);
            assert_eq!(text, expected.replace('X', super::REDACTED));
        }
    }
}
