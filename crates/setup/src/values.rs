//! Reads the variables' values as people type them.

use std::ops::RangeInclusive;
use std::time::Duration;

use tracewright_process::internal::variables;

/// As `host:port`, on loopback unless a host is given. A URL from a browser or a scrape's settings will do too.
pub(crate) fn address(text: &str) -> Option<String> {
    let text = text.split_once("://").map_or(text, |(_, rest)| rest.split('/').next().unwrap_or(rest));
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let host = if host.trim().is_empty() { "127.0.0.1" } else { host.trim() };
    Some(format!("{host}:{}", port.trim().parse::<u16>().ok()?))
}

/// One entry of a list of limits. Spaces may be in a name, and may also be all that is between two limits.
pub(crate) fn limits(entry: &str) -> Option<Vec<(String, Duration)>> {
    let (mut name, mut rest) = split_at_equals(entry)?;
    let mut limits = Vec::new();
    while let Some((between, after)) = split_at_equals(rest) {
        let mut cuts = between.rmatch_indices(char::is_whitespace).map(|(at, _)| between.split_at(at));
        let (limit, next_name) = cuts.find_map(|(limit, next_name)| Some((duration(limit)?, next_name)))?;
        limits.push((name.trim().to_owned(), limit));
        (name, rest) = (next_name, after);
    }
    limits.push((name.trim().to_owned(), duration(rest)?));
    limits.iter().all(|(name, _)| !name.is_empty()).then_some(limits)
}

/// The first `=` that is not among a name's conditions, which are in braces.
fn split_at_equals(text: &str) -> Option<(&str, &str)> {
    let mut sides = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    sides.find(|(before, _)| before.matches('{').count() <= before.matches('}').count())
}

/// Two durations, the shorter first.
pub(crate) fn range(text: &str) -> Option<RangeInclusive<Duration>> {
    let (least, most) =
        ["..=", "..", "-", ",", ":", " to "].into_iter().find_map(|between| text.split_once(between))?;
    Some(duration(least)?..=duration(most)?).filter(|range| range.start() < range.end())
}

pub(crate) fn mebibytes(text: &str) -> Option<usize> {
    variables::number::<usize>(text, &["m", "mb", "mi", "mib"]).filter(|&count| count > 0)?.checked_mul(1 << 20)
}

fn duration(text: &str) -> Option<Duration> {
    humantime::parse_duration(&text.trim().to_lowercase()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_as_typed() {
        let read = |entry| limits(entry).map(|limits| format!("{limits:?}"));
        assert_eq!(read("request = 250MS").unwrap(), r#"[("request", 250ms)]"#);
        assert_eq!(read("first token=1.5 s").unwrap(), r#"[("first token", 1.5s)]"#);
        assert_eq!(
            read("a=250 ms next token=1m 5s b=2us").unwrap(),
            r#"[("a", 250ms), ("next token", 65s), ("b", 2µs)]"#
        );
        assert_eq!(read("a{b=c, d=e}=1s f{g=h}=2s").unwrap(), r#"[("a{b=c, d=e}", 1s), ("f{g=h}", 2s)]"#);
        assert_eq!(["request=250", "request", "=1s", "a=1s|b=2s"].map(read), [const { None }; 4]);
    }

    #[test]
    fn addresses_and_sizes_are_read_as_typed() {
        let addresses =
            ["9012", ":9012", "[::1]:9012", "http://localhost:9464/metrics"].map(|text| address(text).unwrap());
        assert_eq!(addresses, ["127.0.0.1:9012", "127.0.0.1:9012", "[::1]:9012", "localhost:9464"]);
        assert_eq!(
            ["2", "2MiB", "2 mb", "2GB", "0"].map(mebibytes),
            [Some(2 << 20), Some(2 << 20), Some(2 << 20), None, None]
        );
    }
}
