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
    /// Another agent has yet to get the reply with this call.
    HeldCall(Proposal),
    /// The same, for a reply with no call.
    HeldReply,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub call: CallId,
    pub skill: String,
    pub effect: String,
    pub arguments: Value,
    pub cautions: Vec<Caution>,
    /// For a skill that starts a program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub may_touch: Option<String>,
}

/// A reason that only a person may wave through: `--yes` does not.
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
            Self::EarlierWrite { effect } => format!("Another branch of this conversation already wrote, and that stands: {effect}"),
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
    /// Approves an untrusted command, on the condition that its folder's commands get no grant.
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

    /// Each argument on one line. Nothing in a value can pass for another argument or list entry.
    pub fn fields(&self) -> Vec<(String, String)> {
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
        let sentences = self
            .cautions
            .iter()
            .map(Caution::describe)
            .chain([self.effect.clone()])
            .chain(self.reach());
        sentences
            .map(|sentence| text::visible_line(&sentence))
            .chain(fields)
            .collect::<Vec<_>>()
            .join("\n")
    }
}
