//! Takes local paths out of text. A route looks much like one, so a path is known by how it starts, or by a
//! file's extension under two folders.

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
pub(crate) fn without_local_paths(text: &str) -> Cow<'_, str> {
    shortened(text, is_local_path)
}

/// For text that has no routes, where any absolute path is a local one.
pub(super) fn without_absolute_paths(text: &str) -> Cow<'_, str> {
    shortened(text, |word| is_local_path(word) || absolute_path(word).is_some_and(|path| path.contains('/')))
}

fn shortened(text: &str, is_local_path: impl Fn(&str) -> bool) -> Cow<'_, str> {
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
        let last = match (parts.next(), parts.next()) {
            (_, Some("home" | "Users")) | (None, _) => "",
            (Some(last), _) => last,
        };
        format!("…/{last}{}", &piece[word.len()..])
    };
    let shortened: String = text.split_inclusive(ends_a_word).map(shorten).collect();
    if shortened == text { text.into() } else { shortened.into() }
}

/// Whether text may be a file's path, even a relative one or one under an unusual root.
pub(super) fn may_name_a_file(text: &str) -> bool {
    text.split(ends_a_word).any(|word| is_local_path(word) || has_extension(word))
}

fn has_extension(path: &str) -> bool {
    let last = path.rsplit_once(['/', '\\']).and_then(|(_, last)| last.rsplit_once('.'));
    last.is_some_and(|(_, extension)| extension.starts_with(|first: char| first.is_ascii_alphabetic()))
}

/// What follows the root in `/a/b`, `hf:/a/b` or `unix:///a/b`. The address of another host has none.
fn absolute_path(word: &str) -> Option<&str> {
    match word.split_once(":/") {
        Some((_, rest)) if rest.starts_with('/') => rest.strip_prefix("//"),
        Some((_, rest)) => Some(rest),
        None => word.strip_prefix('/'),
    }
}

fn ends_a_word(character: char) -> bool {
    character.is_whitespace() || "\"'`()[]{}<>=,;$".contains(character)
}

fn is_local_path(word: &str) -> bool {
    let root = absolute_path(word).and_then(|path| path.split_once('/'));
    let has_drive = matches!(word.as_bytes(), [letter, b':', b'\\' | b'/', next, ..] if letter.is_ascii_alphabetic() && *next != b'/');
    root.is_some_and(|(root, rest)| LOCAL_ROOTS.contains(&root) || has_extension(rest))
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
            ("/nvme0/ana/bert.gguf from hf:/home/ana/hub", "…/bert.gguf from …/hub"),
            ("GET /docs/api.json https://a.org/data/b", "GET /docs/api.json https://a.org/data/b"),
            ("POST /v1/embed", "POST /v1/embed"),
            ("/encoder/layer.0/MatMul", "/encoder/layer.0/MatMul"),
        ] {
            assert_eq!(without_local_paths(text), expected);
        }
        assert_eq!(without_absolute_paths("/nvme0/ana/bert or org/bert"), "…/bert or org/bert");
        assert_eq!(
            ["weights/bert.gguf", "/srv/x", "/v1/embed", "org/model-v1.5"].map(may_name_a_file),
            [true, true, false, false]
        );
    }
}
