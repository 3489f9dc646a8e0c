//! What tells two command lines apart, without the secrets and local paths that they may hold.

use super::{WITHHELD, shown_argument};

/// For each side, the words that the other lacks. Of a path that is its last part and those that differ. Unless
/// `keeps_all_text`, a value is shown only if a [view](super::for_sharing) could show it.
pub fn differences(commands: [&str; 2], keeps_all_text: bool) -> [String; 2] {
    let words = commands.map(|command| shlex::split(command).unwrap_or_else(|| vec![command.into()]));
    [(&words[0], &words[1]), (&words[1], &words[0])].map(|(own, other)| {
        let program = own.iter().position(|word| !word.contains('='));
        let mut shown = Vec::new();
        for (place, word) in own.iter().enumerate() {
            let flag = place
                .checked_sub(1)
                .map(|before| &*own[before])
                .filter(|before| before.starts_with('-') && !before.contains('='));
            let flag = flag.filter(|_| !word.starts_with('-'));
            let is_shared = match flag {
                Some(flag) => other.windows(2).any(|pair| pair[0] == flag && pair[1] == *word),
                None => other.contains(word),
            };
            if is_shared && Some(place) != program {
                continue;
            }
            shown.extend(flag.filter(|flag| shown.last().is_none_or(|last| last != flag)).map(String::from));
            let screened = |key: &str, value: &str| match value {
                _ if keeps_all_text => value.into(),
                _ if shown_argument(key, "1", u64::MAX) == WITHHELD => WITHHELD.into(),
                _ if Some(place) == program || value.contains('/') && !value.contains([':', '@', '?', ' ']) => {
                    telling_parts(value, other)
                }
                // A word without a key may be a prompt.
                _ => shown_argument(key, value, if key.is_empty() { 0 } else { u64::MAX }).to_owned(),
            };
            shown.push(match word.split_once('=') {
                Some((key, value)) if is_key(key) => format!("{key}={}", screened(key, value)),
                None if word.starts_with("--") && is_key(word) || word.starts_with('-') && word.len() == 2 => {
                    word.clone()
                }
                _ => screened(flag.unwrap_or_default(), word),
            });
        }
        shown.join(" ")
    })
}

fn is_key(word: &str) -> bool {
    word.chars().all(|character| character.is_ascii_alphanumeric() || matches!(character, '-' | '_'))
}

/// Such as `old/…/bench`. A folder that the other side has too says only whose machine this is.
fn telling_parts(path: &str, other_words: &[String]) -> String {
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let Some((last, folders)) = parts.split_last() else { return path.into() };
    let is_telling = |&at: &usize| {
        let is_home = matches!(folders[at], "home" | "Users") || at > 0 && matches!(folders[at - 1], "home" | "Users");
        !is_home && other_words.iter().flat_map(|word| word.split(['/', '='])).all(|part| part != folders[at])
    };
    match (0..folders.len()).rfind(is_telling) {
        Some(at) if at + 1 == folders.len() => format!("{}/{last}", folders[at]),
        Some(at) => format!("{}/…/{last}", folders[at]),
        None => (*last).into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_sides_are_told_apart_and_nothing_private_is_shown() {
        for (commands, expected) in [
            (["/home/ann/old/target/bench -n 5", "/home/ann/new/target/bench -n 5"], ["old/…/bench", "new/…/bench"]),
            (
                ["DELAY=5 ./serve --mode fast", "DELAY=9 ./serve --mode slow"],
                ["DELAY=5 serve --mode fast", "DELAY=9 serve --mode slow"],
            ),
            (
                ["./serve --api-key abc", "./serve --api-key xyz --fused"],
                ["serve --api-key (withheld)", "serve --api-key (withheld) --fused"],
            ),
            (["HF_TOKEN=abc run 'my diagnosis'", "run 64"], ["HF_TOKEN=(withheld) run (withheld)", "run 64"]),
        ] {
            assert_eq!(super::differences(commands, false), expected);
        }
    }
}
