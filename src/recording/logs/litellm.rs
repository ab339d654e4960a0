//! LiteLLM's standard logging payload, which has the tools and the settings apart from the messages.

use serde_json::{Value, json};

use crate::wire::Protocol;

/// LiteLLM's own, which no provider takes.
const OWN_SETTINGS: [&str; 3] = ["extra_body", "max_retries", "stream_response"];

pub fn request(line: &Value) -> Option<(Protocol, Value)> {
    let line = line.get("standard_logging_object").unwrap_or(line);
    let settings = line["model_parameters"].as_object()?;
    let is_responses = line["call_type"].as_str().is_some_and(|call| call.ends_with("responses"));
    let mut body = json!({"model": line["model"]});
    body[if is_responses { "input" } else { "messages" }] = line["messages"].clone();
    let extra = settings.get("extra_body").and_then(Value::as_object).into_iter().flatten();
    for (name, value) in settings.iter().chain(extra) {
        if !value.is_null() && !OWN_SETTINGS.contains(&name.as_str()) {
            body[name] = value.clone();
        }
    }
    Some((Protocol::of_request(&body)?, body))
}
