//! A model's reply, whichever protocol carried it. Its JSON is part of the trace format.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::support::{numbers, text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    /// The order of the parts, where the protocol has one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Block>,
    /// Fields that this provider wants back on the assistant message, and no other may see.
    pub echo: Map<String, Value>,
    /// The server, model and protocol that made it.
    pub provider: String,
    /// What a later request can name it by, in place of sending the history again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// A digest of what its signatures are bound to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub binding: Option<String>,
    /// In the provider's own word.
    pub finish_reason: Option<String>,
    /// Why the server refused to pass on the model's call. The text is what the model wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad_call: Option<String>,
    pub usage: Usage,
    /// The response, byte for byte.
    pub raw: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "block", rename_all = "snake_case")]
pub enum Block {
    Text {
        text: String,
    },
    /// One of the reply's `calls`.
    Call {
        index: usize,
    },
    /// Goes back to its maker untouched, and to nobody else.
    Thinking {
        item: Value,
    },
    /// Any other part that its maker wants back as it came.
    Native {
        item: Value,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which may not be JSON.
    pub arguments: String,
    /// What its maker wants back with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
    /// The server left it in the reply's text, and we read it from there.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_text: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The cached ones too.
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    /// How many of the prompt's were read from the provider's cache.
    pub cached_tokens: u64,
    /// The server gave no count, so this is ours.
    pub estimated: bool,
}

/// What a finish reason means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Finished,
    Length,
    Filtered,
    ContextFull,
    ServerError,
    /// For another reason, before the model had finished.
    Early,
}

impl Reply {
    pub fn stop(&self) -> Stop {
        let reason = self.finish_reason.as_deref().unwrap_or_default().to_lowercase();
        // Gemini adds its own word after a colon.
        match reason.split(':').next().unwrap_or_default() {
            "length" | "max_tokens" | "max_output_tokens" => Stop::Length,
            "content_filter"
            | "content_filtered"
            | "refusal"
            | "safety"
            | "sensitive"
            | "recitation"
            | "prohibited_content"
            | "guardrail_intervened" => Stop::Filtered,
            "model_context_window_exceeded" | "model_length" => Stop::ContextFull,
            "error" | "insufficient_system_resource" => Stop::ServerError,
            "pause_turn"
            | "schema_enforcement_failed"
            | "incomplete"
            | "abort"
            | "cancelled"
            | "function_call_filter" => Stop::Early,
            _ => Stop::Finished,
        }
    }

    /// Why the text stops where it does, if the model had not finished.
    pub fn cut_short(&self) -> Option<String> {
        let reason = self.finish_reason.as_deref().unwrap_or_default();
        Some(match self.stop() {
            Stop::Finished => return None,
            Stop::Length => "The reply was cut off at the server's length limit.".to_owned(),
            Stop::Filtered => {
                format!("The provider's content filter cut the reply off ({reason}).")
            }
            _ => format!("The reply was cut off ({reason})."),
        })
    }

    /// Whether the model thought, though perhaps in a form that only its maker can read.
    pub fn has_thinking(&self) -> bool {
        !self.reasoning.trim().is_empty()
            || self.blocks.iter().any(|block| matches!(block, Block::Thinking { .. }))
    }

    /// Its parts as `reader` may get them: all, for its maker; else only the text and the calls.
    pub(super) fn blocks_for(&self, reader: &str) -> Vec<Block> {
        if self.provider == reader && !self.blocks.is_empty() {
            return self.blocks.clone();
        }
        let calls = (0..self.calls.len()).map(|index| Block::Call { index });
        [Block::Text { text: self.text.clone() }].into_iter().chain(calls).collect()
    }

    pub(super) fn push_call(&mut self, call: ToolCall) {
        self.blocks.push(Block::Call { index: self.calls.len() });
        self.calls.push(call);
    }

    /// Says so where it has several calls, since that explains guessed arguments.
    pub fn describe_batch(&self) -> Option<String> {
        let names: Vec<_> = self.calls.iter().map(|call| call.name.as_str()).collect();
        let listed = text::clip(&names.join(", "), 200);
        (names.len() > 1).then(|| {
            format!("{} calls in one reply, so none saw another's result: {listed}", names.len())
        })
    }

    pub fn estimated_tokens(&self) -> u64 {
        let parts = self.calls.iter().map(|call| &call.arguments).chain([&self.text]);
        parts.map(|part| text::estimate_tokens(part)).sum()
    }
}

impl ToolCall {
    pub fn new(name: &str, arguments: &Value) -> Self {
        Self { name: name.to_owned(), arguments: arguments.to_string(), ..Self::default() }
    }

    /// The arguments as JSON, or as the text that failed to parse.
    pub fn arguments_value(&self) -> Value {
        numbers::unrounded_json(&self.arguments).unwrap_or_else(|| self.arguments.as_str().into())
    }

    /// The name and the arguments as they can be sent back. A refused name or broken JSON in the
    /// history would fail every later request.
    pub(super) fn sendable(&self) -> (String, &str) {
        let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let name: String = self.name.chars().take(64).map(allowed).collect();
        (
            if name.is_empty() { "unnamed".into() } else { name },
            if self.arguments_value().is_object() { &self.arguments } else { "{}" },
        )
    }
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }

    pub fn add(&mut self, other: Self) {
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(other.completion_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.estimated |= other.estimated;
    }

    pub fn describe(&self) -> String {
        format!("{}{} tokens", if self.estimated { "~" } else { "" }, text::thousands(self.total()))
    }
}
