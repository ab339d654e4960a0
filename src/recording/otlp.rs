//! A conversation as OTLP JSON, with a GenAI span for each model request.

use serde_json::{Value, json};

use super::spans::{BODY, HEADERS, PROTOCOL};
use super::steps::{RecordedStep, Recording};
use crate::support::fingerprint;
use crate::wire::{HistoryEntry, Protocol, Reply, ToolCall, without_credentials};

/// The JSON text in pieces. Each span repeats the conversation so far, so together they can be
/// hundreds of times its size, and only one is held at a time.
pub fn export(recording: &Recording) -> impl Iterator<Item = String> {
    let resource = json!({"attributes": [attribute("service.name", "skilldeck".into())]});
    let start = format!(
        r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{"scope":{{"name":"skilldeck"}},"spans":["#
    );
    let spans = recording.steps.iter().enumerate().map(|(at, step)| {
        format!("{}{}", if at == 0 { "" } else { "," }, span(step, &recording.id))
    });
    [start].into_iter().chain(spans).chain(["]}]}]}\n".to_owned()])
}

fn attribute(key: &str, value: Value) -> Value {
    let value = match value {
        Value::String(text) => json!({"stringValue": text}),
        Value::Number(number) => json!({"intValue": number.to_string()}),
        structured => json!({"stringValue": structured.to_string()}),
    };
    json!({"key": key, "value": value})
}

fn span(step: &RecordedStep, conversation: &str) -> Value {
    const CLIENT: u8 = 3;
    let (protocol, body) = (step.request.protocol, step.request.body.to_value());
    // An older trace may hold some.
    let body = without_credentials(&body).unwrap_or(body);
    let decoded = protocol.decode(&body);
    let (system, rest) = decoded.entries.split_at(
        decoded.entries.iter().take_while(|entry| matches!(entry, HistoryEntry::System(_))).count(),
    );
    let tools = decoded.tools.iter().map(|declared| {
        let tool = &declared.tool;
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters})
    });
    let mut attributes = vec![
        ("gen_ai.operation.name", "chat".into()),
        (
            "gen_ai.provider.name",
            if protocol == Protocol::Messages { "anthropic" } else { "openai" }.into(),
        ),
        ("gen_ai.request.model", step.request.model.as_str().into()),
        ("gen_ai.conversation.id", conversation.into()),
        (
            "gen_ai.system_instructions",
            system.iter().map(|entry| message(entry)["parts"][0].clone()).collect(),
        ),
        ("gen_ai.input.messages", rest.iter().map(message).collect()),
        ("gen_ai.tool.definitions", tools.collect()),
        (PROTOCOL, protocol.name().into()),
        (BODY, body),
        (HEADERS, json!(step.request.headers)),
    ];
    if let Some(reply) = &step.reply {
        let mut output = message(&HistoryEntry::Assistant(Reply::clone(reply).into()));
        output["finish_reason"] = reply.finish_reason.as_deref().unwrap_or("stop").into();
        attributes.extend([
            ("gen_ai.output.messages", json!([output])),
            ("gen_ai.usage.input_tokens", reply.usage.prompt_tokens.into()),
            ("gen_ai.usage.output_tokens", reply.usage.completion_tokens.into()),
        ]);
    }
    json!({
        "traceId": fingerprint(conversation),
        "spanId": fingerprint(format!("{conversation} {}", step.number))[..16],
        "name": format!("chat {}", step.request.model),
        "kind": CLIENT,
        "startTimeUnixNano": step.started.as_nanosecond().to_string(),
        "endTimeUnixNano": step.ended.as_nanosecond().to_string(),
        "attributes": attributes.into_iter().map(|(key, value)| attribute(key, value)).collect::<Vec<_>>(),
    })
}

fn message(entry: &HistoryEntry) -> Value {
    let text = |text: &str| json!({"type": "text", "content": text});
    let call = |call: &ToolCall| json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments_value()});
    let (role, parts) = match entry {
        HistoryEntry::System(passage) => ("system", vec![text(&passage.text)]),
        HistoryEntry::User(passage) => ("user", vec![text(&passage.text)]),
        HistoryEntry::Assistant(reply) => {
            let said = (!reply.text.is_empty()).then(|| text(&reply.text));
            ("assistant", said.into_iter().chain(reply.calls.iter().map(call)).collect())
        }
        HistoryEntry::Result { id, text, .. } => {
            ("tool", vec![json!({"type": "tool_call_response", "id": id, "response": text})])
        }
    };
    json!({"role": role, "parts": parts})
}
