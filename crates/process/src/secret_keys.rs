//! Keys whose text is never recorded.
//!
//! A key is secret if a run of its words spells a listed key. So `x-api-key`, `hf_token` and `accessToken` are, while
//! `tokens` and `tokenizer` are not. A number is never secret, since `token = 17` is an id.

use once_cell::race::OnceBox;

use crate::variables;

/// The variable that lists more keys.
pub const REDACT: &str = "TRACEWRIGHT_REDACT";
/// What is recorded in the place of a secret.
pub const REDACTED: &str = "(redacted)";

/// With nothing between their words, since people also write them so.
const ALWAYS_SECRET: &str = "accesskey accesstoken apikey apikeys apisecret apitoken auth authkey authorization authtoken \
                             bearer clientsecret cookie cookies credential credentials hftoken jwt passphrase passwd \
                             password passwords privatekey refreshtoken secret secretkey secrets sessiontoken token";

/// A list of keys, which are looked for among the words of other keys.
///
/// They are kept by their first byte, so that most words are passed over with one load.
#[derive(Debug)]
pub struct KeyList([Vec<Box<[u8]>>; 256]);

impl KeyList {
    /// Case and separators do not count.
    pub fn of<'k>(keys: impl IntoIterator<Item = &'k str>) -> Self {
        let mut listed = Self([const { Vec::new() }; 256]);
        for key in keys {
            let letters: Box<[u8]> = key.bytes().filter(is_in_word).map(|byte| byte.to_ascii_lowercase()).collect();
            if let Some(&first) = letters.first() {
                listed.0[usize::from(first)].push(letters);
            }
        }
        listed
    }

    /// Whether a run of the words of `key` spells a listed key.
    pub fn matches(&self, key: &str) -> bool {
        let key = key.as_bytes();
        (0..key.len()).any(|start| {
            let candidates = &self.0[usize::from(key[start].to_ascii_lowercase())];
            !candidates.is_empty()
                && is_between_words(key, start)
                && candidates.iter().any(|letters| spells(key, start, letters))
        })
    }
}

/// Whether text under this key must not be recorded. The first call reads the variable.
pub fn is_secret(key: &str) -> bool {
    static KEYS: OnceBox<KeyList> = OnceBox::new();
    KEYS.get_or_init(|| Box::new(secret_keys(&variables::setting(REDACT).unwrap_or_default()))).matches(key)
}

fn secret_keys(more: &str) -> KeyList {
    KeyList::of(ALWAYS_SECRET.split(' ').chain(variables::list(more).flat_map(str::split_whitespace)))
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphabetic() || byte.is_ascii_digit() || !byte.is_ascii()
}

/// Words meet at a separator, at a digit, and at a capital as in `accessToken` or `HFToken`.
fn is_between_words(key: &[u8], at: usize) -> bool {
    let (Some(before), Some(after)) = (key[..at].last(), key.get(at)) else { return true };
    let starts_capitalised_word = after.is_ascii_uppercase()
        && (before.is_ascii_lowercase() || key.get(at + 1).is_some_and(u8::is_ascii_lowercase));
    !is_in_word(before)
        || !is_in_word(after)
        || before.is_ascii_digit() != after.is_ascii_digit()
        || starts_capitalised_word
}

fn spells(key: &[u8], start: usize, letters: &[u8]) -> bool {
    let mut found = key.iter().enumerate().skip(start).filter(|(_, byte)| is_in_word(byte));
    let mut end = start;
    for letter in letters {
        match found.next() {
            Some((at, byte)) if byte.to_ascii_lowercase() == *letter => end = at + 1,
            _ => return false,
        }
    }
    is_between_words(key, end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_secret_by_its_words() {
        let listed = secret_keys("prompt, User-Email;");
        let secret = "api_key x-api-key APIKey apiKey http.request.header.authorization hf_token HFToken accessToken \
                      authtoken CLIENTSECRET r#secret password2 DB_PASSWORD prompt system_prompt user.email";
        let plain = "tokens tokenizer max_tokens author key api secretary prompts email route";
        assert_eq!(secret.split(' ').filter(|key| !listed.matches(key)).collect::<Vec<_>>(), [""; 0]);
        assert_eq!(plain.split(' ').filter(|key| listed.matches(key)).collect::<Vec<_>>(), [""; 0]);
    }
}
