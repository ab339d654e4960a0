//! The Vercel AI SDK. Its fifth version renamed `args` to `input`, and `result` to `output`.

use serde_json::Value;

use super::attributes::{Attributes, SpanCall, call, message, parts, result, tool};
use crate::wire::entries;

pub fn chat(span: &Attributes) -> Option<SpanCall> {
    let prompt = span.json("ai.prompt.messages");
    let text =
        Some(span.any(&["ai.response.text", "ai.response.object"])).filter(|text| *text != "");
    let calls = entries(&span.json("ai.response.toolCalls")).iter().map(made).collect();
    Some(SpanCall {
        model: span.any(&["ai.model.id", "gen_ai.request.model"]).clone(),
        messages: prompt.as_array()?.iter().flat_map(messages).collect(),
        tools: entries(&span.json("ai.prompt.tools")).iter().map(tool).collect(),
        answer: message(&"assistant".into(), Vec::from_iter(text), calls),
        finish_reason: span.get("ai.response.finishReason").clone(),
    })
}

fn made(part: &Value) -> Value {
    call(&part["toolCallId"], &part["toolName"], part.get("input").unwrap_or(&part["args"]))
}

fn messages(said: &Value) -> Vec<Value> {
    let content = &said["content"];
    let results = parts(content, "tool-result").map(|part| {
        let output = part.get("output").map(|output| output.get("value").unwrap_or(output));
        result(&part["toolCallId"], output.unwrap_or(&part["result"]))
    });
    let texts = parts(content, "text")
        .map(|part| &part["text"])
        .chain(Some(content).filter(|it| it.is_string()));
    let calls = parts(content, "tool-call").map(made).collect();
    results.chain(message(&said["role"], texts.collect(), calls)).collect()
}
