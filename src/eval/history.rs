//! The messages around a case's query, as people write them: in OpenAI's shape, or Anthropic's.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::wire::{Message, Protocol, ToolCall, chat_call, entries, result_text};

const ROLES: [&str; 5] = ["system", "developer", "user", "assistant", "tool"];
const PARTS: [&str; 3] = ["text", "tool_use", "tool_result"];

/// Ids may be left out: results then answer the calls in order.
pub fn read(written: &[Value]) -> Result<Vec<Message>> {
    written.iter().try_for_each(check)?;
    let body = json!({"messages": written});
    let decoded = Protocol::of_request(&body).unwrap_or_default().decode(&body);
    let mut messages: Vec<Message> = decoded.entries.into_iter().map(Message::from).collect();
    let (mut open, mut made) = (VecDeque::<ToolCall>::new(), 0);
    for message in &mut messages {
        if let Message::Tool { id, .. } = message {
            let answered = open.iter().position(|call| id.is_empty() || call.id == *id);
            *id = answered
                .and_then(|at| open.remove(at))
                .context("a result answers no call before it")?
                .id;
            continue;
        }
        ensure_answered(&open)?;
        if let Message::Assistant(reply) = message {
            for call in &mut Arc::make_mut(reply).calls {
                ensure!(
                    !call.name.is_empty(),
                    r#"a call has no name: write {{"function": {{"name": …, "arguments": …}}}}"#
                );
                made += 1;
                if call.id.is_empty() {
                    call.id = format!("case{made:05}");
                }
                open.push_back(call.clone());
            }
        }
    }
    ensure_answered(&open).map(|()| messages)
}

fn ensure_answered(open: &VecDeque<ToolCall>) -> Result<()> {
    match open.front() {
        Some(call) => {
            bail!("the call of {} has no result: add a message with the role `tool`", call.name)
        }
        None => Ok(()),
    }
}

fn check(message: &Value) -> Result<()> {
    let (role, content) = (&message["role"], &message["content"]);
    ensure!(
        ROLES.iter().any(|known| role == known),
        "a message's role is {role}, not one of {}",
        ROLES.join(", ")
    );
    if let Some(part) =
        entries(content).iter().find(|part| !PARTS.iter().any(|known| part["type"] == *known))
    {
        bail!(
            "a message has a part of the type {}; only text, calls and results are sent",
            part["type"]
        );
    }
    let has_content = content.is_string() || content.is_array();
    let has_calls = role == "assistant" && !entries(&message["tool_calls"]).is_empty();
    ensure!(
        has_content || has_calls && content.is_null(),
        "a message of the role {role} has no text as its `content`"
    );
    Ok(())
}

pub fn write(messages: &[Message]) -> Vec<Value> {
    let written = |message: &Message| match message {
        Message::System(text) => json!({"role": "system", "content": text}),
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Tool { id, result, .. } => {
            json!({"role": "tool", "tool_call_id": id, "content": result_text(result)})
        }
        Message::Assistant(reply) => {
            let mut said = json!({"role": "assistant", "content": reply.text});
            if !reply.calls.is_empty() {
                said["tool_calls"] = reply
                    .calls
                    .iter()
                    .map(|call| chat_call(call, call.id.clone(), false))
                    .collect();
            }
            said
        }
    };
    messages.iter().map(written).collect()
}
