//! A span's attributes as plain JSON, and the chat completion that each convention makes of them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::formats;
use crate::wire::{entries, result_text};

pub struct Attributes(BTreeMap<String, Value>);

/// One model call, in the shapes of chat completions.
pub struct SpanCall {
    pub model: Value,
    pub messages: Vec<Value>,
    pub tools: Vec<Value>,
    pub answer: Option<Value>,
    pub finish_reason: Value,
}

/// OTLP's `AnyValue` as plain JSON.
fn plain(any: &Value) -> Value {
    match any.as_object().and_then(|fields| fields.iter().next()) {
        Some((kind, inner)) if kind == "arrayValue" => {
            entries(&inner["values"]).iter().map(plain).collect()
        }
        Some((kind, inner)) if kind == "kvlistValue" => pairs(&inner["values"]).collect(),
        Some((kind, Value::String(digits))) if kind == "intValue" => {
            digits.parse().unwrap_or_default()
        }
        other => other.map(|(_, inner)| inner.clone()).unwrap_or_default(),
    }
}

fn pairs(attributes: &Value) -> impl Iterator<Item = (String, Value)> {
    let pair = |pair: &Value| Some((pair["key"].as_str()?.to_owned(), plain(&pair["value"])));
    entries(attributes).iter().filter_map(pair)
}

/// Structured values often come as JSON text.
pub fn structured(value: &Value) -> Value {
    let text = value.as_str().filter(|text| text.starts_with(['[', '{']));
    text.and_then(|text| formats::deep_json(text).ok()).unwrap_or_else(|| value.clone())
}

impl Attributes {
    pub fn of(span: &Value) -> Self {
        Self(pairs(&span["attributes"]).collect())
    }

    pub fn get(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    /// The first of these that the span has.
    pub fn any(&self, keys: &[&str]) -> &Value {
        keys.iter().find_map(|key| self.0.get(*key)).unwrap_or(&Value::Null)
    }

    pub fn json(&self, key: &str) -> Value {
        structured(self.get(key))
    }

    /// The entries of a list that was flattened to `NAME.0.FIELD`, `NAME.1.FIELD` and so on.
    pub fn list(&self, name: &str) -> Vec<Self> {
        let prefix = format!("{name}.");
        let mut list = BTreeMap::<u64, BTreeMap<_, _>>::new();
        for (key, value) in self.0.range(prefix.clone()..) {
            let Some(rest) = key.strip_prefix(&prefix) else { break };
            if let Some((index, field)) = rest.split_once('.')
                && let Ok(index) = index.parse()
            {
                list.entry(index).or_default().insert(field.to_owned(), value.clone());
            }
        }
        list.into_values().map(Self).collect()
    }
}

/// A tool in any library's shape.
pub fn tool(definition: &Value) -> Value {
    let definition = structured(definition);
    let fields =
        definition.get("function").unwrap_or(&definition).as_object().into_iter().flatten();
    let field = |(name, value): (&String, &Value)| match name.as_str() {
        "type" => None,
        "parameters" | "input_schema" | "inputSchema" => {
            Some(("parameters".to_owned(), structured(value)))
        }
        _ => (!value.is_null()).then(|| (name.clone(), value.clone())),
    };
    json!({"type": "function", "function": fields.filter_map(field).collect::<Value>()})
}

pub fn call(id: &Value, name: &Value, arguments: &Value) -> Value {
    let arguments = if arguments.is_null() { "{}".to_owned() } else { result_text(arguments) };
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

pub fn result(id: &Value, content: &Value) -> Value {
    json!({"role": "tool", "tool_call_id": id, "content": result_text(content)})
}

/// A message, unless it would be empty.
pub fn message(role: &Value, texts: Vec<&Value>, calls: Vec<Value>) -> Option<Value> {
    let texts: Vec<_> = texts.into_iter().filter(|text| !text.is_null()).collect();
    let content = match texts[..] {
        [] if calls.is_empty() => return None,
        [] => Value::Null,
        [only] => only.clone(),
        _ => texts.iter().map(|text| json!({"type": "text", "text": text})).collect(),
    };
    let role = match role.as_str() {
        Some("model" | "ai") => "assistant",
        Some("human") | None => "user",
        Some(role) => role,
    };
    let mut said = json!({"role": role, "content": content});
    if !calls.is_empty() {
        said["tool_calls"] = calls.into();
    }
    Some(said)
}

/// The parts of one type, among a message's.
pub fn parts<'a>(all: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    entries(all).iter().filter(move |part| part["type"] == kind)
}
