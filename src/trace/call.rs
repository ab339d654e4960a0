//! The record of one skill call.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::skill::{Effect, Envelope, Outcome};
use crate::support::data::Data;

pub type CallId = u64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Origin {
    Model {
        tool_call_id: String,
    },
    /// The user made it, with `/call` or the `call` command.
    User,
    /// Another agent made it, through `serve`.
    Client,
    /// It runs a step of a reviewed plan.
    Plan {
        step: usize,
    },
    Workflow {
        step: String,
    },
}

/// One argument that was normalised. If `from` is absent, its default was filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub field: String,
    pub from: Option<Value>,
    pub to: Option<Value>,
}

impl Change {
    pub fn describe(&self) -> String {
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => format!("normalised {}: {from} → {to}", self.field),
            (None, Some(to)) => format!("defaulted {}: {to}", self.field),
            (_, None) => format!("dropped {}: it was empty", self.field),
        }
    }
}

/// What a write did to the world, whatever the model was told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wrote {
    #[default]
    Nothing,
    Once,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallRecord {
    /// Where the call was made. A fork keeps its parent's calls under the parent's id.
    pub conversation: String,
    pub call: CallId,
    pub turn: Option<u64>,
    pub origin: Origin,
    pub skill: String,
    pub effect: Effect,
    /// The arguments as they ran: normalised, and without the idempotency key.
    pub arguments: Value,
    /// The arguments that were proposed, if the user then edited them.
    pub proposed: Option<Value>,
    pub key: Option<String>,
    pub preview: Option<String>,
    /// The number of the plan step that this call became.
    pub step: Option<usize>,
    pub wrote: Wrote,
    pub result: Envelope,
    /// The data that the skill returned, if the envelope holds something else.
    pub raw: Option<Arc<Data>>,
    pub raw_bytes: usize,
    pub sent_bytes: usize,
    pub attempts: usize,
    pub duration_ms: u64,
}

impl CallRecord {
    pub fn new(
        conversation: &str,
        call: CallId,
        turn: Option<u64>,
        origin: Origin,
        skill: &str,
        arguments: Value,
    ) -> Self {
        Self {
            conversation: conversation.to_owned(),
            call,
            turn,
            origin,
            skill: skill.to_owned(),
            effect: Effect::Read,
            arguments,
            proposed: None,
            key: None,
            preview: None,
            step: None,
            wrote: Wrote::Nothing,
            result: Outcome::Success { data: Value::Null }.into(),
            raw: None,
            raw_bytes: 0,
            sent_bytes: 0,
            attempts: 0,
            duration_ms: 0,
        }
    }

    pub fn raw_data(&self) -> Option<&Value> {
        self.result.data().map(|data| self.raw.as_deref().map_or(data, Data::value))
    }

    /// Returns the data as workflows see it: in the envelope's shape, but with nothing cut.
    pub fn full_data(&self) -> Option<Value> {
        let mut full = match self.raw_data()? {
            Value::Array(items) => json!({"items": items}),
            other => other.clone(),
        };
        if let (Some(fields), Some(short)) = (full.as_object_mut(), self.result.data()) {
            for key in ["total_count", "summary"].into_iter().filter(|key| short.get(key).is_some())
            {
                fields.entry(key).or_insert_with(|| short[key].clone());
            }
        }
        Some(full)
    }

    /// An edited call matches both what was proposed and what ran.
    pub fn matches(&self, skill: &str, arguments: &Value) -> bool {
        self.skill == skill
            && (self.arguments == *arguments || self.proposed.as_ref() == Some(arguments))
    }

    /// Whether this is a write that has happened, by this call or by the one that it repeats.
    pub fn is_in_effect(&self) -> bool {
        let marks = &self.result.marks;
        let is_repeat = self.result.is_success() && (marks.duplicate || marks.replayed);
        self.effect == Effect::Write && (self.wrote == Wrote::Once || is_repeat)
    }

    pub fn is_same_call(&self, other: &Self) -> bool {
        self.call == other.call && self.conversation == other.conversation
    }

    pub fn result_id(&self) -> String {
        format!("result-{}", self.call)
    }
}
