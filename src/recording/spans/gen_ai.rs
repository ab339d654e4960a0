//! OpenTelemetry's own GenAI conventions.

use serde_json::{Value, json};

use super::attributes::{Attributes, SpanCall, call, message, parts, result, tool};
use crate::wire::entries;

pub fn chat(span: &Attributes) -> Option<SpanCall> {
    let input = span.json("gen_ai.input.messages");
    // An agent's span repeats the messages of the model calls inside it.
    if !input.is_array() || span.get("gen_ai.operation.name") == "invoke_agent" {
        return None;
    }
    let system = json!({"role": "system", "parts": span.json("gen_ai.system_instructions")});
    let output = &span.json("gen_ai.output.messages")[0];
    Some(SpanCall {
        model: span.get("gen_ai.request.model").clone(),
        messages: [&system].into_iter().chain(entries(&input)).flat_map(messages).collect(),
        tools: entries(&span.json("gen_ai.tool.definitions")).iter().map(tool).collect(),
        answer: output.is_object().then(|| messages(output).pop().unwrap_or_default()),
        finish_reason: output["finish_reason"].clone(),
    })
}

fn messages(said: &Value) -> Vec<Value> {
    let all = &said["parts"];
    let results = parts(all, "tool_call_response")
        .map(|part| result(&part["id"], part.get("response").unwrap_or(&part["result"])));
    let texts = parts(all, "text").map(|part| &part["content"]).collect();
    let calls =
        parts(all, "tool_call").map(|part| call(&part["id"], &part["name"], &part["arguments"]));
    results.chain(message(&said["role"], texts, calls.collect())).collect()
}
