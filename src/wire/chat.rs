//! Chat completions, as the strictest servers take them and the loosest send them.

use std::collections::HashMap;

use async_openai::types::chat::{ChatCompletionTool, ChatCompletionTools, FunctionObject};
use serde_json::{Value, json};

use super::assembly::{Assembler, Partial};
use super::decoded::{Decoded, HistoryEntry};
use super::error::ModelError;
use super::prompt::{
    Encoded, Message, Prompt, SampledToken, Tool, entries, joined_text, neutral_id, result_text,
    string,
};
use super::reply::{Reply, ToolCall, Usage};
use crate::support::foreign;

const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

/// Unset fields are left out, since null has been refused.
pub fn encode(model: &str, reader: &str, prompt: &Prompt) -> Encoded {
    let mut body = json!({"model": model, "messages": history(prompt, Some(reader))});
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    body["stream"] = true.into();
    Encoded { body, ..Encoded::default() }
}

pub fn tool(tool: &Tool) -> Value {
    let function = FunctionObject {
        name: tool.name.clone(),
        description: Some(tool.description.clone()).filter(|text| !text.is_empty()),
        parameters: Some(tool.parameters.clone()),
        strict: None,
    };
    json!(ChatCompletionTools::Function(ChatCompletionTool { function }))
}

/// With no `reader`, ids stay as they were and nothing private to a provider is included.
pub fn history(Prompt { system, messages, .. }: &Prompt, reader: Option<&str>) -> Vec<Value> {
    let mut sent =
        Vec::from_iter((!system.is_empty()).then(|| json!({"role": "system", "content": system})));
    let is_own = |reply: &Reply| Some(reply.provider.as_str()) == reader;
    let reasons = messages.iter().any(|message| {
        matches!(message, Message::Assistant(reply) if is_own(reply) && reply.echo.contains_key("reasoning_content"))
    });
    let id_of = |id: &str, keep: bool| if keep { id.to_owned() } else { neutral_id(id) };
    let mut keep_ids = true;
    for message in messages {
        match message {
            Message::System(text) => sent.push(json!({"role": "system", "content": text})),
            Message::User(text) => push_user(&mut sent, text),
            Message::Assistant(reply) => {
                keep_ids = is_own(reply) || reader.is_none();
                let content = (!reply.text.is_empty()).then_some(&reply.text);
                let mut wire = json!({"role": "assistant", "content": content});
                if !reply.calls.is_empty() {
                    let call = |call: &ToolCall| {
                        wire_call(call, id_of(&call.id, keep_ids), is_own(reply))
                    };
                    wire["tool_calls"] = reply.calls.iter().map(call).collect();
                }
                // Once DeepSeek thinks, it wants the field on every message of its own role.
                if reasons {
                    wire["reasoning_content"] = "".into();
                }
                for (field, value) in reply.echo.iter().filter(|_| is_own(reply)) {
                    wire[field] = value.clone();
                }
                sent.push(wire);
            }
            Message::Tool { id, result, .. } => sent.push(
                json!({"role": "tool", "tool_call_id": id_of(id, keep_ids), "content": result_text(result)}),
            ),
        }
    }
    sent
}

fn push_user(sent: &mut Vec<Value>, text: &str) {
    match sent.last_mut() {
        // Some chat templates insist that the roles alternate.
        Some(last) if last["role"] == "user" => {
            last["content"] = format!("{}\n\n{text}", string(&last["content"])).into()
        }
        last => {
            // Mistral refuses a user message straight after a result.
            if last.is_some_and(|last| last["role"] == "tool") {
                sent.push(json!({"role": "assistant", "content": "(No answer was given.)"}));
            }
            sent.push(json!({"role": "user", "content": text}));
        }
    }
}

pub fn wire_call(call: &ToolCall, id: String, is_own: bool) -> Value {
    let (name, arguments) = call.sendable();
    let mut wire =
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
    if let Some(extra) = call.extra_content.as_ref().filter(|_| is_own) {
        wire["extra_content"] = extra.clone();
    }
    wire
}

pub fn decode(body: &Value) -> Decoded {
    let mut decoded = Decoded::default();
    for (index, tool) in entries(&body["tools"]).iter().enumerate() {
        decoded.push_tool(tool, format!("/tools/{index}"));
    }
    for (index, message) in entries(&body["messages"]).iter().enumerate() {
        let (role, content) = (&message["role"], &message["content"]);
        match role.as_str() {
            Some("assistant") => {
                let reply = Chunks::default().read(json!({"choices": [{"message": message}]}));
                decoded.entries.push(HistoryEntry::Assistant(reply.into()));
            }
            Some("tool") => {
                let (id, text) = (string(&message["tool_call_id"]), joined_text(content));
                decoded.entries.push(HistoryEntry::Result { id, text, failed: false });
            }
            _ => decoded.push_texts(role, content, &format!("/messages/{index}/content")),
        }
    }
    decoded
}

/// Groq streams a field that it then refuses.
pub fn leave_out_reasoning(body: &mut Value) {
    let messages = body.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
    for message in messages.filter_map(Value::as_object_mut) {
        message.shift_remove("reasoning");
    }
}

/// Gemini 3 wants its signature on each reply's first call, and takes this word for one that it
/// did not make.
pub fn excuse_unsigned_calls(body: &mut Value) {
    let messages = body.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
    for call in messages.filter_map(|message| message.pointer_mut("/tool_calls/0")?.as_object_mut())
    {
        let excuse = json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
        call.entry("extra_content").or_insert(excuse);
    }
}

pub fn ask_for_logprobs(body: &mut Value) {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|field, _| field != "stream" && field != "stream_options");
        fields.entry("logprobs").or_insert(true.into());
        fields.entry("top_logprobs").or_insert(10.into());
    }
}

pub fn logprobs(response: &str) -> Vec<SampledToken> {
    let response: Value = foreign::json(response).unwrap_or_default();
    let read =
        |token: &Value| (string(&token["token"]), token["logprob"].as_f64().map_or(0.0, f64::exp));
    let sampled = |token: &Value| {
        let (text, chance) = read(token);
        let rivals = entries(&token["top_logprobs"]).iter().map(read).collect();
        SampledToken { text, chance, rivals }
    };
    entries(&response["choices"][0]["logprobs"]["content"]).iter().map(sampled).collect()
}

#[derive(Default)]
pub struct Chunks {
    /// The open call for each index, and for "no index".
    open_calls: HashMap<Option<u64>, usize>,
}

impl Assembler for Chunks {
    fn take_event(&mut self, chunk: &Value, partial: &mut Partial) -> Result<(), ModelError> {
        let (reply, usage) = (&mut partial.reply, &chunk["usage"]);
        if let Some(prompt_tokens) = usage["prompt_tokens"].as_u64() {
            let cached = usage["prompt_tokens_details"]["cached_tokens"].as_u64();
            reply.usage = Usage {
                prompt_tokens,
                completion_tokens: usage["completion_tokens"].as_u64().unwrap_or_default(),
                cached_tokens: cached.or(usage["prompt_cache_hit_tokens"].as_u64()).unwrap_or(0),
                estimated: false,
            };
        }
        let choice = &chunk["choices"][0];
        let delta =
            choice.get("delta").filter(|delta| !delta.is_null()).unwrap_or(&choice["message"]);
        take_reasoning(delta, reply);
        let content = &delta["content"];
        for part in content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice) {
            match part.get("thinking") {
                Some(thinking) => reply.reasoning.push_str(&joined_text(thinking)),
                None => reply.text.push_str(&joined_text(part)),
            }
        }
        reply.text.push_str(&string(&delta["refusal"]));
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            reply.finish_reason = Some(reason.to_owned());
        }
        for call in entries(&delta["tool_calls"]) {
            self.take_call(call, &mut partial.reply.calls);
        }
        Ok(())
    }

    fn take_whole(&mut self, mut body: Value, partial: &mut Partial) -> Result<bool, ModelError> {
        // Complete calls need no index, and may share or lack ids.
        let calls = body.pointer_mut("/choices/0/message/tool_calls").and_then(Value::as_array_mut);
        for (index, call) in
            calls.into_iter().flatten().filter_map(Value::as_object_mut).enumerate()
        {
            call.insert("index".into(), index.into());
        }
        self.take_event(&body, partial).map(|()| body.get("choices").is_some())
    }

    fn close(&mut self, partial: &mut Partial) {
        // OpenRouter sends the same thought in both, and wants only the details back.
        if partial.reply.echo.contains_key("reasoning_details") {
            partial.reply.echo.shift_remove("reasoning");
        }
    }
}

impl Chunks {
    fn take_call(&mut self, delta: &Value, calls: &mut Vec<ToolCall>) {
        let (id, name) = (string(&delta["id"]), string(&delta["function"]["name"]));
        let open = self.open_calls.entry(delta["index"].as_u64()).or_insert(calls.len());
        if calls.get(*open).is_none_or(|call| {
            !name.is_empty() && !id.is_empty() && !call.id.is_empty() && call.id != id
        }) {
            *open = calls.len();
            calls.push(ToolCall::default());
        }
        let call = &mut calls[*open];
        for (kept, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if kept.is_empty() {
                *kept = given;
            }
        }
        let fragment = match &delta["function"]["arguments"] {
            Value::Null => String::new(),
            given => result_text(given),
        };
        // Bedrock may send `{}` and then the real arguments.
        if call.arguments == "{}" && !fragment.trim().is_empty() {
            call.arguments.clear();
        }
        call.arguments.push_str(&fragment);
        if let Some(extra) = delta.get("extra_content").filter(|extra| !extra.is_null()) {
            call.extra_content = Some(extra.clone());
        }
    }
}

fn take_reasoning(delta: &Value, reply: &mut Reply) {
    let append = |whole: &mut Value, more: &str| match whole {
        Value::String(text) => text.push_str(more),
        _ => *whole = more.into(),
    };
    // One delta can have the same thought under both names.
    let named =
        |field: &'static str| Some((field, delta[field].as_str().filter(|text| !text.is_empty())?));
    if let Some((field, thought)) = REASONING_FIELDS.into_iter().find_map(named) {
        append(reply.echo.entry(field).or_insert(Value::Null), thought);
        reply.reasoning.push_str(thought);
    }
    for detail in entries(&delta["reasoning_details"]) {
        let Value::Array(details) = reply.echo.entry("reasoning_details").or_insert(json!([]))
        else {
            continue;
        };
        match details.last_mut().filter(|last| {
            last["type"] == "reasoning.text"
                && last["type"] == detail["type"]
                && last["index"] == detail["index"]
        }) {
            // Text comes in fragments, and its signature last.
            Some(last) => {
                append(&mut last["text"], &string(&detail["text"]));
                if !string(&detail["signature"]).is_empty() {
                    last["signature"] = detail["signature"].clone();
                }
            }
            None => details.push(detail.clone()),
        }
    }
}
