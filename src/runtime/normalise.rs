//! Mends only what is certain about arguments, from their schema, and fills in defaults.

use serde_json::{Map, Value};

use crate::support::clock::{self, Clock};
use crate::trace::Change;

pub fn normalise(schema: &Value, arguments: &Value, clock: &Clock) -> Value {
    Normaliser { root: schema, clock }.value(schema, arguments.clone(), 0)
}

/// How `after` differs from `before`, field by field.
pub fn changes(before: &Value, after: &Value) -> Vec<Change> {
    let (Some(before), Some(after)) = (before.as_object(), after.as_object()) else {
        return Vec::new();
    };
    let fields = after.keys().chain(before.keys().filter(|field| !after.contains_key(*field)));
    let changed = fields.filter(|field| before.get(*field) != after.get(*field));
    changed
        .map(|field| Change {
            field: field.clone(),
            from: before.get(field).cloned(),
            to: after.get(field).cloned(),
        })
        .collect()
}

/// Follows a local `$ref`, and looks through "this or null".
pub fn concrete<'a>(root: &'a Value, mut schema: &'a Value) -> &'a Value {
    for _ in 0..16 {
        let target = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
        let branches = ["anyOf", "oneOf", "allOf"]
            .iter()
            .find_map(|key| schema[key].as_array())
            .filter(|_| schema.get("type").is_none());
        let branches: Vec<_> =
            branches.into_iter().flatten().filter(|branch| branch["type"] != "null").collect();
        match (target, &branches[..]) {
            (Some(next), _) | (None, &[next]) => schema = next,
            _ => break,
        }
    }
    schema
}

/// The one type, besides null, that a schema allows.
fn sole_type(schema: &Value) -> Option<&str> {
    match &schema["type"] {
        Value::Array(types) => {
            match types.iter().filter(|kind| *kind != "null").collect::<Vec<_>>()[..] {
                [only] => only.as_str(),
                _ => None,
            }
        }
        Value::Null if schema.get("properties").is_some() => Some("object"),
        other => other.as_str(),
    }
}

fn allows_null(schema: &Value) -> bool {
    let alternatives = ["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    schema["type"] == "null"
        || schema["type"].as_array().is_some_and(|types| types.contains(&"null".into()))
        || alternatives.into_iter().any(allows_null)
}

struct Normaliser<'a> {
    root: &'a Value,
    clock: &'a Clock,
}

impl Normaliser<'_> {
    fn value(&self, schema: &Value, value: Value, depth: usize) -> Value {
        // A schema that refers to itself could wrap a value, or fill in a default, without end.
        if depth > 32 {
            return value;
        }
        let schema = concrete(self.root, schema);
        let value = match (sole_type(schema), value) {
            (Some("object"), Value::Object(fields)) => self.object(schema, fields, depth),
            (Some("object"), Value::String(text)) => serde_json::from_str(&text)
                .map_or(text.into(), |fields| self.object(schema, fields, depth)),
            (Some("array"), Value::Null) => Value::Null,
            (Some("array"), value) => match items_of(value) {
                Ok(items) => items
                    .into_iter()
                    .map(|item| self.value(&schema["items"], item, depth + 1))
                    .collect(),
                Err(unclear) => unclear,
            },
            (Some(kind @ ("integer" | "number")), value) => {
                number(&value, kind == "integer").unwrap_or(value)
            }
            (Some("boolean"), Value::String(text)) => {
                text.trim().to_lowercase().parse::<bool>().map_or(text.into(), Value::from)
            }
            (Some("string"), Value::Number(number)) if !number.is_f64() => {
                number.to_string().into()
            }
            (Some("string"), Value::String(text)) => self
                .formatted(schema["format"].as_str().unwrap_or_default(), &text)
                .unwrap_or(text)
                .into(),
            (_, value) => value,
        };
        enum_member(schema, &value).unwrap_or(value)
    }

    fn object(&self, schema: &Value, mut fields: Map<String, Value>, depth: usize) -> Value {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let required = schema["required"]
                .as_array()
                .is_some_and(|names| names.iter().any(|required| required == name));
            if fields.get(name).is_some_and(Value::is_null) && !allows_null(property) {
                fields.shift_remove(name);
            }
            let default = property
                .get("default")
                .or(concrete(self.root, property).get("default"))
                .filter(|default| !default.is_null());
            if let Some(default) = default.filter(|_| !required && !fields.contains_key(name)) {
                fields.insert(name.clone(), default.clone());
            }
            if let Some(field) = fields.get_mut(name) {
                *field = self.value(property, field.take(), depth + 1);
            }
        }
        fields.into()
    }

    fn formatted(&self, format: &str, text: &str) -> Option<String> {
        match format {
            "date" => Some(clock::read_date(text)?.to_string()),
            "time" => clock::read_time(text).map(|time| {
                if text.matches(':').count() < 2 {
                    time.strftime("%H:%M").to_string()
                } else {
                    time.to_string()
                }
            }),
            "date-time" if clock::is_rfc3339(text) => None,
            "date-time" => Some(self.clock.iso(self.clock.read(text).ok()?.timestamp())),
            "email" | "uri" | "uuid" => Some(text.trim().to_owned()),
            _ => None,
        }
    }
}

/// One value stands for a list of one. Text that looks like a list must be a JSON one.
fn items_of(value: Value) -> Result<Vec<Value>, Value> {
    match value {
        Value::Array(items) => Ok(items),
        Value::String(text) if text.trim().starts_with('[') && text.trim().ends_with(']') => {
            serde_json::from_str(&text).map_err(|_| text.into())
        }
        one => Ok(vec![one]),
    }
}

fn number(value: &Value, whole: bool) -> Option<Value> {
    let number: serde_json::Number = match value {
        // "1.000" is a thousand to many people.
        Value::String(text) if whole && text.trim().ends_with(".000") => return None,
        Value::String(text) => text.trim().parse().ok()?,
        Value::Number(number) => number.clone(),
        _ => return None,
    };
    let exact = number
        .as_f64()
        .filter(|float| whole && number.is_f64() && float.fract() == 0.0 && float.abs() < 9e15);
    Some(exact.map_or(number.into(), |float| (float as i64).into()))
}

fn enum_member(schema: &Value, value: &Value) -> Option<Value> {
    let (members, text) = (schema["enum"].as_array()?, value.as_str()?.trim().to_lowercase());
    let alike: Vec<_> = members
        .iter()
        .filter(|member| member.as_str().is_some_and(|member| member.to_lowercase() == text))
        .collect();
    match alike[..] {
        [only] if !members.contains(value) => Some(only.clone()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing;

    fn schema() -> Value {
        json!({"type": "object", "required": ["a"], "$defs": {"N": {"type": "integer"}}, "properties": {
            "a": {"type": "string", "format": "date-time"},
            "b": {"anyOf": [{"$ref": "#/$defs/N"}, {"type": "null"}]},
            "c": {"type": "string", "enum": ["email", "inbox"], "default": "email"},
            "d": {"type": "array", "items": {"type": "string", "format": "date"}},
            "e": {"type": "object", "properties": {"a": {"type": "boolean"}, "b": {"type": "string", "format": "time"}}},
        }})
    }

    fn mend(arguments: &Value) -> Value {
        normalise(&schema(), arguments, &Clock::new(None, Some("Asia/Shanghai")).unwrap())
    }

    #[test]
    fn mends_what_is_certain() {
        let sent = json!({"a": "2030-6-4 14:00", "b": "90", "c": "INBOX", "d": "2030/06/04", "e": {"a": "True", "b": "2pm"}});
        let mended = json!({"a": "2030-06-04T14:00:00+08:00", "b": 90, "c": "inbox", "d": ["2030-06-04"], "e": {"a": true, "b": "14:00"}});
        assert_eq!(mend(&sent), mended);
        assert_eq!(
            mend(&json!({"b": null, "c": null, "d": null})),
            json!({"b": null, "c": "email"})
        );
    }

    #[test]
    fn guesses_nothing() {
        let sent = json!({"a": "next Tuesday", "b": "1.000", "c": "mail", "d": ["04/06/2030"], "e": {"a": "yes", "b": "2"}});
        assert_eq!(mend(&sent), sent);
    }

    proptest! {
        #![proptest_config(testing::seeded(512))]
        #[test]
        fn is_idempotent(fields in prop::collection::btree_map("[a-e]", testing::json(), 0..5)) {
            let once = mend(&json!(fields));
            prop_assert_eq!(mend(&once), once);
        }
    }
}
