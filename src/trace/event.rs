//! Everything that can happen in a conversation. The JSON of these types is a stored format.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Answer, CallId, CallRecord, Change, Origin, Question, Routing};

pub const TRACE_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub seq: u64,
    pub time: Timestamp,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Kind {
    ConversationStarted(Header),
    /// The events before this one were copied from another conversation.
    Forked {
        from: String,
    },
    UserMessage {
        text: String,
    },
    Routed(Arc<Routing>),
    ModelRequested {
        model: String,
        url: Option<String>,
        body: Arc<Value>,
    },
    /// Streamed text. It is shown but not stored: the reply holds all of it.
    TextDelta {
        text: String,
    },
    ReasoningDelta {
        text: String,
    },
    ModelReplied {
        reply: Arc<Reply>,
        duration_ms: u64,
    },
    ModelFailed {
        message: String,
        raw: String,
    },
    /// To fit the context, these results and every turn before `before_turn` are no longer sent.
    ContextTrimmed {
        results: Vec<CallId>,
        before_turn: u64,
    },
    CallStarted {
        call: CallId,
        skill: String,
        arguments: Value,
        origin: Origin,
    },
    CallChecked {
        call: CallId,
        arguments: Value,
        changes: Vec<Change>,
    },
    /// Recorded before the executor starts. `key` is set for a write.
    CallAttempted {
        call: CallId,
        attempt: usize,
        key: Option<String>,
        retry_after: Option<String>,
    },
    SkillLogged {
        call: Option<CallId>,
        source: String,
        line: String,
    },
    CallFinished(Arc<CallRecord>),
    Asked(Question),
    Answered {
        answer: Answer,
    },
    StepEdited {
        step: usize,
        arguments: Value,
        preview: String,
    },
    StepSkipped {
        step: usize,
        skipped: bool,
    },
    Notice {
        level: Level,
        text: String,
    },
    TurnFinished(TurnSummary),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub conversation: String,
    /// The conversation that this one and all its branches began as.
    pub family: String,
    pub parent: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    /// Fields that this provider wants back on the assistant message, and no other may see.
    pub echo: Map<String, Value>,
    pub provider: String,
    pub finish_reason: Option<String>,
    pub usage: Usage,
    /// The response, byte for byte.
    pub raw: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which may not be JSON.
    pub arguments: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
}

impl ToolCall {
    pub fn new(name: &str, arguments: &Value) -> Self {
        Self { name: name.to_owned(), arguments: arguments.to_string(), ..Self::default() }
    }

    /// The arguments as JSON, or as the text that failed to parse.
    pub fn arguments_value(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_else(|_| self.arguments.as_str().into())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    /// The server gave no count, so this is ours.
    pub estimated: bool,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }

    pub fn add(&mut self, other: Self) {
        self.prompt_tokens = self.prompt_tokens.saturating_add(other.prompt_tokens);
        self.completion_tokens = self.completion_tokens.saturating_add(other.completion_tokens);
        self.estimated |= other.estimated;
    }

    pub fn describe(&self) -> String {
        format!(
            "{}{} tokens",
            if self.estimated { "~" } else { "" },
            crate::support::text::thousands(self.total())
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Answered,
    /// The user stopped it, or the process ended.
    Stopped,
    /// A guard against loops stopped it.
    Guarded,
    Failed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TurnSummary {
    pub ending: Ending,
    /// The answer, or why there is none.
    pub text: String,
    pub usage: Usage,
    pub routing_ms: u64,
    pub model_ms: u64,
    pub skills_ms: u64,
}

/// [`Kind::ContextTrimmed`] in words.
pub fn describe_trim(results: &[CallId], before_turn: u64) -> String {
    match results.len() {
        0 => format!(
            "The context is full, so the turns before turn {before_turn} were dropped from it."
        ),
        count => format!(
            "The context is full, so it dropped the oldest {}.",
            crate::support::text::count(count, "result")
        ),
    }
}

/// How long a replay waits before an event: the recorded time, but long enough to follow a step
/// and never so long that it looks stuck.
pub fn pause_before(events: &[Arc<Event>], index: usize, speed: f64) -> std::time::Duration {
    let (Some(before), Some(event)) =
        (index.checked_sub(1).and_then(|index| events.get(index)), events.get(index))
    else {
        return Default::default();
    };
    let least = if matches!(
        event.kind,
        Kind::UserMessage { .. } | Kind::CallFinished(_) | Kind::Answered { .. }
    ) {
        0.4
    } else {
        0.0
    };
    std::time::Duration::try_from_secs_f64(
        event.time.duration_since(before.time).as_secs_f64().clamp(least, 3.0) / speed,
    )
    .unwrap_or_default()
}
