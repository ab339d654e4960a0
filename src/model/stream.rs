//! Assembles a reply from a server's bytes, however they are split and whichever server sent them.
//!
//! SSE crates drop fields that they do not know, and llama.cpp has sent errors in one, so the few
//! lines of framing are ours.

use std::collections::HashMap;

use serde_json::Value;

use super::{Cause, ModelError, Observer, Progress};
use crate::support::{limits, text};
use crate::trace::{Reply, ToolCall, Usage};

const OPENING_TAG: &str = "<tool_call>";
const CLOSING_TAG: &str = "</tool_call>";

#[derive(Default)]
pub struct Assembler {
    bytes: Vec<u8>,
    line_start: usize,
    /// The `data` of an event that spans several lines.
    data: String,
    saw_event: bool,
    done: bool,
    reply: Reply,
    /// How much of the text has been shown.
    shown: usize,
    /// The open call for each index, and for "no index".
    open_calls: HashMap<Option<u64>, usize>,
}

impl Assembler {
    pub fn is_done(&self) -> bool {
        self.done
    }

    pub fn has_finish_reason(&self) -> bool {
        self.reply.finish_reason.is_some()
    }

    pub fn first_name(&self) -> Option<&str> {
        self.reply.calls.first().map(|call| call.name.as_str()).filter(|name| !name.is_empty())
    }

    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    pub fn feed(&mut self, bytes: &[u8], observer: Observer) -> Result<(), ModelError> {
        if self.bytes.len() + bytes.len() > limits::MODEL_REPLY {
            self.bytes.truncate(10_000);
            return Err(ModelError::new(
                Cause::Final,
                format!("The model's reply is over {}.", limits::describe(limits::MODEL_REPLY)),
            ));
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        for (offset, _) in bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n') {
            self.take_line(start + offset + 1, observer)?;
        }
        Ok(())
    }

    fn take_line(&mut self, end: usize, observer: Observer) -> Result<(), ModelError> {
        let line =
            encoding_rs::UTF_8.decode(&self.bytes[self.line_start..end]).0.trim_end().to_owned();
        self.line_start = end;
        match line.split_once(':') {
            _ if self.done => {}
            Some(("error", said)) => return Err(ModelError::from_server(None, said.trim(), None)),
            Some(("data", data)) if data.trim() == "[DONE]" => {
                (self.done, self.saw_event) = (true, true)
            }
            Some(("data", data)) => {
                self.saw_event = true;
                // Not every server leaves a blank line between events.
                match serde_json::from_str(data) {
                    Ok(chunk) if self.data.is_empty() => self.take_chunk(&chunk, observer)?,
                    _ => self.data.push_str(data),
                }
            }
            None if line.is_empty() && !self.data.is_empty() => {
                let data = std::mem::take(&mut self.data);
                let garbled = |error| {
                    ModelError::passing(format!(
                        "The server sent an event that is not JSON ({}): {}",
                        crate::support::formats::json_cause(&error),
                        text::clip(&data, 200)
                    ))
                };
                self.take_chunk(&serde_json::from_str(&data).map_err(garbled)?, observer)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn take_chunk(&mut self, chunk: &Value, observer: Observer) -> Result<(), ModelError> {
        if !chunk["error"].is_null() || chunk["object"] == "error" {
            return Err(ModelError::from_server(None, &chunk.to_string(), None));
        }
        if let Some(prompt_tokens) = chunk["usage"]["prompt_tokens"].as_u64() {
            let completion_tokens =
                chunk["usage"]["completion_tokens"].as_u64().unwrap_or_default();
            self.reply.usage = Usage { prompt_tokens, completion_tokens, estimated: false };
        }
        let choice = &chunk["choices"][0];
        let delta =
            choice.get("delta").filter(|delta| !delta.is_null()).unwrap_or(&choice["message"]);
        self.take_reasoning(delta, observer);
        for part in delta["content"]
            .as_array()
            .map_or(std::slice::from_ref(&delta["content"]), Vec::as_slice)
        {
            match part.get("thinking") {
                Some(thinking) => self.think(&joined_text(thinking), observer),
                None => self.reply.text.push_str(&joined_text(part)),
            }
        }
        self.reply.text.push_str(delta["refusal"].as_str().unwrap_or_default());
        self.show_text(observer);
        delta["tool_calls"].as_array().into_iter().flatten().for_each(|call| self.take_call(call));
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.reply.finish_reason = Some(reason.to_owned());
        }
        Ok(())
    }

    fn take_reasoning(&mut self, delta: &Value, observer: Observer) {
        let append = |whole: &mut Value, more: &str| match whole {
            Value::String(text) => text.push_str(more),
            _ => *whole = more.into(),
        };
        let content = delta["reasoning_content"].as_str().filter(|content| !content.is_empty());
        if let Some(content) = content {
            append(self.reply.echo.entry("reasoning_content").or_insert(Value::Null), content);
        }
        self.think(content.or(delta["reasoning"].as_str()).unwrap_or_default(), observer);
        for detail in delta["reasoning_details"].as_array().into_iter().flatten() {
            let Value::Array(details) =
                self.reply.echo.entry("reasoning_details").or_insert(Value::Array(Vec::new()))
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
                    append(&mut last["text"], detail["text"].as_str().unwrap_or_default());
                    if detail["signature"].as_str().is_some_and(|signature| !signature.is_empty()) {
                        last["signature"] = detail["signature"].clone();
                    }
                }
                None => details.push(detail.clone()),
            }
        }
    }

    fn think(&mut self, thought: &str, observer: Observer) {
        if !thought.is_empty() {
            self.reply.reasoning.push_str(thought);
            observer(Progress::Reasoning(thought));
        }
    }

    /// Shows new text, holding back anything that may turn out to be a call.
    fn show_text(&mut self, observer: Observer) {
        let unseen = &self.reply.text[self.shown..];
        let may_be_tag = |at: &usize| {
            unseen[*at..].starts_with(OPENING_TAG) || OPENING_TAG.starts_with(&unseen[*at..])
        };
        let safe =
            unseen.match_indices('<').map(|(at, _)| at).find(may_be_tag).unwrap_or(unseen.len());
        if safe > 0 {
            observer(Progress::Text(&unseen[..safe]));
            self.shown += safe;
        }
    }

    fn take_call(&mut self, delta: &Value) {
        let (id, name) = (
            delta["id"].as_str().unwrap_or_default(),
            delta["function"]["name"].as_str().unwrap_or_default(),
        );
        let calls = &mut self.reply.calls;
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
                given.clone_into(kept);
            }
        }
        let fragment = match &delta["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(fragment) => fragment.clone(),
            whole => whole.to_string(),
        };
        // Bedrock may send `{}` and then the real arguments.
        if call.arguments == "{}" && !fragment.trim().is_empty() {
            call.arguments.clear();
        }
        call.arguments.push_str(&fragment);
        call.extra_content = delta
            .get("extra_content")
            .filter(|extra| !extra.is_null())
            .cloned()
            .or(call.extra_content.take());
    }

    /// Ends the stream. Only a complete reply gives calls.
    pub fn finish(&mut self, offered: &[&str], observer: Observer) -> Result<Reply, ModelError> {
        self.take_line(self.bytes.len(), observer)?;
        if !self.saw_event && !self.bytes.trim_ascii().is_empty() && !self.bytes.starts_with(b":") {
            self.take_whole_body(observer)?;
        }
        let complete = self.done || self.has_finish_reason();
        let mut reply = std::mem::take(&mut self.reply);
        if reply.calls.is_empty() {
            recover_tagged_calls(&mut reply, offered);
        }
        let cut_in_a_call = !reply.calls.is_empty() || reply.text.contains(OPENING_TAG);
        match reply.finish_reason.as_deref() {
            _ if !complete => Err(ModelError::passing(
                "The stream ended before the reply was complete. Nothing ran.",
            )),
            Some("error") => {
                Err(ModelError::passing("The server ended the reply with an error. Nothing ran."))
            }
            Some("length") if cut_in_a_call => Err(ModelError::new(
                Cause::Final,
                "The reply hit its length limit in the middle of a call, so nothing ran. Raise the server's output limit.",
            )),
            reason if reply.calls.is_empty() && reply.text.trim().is_empty() => {
                Err(ModelError::new(
                    Cause::Final,
                    format!(
                        "The model's reply was empty (finish reason: {}). The prompt may not fit its context.",
                        reason.unwrap_or("none")
                    ),
                ))
            }
            _ => Ok(Reply { raw: self.raw(), ..reply }),
        }
    }

    /// Some servers ignore `stream`, and a wrong URL can answer with anything.
    fn take_whole_body(&mut self, observer: Observer) -> Result<(), ModelError> {
        let body = encoding_rs::UTF_8.decode(&self.bytes).0.into_owned();
        match serde_json::from_str::<Value>(&body) {
            Ok(whole) if whole.get("choices").or(whole.get("error")).is_some() => {
                self.done = true;
                let mut whole = whole;
                // Complete calls need no index, and may share or lack ids.
                let calls = whole
                    .pointer_mut("/choices/0/message/tool_calls")
                    .and_then(Value::as_array_mut);
                for (index, call) in
                    calls.into_iter().flatten().filter_map(Value::as_object_mut).enumerate()
                {
                    call.insert("index".into(), index.into());
                }
                self.take_chunk(&whole, observer)
            }
            Err(error) if error.is_eof() => Ok(()),
            _ => Err(ModelError::new(
                Cause::WrongAddress,
                format!(
                    "The server's answer is not a chat completion: {}",
                    text::clip(&text::squeeze(&body), 200)
                ),
            )),
        }
    }
}

fn joined_text(part: &Value) -> String {
    match part {
        Value::Array(parts) => parts.iter().map(joined_text).collect(),
        _ => part.as_str().or(part["text"].as_str()).unwrap_or_default().to_owned(),
    }
}

/// Takes `<tool_call>{…}</tool_call>` out of the text, but only where it names an offered tool.
fn recover_tagged_calls(reply: &mut Reply, offered: &[&str]) {
    let whole = std::mem::take(&mut reply.text);
    let mut pieces = whole.split(OPENING_TAG);
    reply.text.push_str(pieces.next().unwrap_or_default());
    for piece in pieces {
        let recovered = piece.split_once(CLOSING_TAG).and_then(|(json, after)| {
            let call: Value = serde_json::from_str(json).ok()?;
            let name = call["name"].as_str().filter(|name| offered.contains(name))?;
            Some((ToolCall::new(name, call.get("arguments").unwrap_or(&call["parameters"])), after))
        });
        match recovered {
            Some((call, after)) => {
                reply.calls.push(call);
                reply.text.push_str(after.trim());
            }
            None => reply.text.extend([OPENING_TAG, piece]),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing;

    const STREAM: &str = concat!(
        "\u{feff}data: {\"choices\":[{\"delta\":{\"content\":\"会议 <b\"}}]}\r\n\r\n: ping\n\n",
        "data: {\"choices\":[{\"delta\":{\"content\":\">🙂\",\ndata: \"tool_calls\":[{\"index\":0,\"id\":\"a\",\"function\":{\"name\":\"f\",\"arguments\":\"{}\"}}]}}]}\n\n",
        "data:{\"choices\":[{\"delta\":{\"tool_calls\":[{\"index\":0,\"function\":{\"arguments\":\"{\\\"to\\\":\\\"张三\\\"}\"}}]}}]}\n",
        "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}",
    );

    fn read(bytes: &[u8], sizes: &[usize]) -> Result<Reply, ModelError> {
        let (mut assembler, mut rest) = (Assembler::default(), bytes);
        for size in sizes.iter().cycle() {
            let (piece, after) = rest.split_at((*size).min(rest.len()));
            assembler.feed(piece, &|_| {})?;
            rest = after;
            if rest.is_empty() {
                break;
            }
        }
        assembler.finish(&["f"], &|_| {})
    }

    proptest! {
        #![proptest_config(testing::seeded(256))]
        #[test]
        fn any_split_gives_the_same_reply(sizes in prop::collection::vec(1..40usize, 1..20)) {
            let reply = read(STREAM.as_bytes(), &sizes).unwrap();
            prop_assert_eq!(reply.text, "会议 <b>🙂");
            prop_assert_eq!(reply.calls, [ToolCall { id: "a".into(), ..ToolCall::new("f", &serde_json::json!({"to": "张三"})) }]);
        }
    }

    #[test]
    fn a_stream_cut_anywhere_gives_no_reply() {
        for end in 0..STREAM.len() {
            assert!(read(&STREAM.as_bytes()[..end], &[7]).is_err(), "cut at {end}");
        }
    }
}
