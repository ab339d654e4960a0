//! Builds chat requests that the strictest servers accept.

use async_openai::types::chat::{ChatCompletionTool, ChatCompletionTools, FunctionObject};
use serde_json::{Value, json};

use super::{Message, Prompt, Sampling};
use crate::skill::Skill;
use crate::support::fingerprint;
use crate::trace::{Reply, ToolCall};

/// `provider` names who will read it. Unset fields are left out, since null has been refused.
pub fn body(model: &str, provider: &str, prompt: &Prompt) -> Value {
    let mut body = json!({"model": model, "messages": messages(&prompt.system, &prompt.messages, Some(provider))});
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(|skill| json!(tool(skill))).collect();
    }
    match prompt.sampling {
        Sampling::Streamed | Sampling::UntilFirstName => body["stream"] = true.into(),
        Sampling::WithLogprobs => {
            (body["logprobs"], body["top_logprobs"]) = (true.into(), 10.into())
        }
    }
    body
}

pub fn tool(skill: &Skill) -> ChatCompletionTools {
    let description = (!skill.description.is_empty()).then(|| skill.description.clone());
    let function = FunctionObject {
        name: skill.wire_name.clone(),
        description,
        parameters: Some(skill.parameters.clone()),
        strict: None,
    };
    ChatCompletionTools::Function(ChatCompletionTool { function })
}

/// With no `provider`, ids stay as they were and nothing private to a provider is included.
pub fn messages(system: &str, history: &[Message], provider: Option<&str>) -> Vec<Value> {
    let mut messages =
        Vec::from_iter((!system.is_empty()).then(|| json!({"role": "system", "content": system})));
    let is_own = |reply: &Reply| Some(reply.provider.as_str()) == provider;
    let reasons = history.iter().any(|message| matches!(message, Message::Assistant(reply) if is_own(reply) && reply.echo.contains_key("reasoning_content")));
    let mut keep_ids = true;
    for message in history {
        let id_of = |id: &str, keep: bool| {
            if keep { id.to_owned() } else { fingerprint(id)[..9].to_owned() }
        };
        match message {
            Message::User(text) => match messages.last_mut() {
                // Some chat templates insist that the roles alternate.
                Some(last) if last["role"] == "user" => last["content"] = format!("{}\n\n{text}", last["content"].as_str().unwrap_or_default()).into(),
                last => {
                    // Mistral refuses a user message straight after a result.
                    if last.is_some_and(|last| last["role"] == "tool") {
                        messages.push(json!({"role": "assistant", "content": "(No answer was given.)"}));
                    }
                    messages.push(json!({"role": "user", "content": text}));
                }
            },
            Message::Assistant(reply) => {
                // Mistral takes only ids of nine letters or digits, which suit every other server too.
                keep_ids = is_own(reply) || provider.is_none();
                let mut wire = json!({"role": "assistant", "content": (!reply.text.is_empty()).then_some(&reply.text)});
                if !reply.calls.is_empty() {
                    wire["tool_calls"] = reply.calls.iter().map(|call| wire_call(call, id_of(&call.id, keep_ids), is_own(reply))).collect();
                }
                if reasons {
                    wire["reasoning_content"] = "".into();
                }
                reply.echo.iter().filter(|_| is_own(reply)).for_each(|(field, value)| wire[field] = value.clone());
                messages.push(wire);
            }
            Message::Tool { id, envelope } => messages.push(json!({"role": "tool", "tool_call_id": id_of(id, keep_ids), "content": envelope.to_string()})),
        }
    }
    messages
}

fn wire_call(call: &ToolCall, id: String, is_own: bool) -> Value {
    // Sending broken arguments or a refused name back would fail every later request.
    let arguments = if call.arguments_value().is_object() { &call.arguments } else { "{}" };
    let name: String = call
        .name
        .chars()
        .take(64)
        .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
        .collect();
    let name = if name.is_empty() { "unnamed" } else { &name };
    let mut wire =
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
    if let Some(extra) = call.extra_content.as_ref().filter(|_| is_own) {
        wire["extra_content"] = extra.clone();
    }
    wire
}
