//! OpenLLMetry, from Traceloop.

use serde_json::{Value, json};

use super::attributes::{Attributes, SpanCall, call, message, parts, result, structured, tool};

pub fn chat(span: &Attributes) -> Option<SpanCall> {
    let prompt = span.list("gen_ai.prompt");
    if prompt.is_empty() {
        return None;
    }
    let function = |it: &Attributes| {
        let parameters = it.any(&["parameters", "input_schema", "arguments"]);
        tool(
            &json!({"name": it.get("name"), "description": it.get("description"), "parameters": parameters}),
        )
    };
    let completion = span.list("gen_ai.completion");
    // Thinking comes as a completion of its own, before the answer.
    let answer = completion.iter().find(|it| it.get("role") != "thinking");
    Some(SpanCall {
        model: span.any(&["gen_ai.request.model", "gen_ai.response.model"]).clone(),
        messages: prompt.iter().flat_map(messages).collect(),
        tools: span.list("llm.request.functions").iter().map(function).collect(),
        answer: answer.and_then(|answer| messages(answer).pop()),
        finish_reason: answer.map(|answer| answer.get("finish_reason").clone()).unwrap_or_default(),
    })
}

fn messages(said: &Attributes) -> Vec<Value> {
    let content = said.get("content");
    if !said.get("tool_call_id").is_null() {
        return vec![result(said.get("tool_call_id"), content)];
    }
    // A list of blocks is written as its JSON, and no content as "null".
    let blocks = structured(content);
    let texts = match blocks[0]["type"].is_string() {
        true => parts(&blocks, "text").map(|block| &block["text"]).collect(),
        false => Vec::from_iter(Some(content).filter(|text| *text != "null" && *text != "")),
    };
    let listed = said.list("tool_calls");
    let mut calls: Vec<_> =
        listed.iter().map(|it| call(it.get("id"), it.get("name"), it.get("arguments"))).collect();
    if calls.is_empty() {
        calls.extend(
            parts(&blocks, "tool_use").map(|it| call(&it["id"], &it["name"], &it["input"])),
        );
    }
    let results =
        parts(&blocks, "tool_result").map(|it| result(&it["tool_use_id"], &it["content"]));
    results.chain(message(said.get("role"), texts, calls)).collect()
}
