//! Figures, to three digits.

/// Such as `1.25 ms`.
pub fn time(picos: impl Into<u128>) -> String {
    let picos = picos.into() as f64;
    let units = [(1e12, "s"), (1e9, "ms"), (1e6, "µs"), (1e3, "ns")];
    // From where it would round up to a thousand of the unit below.
    match units.into_iter().find(|&(unit, _)| picos >= 0.9995 * unit) {
        Some((unit, symbol)) => format!("{} {symbol}", three_digits(picos / unit)),
        None if picos == 0.0 => "0 ns".into(),
        None => format!("{picos} ps"),
    }
}

/// Such as `1.25 MiB`.
pub fn bytes(count: u64) -> String {
    let units =
        [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")].map(|(bits, symbol)| ((1_u64 << bits) as f64, symbol));
    // From where it would round up to a thousand of the unit below.
    match units.into_iter().find(|&(unit, _)| count as f64 >= 999.5 / 1024.0 * unit) {
        Some((unit, symbol)) => format!("{} {symbol}", three_digits(count as f64 / unit)),
        None => format!("{count} B"),
    }
}

/// A share from 0 to 1.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// A change, which is in percent already.
pub(crate) fn signed_percent(percent: f64) -> String {
    match percent.abs() {
        ..100.0 => format!("{percent:+.1}%"),
        ..1e5 => format!("{percent:+.0}%"),
        _ => format!("{percent:+.0e}%"),
    }
}

/// A counter's value or a mean count. Whole numbers are exact.
pub fn amount(value: f64) -> String {
    match value.abs() {
        ..1e15 if value.fract() == 0.0 => format!("{value}"),
        0.1..1e15 => three_digits(value),
        0.001..0.1 => format!("{value:.3}"),
        _ => format!("{value:.2e}"),
    }
}

/// Such as `1 span` or `12,000 spans`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let plural = if noun.ends_with("sh") { "es" } else { "s" };
    format!("{} {noun}{}", groups.join(","), if count == 1 { "" } else { plural })
}

fn three_digits(value: f64) -> String {
    let decimals = [9.995, 99.95].iter().filter(|&&limit| value.abs() < limit).count();
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    #[test]
    fn rounding_never_makes_a_fourth_digit() {
        let times = [0_u64, 999, 9_996, 99_960, 999_499, 999_600, 4_000_000_000_000_000].map(super::time);
        assert_eq!(times, ["0 ns", "999 ps", "10.0 ns", "100 ns", "999 ns", "1.00 µs", "4000 s"]);
        assert_eq!([999, 1000, 1 << 20, 1_023_500].map(super::bytes), ["999 B", "0.98 KiB", "1.00 MiB", "0.98 MiB"]);
        assert_eq!(
            [36.0, -0.25, 0.02, 1e-9, 1e300].map(super::amount),
            ["36", "-0.25", "0.020", "1.00e-9", "1.00e300"]
        );
    }
}
