//! The moments at which the engine waits for a person.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::CallId;
use crate::skill::Envelope;
use crate::support::text;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "at", rename_all = "snake_case")]
pub enum Question {
    Confirm(Proposal),
    BeforeModel,
    BeforeCall(Proposal),
    AfterResult {
        call: CallId,
        skill: String,
        result: Box<Envelope>,
    },
    /// The proxy is holding a reply with this call back from another agent.
    HeldCall(Proposal),
    /// The proxy is holding back a reply that has no call.
    HeldReply,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Proposal {
    pub call: CallId,
    pub skill: String,
    pub effect: String,
    pub arguments: Value,
    pub cautions: Vec<Caution>,
    /// What the skill may access, if it starts a program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub may_touch: Option<String>,
    /// The person's messages that led to the call, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub request: Vec<String>,
    /// The arguments in a person's terms, where the skill can give them so.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<Fact>,
    /// Things that deserve a second look. Unlike a caution, a warning does not stop `--yes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fact {
    pub label: String,
    pub value: String,
}

impl Fact {
    pub fn new(label: &str, value: impl Into<String>) -> Self {
        Self { label: label.to_owned(), value: value.into() }
    }
}

/// A risk that only a person can approve. `--yes` does not cover it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "caution", rename_all = "snake_case")]
pub enum Caution {
    OutcomeUnknown,
    EarlierWrite { effect: String },
    Untrusted { folder: std::path::PathBuf },
}

impl Caution {
    pub fn describe(&self) -> String {
        match self {
            Self::OutcomeUnknown => "This write was sent before, and its outcome is unknown. Sending it again may repeat it.".into(),
            Self::EarlierWrite { effect } => format!("Another branch of this conversation already made a change, which is still in effect: {effect}"),
            Self::Untrusted { folder } => {
                format!("This skill runs code from {}, which you have not trusted yet. Approving trusts that folder.", folder.display())
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Answer {
    /// Approves a call, or takes one step.
    Approve,
    /// Approves an untrusted command, provided that its folder's commands run in a sandbox with no
    /// extra access.
    Confine,
    /// Goes on, and stops stepping for the rest of the turn.
    Continue,
    /// Denies a call, or skips a step. A held call is replaced by the reason.
    Deny {
        reason: Option<String>,
    },
    Edit {
        arguments: Value,
    },
    Replace {
        result: Value,
    },
    /// There is nobody to ask.
    Unattended,
}

impl Proposal {
    pub fn is_untrusted(&self) -> bool {
        self.cautions.iter().any(|caution| matches!(caution, Caution::Untrusted { .. }))
    }

    pub fn can_be_confined(&self) -> bool {
        self.is_untrusted() && self.may_touch.is_some()
    }

    pub fn reach(&self) -> Option<String> {
        self.may_touch.as_ref().map(|reach| format!("It may touch {reach}."))
    }

    /// Each of the person's messages on one line, cut short so that it cannot crowd out the call.
    pub fn said(&self) -> impl Iterator<Item = String> {
        self.request.iter().map(|said| text::visible_line(&text::clip(&text::squeeze(said), 200)))
    }

    /// Each fact, or else each argument, on one line. Nothing in a value can pass for another
    /// argument or list entry.
    pub fn fields(&self) -> Vec<(String, String)> {
        if !self.facts.is_empty() {
            let shown =
                |fact: &Fact| (text::visible_line(&fact.label), text::visible_line(&fact.value));
            return self.facts.iter().map(shown).collect();
        }
        let show = |value: &Value| match value {
            Value::Array(items) if items.iter().any(|item| text::plain(item).contains(',')) => {
                value.to_string()
            }
            _ => text::plain(value),
        };
        self.arguments
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (text::visible_line(name), text::visible_line(&show(value))))
            .collect()
    }

    pub fn describe(&self) -> String {
        let fields = self.fields().into_iter().map(|(name, value)| format!("  {name}: {value}"));
        let said = self.said().map(|said| format!("You said: {said}"));
        let warnings = self.cautions.iter().map(Caution::describe).chain(self.warnings.clone());
        let warnings = warnings.map(|warning| format!("! {}", text::visible_line(&warning)));
        let sentences = said.chain([self.effect.clone()]).chain(self.reach());
        sentences
            .map(|sentence| text::visible_line(&sentence))
            .chain(fields)
            .chain(warnings)
            .collect::<Vec<_>>()
            .join("\n")
    }
}
