//! The sessions that Claude Code and Codex keep.
//!
//! One pass makes an [`Outline`], which is all that `audit` needs. A request is rebuilt from the
//! file only when it is asked for.

mod claude_code;
mod codex;
mod fields;
mod outline;

use std::borrow::Cow;

use anyhow::Result;
use serde_json::{Value, json};

use self::outline::Piece;
pub use self::outline::{CallStatus, Outline, OutlineCall, OutlineRequest, OutlineTurn};
use super::lines::{Lines, SkippedLines, Span};
use crate::support::foreign;
use crate::wire::{HistoryEntry, Protocol, Reply};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SourceAgent {
    ClaudeCode,
    Codex,
}

pub struct AgentTranscript {
    pub writer: SourceAgent,
    pub outline: Outline,
    pub skipped: SkippedLines,
    lines: Lines,
}

impl SourceAgent {
    /// The host that would write such a line.
    pub fn of(line: &Value) -> Option<Self> {
        let codex = codex::is_own(line).then_some(Self::Codex);
        codex.or(claude_code::is_own(line).then_some(Self::ClaudeCode))
    }

    pub fn protocol(self) -> Protocol {
        match self {
            Self::ClaudeCode => Protocol::Messages,
            Self::Codex => Protocol::Responses,
        }
    }
}

impl AgentTranscript {
    pub fn read(lines: Lines, writer: SourceAgent) -> Result<Self> {
        let mut outline = Outline::default();
        let (mut claude_code, mut codex) =
            (claude_code::ClaudeCodeReader::default(), codex::CodexReader::default());
        let mut take = |line: &str, span| match writer {
            SourceAgent::ClaudeCode => claude_code.take(line, span, &mut outline),
            SourceAgent::Codex => codex.take(line, span, &mut outline),
        };
        let skipped = lines.scan(|line, span| {
            take(line, span).or_else(|error| match foreign::without_lone_surrogates(line) {
                Cow::Owned(mended) => take(&mended, span),
                Cow::Borrowed(_) => Err(error),
            })
        })?;
        Ok(Self { writer, outline, skipped, lines })
    }

    /// How the rebuilt requests differ from those that were sent.
    pub fn caveat(&self) -> &'static str {
        match self.writer {
            SourceAgent::ClaudeCode if self.outline.is_printed_output => {
                "This is what `claude -p` printed. It has the picks, but neither the prompt nor what was on offer. For experiments, use the session's transcript or `watch`."
            }
            SourceAgent::ClaudeCode => {
                "These requests are rebuilt from Claude Code's transcript. They may differ a little from what was sent, since a transcript lacks the request's settings."
            }
            SourceAgent::Codex => {
                "These requests are rebuilt from Codex's transcript. Its settings are left out, and so are its tools where it did not keep them."
            }
        }
    }

    pub fn body(&self, request: &OutlineRequest) -> Value {
        let history = self.history(&self.outline.history(request.context.node, 0));
        let settings = request.settings.map(|line| self.lines.value(line)).unwrap_or_default();
        let model = Some(request.model.as_str()).filter(|name| !name.is_empty());
        match self.writer {
            SourceAgent::ClaudeCode => {
                let mut body = json!({"model": model, "max_tokens": 8192});
                for field in ["system", "tools"] {
                    if let Some(value) = settings.get("shape").unwrap_or(&settings).get(field) {
                        body[field] = value.clone();
                    }
                }
                (body["messages"], body["stream"]) = (history.into(), true.into());
                body
            }
            SourceAgent::Codex => {
                let instructions = &settings["payload"]["base_instructions"]["text"];
                let is_apart =
                    history.iter().all(|item| item["content"][0]["text"] != *instructions);
                let mut body = json!({"model": model, "input": [], "store": false, "stream": true});
                body["input"] = history.into();
                if instructions.is_string() && is_apart {
                    body["instructions"] = instructions.clone();
                }
                body
            }
        }
    }

    /// What `request` adds to the history of `earlier`, unless it differs in another way too.
    pub fn added(&self, earlier: &OutlineRequest, request: &OutlineRequest) -> Option<Vec<Value>> {
        let nodes = self.outline.history(request.context.node, earlier.node);
        let goes_on = nodes.first() == Some(&earlier.node)
            && earlier.settings == request.settings
            && earlier.model == request.model;
        goes_on.then(|| self.history(&nodes))
    }

    pub fn reply(&self, request: &OutlineRequest) -> Reply {
        let mut whole = match self.writer {
            SourceAgent::ClaudeCode => {
                let last =
                    request.lines.last().map(|line| self.lines.value(*line)).unwrap_or_default();
                let message = &last["message"];
                json!({"usage": message["usage"], "stop_reason": message["stop_reason"]})
            }
            SourceAgent::Codex => json!({}),
        };
        let field = if self.writer == SourceAgent::Codex { "output" } else { "content" };
        whole[field] = self.parts(&request.lines).into();
        self.writer.protocol().read_reply(whole)
    }

    /// What the model was told of a call.
    pub fn result(&self, call: &OutlineCall) -> Option<String> {
        let parts = self.result_parts(call);
        let body = match self.writer {
            SourceAgent::ClaudeCode => json!({"messages": [{"role": "user", "content": parts}]}),
            SourceAgent::Codex => json!({"input": parts}),
        };
        self.writer.protocol().decode(&body).entries.into_iter().find_map(|entry| match entry {
            HistoryEntry::Result { text, .. } => Some(text),
            _ => None,
        })
    }

    fn result_parts(&self, call: &OutlineCall) -> Vec<Value> {
        let mut parts = self.parts(call.result.as_slice());
        parts.retain(|part| part["tool_use_id"] == *call.id || part["call_id"] == *call.id);
        parts
    }

    /// Claude Code's blocks, or Codex's items.
    fn parts(&self, lines: &[Span]) -> Vec<Value> {
        let read = match self.writer {
            SourceAgent::ClaudeCode => claude_code::blocks,
            SourceAgent::Codex => codex::items,
        };
        lines.iter().flat_map(|line| read(self.lines.value(*line))).collect()
    }

    fn history(&self, nodes: &[usize]) -> Vec<Value> {
        let mut history: Vec<Value> = Vec::new();
        let mut push = |role: &str, parts: Vec<Value>| {
            let last = history.last_mut().filter(|last| last["role"] == role);
            match last.and_then(|last| last["content"].as_array_mut()) {
                _ if self.writer == SourceAgent::Codex => history.extend(parts),
                Some(content) => content.extend(parts),
                None if parts.is_empty() => {}
                None => history.push(Value::from_iter([
                    ("role", role.into()),
                    ("content", Value::from(parts)),
                ])),
            }
        };
        for node in nodes {
            match self.outline.nodes[*node].piece {
                Piece::Line(line) => {
                    let mut parts = self.parts(&[line]);
                    parts.retain(|part| part["type"] != "tool_result");
                    push("user", parts);
                }
                Piece::Reply(request) => {
                    let request = &self.outline.requests[request];
                    push("assistant", self.parts(&request.lines));
                    // The results of parallel calls lie off the chain of parents.
                    if self.writer == SourceAgent::ClaudeCode {
                        for call in &request.calls {
                            push("user", self.result_parts(&self.outline.calls[*call]));
                        }
                    }
                }
            }
        }
        history
    }
}
