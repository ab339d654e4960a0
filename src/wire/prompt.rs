//! What a model is asked, whichever protocol carries it.

use std::sync::Arc;

use serde_json::Value;

use super::reply::Reply;
use crate::support::{fingerprint, text};

#[derive(Clone, Default)]
pub struct Prompt {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
}

#[derive(Clone)]
pub enum Message {
    /// One that comes after the conversation has begun.
    System(String),
    User(String),
    Assistant(Arc<Reply>),
    /// A call's result. One that is not a string is sent as JSON text.
    Tool {
        id: String,
        result: Value,
        failed: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sampling {
    #[default]
    Streamed,
    /// In one piece, with the log-probabilities of its tokens. Servers refuse these in a stream.
    WithLogprobs,
}

/// What has become of the signed thinking in a request's history.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Signatures {
    #[default]
    Intact,
    /// Something that they are bound to has changed since the last reply.
    JustBroken,
    BrokenEarlier,
}

/// A prompt in one protocol.
#[derive(Default)]
pub struct Encoded {
    pub body: Value,
    /// For the [`Reply::binding`] of the reply.
    pub binding: Option<String>,
    pub signatures: Signatures,
}

/// A token's text with its chance, and the likeliest that could have stood in its place.
pub struct SampledToken {
    pub text: String,
    pub chance: f64,
    pub rivals: Vec<(String, f64)>,
}

impl Prompt {
    pub fn estimated_tokens(&self) -> u64 {
        let message = |message: &Message| match message {
            Message::System(said) | Message::User(said) => text::estimate_tokens(said),
            Message::Assistant(reply) => reply.estimated_tokens(),
            Message::Tool { result, .. } => text::estimate_tokens(&result_text(result)),
        };
        text::estimate_tokens(&self.system)
            + self.tools.iter().map(Tool::estimated_tokens).sum::<u64>()
            + self.messages.iter().map(message).sum::<u64>()
    }
}

impl Message {
    pub fn said(text: impl Into<String>) -> Self {
        Self::Assistant(Arc::new(Reply { text: text.into(), ..Reply::default() }))
    }
}

impl Tool {
    pub fn estimated_tokens(&self) -> u64 {
        tool_tokens(&self.name, &self.description, &self.parameters)
    }
}

pub fn tool_tokens(name: &str, description: &str, parameters: &Value) -> u64 {
    const JSON_FRAME: u64 = 16;
    let parts = [name, description, &parameters.to_string()];
    JSON_FRAME + parts.map(text::estimate_tokens).iter().sum::<u64>()
}

/// A string as it is, and anything else as JSON.
pub fn result_text(result: &Value) -> String {
    result.as_str().map_or_else(|| result.to_string(), str::to_owned)
}

/// Nine letters or digits are all that Mistral takes, and suit every other server too.
pub(super) fn neutral_id(id: &str) -> String {
    fingerprint(id)[..9].to_owned()
}

/// A list's entries, or none.
pub fn entries(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A string's text, or none.
pub(super) fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The text of a string, a part, or a list of either.
pub(super) fn joined_text(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(joined_text).collect(),
        Value::Object(_) => string(content.get("text").unwrap_or(&content["refusal"])),
        _ => string(content),
    }
}
