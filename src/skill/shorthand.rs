//! Turns the `input:` and `output:` shorthand into JSON Schema.

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::schema;
use crate::support::numbers;

/// Accepts a full schema, or the shorthand in its place.
pub fn object_schema(written: &Value) -> Result<Value> {
    if written.is_object() && !is_schema(written) {
        parameters(written)
    } else {
        completed(written)
    }
}

pub fn is_schema(written: &Value) -> bool {
    const SIGNS: [&str; 7] = ["properties", "$schema", "$ref", "$defs", "oneOf", "anyOf", "allOf"];
    written.get("type").is_some_and(|kind| !kind.is_object())
        || written["additionalProperties"].is_boolean()
        || SIGNS.iter().any(|key| written.get(key).is_some())
}

/// Fills in only what every provider insists on at the top.
pub fn completed(written: &Value) -> Result<Value> {
    let Some(mut fields) = written.as_object().cloned() else {
        bail!("the parameters must be a JSON Schema object")
    };
    fields.entry("type").or_insert("object".into());
    fields.entry("properties").or_insert(json!({}));
    let mut schema = fields.into();
    schema::edit_each(&mut schema, &read_numbers);
    Ok(schema)
}

/// YAML's `+1` comes as text, and so do the bounds that Google's SDKs write.
fn read_numbers(keywords: &mut Map<String, Value>) {
    let is_numeric = keywords.get("type").is_some_and(|kind| kind == "integer" || kind == "number");
    for (key, value) in keywords {
        let is_bound =
            ["min", "max", "exclusiveM", "multipleOf"].iter().any(|start| key.starts_with(start));
        let values = match value {
            Value::Array(members) if is_numeric && key == "enum" => &mut members[..],
            _ if is_bound || is_numeric && key == "const" => std::slice::from_mut(value),
            _ => continue,
        };
        for value in values {
            if let Some(number) = value.as_str().and_then(numbers::read) {
                *value = number.into();
            }
        }
    }
}

pub fn parameters(input: &Value) -> Result<Value> {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for (name, written) in input.as_object().into_iter().flatten() {
        let mut schema = match written {
            Value::Object(fields) => fields.clone(),
            Value::String(kind) => Map::from_iter([("type".to_owned(), kind.as_str().into())]),
            _ => bail!("the parameter `{name}` needs a `type`"),
        };
        if schema.get("required").is_some_and(|required| !required.is_array()) {
            match schema.shift_remove("required").unwrap_or_default() {
                flag if flag == true || flag == "yes" => required.push(name.clone()),
                flag if flag == false || flag == "no" || flag.is_null() => {}
                other => bail!("`required` of `{name}` must be true or false, not {other}"),
            }
        }
        if let Some(kind) = schema.get("type").and_then(Value::as_str) {
            let Some(Value::Object(typed)) = type_schema(kind) else {
                bail!("the parameter `{name}` has the unknown type `{kind}`")
            };
            schema.shift_remove("type");
            schema = typed.into_iter().chain(schema).collect();
        }
        properties.insert(name.clone(), schema.into());
    }
    completed(&json!({"type": "object", "properties": properties, "required": required}))
}

fn type_schema(kind: &str) -> Option<Value> {
    let kind = kind.trim().to_lowercase();
    let inner = kind
        .strip_suffix(']')
        .and_then(|rest| rest.strip_prefix("list[").or(rest.strip_prefix("array[")));
    if let Some(inner) = inner.or(kind.strip_suffix("[]")) {
        return Some(json!({"type": "array", "items": type_schema(inner)?}));
    }
    Some(match kind.as_str() {
        "string" | "str" | "text" | "enum" | "path" | "file" => json!({"type": "string"}),
        "integer" | "int" => json!({"type": "integer"}),
        "number" | "float" => json!({"type": "number"}),
        "boolean" | "bool" => json!({"type": "boolean"}),
        "array" | "list" => json!({"type": "array", "items": {}}),
        "object" | "dict" | "map" => json!({"type": "object"}),
        "date" | "time" | "email" => json!({"type": "string", "format": kind}),
        "datetime" | "date-time" => json!({"type": "string", "format": "date-time"}),
        "url" | "uri" => json!({"type": "string", "format": "uri"}),
        _ => return None,
    })
}

/// `output.fields` documents a result. It does not say that each field is always there.
pub fn returns(output: &Value) -> Option<Value> {
    let name_of = |field: &Value| match field {
        Value::Object(fields) => fields
            .get("name")
            .and_then(Value::as_str)
            .map(str::to_owned)
            .or(fields.keys().next().cloned()),
        other => other.as_str().map(str::to_owned),
    };
    let names: Vec<String> = match output.get("fields")? {
        Value::Array(fields) => fields.iter().filter_map(name_of).collect(),
        Value::Object(fields) => fields.keys().cloned().collect(),
        _ => return None,
    };
    Some(
        json!({"properties": names.into_iter().map(|name| (name, json!({}))).collect::<Map<_, _>>()}),
    )
}
