//! Numbers that a parser would change: JSON's integers past 64 bits, and YAML's `+49…` or `01234`.
//! They are read as text, which loses nothing.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Number, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::foreign;
use super::text::pattern;

pub fn is_long_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    digits.len() > 18
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && text.parse::<i64>().is_err()
        && text.parse::<u64>().is_err()
}

/// Whether a number is what a parser makes of an integer past 64 bits.
pub fn may_be_rounded(value: &Value) -> bool {
    let is_outside = |float: f64| float >= u64::MAX as f64 || float <= i64::MIN as f64;
    value.is_f64() && value.as_f64().is_some_and(is_outside)
}

pub(super) fn quote_long_integers(json: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|[-+.0-9eE]+"#));
    let has_long_run =
        json.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|run| run.len() > 18);
    if !has_long_run || !TOKEN.find_iter(json).any(|token| is_long_integer(token.as_str())) {
        return json.into();
    }
    TOKEN.replace_all(json, |token: &Captures| match &token[0] {
        long if is_long_integer(long) => format!("\"{long}\""),
        other => other.to_owned(),
    })
}

/// Parses a result. A long integer becomes text, with every digit.
pub fn exact_json(json: &str) -> serde_json::Result<Value> {
    foreign::json(&quote_long_integers(json))
}

/// Parses JSON, unless that would round an integer in it.
pub fn unrounded_json(json: &str) -> Option<Value> {
    matches!(quote_long_integers(json), Cow::Borrowed(_)).then(|| foreign::json(json).ok())?
}

/// The long integers of a JSON text, each with its path, as in `order.amount`.
pub fn long_integers(json: &str) -> Vec<(String, Value)> {
    let (Ok(rounded), Ok(exact)) = (foreign::json(json), exact_json(json)) else {
        return Vec::new();
    };
    let found = pointers_where(&rounded, may_be_rounded).into_iter().filter_map(|pointer| {
        let digits = exact.pointer(&pointer).filter(|digits| digits.is_string())?;
        Some((pointer.trim_start_matches('/').replace('/', "."), digits.clone()))
    });
    found.collect()
}

/// The JSON pointer of each value within `value` that passes `test`.
pub fn pointers_where(value: &Value, test: fn(&Value) -> bool) -> Vec<String> {
    let within = |key: &dyn ToString, inner| {
        let found = pointers_where(inner, test).into_iter();
        let step = || key.to_string().replace('~', "~0").replace('/', "~1");
        found.map(|rest| format!("/{}{rest}", step())).collect::<Vec<_>>()
    };
    match value {
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| within(&index, item)).collect()
        }
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, field)| within(key, field)).collect()
        }
        _ => Vec::from_iter(test(value).then(String::new)),
    }
}

/// An integer to YAML, which would not be written back as it was typed. `1_000` is plainly a number.
fn is_respelt(scalar: &str) -> bool {
    let is_whole = |text: &str, radix| {
        text.starts_with(|c: char| c.is_digit(radix))
            && text.chars().all(|c| c.is_digit(radix) || c == '_')
    };
    let unsigned = scalar.strip_prefix(['+', '-']).unwrap_or(scalar);
    if let Some(digits) = ["0x", "0o", "0b"].iter().find_map(|base| unsigned.strip_prefix(base)) {
        return is_whole(digits, 16);
    }
    is_whole(unsigned, 10)
        && (scalar.starts_with('+')
            || unsigned.len() > 1 && unsigned.starts_with('0')
            || unsigned.split('_').skip(1).any(|group| group.len() != 3)
            || is_long_integer(scalar))
}

/// The same YAML, on the same lines, with quotes around each such integer.
pub(super) fn quote_respelt(yaml: &str) -> Cow<'_, str> {
    if !yaml.split(|c: char| c.is_whitespace() || ",[]{}".contains(c)).any(is_respelt) {
        return yaml.into();
    }
    let (mut quoted, mut copied) = (String::new(), 0);
    for (event, span) in Parser::new_from_str(yaml).map_while(Result::ok) {
        if let Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, .. } = event
            && let Some(range) = span.byte_range().filter(|_| is_respelt(&value))
        {
            quoted.extend([&yaml[copied..range.start], "\"", &value, "\""]);
            copied = range.end;
        }
    }
    (quoted + &yaml[copied..]).into()
}

/// The number that a text spells, unless a digit would be lost.
pub fn read(text: &str) -> Option<Number> {
    const EXACT_DIGITS: usize = 15;
    let text = text.trim();
    let number: Number = match is_respelt(text) {
        true => {
            return text
                .parse::<i64>()
                .ok()
                .or_else(|| serde_saphyr::from_str(text).ok())
                .map(Number::from);
        }
        false => text.parse().ok()?,
    };
    let digits = text.split(['e', 'E']).next()?.replace(['-', '.'], "");
    let is_exact = !number.is_f64()
        || digits.trim_matches('0').len() <= EXACT_DIGITS
        || number.to_string() == text;
    is_exact.then_some(number)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_integer_keeps_its_digits() {
        let json = r#"{"a": [25000000000000000001, 18446744073709551615, 2.5e19], "b": "\" 25000000000000000001"}"#;
        assert_eq!(
            exact_json(json).unwrap(),
            json!({"a": ["25000000000000000001", u64::MAX, 2.5e19], "b": "\" 25000000000000000001"})
        );
        assert_eq!(long_integers(json), [("a.0".into(), json!("25000000000000000001"))]);
        assert_eq!(unrounded_json(json), None);
    }

    #[test]
    fn yaml_keeps_what_it_would_respell() {
        let yaml = "é: +4915112345678 # call +49\nb: [01234, 0xFF, 2030_06, 1_000, -7, 0, 1.5]\nc: dial +49 now";
        assert_eq!(
            crate::support::formats::yaml::<Value>(yaml).unwrap(),
            json!({"é": "+4915112345678", "b": ["01234", "0xFF", "2030_06", 1000, -7, 0, 1.5], "c": "dial +49 now"})
        );
        let read = |text| read(text).map(Value::from);
        assert_eq!(
            ["+5", "007", "0x10", "1.5", "25000000000000000001", "0.12345678901234567891"]
                .map(read),
            [Some(json!(5)), Some(json!(7)), Some(json!(16)), Some(json!(1.5)), None, None]
        );
    }
}
