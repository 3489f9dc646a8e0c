//! Users' text as Markdown that shows exactly that text, wherever on a line it stands.

/// `text` must be [inert](super::Inert) already, and so on one line.
pub(super) fn escaped(text: &str) -> String {
    let characters: Vec<_> = text.chars().collect();
    let mut markdown = String::new();
    for (at, &character) in characters.iter().enumerate() {
        let (before, after) = characters.split_at(at);
        match Hazard::of(character, before, &after[1..]) {
            None => markdown.push(character),
            Some(Hazard::Markup) => markdown.extend(['\\', character]),
            Some(Hazard::Html) => markdown += &format!("&#{};", u32::from(character)),
            Some(Hazard::Link) => markdown.extend(['`', character, '`']),
        }
    }
    markdown
}

/// What a character would be taken for, which decides how it is written.
enum Hazard {
    /// Emphasis, a link, a list, a formula or the edge of a cell. A backslash prevents those.
    Markup,
    /// A tag, an entity, code or a space that is trimmed. Its number prevents those.
    Html,
    /// A mention, a reference, an address or an emoji. Forges look for those after the escapes are gone, though
    /// not in code, and a mention would write to a stranger.
    Link,
}

impl Hazard {
    fn of(character: char, before: &[char], after: &[char]) -> Option<Self> {
        let [follows_word, precedes_word] =
            [before.last(), after.first()].map(|next| next.is_some_and(|next| next.is_alphanumeric()));
        let is_first = before.is_empty();
        let follows_list_number = || (1..10).contains(&before.len()) && before.iter().all(char::is_ascii_digit);
        match character {
            '@' | '#' if precedes_word => Some(Self::Link),
            ':' if after.starts_with(&['/', '/']) => Some(Self::Link),
            ':' if precedes_word && !follows_word && before.last() != Some(&':') => Some(Self::Link),
            '.' if precedes_word && before.ends_with(&['w'; 3]) => Some(Self::Link),
            '<' | '&' | '`' => Some(Self::Html),
            '>' if before.last() != Some(&' ') => Some(Self::Html),
            ' ' if is_first || after.is_empty() => Some(Self::Html),
            '_' if follows_word && precedes_word => None,
            '\\' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' | '@' => Some(Self::Markup),
            '-' | '+' | '=' | ':' if is_first => Some(Self::Markup),
            '.' | ')' if follows_list_number() => Some(Self::Markup),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ordinary_names_stay_readable_and_markup_does_not_survive() {
        for (text, markdown) in [
            ("model > self_attn.q_proj (a::b:Type)", "model > self_attn.q_proj (a::b:Type)"),
            ("layer[3] | *x* _y_ ~z~ $a$ \\", r"layer\[3\] \| \*x\* \_y\_ \~z\~ \$a\$ \\"),
            ("<b>&amp;`", "&#60;b&#62;&#38;amp;&#96;"),
            ("@team #12 :smile: https://a.b www.a.b", "`@`team `#`12 `:`smile: https`:`//a.b www`.`a.b"),
            ("- item", r"\- item"),
            ("12. item", r"12\. item"),
            ("    code ", "&#32;   code&#32;"),
        ] {
            assert_eq!(super::escaped(text), markdown);
        }
    }
}
