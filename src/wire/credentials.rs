//! Credentials in a request's body, such as the token for an MCP server that the provider calls.

use serde_json::Value;

use crate::support::secrets;

/// What was said. A field named `key` or `token` there is someone's data.
const CONVERSATION: [&str; 5] = ["messages", "input", "system", "instructions", "prompt"];
/// These describe values, and hold none.
const SCHEMAS: [&str; 7] = [
    "parameters",
    "input_schema",
    "output_schema",
    "schema",
    "json_schema",
    "guided_json",
    "input_examples",
];
/// Azure's `parameters` here are settings, and no schema.
const AZURE_SOURCES: [&str; 2] = ["data_sources", "dataSources"];

struct FoundCredential {
    pointer: String,
    /// What stands in its place.
    cleaned: Value,
}

/// The body with `[secret]` for each credential, if it has any. Those are hidden from then on, since
/// a reply or an error may repeat them.
pub fn without_credentials(body: &Value) -> Option<Value> {
    let mut search = CredentialSearch::default();
    for (name, value) in body.as_object().into_iter().flatten() {
        if !CONVERSATION.contains(&name.as_str()) {
            search.has_schemas = !AZURE_SOURCES.contains(&name.as_str());
            search.field("", name, value, false);
        }
    }
    // Responses can declare tools in the middle of a conversation.
    search.has_schemas = true;
    for (at, item) in body["input"].as_array().into_iter().flatten().enumerate() {
        if let Some(tools) = item.get("tools") {
            search.field(&format!("/input/{at}"), "tools", tools, false);
        }
    }
    let mut body = (!search.found.is_empty()).then(|| body.clone())?;
    for FoundCredential { pointer, cleaned } in search.found {
        if let Some(place) = body.pointer_mut(&pointer) {
            *place = cleaned;
        }
    }
    Some(body)
}

#[derive(Default)]
struct CredentialSearch {
    found: Vec<FoundCredential>,
    has_schemas: bool,
}

impl CredentialSearch {
    fn field(&mut self, parent: &str, name: &str, value: &Value, is_within_secret: bool) {
        if self.has_schemas && SCHEMAS.contains(&name) || name == "type" {
            return;
        }
        // A server that the provider calls may take its key under any header's name.
        let is_secret = is_within_secret
            || secrets::names_a_credential(name)
            || name.to_lowercase().ends_with("headers");
        let pointer = format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"));
        match value {
            Value::Object(fields) => {
                for (name, inner) in fields {
                    self.field(&pointer, name, inner, is_secret);
                }
            }
            Value::Array(items) => {
                for (at, item) in items.iter().enumerate() {
                    self.field(&pointer, &at.to_string(), item, is_secret);
                }
            }
            Value::String(text) if is_secret && !text.is_empty() => {
                // A header such as `Accept` is not worth blanking wherever its value turns up.
                if secrets::names_a_credential(name)
                    || text.contains(|c: char| c.is_ascii_digit()) && text.len() >= 16
                {
                    secrets::hide_passing(&secrets::in_header(name, text));
                }
                self.found.push(FoundCredential { pointer, cleaned: secrets::MARK.into() });
            }
            Value::String(text)
                if name.ends_with("url") || name.ends_with("endpoint") || name == "api_base" =>
            {
                let keys = secrets::in_address(text);
                if !keys.is_empty() {
                    secrets::hide_passing(&keys);
                    let blank = |address: String, key: &String| address.replace(key, secrets::MARK);
                    let cleaned = keys.iter().fold(text.clone(), blank).into();
                    self.found.push(FoundCredential { pointer, cleaned });
                }
            }
            _ => {}
        }
    }
}
