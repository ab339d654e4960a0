//! Turns the `input:` and `output:` shorthand into JSON Schema.

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

/// Accepts a full schema, and fills in only what every provider insists on at the top.
pub fn object_schema(schema: &Value) -> Result<Value> {
    let Some(mut fields) = schema.as_object().cloned() else {
        bail!("the parameters must be a JSON Schema object")
    };
    let is_schema = fields.get("type").is_some_and(|kind| !kind.is_object())
        || ["properties", "$ref", "oneOf", "anyOf", "allOf"]
            .iter()
            .any(|key| fields.contains_key(*key));
    if !is_schema {
        return parameters(schema);
    }
    fields.entry("type").or_insert("object".into());
    fields.entry("properties").or_insert(json!({}));
    Ok(fields.into())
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
    Ok(json!({"type": "object", "properties": properties, "required": required}))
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
