//! JSON Schema as other people's tools write it. The model gets it unaltered; only the check adapts.

use std::borrow::Cow;

use jsonschema::{Draft, ValidationError, Validator};
use serde_json::{Map, Value, json};

use crate::support::clock::{is_rfc3339, read_time};

const UNIONS: [&str; 2] = ["anyOf", "oneOf"];
/// Keywords that hold schemas by name.
const NAMED: [&str; 5] =
    ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
/// Keywords that hold a schema, or a list of them.
const UNNAMED: [&str; 12] = [
    "items",
    "prefixItems",
    "anyOf",
    "oneOf",
    "allOf",
    "additionalProperties",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
];

/// Visits a schema and those inside it, each with its path.
pub fn each(schema: &Value, path: &str, visit: &mut impl FnMut(&str, &Value)) {
    visit(path, schema);
    for (name, inner) in NAMED.iter().filter_map(|key| schema[key].as_object()).flatten() {
        each(inner, &format!("{path}.{name}"), visit);
    }
    for held in UNNAMED.iter().filter_map(|key| schema.get(key)) {
        for inner in held.as_array().map_or(std::slice::from_ref(held), Vec::as_slice) {
            each(inner, &format!("{path}[]"), visit);
        }
    }
}

/// Changes a schema, and then those inside it.
pub fn edit_each(schema: &mut Value, edit: &impl Fn(&mut Map<String, Value>)) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(|inner| edit_each(inner, edit)),
        Value::Object(keywords) => {
            edit(keywords);
            for (key, held) in keywords {
                match held {
                    Value::Object(named) if NAMED.contains(&key.as_str()) => {
                        named.values_mut().for_each(|inner| edit_each(inner, edit))
                    }
                    _ if UNNAMED.contains(&key.as_str()) => edit_each(held, edit),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// Follows a local `$ref`, and looks through "this or null".
pub fn concrete<'a>(root: &'a Value, mut schema: &'a Value) -> &'a Value {
    for _ in 0..16 {
        let target = schema["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
        let branches = ["anyOf", "oneOf", "allOf"]
            .iter()
            .find_map(|key| schema[key].as_array())
            .filter(|_| schema.get("type").is_none() && schema.get("properties").is_none());
        let branches: Vec<_> =
            branches.into_iter().flatten().filter(|branch| branch["type"] != "null").collect();
        match (target, &branches[..]) {
            (Some(next), _) | (None, &[next]) => schema = next,
            _ => break,
        }
    }
    schema
}

/// The branches of `anyOf` or `oneOf`.
pub fn branches(schema: &Value) -> &[Value] {
    UNIONS.iter().find_map(|key| schema[key].as_array()).map_or(&[], Vec::as_slice)
}

/// The schema of a list's entry, which in a tuple depends on its place.
pub fn item(schema: &Value, index: usize) -> &Value {
    schema["prefixItems"].get(index).or(schema["items"].get(index)).unwrap_or(&schema["items"])
}

/// The types that a schema names, besides null.
pub fn types(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::Null if schema.get("properties").is_some() => vec!["object"],
        named => {
            let named = named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice);
            named.iter().filter_map(Value::as_str).filter(|kind| *kind != "null").collect()
        }
    }
}

pub fn patterns(keywords: &Map<String, Value>) -> impl Iterator<Item = &str> {
    let keys = keywords.get("patternProperties").and_then(Value::as_object).into_iter().flatten();
    let own = keywords.get("pattern").and_then(Value::as_str);
    own.into_iter().chain(keys.map(|(key, _)| key.as_str()))
}

/// JavaScript without the `u` flag takes more, such as `[\w-.]`.
pub fn is_checkable(pattern: &str) -> bool {
    jsonschema::validator_for(&json!({"pattern": pattern})).is_ok()
}

pub fn validator(schema: &Value) -> Result<Validator, String> {
    let mut schema = Cow::Borrowed(schema);
    let mut has_nullable = false;
    each(&schema, "", &mut |_, inner| has_nullable |= inner["nullable"] == true);
    if has_nullable {
        edit_each(schema.to_mut(), &allow_null);
    }
    let options = jsonschema::options()
        .should_validate_formats(true)
        // JSON Schema's own `time` demands an offset, which a time of day seldom has.
        .with_format("time", |text: &str| {
            read_time(text).is_some() || is_rfc3339(&format!("2000-01-01T{text}"))
        })
        .with_format("date-time", is_rfc3339)
        .with_format("uri", is_address)
        .with_format("uri-reference", |text: &str| !text.contains(char::is_control));
    options.build(&schema).or_else(|_| {
        edit_each(schema.to_mut(), &drop_uncheckable_patterns);
        // Tuples in `items`, and OpenAPI's boolean bounds, come without naming their draft.
        let as_draft = |draft| options.clone().with_draft(draft).build(&schema).ok();
        options.build(&schema).or_else(|error| {
            [Draft::Draft7, Draft::Draft4].into_iter().find_map(as_draft).ok_or(fault(&error))
        })
    })
}

/// For a schema inside `root`, to which its `$ref`s may point.
pub fn validator_within(root: &Value, part: &Value) -> Option<Validator> {
    validator(&within(root, part)).ok()
}

/// A part of `root` as a schema that can stand alone.
pub fn within<'a>(root: &Value, part: &'a Value) -> Cow<'a, Value> {
    let mut refers = false;
    each(part, "", &mut |_, inner| refers |= inner.get("$ref").is_some());
    if !refers || std::ptr::eq(root, part) {
        return Cow::Borrowed(part);
    }
    let mut both = json!({"allOf": [part], "$defs": {"root": root}});
    edit_each(&mut both, &|keywords| {
        keywords.retain(|key, _| key != "$id" && key != "$schema");
        if let Some(Value::String(target)) = keywords.get_mut("$ref")
            && target.starts_with('#')
        {
            target.replace_range(..1, "#/$defs/root");
        }
    });
    Cow::Owned(both)
}

/// Whether this is a URL that browsers, zod and pydantic accept. They allow accents and brackets,
/// which RFC 3986 wants escaped.
fn is_address(text: &str) -> bool {
    let is_usable = |url: reqwest::Url| url.has_host() || !text.contains(' ');
    jsonschema::Uri::parse(text).is_ok()
        || text.trim() == text
            && !text.contains(char::is_control)
            && reqwest::Url::parse(text).is_ok_and(is_usable)
}

/// Rewrites OpenAPI's `nullable` as JSON Schema.
fn allow_null(keywords: &mut Map<String, Value>) {
    if keywords.shift_remove("nullable") != Some(true.into()) {
        return;
    }
    for (key, null) in [("type", json!("null")), ("enum", Value::Null)] {
        match keywords.get_mut(key) {
            Some(Value::Array(allowed)) if !allowed.contains(&null) => allowed.push(null),
            Some(one @ Value::String(_)) if *one != null => *one = vec![one.take(), null].into(),
            _ => {}
        }
    }
    let others: Map<_, _> = ["$ref", "allOf", "anyOf", "oneOf"]
        .into_iter()
        .filter_map(|key| keywords.shift_remove_entry(key))
        .collect();
    if !others.is_empty() {
        keywords.insert("anyOf".into(), json!([others, {"type": "null"}]));
    }
}

fn drop_uncheckable_patterns(keywords: &mut Map<String, Value>) {
    if keywords.get("pattern").and_then(Value::as_str).is_some_and(|own| !is_checkable(own)) {
        keywords.shift_remove("pattern");
    }
    if !patterns(keywords).all(is_checkable) {
        keywords.retain(|key, _| key != "patternProperties" && key != "additionalProperties");
    }
}

/// What is wrong with a schema itself, and where.
fn fault(error: &ValidationError) -> String {
    match error.instance_path().as_str() {
        place if place.ends_with("/type") => format!(
            "at {place}, {} is not one of string, integer, number, boolean, array, object or null",
            error.instance()
        ),
        "" => error.to_string(),
        place => format!("at {place}, {error}"),
    }
}
