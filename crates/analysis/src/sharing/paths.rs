//! Takes local paths out of text. A route looks much like one, so a path is known by how it starts.

use std::borrow::Cow;

/// Folders at the root of Linux and macOS, and those that containers commonly mount.
const LOCAL_ROOTS: [&str; 27] = [
    "Library",
    "Users",
    "Volumes",
    "app",
    "build",
    "content",
    "data",
    "dev",
    "etc",
    "home",
    "lib",
    "media",
    "mnt",
    "models",
    "nix",
    "opt",
    "private",
    "proc",
    "root",
    "run",
    "scratch",
    "srv",
    "tmp",
    "usr",
    "var",
    "work",
    "workspace",
];

/// Each local path is cut down to `…/` and its last part.
pub(super) fn without_local_paths(text: &str) -> Cow<'_, str> {
    if !text.contains(['/', '\\']) {
        return text.into();
    }
    let shorten = |piece: &'_ str| -> String {
        let word = piece.trim_end_matches(ends_a_word);
        if !is_local_path(word) {
            return piece.into();
        }
        // A folder right under `/home` is named after its user.
        let mut parts = word.rsplit(['/', '\\']).filter(|part| !part.is_empty());
        let last = parts.next().filter(|_| !matches!(parts.next(), Some("home" | "Users"))).unwrap_or_default();
        format!("…/{last}{}", &piece[word.len()..])
    };
    let shortened: String = text.split_inclusive(ends_a_word).map(shorten).collect();
    if shortened == text { text.into() } else { shortened.into() }
}

/// Whether text may be a file's path, even a relative one or one under an unusual root.
pub(super) fn may_name_a_file(text: &str) -> bool {
    let has_extension = |word: &str| {
        let last = word.rsplit_once(['/', '\\']).and_then(|(_, last)| last.rsplit_once('.'));
        last.is_some_and(|(_, extension)| extension.starts_with(|first: char| first.is_ascii_alphabetic()))
    };
    text.split(ends_a_word).any(|word| is_local_path(word) || has_extension(word))
}

fn ends_a_word(character: char) -> bool {
    character.is_whitespace() || "\"'`()[]{}<>=,;$".contains(character)
}

fn is_local_path(word: &str) -> bool {
    let root = word.strip_prefix('/').and_then(|rest| rest.split_once('/'));
    let has_drive = matches!(word.as_bytes(), [letter, b':', b'\\' | b'/', next, ..] if letter.is_ascii_alphabetic() && *next != b'/');
    root.is_some_and(|(root, _)| LOCAL_ROOTS.contains(&root))
        || has_drive
        || ["~/", "./", "../", "file:/", "\\\\"].iter().any(|start| word.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_paths_keep_only_their_last_part_and_routes_stay() {
        for (text, expected) in [
            ("load /home/ana/models/bert.gguf", "load …/bert.gguf"),
            ("$/usr/lib/python3/threading.py:12 run", "$…/threading.py:12 run"),
            (r#"open("C:\Users\ana\w.bin") in /home/ana"#, r#"open("…/w.bin") in …/"#),
            ("POST /v1/embed", "POST /v1/embed"),
            ("/encoder/layer.0/MatMul", "/encoder/layer.0/MatMul"),
        ] {
            assert_eq!(without_local_paths(text), expected);
        }
        assert_eq!(
            ["weights/bert.gguf", "/srv/x", "/v1/embed", "org/model-v1.5"].map(may_name_a_file),
            [true, true, false, false]
        );
    }
}
