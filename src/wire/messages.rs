//! Anthropic's Messages.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::assembly::{Assembler, Partial};
use super::decoded::{Decoded, HistoryEntry};
use super::error::ModelError;
use super::prompt::{
    Encoded, Message, Prompt, Signatures, Tool, entries, joined_text, neutral_id, result_text,
    string,
};
use super::reply::{Block, Reply, ToolCall, Usage};
use crate::support::{fingerprint, foreign};

const VERSION: &str = "2023-06-01";
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
/// The protocol demands a limit. Every current Claude model allows this one.
const MAX_TOKENS: u32 = 8192;

pub fn headers(body: &Value) -> Vec<(&'static str, &'static str)> {
    let beta = body["thinking"].get("block_binding").map(|_| ("anthropic-beta", BINDING_BETA));
    [("anthropic-version", VERSION)].into_iter().chain(beta).collect()
}

fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

pub fn encode(model: &str, reader: &str, prompt: &Prompt) -> Encoded {
    let mut body = json!({"model": model, "max_tokens": MAX_TOKENS});
    if !prompt.system.trim().is_empty() {
        body["system"] = prompt.system.as_str().into();
    }
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    let mut history = EncodedHistory {
        digest: fingerprint(json!([body["system"], body["tools"]]).to_string()),
        ..EncodedHistory::default()
    };
    prompt.messages.iter().for_each(|message| history.push(message, reader));
    body["messages"] = history.messages.into();
    body["stream"] = true.into();
    Encoded { body, binding: Some(history.digest), signatures: history.signatures }
}

fn tool(tool: &Tool) -> Value {
    let mut wire = json!({"name": tool.name});
    if !tool.description.is_empty() {
        wire["description"] = tool.description.as_str().into();
    }
    wire["input_schema"] = tool.parameters.clone();
    wire
}

#[derive(Default)]
struct EncodedHistory {
    messages: Vec<Value>,
    /// Of the system prompt, the tools and all the blocks so far, which is what a signature binds.
    digest: String,
    signatures: Signatures,
}

impl EncodedHistory {
    fn push(&mut self, message: &Message, reader: &str) {
        match message {
            Message::System(text) => {
                self.push_block("system", json!({"type": "text", "text": text}))
            }
            Message::User(text) => self.push_block("user", json!({"type": "text", "text": text})),
            Message::Tool { id, result, failed } => {
                let mut block = json!({"type": "tool_result", "tool_use_id": sendable_id(id), "content": result_text(result)});
                if *failed {
                    block["is_error"] = true.into();
                }
                self.push_block("user", block);
            }
            Message::Assistant(reply) => {
                if reply.provider == reader {
                    self.check_binding(reply);
                }
                for block in reply.blocks_for(reader) {
                    let wire = match block {
                        Block::Text { text } => Some(json!({"type": "text", "text": text})),
                        Block::Call { index } => reply.calls.get(index).map(tool_use),
                        Block::Thinking { item } | Block::Native { item } => Some(item),
                    };
                    wire.into_iter().for_each(|wire| self.push_block("assistant", wire));
                }
            }
        }
    }

    fn check_binding(&mut self, reply: &Reply) {
        let is_signed = |block: &Block| match block {
            Block::Thinking { item } => item["signature"] != "",
            _ => false,
        };
        let is_stale = reply.binding.as_ref() != Some(&self.digest);
        self.signatures = match self.signatures {
            Signatures::Intact if !is_stale || !reply.blocks.iter().any(is_signed) => return,
            _ if is_stale => Signatures::JustBroken,
            _ => Signatures::BrokenEarlier,
        };
    }

    /// Roles must alternate, and a blank text is refused.
    fn push_block(&mut self, role: &str, block: Value) {
        if block["type"] == "text" && string(&block["text"]).trim().is_empty() {
            return;
        }
        self.digest = fingerprint(format!("{}{role}{block}", self.digest));
        let last = self.messages.last_mut().filter(|last| last["role"] == role);
        match last.and_then(|last| last["content"].as_array_mut()) {
            Some(content) => content.push(block),
            None => self.messages.push(json!({"role": role, "content": [block]})),
        }
    }
}

fn sendable_id(id: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if !id.is_empty() && id.chars().all(is_allowed) { id.to_owned() } else { neutral_id(id) }
}

fn tool_use(call: &ToolCall) -> Value {
    let (name, arguments) = call.sendable();
    let input: Value = foreign::json(arguments).unwrap_or_default();
    json!({"type": "tool_use", "id": sendable_id(&call.id), "name": name, "input": input})
}

/// Whether a body with `messages` has anything that chat completions would not.
pub fn is_own(body: &Value) -> bool {
    let is_own_block = |block: &Value| {
        is_thinking(block) || block["type"] == "tool_use" || block["type"] == "tool_result"
    };
    let (tools, messages) = (entries(&body["tools"]), entries(&body["messages"]));
    let is_plain_claude = string(&body["model"]).starts_with("claude")
        && body.get("max_tokens").is_some()
        && tools.is_empty()
        && body["messages"][0]["role"] == "user";
    is_plain_claude
        || body.get("system").is_some()
        || tools.iter().any(|tool| tool.get("input_schema").is_some())
        || messages.iter().flat_map(|message| entries(&message["content"])).any(is_own_block)
}

pub fn decode(body: &Value) -> Decoded {
    let mut decoded = Decoded::default();
    let messages = entries(&body["messages"]);
    for (index, tool) in entries(&body["tools"]).iter().enumerate() {
        if tool["defer_loading"] != true || refers_to(&body["messages"], &tool["name"]) {
            decoded.push_tool(tool, format!("/tools/{index}"));
        }
    }
    decoded.push_texts(&"system".into(), &body["system"], "/system");
    for (index, message) in messages.iter().enumerate() {
        let (role, content) = (&message["role"], &message["content"]);
        if role == "assistant" {
            let blocks = content.as_str().map(|text| json!([{"type": "text", "text": text}]));
            let reply = MessagesAssembler::default()
                .read(json!({"content": blocks.as_ref().unwrap_or(content)}));
            decoded.entries.push(HistoryEntry::Assistant(reply.into()));
            continue;
        }
        for block in entries(content).iter().filter(|block| block["type"] == "tool_result") {
            let (id, text) = (string(&block["tool_use_id"]), joined_text(&block["content"]));
            decoded.entries.push(HistoryEntry::Result {
                id,
                text,
                failed: block["is_error"] == true,
            });
        }
        decoded.push_texts(role, content, &format!("/messages/{index}/content"));
    }
    decoded
}

/// A deferred tool stays hidden from the model until a search has named it.
fn refers_to(within: &Value, name: &Value) -> bool {
    match within {
        Value::Array(items) => items.iter().any(|item| refers_to(item, name)),
        Value::Object(_) if within["type"] == "tool_reference" => within["tool_name"] == *name,
        Value::Object(fields) => fields.values().any(|field| refers_to(field, name)),
        _ => false,
    }
}

/// The server then drops each block whose signature no longer holds, and keeps the others.
pub fn let_server_drop_thinking(body: &mut Value) {
    let mut blocks = entries(&body["messages"]).iter().flat_map(|entry| entries(&entry["content"]));
    if !blocks.any(is_thinking) {
        return;
    }
    if body["thinking"]["type"] == "disabled" {
        return leave_out_thinking(body);
    }
    // The models that bind their thinking are adaptive by default, so saying so changes nothing.
    if !body["thinking"].is_object() {
        body["thinking"] = json!({"type": "adaptive"});
    }
    body["thinking"]["block_binding"] = json!({"prefix_mismatch_behavior": "drop_block"});
}

/// For a server that does not know [`let_server_drop_thinking`].
pub fn leave_out_thinking(body: &mut Value) {
    let messages = body.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
    for content in messages.filter_map(|message| message.get_mut("content")?.as_array_mut()) {
        content.retain(|block| !is_thinking(block));
    }
    let settings = body.get_mut("thinking").and_then(Value::as_object_mut);
    let was_ours = settings.and_then(|settings| settings.shift_remove("block_binding")).is_some();
    if was_ours && body["thinking"] == json!({"type": "adaptive"}) {
        body.as_object_mut().map(|fields| fields.shift_remove("thinking"));
    }
}

#[derive(Default)]
pub struct MessagesAssembler {
    /// Each block so far, by its index, with the JSON of its input as far as that has come.
    blocks: BTreeMap<u64, (Value, String)>,
    /// Later events give only the counts that changed.
    usage: serde_json::Map<String, Value>,
}

impl Assembler for MessagesAssembler {
    fn take_event(&mut self, event: &Value, partial: &mut Partial) -> Result<(), ModelError> {
        let index = event["index"].as_u64().unwrap_or_default();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => self.take_usage(&event["message"]["usage"]),
            "content_block_start" => self.start_block(index, &event["content_block"], partial),
            "content_block_delta" => self.extend_block(index, &event["delta"], &mut partial.reply),
            "message_delta" => {
                self.take_usage(&event["usage"]);
                let reason = event["delta"]["stop_reason"].as_str().map(str::to_owned);
                partial.reply.finish_reason = reason.or(partial.reply.finish_reason.take());
            }
            "message_stop" => partial.ended = true,
            _ => {}
        }
        Ok(())
    }

    fn take_whole(&mut self, body: Value, partial: &mut Partial) -> Result<bool, ModelError> {
        for (block, index) in entries(&body["content"]).iter().zip(0..) {
            self.start_block(index, block, partial);
        }
        self.take_usage(&body["usage"]);
        partial.reply.finish_reason = body["stop_reason"].as_str().map(str::to_owned);
        Ok(body["content"].is_array())
    }

    fn close(&mut self, Partial { reply, .. }: &mut Partial) {
        for (mut block, input) in std::mem::take(&mut self.blocks).into_values() {
            match block["type"].as_str().unwrap_or_default() {
                "text" => reply.blocks.push(Block::Text { text: string(&block["text"]) }),
                "tool_use" => reply.push_call(ToolCall {
                    id: string(&block["id"]),
                    name: string(&block["name"]),
                    arguments: match block.get("input") {
                        _ if !input.trim().is_empty() => input,
                        given => given.map_or("{}".into(), result_text),
                    },
                    ..ToolCall::default()
                }),
                _ if is_thinking(&block) => reply.blocks.push(Block::Thinking { item: block }),
                _ => {
                    if let Ok(input) = foreign::json(&input) {
                        block["input"] = input;
                    }
                    reply.blocks.push(Block::Native { item: block });
                }
            }
        }
        let count = |name: &str| self.usage.get(name).and_then(Value::as_u64).unwrap_or_default();
        let cached_tokens = count("cache_read_input_tokens");
        reply.usage = Usage {
            prompt_tokens: count("input_tokens")
                .saturating_add(count("cache_creation_input_tokens"))
                .saturating_add(cached_tokens),
            completion_tokens: count("output_tokens"),
            cached_tokens,
            estimated: false,
        };
    }
}

impl MessagesAssembler {
    fn take_usage(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| count.is_u64());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
    }

    fn start_block(&mut self, index: u64, block: &Value, partial: &mut Partial) {
        if !block.is_object() {
            return;
        }
        partial.reply.text.push_str(&string(&block["text"]));
        partial.reply.reasoning.push_str(&string(&block["thinking"]));
        let mut block = block.clone();
        if block["type"] == "thinking" && !block["signature"].is_string() {
            block["signature"] = "".into();
        }
        self.blocks.insert(index, (block, String::new()));
    }

    fn extend_block(&mut self, index: u64, delta: &Value, reply: &mut Reply) {
        let Some((block, input)) = self.blocks.get_mut(&index) else { return };
        input.push_str(&string(&delta["partial_json"]));
        reply.text.push_str(&string(&delta["text"]));
        reply.reasoning.push_str(&string(&delta["thinking"]));
        for field in ["text", "thinking", "signature"] {
            match (delta[field].as_str(), block.get_mut(field)) {
                (Some(more), Some(Value::String(whole))) => whole.push_str(more),
                (Some(first), _) => block[field] = first.into(),
                (None, _) => {}
            }
        }
    }
}
