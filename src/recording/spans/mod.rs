//! Model calls in OTLP JSON. Each library that writes them has attributes of its own.

mod attributes;
mod gen_ai;
mod open_inference;
mod open_llmetry;
mod vercel;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use self::attributes::{Attributes, SpanCall};
use super::recorder::Captured;
use super::thread::Belonging;
use crate::support::text;
use crate::wire::{Protocol, Reply, Usage, entries};

/// The conventions have no room for a request as it was sent, so our own spans add these.
pub const BODY: &str = "skilldeck.request.body";
pub const HEADERS: &str = "skilldeck.request.headers";
pub const PROTOCOL: &str = "skilldeck.request.protocol";
const CAVEAT: &str =
    "These requests are rebuilt from the spans' messages and tools, as chat completions.";

const CONVENTIONS: [fn(&Attributes) -> Option<SpanCall>; 4] =
    [gen_ai::chat, open_inference::chat, vercel::chat, open_llmetry::chat];

/// Tempo calls the resources `batches`.
fn resources(document: &Value) -> &Value {
    document.get("resourceSpans").unwrap_or(&document["batches"])
}

pub fn is_export(document: &Value) -> bool {
    resources(document).is_array()
}

pub fn spans_in(document: &Value) -> impl Iterator<Item = &Value> {
    let scopes = entries(resources(document)).iter().flat_map(|resource| {
        entries(resource.get("scopeSpans").unwrap_or(&resource["instrumentationLibrarySpans"]))
    });
    scopes.flat_map(|scope| entries(&scope["spans"]))
}

pub fn captured(span: &Value) -> Option<Captured> {
    let attributes = Attributes::of(span);
    let mut found = CONVENTIONS.iter().filter_map(|chat| chat(&attributes));
    let mut chat = found.next()?;
    // A library on its way to the standard may write the tools only in its old way.
    if chat.tools.is_empty() {
        chat.tools = found.flat_map(|other| other.tools).collect();
    }
    name_calls(&mut chat);
    let count = |keys: [&str; 4]| attributes.any(&keys).as_u64().unwrap_or_default();
    let usage = Usage {
        prompt_tokens: count([
            "gen_ai.usage.input_tokens",
            "gen_ai.usage.prompt_tokens",
            "llm.token_count.prompt",
            "ai.usage.promptTokens",
        ]),
        completion_tokens: count([
            "gen_ai.usage.output_tokens",
            "gen_ai.usage.completion_tokens",
            "llm.token_count.completion",
            "ai.usage.completionTokens",
        ]),
        ..Usage::default()
    };
    let reply = chat.answer.map(|message| Reply {
        finish_reason: chat.finish_reason.as_str().map(str::to_owned),
        usage,
        ..Protocol::Chat.read_reply(json!({"choices": [{"message": message}]}))
    });
    let started = text::plain(&span["startTimeUnixNano"]).parse().ok();
    let time = started.and_then(|nanoseconds| Timestamp::from_nanosecond(nanoseconds).ok());
    if let Ok(protocol) = Protocol::deserialize(attributes.get(PROTOCOL))
        && let body @ Value::Object(_) = attributes.json(BODY)
    {
        // Only here does the id name one conversation. Other libraries give a sub-agent its parent's.
        let id = attributes.get("gen_ai.conversation.id").to_string();
        let captured = Captured::new(protocol, body, reply, time, Belonging::Conversation(id));
        let headers = serde_json::from_value(attributes.json(HEADERS)).unwrap_or_default();
        return Some(Captured { headers, ..captured });
    }
    let mut body = json!({"model": chat.model});
    body["messages"] = chat.messages.into();
    if !chat.tools.is_empty() {
        body["tools"] = chat.tools.into();
    }
    Some(Captured::new(Protocol::Chat, body, reply, time, Belonging::Unknown))
}

/// What to say of a request that is not exactly as it was sent.
pub fn caveat(request: &Captured) -> Option<&'static str> {
    (request.belonging == Belonging::Unknown).then_some(CAVEAT)
}

/// Some libraries leave the calls' ids out, without which no server takes the history.
fn name_calls(chat: &mut SpanCall) {
    let (mut count, mut unanswered) = (0, Vec::new());
    for message in chat.messages.iter_mut().chain(&mut chat.answer) {
        if let Some(Value::Array(calls)) = message.get_mut("tool_calls") {
            unanswered.clear();
            for call in calls {
                count += 1;
                if !call["id"].is_string() {
                    call["id"] = format!("call_{count}").into();
                }
                unanswered.insert(0, call["id"].clone());
            }
        } else if message["role"] == "tool" {
            let next = unanswered.pop();
            if !message["tool_call_id"].is_string() {
                message["tool_call_id"] = next.unwrap_or_default();
            }
        }
    }
}
