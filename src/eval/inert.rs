//! Takes out of a request whatever would make its provider act, so that an experiment only gets a reply.

use serde_json::{Map, Value};

use crate::support::text;
use crate::wire::Protocol;

/// The types of tool that the caller runs, by their first words. Any other may be the provider's to
/// run. A tool search stays, since it reads nothing but the request's own list of tools.
const CALLERS_TOOLS: [&str; 10] = [
    "function",
    "custom",
    "namespace",
    "local_shell",
    "apply_patch",
    "computer",
    "bash_",
    "text_editor_",
    "memory_",
    "tool_search",
];

/// Fields that start a provider's own tools, or that add to what it stores.
const ACTING_FIELDS: [&str; 11] = [
    "mcp_servers",
    "container",
    "conversation",
    "background",
    "prompt",
    "web_search_options",
    "search_parameters",
    "enable_search",
    "data_sources",
    "plugins",
    "connectors",
];

/// Returns the name of each thing that it left out.
pub fn make_inert(protocol: Protocol, fields: &mut Map<String, Value>) -> Vec<String> {
    let mut left_out = Vec::new();
    // Responses stores a reply unless it is told not to.
    let continues = ["conversation", "previous_response_id"].iter().any(|key| is_set(fields, key));
    if fields.get("store") == Some(&Value::Bool(true))
        || protocol == Protocol::Responses && continues
    {
        fields.insert("store".into(), false.into());
    }
    for field in ACTING_FIELDS {
        if is_set(fields, field) {
            fields.shift_remove(field);
            left_out.push(format!("`{field}`"));
        }
    }
    let mut tools = Vec::new();
    remove_providers_tools(fields, &mut tools);
    if let Some(Value::Array(items)) = fields.get_mut("input") {
        // One of these may approve a call that the provider is waiting to make.
        items.retain(|item| !item["type"].as_str().is_some_and(|kind| kind.starts_with("mcp_")));
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            remove_providers_tools(item, &mut tools);
        }
    }
    if !tools.is_empty() {
        mend_tool_choice(fields);
    }
    left_out.extend(tools.iter().map(|name| format!("the provider's tool {name}")));
    left_out
}

fn is_set(fields: &Map<String, Value>, key: &str) -> bool {
    fields.get(key).is_some_and(|value| !value.is_null() && value != false)
}

fn is_callers(tool: &Value) -> bool {
    match tool["type"].as_str() {
        None => tool.get("name").or(tool.get("function")).is_some(),
        Some("shell") => tool["environment"].is_null() || tool["environment"]["type"] == "local",
        Some(kind) => CALLERS_TOOLS.iter().any(|start| kind.starts_with(start)),
    }
}

fn remove_providers_tools(holder: &mut Map<String, Value>, removed: &mut Vec<String>) {
    let Some(Value::Array(tools)) = holder.get_mut("tools") else { return };
    for tool in tools.extract_if(.., |tool| !is_callers(tool)) {
        let name = ["name", "server_label", "mcp_server_name", "type"]
            .iter()
            .find_map(|key| tool.get(key));
        removed.push(text::clip(&name.map_or("with no name".into(), text::plain), 60));
    }
    for tool in tools.iter_mut().filter_map(Value::as_object_mut) {
        // These name the provider's code execution, which is gone.
        tool.shift_remove("allowed_callers");
        remove_providers_tools(tool, removed);
    }
}

/// Repairs `tool_choice` and `tools`, because servers refuse an empty list or the choice of a
/// missing tool.
fn mend_tool_choice(fields: &mut Map<String, Value>) {
    let tools = fields.get("tools").and_then(Value::as_array).cloned().unwrap_or_default();
    let choice = fields.get("tool_choice").cloned().unwrap_or_default();
    let is_lost = match choice["type"].as_str() {
        None | Some("auto" | "any" | "none" | "function" | "custom") => false,
        Some("tool") => tools.iter().all(|tool| tool["name"] != choice["name"]),
        Some(kind) => tools.iter().all(|tool| tool["type"] != kind),
    };
    if is_lost || tools.is_empty() {
        fields.shift_remove("tool_choice");
    }
    if tools.is_empty() {
        fields.shift_remove("tools");
    }
}
