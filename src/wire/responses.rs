//! OpenAI's Responses, with nothing stored at the server.

use serde_json::{Value, json};

use super::assembly::{Assembler, Partial};
use super::decoded::{Decoded, HistoryEntry};
use super::error::ModelError;
use super::prompt::{
    Encoded, Message, Prompt, Tool, entries, joined_text, neutral_id, result_text, string,
};
use super::reply::{Block, Reply, ToolCall, Usage};

const LONGEST_ID: usize = 64;

pub fn encode(model: &str, reader: &str, prompt: &Prompt) -> Encoded {
    let mut body = json!({"model": model});
    if !prompt.system.is_empty() {
        body["instructions"] = prompt.system.as_str().into();
    }
    body["input"] = prompt.messages.iter().flat_map(|message| items(message, reader)).collect();
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    body["store"] = false.into();
    body["include"] = json!(["reasoning.encrypted_content"]);
    body["stream"] = true.into();
    Encoded { body, ..Encoded::default() }
}

/// Left unsaid, `strict` would have the server rewrite the author's schema.
fn tool(tool: &Tool) -> Value {
    let mut wire = json!({"type": "function", "name": tool.name});
    if !tool.description.is_empty() {
        wire["description"] = tool.description.as_str().into();
    }
    (wire["parameters"], wire["strict"]) = (tool.parameters.clone(), false.into());
    wire
}

fn sendable_id(id: &str) -> String {
    if id.len() <= LONGEST_ID { id.to_owned() } else { neutral_id(id) }
}

fn items(message: &Message, reader: &str) -> Vec<Value> {
    match message {
        Message::System(text) => {
            vec![json!({"type": "message", "role": "developer", "content": text})]
        }
        Message::User(text) => vec![json!({"type": "message", "role": "user", "content": text})],
        Message::Tool { id, result, .. } => vec![
            json!({"type": "function_call_output", "call_id": sendable_id(id), "output": result_text(result)}),
        ],
        Message::Assistant(reply) => {
            let item = |block| match block {
                Block::Text { text } => (!text.is_empty())
                    .then(|| json!({"type": "message", "role": "assistant", "content": text})),
                Block::Call { index } => {
                    Some(function_call(reply.calls.get(index)?, reply.provider == reader))
                }
                // An id alone would be looked up, and nothing was stored.
                Block::Thinking { item } => (item["encrypted_content"].is_string()
                    || !entries(&item["content"]).is_empty())
                .then_some(item),
                Block::Native { item } => Some(item),
            };
            reply.blocks_for(reader).into_iter().filter_map(item).collect()
        }
    }
}

fn function_call(call: &ToolCall, is_own: bool) -> Value {
    let (name, arguments) = call.sendable();
    let mut item = json!({"type": "function_call", "call_id": sendable_id(&call.id), "name": name, "arguments": arguments});
    let extra = call.extra_content.as_ref().filter(|_| is_own).and_then(Value::as_object);
    extra.into_iter().flatten().for_each(|(field, value)| item[field] = value.clone());
    item
}

/// Whether the model wrote this item of a conversation.
pub fn is_output(item: &Value) -> bool {
    item["role"] == "assistant"
        || item["type"] == "reasoning"
        || string(&item["type"]).ends_with("_call")
}

pub fn decode(body: &Value) -> Decoded {
    let mut decoded = Decoded::default();
    let stored =
        [&body["previous_response_id"], &body["conversation"], &body["conversation"]["id"]];
    decoded.builds_on = stored.into_iter().find_map(Value::as_str).map(str::to_owned);
    push_tools(&mut decoded, &body["tools"], "/tools", false);
    decoded.push_texts(&"system".into(), &body["instructions"], "/instructions");
    if body["input"].is_string() {
        decoded.push_texts(&"user".into(), &body["input"], "/input");
    }
    for (index, item) in entries(&body["input"]).iter().enumerate() {
        let kind = string(&item["type"]);
        if is_output(item) {
            if !matches!(decoded.entries.last(), Some(HistoryEntry::Assistant(_))) {
                decoded.entries.push(HistoryEntry::Assistant(Box::default()));
            }
            if let Some(HistoryEntry::Assistant(reply)) = decoded.entries.last_mut() {
                take_item(item.clone(), reply);
            }
        } else if kind.ends_with("_call_output") {
            let (id, text) = (string(&item["call_id"]), joined_text(&item["output"]));
            decoded.entries.push(HistoryEntry::Result { id, text, failed: false });
        } else {
            let were_found = kind == "tool_search_output";
            push_tools(&mut decoded, &item["tools"], &format!("/input/{index}/tools"), were_found);
            decoded.push_texts(&item["role"], &item["content"], &format!("/input/{index}/content"));
        }
    }
    decoded
}

/// A deferred tool stays hidden from the model until a search has found it.
fn push_tools(decoded: &mut Decoded, tools: &Value, at: &str, were_found: bool) {
    for (index, tool) in entries(tools).iter().enumerate() {
        if tool["type"] == "namespace" {
            push_tools(decoded, &tool["tools"], &format!("{at}/{index}/tools"), were_found);
        } else if were_found || tool["defer_loading"] != true {
            decoded.push_tool(tool, format!("{at}/{index}"));
        }
    }
}

/// For reasoning that another account's key encrypted. The ids go too, since an item that has one
/// must come with the reasoning that led to it.
pub fn leave_out_reasoning(body: &mut Value) {
    if let Some(items) = body.get_mut("input").and_then(Value::as_array_mut) {
        items.retain(|item| item["type"] != "reasoning");
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.shift_remove("id");
        }
    }
}

#[derive(Default)]
pub struct ResponsesAssembler {
    /// The items that are done. One that was only added may lack part of its encrypted reasoning.
    items: Vec<Value>,
}

impl Assembler for ResponsesAssembler {
    fn take_event(&mut self, event: &Value, partial: &mut Partial) -> Result<(), ModelError> {
        let (reply, item) = (&mut partial.reply, &event["item"]);
        let kind = event["type"].as_str().unwrap_or_default();
        match kind.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" | "refusal.delta" => reply.text.push_str(&string(&event["delta"])),
            "reasoning_text.delta" | "reasoning_summary_text.delta" => {
                reply.reasoning.push_str(&string(&event["delta"]))
            }
            "reasoning_summary_part.added" if !reply.reasoning.is_empty() => {
                reply.reasoning.push_str("\n\n")
            }
            "output_item.done" => self.items.push(item.clone()),
            status @ ("completed" | "incomplete" | "failed") => {
                self.take_response(&event["response"], status, partial)
            }
            _ => {}
        }
        Ok(())
    }

    fn take_whole(&mut self, body: Value, partial: &mut Partial) -> Result<bool, ModelError> {
        self.take_response(&body, "completed", partial);
        Ok(body["output"].is_array())
    }

    fn close(&mut self, Partial { reply, .. }: &mut Partial) {
        let streamed = (std::mem::take(&mut reply.text), std::mem::take(&mut reply.reasoning));
        // `[DONE]` with no last event before it: a gateway closed a stream that had been cut.
        let is_cut = reply.finish_reason.is_none()
            || self.items.iter().any(|item| is_call(item) && item["status"] == "incomplete");
        if is_cut && reply.finish_reason.as_ref().is_none_or(|reason| reason == "completed") {
            reply.finish_reason = Some("incomplete".into());
        }
        self.items.drain(..).for_each(|item| take_item(item, reply));
        for (built, streamed) in [(&mut reply.text, streamed.0), (&mut reply.reasoning, streamed.1)]
        {
            if built.is_empty() {
                *built = streamed;
            }
        }
    }
}

impl ResponsesAssembler {
    fn take_response(&mut self, response: &Value, status: &str, partial: &mut Partial) {
        // Servers leave out either the `done` events or this list.
        let listed = entries(&response["output"]);
        if listed.len() > self.items.len() {
            let done = |item: &Value| {
                self.items.iter().find(|done| done["id"].is_string() && done["id"] == item["id"])
            };
            self.items = listed.iter().map(|item| done(item).unwrap_or(item).clone()).collect();
        }
        let reason = match response["status"].as_str().unwrap_or(status) {
            "completed" => "completed",
            "failed" => "error",
            _ => response["incomplete_details"]["reason"]
                .as_str()
                .filter(|reason| ["max_output_tokens", "content_filter"].contains(reason))
                .unwrap_or("incomplete"),
        };
        partial.reply.id = response["id"].as_str().map(str::to_owned);
        let count = |path| response.pointer(path).and_then(Value::as_u64).unwrap_or_default();
        partial.reply.usage = Usage {
            prompt_tokens: count("/usage/input_tokens"),
            completion_tokens: count("/usage/output_tokens"),
            cached_tokens: count("/usage/input_tokens_details/cached_tokens"),
            estimated: false,
        };
        (partial.reply.finish_reason, partial.ended) = (Some(reason.to_owned()), true);
    }
}

pub fn is_call(item: &Value) -> bool {
    item["type"] == "function_call" || item["type"] == "custom_tool_call"
}

fn take_item(mut item: Value, reply: &mut Reply) {
    if is_call(&item) {
        let mut take = |field| item.as_object_mut()?.shift_remove(field);
        let mut text = |field| take(field).as_ref().map(result_text);
        let (id, name) = (text("call_id").unwrap_or_default(), text("name").unwrap_or_default());
        let arguments = text("arguments").or_else(|| text("input")).unwrap_or_default();
        let extra_content = Some(item);
        return reply.push_call(ToolCall { id, name, arguments, extra_content, from_text: false });
    }
    if item["type"] == "reasoning" {
        let parts = entries(&item["summary"]).iter().chain(entries(&item["content"]));
        for thought in parts.map(joined_text) {
            let gap = if reply.reasoning.is_empty() { "" } else { "\n\n" };
            reply.reasoning.extend([gap, &thought]);
        }
        return reply.blocks.push(Block::Thinking { item });
    }
    if item["type"] == "message" || item["role"] == "assistant" {
        reply.text.push_str(&joined_text(&item["content"]));
    }
    reply.blocks.push(Block::Native { item });
}
