//! OpenInference, which Phoenix reads.

use serde_json::Value;

use super::attributes::{Attributes, SpanCall, call, message, result, tool};
use crate::wire::entries;

pub fn chat(span: &Attributes) -> Option<SpanCall> {
    let input = span.list("llm.input_messages");
    if input.is_empty()
        || span.get("openinference.span.kind").as_str().is_some_and(|kind| kind != "LLM")
    {
        return None;
    }
    let settings = span.json("llm.invocation_parameters");
    let mut tools: Vec<_> =
        span.list("llm.tools").iter().map(|it| tool(it.get("tool.json_schema"))).collect();
    if tools.is_empty() {
        tools.extend(entries(&settings["tools"]).iter().map(tool));
    }
    let output = span.list("llm.output_messages");
    Some(SpanCall {
        model: settings.get("model").unwrap_or(span.get("llm.model_name")).clone(),
        messages: input.iter().filter_map(|said| one_message(&[said])).collect(),
        tools,
        answer: one_message(&Vec::from_iter(&output)),
        finish_reason: span.get("llm.finish_reason").clone(),
    })
}

/// A reply of the Responses protocol is written as a message for each of its items.
fn one_message(pieces: &[&Attributes]) -> Option<Value> {
    let first = pieces.first()?;
    let contents: Vec<_> = pieces.iter().flat_map(|piece| piece.list("message.contents")).collect();
    let plain = pieces.iter().map(|piece| piece.get("message.content"));
    let texts: Vec<_> =
        plain.chain(contents.iter().map(|part| part.get("message_content.text"))).collect();
    let answered = first.get("message.tool_call_id");
    if !answered.is_null() {
        return Some(result(
            answered,
            texts.into_iter().find(|text| !text.is_null()).unwrap_or(&"".into()),
        ));
    }
    let calls = pieces.iter().flat_map(|piece| piece.list("message.tool_calls")).map(|made| {
        let function = |field| made.get(&format!("tool_call.function.{field}"));
        call(made.get("tool_call.id"), function("name"), function("arguments"))
    });
    message(first.get("message.role"), texts, calls.collect())
}
