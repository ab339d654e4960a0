//! Changes the calls in a reply that is on its way to someone else, and leaves the rest as it came.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::prompt::{entries, string};
use super::protocol::Protocol;
use super::reply::{Reply, ToolCall};
use super::sse::{self, Frame};
use super::{chat, responses};
use crate::support::{foreign, random_id};

pub enum Amendment {
    Arguments(String),
    /// Text that takes the call's place.
    Message(String),
}

/// A reply, and what is to become of some of its calls, by their places in it.
pub struct Amended {
    pub reply: Reply,
    pub calls: BTreeMap<usize, Amendment>,
}

impl Protocol {
    /// Whether these whole events of a stream hold any part of a call.
    pub fn carries_a_call(self, events: &[u8]) -> bool {
        let is_call = |event: &Value| match self {
            Self::Chat => !entries(&event["choices"][0]["delta"]["tool_calls"]).is_empty(),
            Self::Messages => event["content_block"]["type"] == "tool_use",
            Self::Responses => {
                let listed = entries(&event["response"]["output"]);
                listed.iter().chain([&event["item"]]).any(responses::is_call)
            }
        };
        sse::frames(events).iter().any(|frame| matches!(frame, Frame::Event(e) if is_call(e)))
    }

    /// An event that says nothing, for a client that does not count comments as signs of life.
    pub fn ping(self) -> &'static str {
        match self {
            Self::Chat => ":\n\n",
            Self::Messages => "event: ping\ndata: {\"type\":\"ping\"}\n\n",
            Self::Responses => "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n",
        }
    }
}

impl Amended {
    /// The reply as its reader will understand it.
    pub fn outcome(&self) -> Reply {
        let mut outcome = Reply { text: self.reply.text.clone(), ..Reply::default() };
        for (at, call) in self.reply.calls.iter().enumerate() {
            match self.calls.get(&at) {
                Some(Amendment::Message(text)) => outcome.text.push_str(text),
                Some(Amendment::Arguments(arguments)) => {
                    outcome.calls.push(ToolCall { arguments: arguments.clone(), ..call.clone() })
                }
                None => outcome.calls.push(call.clone()),
            }
        }
        outcome
    }

    /// `held` is a whole body, or a stream's events from before its first call to its end.
    pub fn rewrite(&self, protocol: Protocol, held: &[u8]) -> Vec<u8> {
        if let Ok(mut body @ Value::Object(_)) = foreign::json(&String::from_utf8_lossy(held)) {
            match protocol {
                Protocol::Chat => self.chat_choice(&mut body, "message", &mut false),
                Protocol::Messages => self.message(&mut body),
                Protocol::Responses => self.response(&mut body),
            }
            return body.to_string().into_bytes();
        }
        let (mut events, mut end) = (Vec::new(), "");
        for frame in sse::frames(held) {
            match frame {
                Frame::Event(event) => events.extend(event.is_object().then_some(event)),
                Frame::End => end = "data: [DONE]\n\n",
            }
        }
        let events = match protocol {
            Protocol::Chat => self.chat_events(events),
            Protocol::Messages => self.message_events(events),
            Protocol::Responses => self.response_events(events),
        };
        (events.iter().map(sse::write).collect::<String>() + end).into_bytes()
    }

    /// A reply with no call left must not say that it stopped for one.
    fn mend_reason(&self, reason: Option<&mut Value>, plain_end: &str) {
        if let Some(reason) = reason.filter(|r| r.is_string() && self.outcome().calls.is_empty()) {
            *reason = plain_end.into();
        }
    }

    fn chat_events(&self, mut chunks: Vec<Value>) -> Vec<Value> {
        let mut is_written = false;
        chunks.iter_mut().for_each(|chunk| self.chat_choice(chunk, "delta", &mut is_written));
        chunks
    }

    /// All the calls go, whole, where the first piece of one was.
    fn chat_choice(&self, chunk: &mut Value, part: &str, is_written: &mut bool) {
        self.mend_reason(chunk.pointer_mut("/choices/0/finish_reason"), "stop");
        let said = chunk.pointer_mut(&format!("/choices/0/{part}")).and_then(Value::as_object_mut);
        let Some(said) = said else { return };
        let pieces = said.shift_remove("tool_calls").unwrap_or_default();
        if entries(&pieces).is_empty() || std::mem::replace(is_written, true) {
            return;
        }
        let Reply { text, calls, .. } = self.outcome();
        let added = &text[self.reply.text.len()..];
        if !added.is_empty() {
            let before = said.get("content").map(string).unwrap_or_default();
            said.insert("content".into(), (before + added).into());
        }
        let written = |(index, call): (usize, &ToolCall)| {
            let mut wire = chat::wire_call(call, call.id.clone(), true);
            wire["function"] = json!({"name": call.name, "arguments": call.arguments});
            if part == "delta" {
                wire["index"] = index.into();
            }
            wire
        };
        if !calls.is_empty() {
            said.insert("tool_calls".into(), calls.iter().enumerate().map(written).collect());
        }
    }

    fn message(&self, body: &mut Value) {
        self.mend_reason(body.get_mut("stop_reason"), "end_turn");
        let blocks = body.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten();
        for (at, block) in blocks.filter(|block| block["type"] == "tool_use").enumerate() {
            match self.calls.get(&at) {
                Some(Amendment::Arguments(json)) => {
                    block["input"] = json.parse().unwrap_or_default()
                }
                Some(Amendment::Message(text)) => *block = json!({"type": "text", "text": text}),
                None => {}
            }
        }
    }

    fn message_events(&self, events: Vec<Value>) -> Vec<Value> {
        let (mut written, mut rewritten, mut places) = (Vec::new(), Vec::new(), 0..);
        for mut event in events {
            self.mend_reason(event.pointer_mut("/delta/stop_reason"), "end_turn");
            let index = event["index"].clone();
            let place = (event["content_block"]["type"] == "tool_use").then(|| places.next());
            let delta = match place.flatten().and_then(|at| self.calls.get(&at)) {
                Some(Amendment::Arguments(json)) => {
                    event["content_block"]["input"] = json!({});
                    json!({"type": "input_json_delta", "partial_json": json})
                }
                Some(Amendment::Message(text)) => {
                    event["content_block"] = json!({"type": "text", "text": ""});
                    json!({"type": "text_delta", "text": text})
                }
                None => {
                    let is_old =
                        event["type"] == "content_block_delta" && rewritten.contains(&index);
                    written.extend((!is_old).then_some(event));
                    continue;
                }
            };
            let delta = json!({"type": "content_block_delta", "index": index, "delta": delta});
            written.extend([event, delta]);
            rewritten.push(index);
        }
        written
    }

    /// The item that takes this one's place, if it is an amended call.
    fn item_for(&self, item: &Value, stamp: &str) -> Option<Value> {
        let at = self.reply.calls.iter().position(|call| item["call_id"] == call.id)?;
        Some(match self.calls.get(&at)? {
            Amendment::Arguments(arguments) => {
                let mut edited = item.clone();
                edited[arguments_field(item)] = arguments.as_str().into();
                edited
            }
            Amendment::Message(text) => json!({
                "type": "message", "id": format!("msg_{stamp}{at}"), "role": "assistant",
                "status": "completed",
                "content": [{"type": "output_text", "text": text, "annotations": []}],
            }),
        })
    }

    fn replace_items(&self, output: Option<&mut Value>, stamp: &str) {
        for item in output.and_then(Value::as_array_mut).into_iter().flatten() {
            self.item_for(item, stamp).into_iter().for_each(|new| *item = new);
        }
    }

    fn response(&self, body: &mut Value) {
        self.replace_items(body.get_mut("output"), &random_id(24));
    }

    fn response_events(&self, events: Vec<Value>) -> Vec<Value> {
        let first_number = events.first().and_then(|event| event["sequence_number"].as_u64());
        let (mut written, mut rewritten, stamp) = (Vec::new(), Vec::new(), random_id(24));
        for mut event in events {
            self.replace_items(event.pointer_mut("/response/output"), &stamp);
            match self.item_for(&event["item"], &stamp) {
                Some(item) if event["type"] == "response.output_item.done" => {
                    written.extend(item_events(item, &event["output_index"]))
                }
                Some(_) => rewritten.push(event["item"]["id"].clone()),
                None if event.get("item_id").is_some_and(|id| rewritten.contains(id)) => {}
                None => written.push(event),
            }
        }
        for (event, number) in written.iter_mut().zip(first_number.into_iter().flat_map(|n| n..)) {
            event["sequence_number"] = number.into();
        }
        written
    }
}

fn arguments_field(call: &Value) -> &'static str {
    if call["type"] == "custom_tool_call" { "input" } else { "arguments" }
}

/// One item as it would have been streamed.
fn item_events(item: Value, index: &Value) -> Vec<Value> {
    let event = |kind: &str, mut fields: Value| {
        (fields["type"], fields["output_index"]) =
            (format!("response.{kind}").into(), index.clone());
        fields
    };
    let (id, mut empty) = (&item["id"], item.clone());
    let middle = if responses::is_call(&item) {
        let field = arguments_field(&item);
        let kind = format!("{}_{field}", string(&item["type"]));
        empty[field] = "".into();
        vec![
            event(&format!("{kind}.delta"), json!({"item_id": id, "delta": item[field]})),
            event(&format!("{kind}.done"), json!({"item_id": id, field: item[field]})),
        ]
    } else {
        let (part, text) = (&item["content"][0], &item["content"][0]["text"]);
        let blank = json!({"type": "output_text", "text": "", "annotations": []});
        let within = |field: &str, value: &Value| json!({"item_id": id, "content_index": 0, field: value, "logprobs": []});
        empty["content"] = json!([]);
        vec![
            event("content_part.added", within("part", &blank)),
            event("output_text.delta", within("delta", text)),
            event("output_text.done", within("text", text)),
            event("content_part.done", within("part", part)),
        ]
    };
    let added = event("output_item.added", json!({"item": empty}));
    [vec![added], middle, vec![event("output_item.done", json!({"item": item}))]].concat()
}
