//! JSON values, laid out for people to read.

use ratatui::style::Style;
use serde_json::Value;

use super::text::{self, Row, plain, span};
use super::theme::Theme;
use crate::support::text::{clip, plain as words};

const LONGEST_FIELD: usize = 6000;
/// A pane that shows more of one result than this is no longer read, and the raw view has the rest.
const MOST_FIELDS: usize = 500;
const LONGEST_STRING_WITH_ESCAPES: usize = 60;

fn is_nested(value: &Value) -> bool {
    match value {
        Value::Object(fields) => !fields.is_empty(),
        Value::Array(items) => items.iter().any(|item| item.is_object() || item.is_array()),
        _ => false,
    }
}

/// On one line, with no quotes: `name: Mia, rooms: (A201, A202)`.
pub fn inline(value: &Value) -> String {
    let inner = |value: &Value| match value {
        Value::Object(_) | Value::Array(_) => format!("({})", inline(value)),
        _ => words(value),
    };
    let parts: Vec<_> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}: {}", inner(value))).collect()
        }
        Value::Array(items) => items.iter().map(inner).collect(),
        _ => return words(value),
    };
    if parts.is_empty() { "empty".to_owned() } else { parts.join(", ") }
}

/// One field to a row, with nested fields indented under their parent.
pub fn outline<'a>(
    fields: impl IntoIterator<Item = (&'a String, &'a Value)>,
    width: usize,
    theme: &Theme,
) -> Vec<Row> {
    fn add(rows: &mut Vec<(String, String)>, depth: usize, name: &str, value: &Value) {
        let label = format!("{}{name}", "  ".repeat(depth));
        match value {
            _ if rows.len() > MOST_FIELDS => {}
            Value::Object(fields) if is_nested(value) => {
                rows.push((label, String::new()));
                fields.iter().for_each(|(name, value)| add(rows, depth + 1, name, value));
            }
            Value::Array(items) if is_nested(value) => {
                rows.push((label, String::new()));
                let numbered = items.iter().zip(1..).take(MOST_FIELDS);
                rows.extend(numbered.map(|(item, number)| {
                    let label = format!("{}{number}.", "  ".repeat(depth + 1));
                    (label, clip(&inline(item), LONGEST_FIELD))
                }));
            }
            _ => rows.push((label, clip(&inline(value), LONGEST_FIELD))),
        }
    }
    let mut rows = Vec::new();
    fields.into_iter().for_each(|(name, value)| add(&mut rows, 0, name, value));
    if rows.len() > MOST_FIELDS {
        rows.truncate(MOST_FIELDS);
        rows.push(("…".into(), "r shows the whole result".into()));
    }
    text::fields(rows, width, theme)
}

/// Indented JSON, with its keys set off. A text that escapes would garble is written out under its key.
pub fn json(value: &Value, theme: &Theme) -> Vec<Row> {
    let lay_out = |line: Row| {
        let line = line.to_string();
        let Some((key, rest)) =
            line.split_once("\": ").filter(|(key, _)| key.matches('"').count() == 1)
        else {
            return vec![Row::from(line)];
        };
        let label = span(format!("{key}\": "), theme.code);
        let is_garbled = |text: &String| {
            text.trim_end().contains('\n')
                || text.contains('"') && text.len() > LONGEST_STRING_WITH_ESCAPES
        };
        let Some(text) = serde_json::from_str(rest.trim_end_matches(',')).ok().filter(is_garbled)
        else {
            return vec![vec![label, plain(rest)].into()];
        };
        let indent = " ".repeat(key.len() - key.trim_start().len() + 2);
        let lines = text.lines().map(|line| Row::from(format!("{indent}{line}")));
        [vec![label, span("|", theme.dim)].into()].into_iter().chain(lines).collect()
    };
    text::lines(&format!("{value:#}"), Style::new()).into_iter().flat_map(lay_out).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn texts(rows: Vec<Row>) -> Vec<String> {
        rows.iter().map(|row| row.to_string().trim_end().to_owned()).collect()
    }

    #[test]
    fn nested_values_and_long_texts_have_no_braces_or_escapes() {
        let theme = Theme::load(Some("dark"), std::path::Path::new("")).unwrap();
        let result = json!({"order": {"id": 7, "lines": [{"sku": "a", "tags": ["x", "y"]}]}});
        assert_eq!(
            texts(outline(result.as_object().unwrap(), 60, &theme)),
            ["order", "  id     7", "  lines", "    1.   sku: a, tags: (x, y)"]
        );
        assert_eq!(
            texts(super::json(&json!({"system": "Be brief.\nSay \"hi\".", "n": 1}), &theme)),
            ["{", "  \"system\": |", "    Be brief.", "    Say \"hi\".", "  \"n\": 1", "}"]
        );
    }
}
