//! OTLP JSON with OpenTelemetry's GenAI spans, in and out.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::recorder::{Captured, Recorder};
use super::steps::{Recording, Step};
use super::thread::Belonging;
use crate::support::{fingerprint, formats};
use crate::wire::{Entry, Protocol, Reply, ToolCall, Usage, entries, result_text};

/// The conventions have no room for a request as it was sent, which experiments need.
const BODY: &str = "skilldeck.request.body";
const PROTOCOL: &str = "skilldeck.request.protocol";
const CAVEAT: &str =
    "These requests are rebuilt from the spans' messages and tools, as chat completions.";

pub fn is_export(documents: &[Value]) -> bool {
    documents.iter().any(|document| document["resourceSpans"].is_array())
}

/// Returns how many spans were of no use.
pub fn read(documents: &[Value], recorder: &mut Recorder) -> usize {
    let resources =
        documents.iter().flat_map(|document| entries(&document["resourceSpans"]).iter());
    let scopes = resources.flat_map(|resource| entries(&resource["scopeSpans"]).iter());
    let mut spans: Vec<_> = scopes.flat_map(|scope| entries(&scope["spans"]).iter()).collect();
    spans.sort_by_key(|span| started(span));
    let mut unused = spans.len();
    for request in spans.into_iter().filter_map(captured) {
        recorder.caveat =
            recorder.caveat.or((request.belonging == Belonging::Unknown).then_some(CAVEAT));
        recorder.record(request);
        unused -= 1;
    }
    unused
}

fn started(span: &Value) -> Option<Timestamp> {
    let nanoseconds = crate::support::text::plain(&span["startTimeUnixNano"]).parse().ok()?;
    Timestamp::from_nanosecond(nanoseconds).ok()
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

fn pairs(attributes: &Value) -> impl Iterator<Item = (&str, Value)> {
    entries(attributes)
        .iter()
        .filter_map(|pair| Some((pair["key"].as_str()?, plain(&pair["value"]))))
}

fn captured(span: &Value) -> Option<Captured> {
    let attributes: HashMap<_, _> = pairs(&span["attributes"]).collect();
    // Structured values often come as JSON text.
    let get = |key: &str| match attributes.get(key) {
        Some(Value::String(text)) if text.starts_with(['[', '{']) => {
            formats::deep_json(text).unwrap_or_default()
        }
        other => other.cloned().unwrap_or_default(),
    };
    let input = get("gen_ai.input.messages");
    // An agent's span repeats the messages of the model calls inside it.
    if !input.is_array() || get("gen_ai.operation.name") == "invoke_agent" {
        return None;
    }
    let count = |key| get(key).as_u64().unwrap_or_default();
    let reply = get("gen_ai.output.messages").get(0).map(|message| Reply {
        finish_reason: message["finish_reason"].as_str().map(str::to_owned),
        usage: Usage {
            prompt_tokens: count("gen_ai.usage.input_tokens"),
            completion_tokens: count("gen_ai.usage.output_tokens"),
            ..Usage::default()
        },
        ..Protocol::Chat.read_reply(json!({"choices": [{"message": chat_messages(message).pop()}]}))
    });
    let exact =
        serde_json::from_value(get(PROTOCOL)).ok().zip(Some(get(BODY)).filter(Value::is_object));
    // Other libraries give a sub-agent its parent's id.
    let belonging = match exact {
        Some(_) => Belonging::Conversation(get("gen_ai.conversation.id").to_string()),
        None => Belonging::Unknown,
    };
    let (protocol, body) = exact.unwrap_or_else(|| {
        let system = json!({"role": "system", "parts": get("gen_ai.system_instructions")});
        let messages: Vec<_> =
            [&system].into_iter().chain(entries(&input).iter()).flat_map(chat_messages).collect();
        let mut body = json!({"model": get("gen_ai.request.model"), "messages": messages});
        let tools: Vec<_> =
            entries(&get("gen_ai.tool.definitions")).iter().map(chat_tool).collect();
        if !tools.is_empty() {
            body["tools"] = tools.into();
        }
        (Protocol::Chat, body)
    });
    Some(Captured { protocol, body, reply, time: started(span), belonging })
}

fn chat_tool(definition: &Value) -> Value {
    let fields = definition.get("function").unwrap_or(definition).as_object().into_iter().flatten();
    let function: Value = fields
        .filter(|(name, _)| *name != "type")
        .map(|(name, value)| {
            (if name == "input_schema" { "parameters" } else { name }, value.clone())
        })
        .collect();
    json!({"type": "function", "function": function})
}

fn chat_messages(message: &Value) -> Vec<Value> {
    let of_type = |kind: &'static str| {
        entries(&message["parts"]).iter().filter(move |part| part["type"] == kind)
    };
    let result = |part: &Value| {
        let content = result_text(part.get("response").unwrap_or(&part["result"]));
        json!({"role": "tool", "tool_call_id": part["id"], "content": content})
    };
    let call = |part: &Value| {
        let arguments = part.get("arguments").map_or("{}".into(), result_text);
        json!({"id": part["id"], "type": "function", "function": {"name": part["name"], "arguments": arguments}})
    };
    let mut messages: Vec<_> = of_type("tool_call_response").map(result).collect();
    let texts: Vec<_> =
        of_type("text").map(|part| json!({"type": "text", "text": part["content"]})).collect();
    let calls: Vec<_> = of_type("tool_call").map(call).collect();
    let content = match &texts[..] {
        [] if calls.is_empty() => return messages,
        [] => Value::Null,
        [only] => only["text"].clone(),
        _ => texts.into(),
    };
    let mut said = json!({"role": message["role"], "content": content});
    if !calls.is_empty() {
        said["tool_calls"] = calls.into();
    }
    messages.push(said);
    messages
}

/// A span for each model request.
pub fn export(recording: &Recording) -> Value {
    let spans: Vec<_> = recording.steps.iter().map(|step| span(step, &recording.id)).collect();
    let resource = json!({"attributes": [attribute("service.name", "skilldeck".into())]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "skilldeck"}, "spans": spans}]}]})
}

fn attribute(key: &str, value: Value) -> Value {
    let value = match value {
        Value::String(text) => json!({"stringValue": text}),
        Value::Number(number) => json!({"intValue": number.to_string()}),
        structured => json!({"stringValue": structured.to_string()}),
    };
    json!({"key": key, "value": value})
}

fn span(step: &Step, conversation: &str) -> Value {
    const CLIENT: u8 = 3;
    let (protocol, body) = (step.request.protocol, step.request.body.to_value());
    let decoded = protocol.decode(&body);
    let (system, rest) = decoded.entries.split_at(
        decoded.entries.iter().take_while(|entry| matches!(entry, Entry::System(_))).count(),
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
    ];
    if let Some(reply) = &step.reply {
        let mut output = message(&Entry::Assistant(Reply::clone(reply).into()));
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

fn message(entry: &Entry) -> Value {
    let text = |text: &str| json!({"type": "text", "content": text});
    let call = |call: &ToolCall| json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments_value()});
    let (role, parts) = match entry {
        Entry::System(passage) => ("system", vec![text(&passage.text)]),
        Entry::User(passage) => ("user", vec![text(&passage.text)]),
        Entry::Assistant(reply) => {
            let said = (!reply.text.is_empty()).then(|| text(&reply.text));
            ("assistant", said.into_iter().chain(reply.calls.iter().map(call)).collect())
        }
        Entry::Result { id, text, .. } => {
            ("tool", vec![json!({"type": "tool_call_response", "id": id, "response": text})])
        }
    };
    json!({"role": role, "parts": parts})
}
