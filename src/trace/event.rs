//! Everything that can happen in a conversation. The JSON of these types is a stored format.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Answer, Body, CallId, CallRecord, Change, Fault, Origin, Question, Routing};
use crate::skill::Problem;
use crate::support::text::Language;
use crate::wire::{KeptHeaders, Protocol, Reply, Usage};

/// Numbers a conversation's model requests from 1, and ties each to what came of it.
pub type ExchangeId = u64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub seq: u64,
    pub time: Timestamp,
    #[serde(flatten, serialize_with = "known_or_not")]
    pub kind: Kind,
}

fn known_or_not<S: serde::Serializer>(kind: &Kind, serializer: S) -> Result<S::Ok, S::Error> {
    match kind {
        Kind::Unknown(fields) => fields.serialize(serializer),
        known => known.serialize(serializer),
    }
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
    /// The time that the model was told. If the system prompt must not change, it keeps the first
    /// such time, and a later one is sent as a note with the user's message.
    ClockRead {
        at: Timestamp,
        note: Option<String>,
    },
    ModelRequested(Arc<ModelRequest>),
    /// Streamed text. It is shown but not stored: the reply holds all of it.
    TextDelta {
        #[serde(default)]
        exchange: ExchangeId,
        text: String,
    },
    ReasoningDelta {
        #[serde(default)]
        exchange: ExchangeId,
        text: String,
    },
    ModelReplied {
        #[serde(default)]
        exchange: ExchangeId,
        reply: Arc<Reply>,
        duration_ms: u64,
    },
    ModelFailed {
        #[serde(default)]
        exchange: ExchangeId,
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
    /// Another agent's call does not fit what its request offered. The agent may run it all the same.
    CallFaulted {
        call: CallId,
        problems: Vec<Problem>,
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
        /// The fault that this line announces.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        fault: Option<Fault>,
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
    /// This sentence of the answer claims a change that the turn's calls did not make.
    ClaimUnbacked {
        text: String,
    },
    TurnFinished(TurnSummary),
    Forwarded(Forwarded),
    /// An event of a type that a later release wrote. It is kept unchanged, and otherwise ignored.
    #[serde(skip)]
    Unknown(Map<String, Value>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelRequest {
    #[serde(default)]
    pub exchange: ExchangeId,
    pub model: String,
    pub url: Option<String>,
    #[serde(default)]
    pub protocol: Protocol,
    /// Another agent sent it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_recorded: bool,
    #[serde(default, skip_serializing_if = "KeptHeaders::is_empty")]
    pub headers: KeptHeaders,
    #[serde(skip_deserializing)]
    pub body: Body,
}

/// A request that went through `watch`, or was turned away by it, and is part of no conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forwarded {
    pub method: String,
    /// The path without its query, which may hold a key.
    pub path: String,
    /// It is `None` if the agent disconnected before an answer came.
    pub status: Option<u16>,
    /// Why it is in no conversation.
    pub reason: String,
    /// It only asked for a title, or the like.
    pub is_aside: bool,
}

impl Forwarded {
    pub fn describe(&self) -> String {
        let status = self.status.map_or("no answer".to_owned(), |status| status.to_string());
        format!("{} {} → {status}: {}", self.method, self.path, self.reason)
    }
}

impl Kind {
    pub fn logged(call: Option<CallId>, source: &str, line: &str) -> Self {
        Self::SkillLogged { call, source: source.to_owned(), line: line.to_owned(), fault: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The format version. It is 1 in memory and in printed events, where each request has its
    /// whole body.
    pub version: u32,
    pub conversation: String,
    /// The id of the first conversation, from which this one and all its branches descend.
    pub family: String,
    pub parent: Option<String>,
    /// It went through `watch`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_watched: bool,
    /// Identifies the run of `watch`, which may have recorded other conversations too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watch: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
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
    /// Whether this was another agent's turn, in which case the figures above were not measured.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_recorded: bool,
    /// The writes that really happened. It is absent where nobody kept count: in another agent's
    /// turn, an interrupted one, or one that an earlier release stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed: Option<Vec<Changed>>,
    /// The line that tells the user about those writes, if the turn wrote, tried to, or claimed
    /// that it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_line: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changed {
    pub skill: String,
    pub summary: String,
}

/// The person's latest message. If that is a short reply to a question, the request that led to it comes first.
pub fn open_request(events: &[Arc<Event>]) -> Vec<&str> {
    const MOST_MESSAGES: usize = 3;
    const LONGEST_REPLY: usize = 40;
    let is_reply =
        |said: &&str| said.chars().count() <= LONGEST_REPLY && !said.contains(['?', '？']);
    let mut messages = Vec::new();
    for event in events.iter().rev() {
        match &event.kind {
            _ if messages.len() == MOST_MESSAGES => break,
            Kind::UserMessage { text } => messages.insert(0, text.as_str()),
            Kind::TurnFinished(summary) if !messages.is_empty() => {
                let has_changed =
                    summary.changed.as_ref().is_none_or(|changed| !changed.is_empty());
                let has_asked = summary.text.contains(['?', '？']);
                if has_changed || !has_asked || !messages.first().is_some_and(is_reply) {
                    break;
                }
            }
            _ => {}
        }
    }
    messages
}

/// [`Kind::ClaimUnbacked`] in words.
pub fn describe_claim(text: &str) -> String {
    Language::of(text).pick(
        format!("This says more than the calls show: “{text}”"),
        format!("这句话与实际调用不符：“{text}”"),
    )
}

pub fn finished_calls(events: &[Arc<Event>]) -> impl Iterator<Item = &Arc<CallRecord>> {
    events.iter().filter_map(|event| match &event.kind {
        Kind::CallFinished(record) => Some(record),
        _ => None,
    })
}

pub fn requests(events: &[Arc<Event>]) -> impl DoubleEndedIterator<Item = &Arc<ModelRequest>> {
    events.iter().filter_map(|event| match &event.kind {
        Kind::ModelRequested(request) => Some(request),
        _ => None,
    })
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
