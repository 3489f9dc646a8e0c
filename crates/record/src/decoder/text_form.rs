//! Parses TensorFlow's text form of a span, `name#key=value,key=value#`, by TensorFlow's own rules.

use crate::Value;
use crate::layout::values::Values;

/// Turns a record's text into its name, keys and values.
pub(super) fn expand(values: &mut Values) {
    let text = values.text(0).to_owned();
    let (name, pairs) = split_text_form(&text);
    values.truncate(0);
    values.push(&name.into());
    for (key, _, value) in pairs {
        values.push(&key.into());
        values.push(&value.into());
    }
}

/// The name, and for each argument its key, its text and its value.
pub fn split_text_form(text: &str) -> (&str, impl Iterator<Item = (&str, &str, Value<'_>)>) {
    let (name, rest) = split(text);
    (name, pairs(rest))
}

/// The name and the pairs. Text that does not end in `#` is all name.
fn split(text: &str) -> (&str, &str) {
    let Some(body) = text.strip_suffix('#') else { return (text, "") };
    let mut pieces = body.split('#');
    (pieces.next().unwrap_or("").trim_ascii(), pieces.next().unwrap_or(""))
}

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str, Value<'_>)> {
    let mut open = Vec::new();
    let is_separator = move |next: char| {
        match (open.last(), next) {
            (None, ',') => return true,
            (Some('"'), '"') | (Some('\''), '\'') | (Some('('), ')') | (Some('['), ']') | (Some('{'), '}') => {
                open.pop();
            }
            (_, '"' | '\'' | '(' | '[' | '{') => open.push(next),
            _ => {}
        }
        false
    };
    text.split(is_separator).filter_map(|pair| {
        let (key, value) = pair.split_once('=')?;
        let (key, value) = (key.trim_ascii(), value.trim_ascii());
        (!key.is_empty() && !value.is_empty()).then(|| (key, value, typed(value)))
    })
}

fn typed(text: &str) -> Value<'_> {
    (text.parse().ok().map(Value::Int))
        .or_else(|| text.parse().ok().map(Value::Uint))
        .or_else(|| text.parse().ok().or_else(|| hexadecimal(text)).map(Value::Float))
        .unwrap_or(Value::Text(text.into()))
}

/// C's `0x1.8p3`, in which the fraction and the exponent are optional.
fn hexadecimal(text: &str) -> Option<f64> {
    let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let number = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"))?;
    let (digits, exponent) = number.split_once(['p', 'P']).unwrap_or((number, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut digits = whole.chars().chain(fraction.chars());
    let mantissa = digits.try_fold(0.0, |sum, digit| Some(sum * 16.0 + f64::from(digit.to_digit(16)?)))?;
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    Some(sign * mantissa * exponent.exp2())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        let (name, rest) = split(text);
        let pairs: Vec<_> = pairs(rest).map(|(key, _, value)| format!(" {key}={value:?}")).collect();
        assert_eq!(format!("{name}{}", pairs.concat()), expected);
    }

    #[test]
    fn numbers_take_the_first_type_that_fits() {
        check("t#a=+7,b=007,c=-0#", "t a=Int(7) b=Int(7) c=Int(0)");
        check(
            "t#a=18446744073709551615,b=18446744073709551616#",
            "t a=Uint(18446744073709551615) b=Float(1.8446744073709552e19)",
        );
        check(
            "t#a=1e3,b=.5,c=0x10,d=0x1p3,e=-0x1.8p1#",
            "t a=Float(1000.0) b=Float(0.5) c=Float(16.0) d=Float(8.0) e=Float(-3.0)",
        );
        check("t#a=inf,b=infinity,c=nan,d=1e999#", "t a=Float(inf) b=Float(inf) c=Float(NaN) d=Float(inf)");
        check("t#a=true,b=1_0,c=0x,d=0xg#", r#"t a=Text("true") b=Text("1_0") c=Text("0x") d=Text("0xg")"#);
    }

    #[test]
    fn commas_inside_brackets_and_quotes_do_not_split() {
        check("t#s=[1,2],z=1#", r#"t s=Text("[1,2]") z=Int(1)"#);
        check("t#s=it's,z=1#", r#"t s=Text("it's,z=1")"#);
        check("t#s=({a,b}],c),z=1#", r#"t s=Text("({a,b}],c)") z=Int(1)"#);
    }

    #[test]
    fn malformed_pieces_are_skipped() {
        check(" t # k = v ,e=,x,a=b=c#", r#"t k=Text("v") a=Text("b=c")"#);
        check("t#a=1#b=2#", "t a=Int(1)");
        check("t#a=1,a=2#", "t a=Int(1) a=Int(2)");
        check("t#a=1", "t#a=1");
        check("#", "");
    }
}
