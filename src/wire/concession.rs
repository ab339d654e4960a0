//! Changes to a request that a server has refused over one field.

use serde_json::Value;

use super::error::{ErrorCause, ModelError};
use super::extra::ExtraField;
use super::headers::{BETAS, KeptHeaders};
use super::protocol::Protocol;
use super::{chat, messages, responses};

#[derive(Clone)]
pub enum Concession {
    Known(Remedy),
    WithoutField(ExtraField),
    WithoutBetas(Vec<String>),
}

/// What goes to a server, besides the key and the user's own headers.
#[derive(Clone, PartialEq)]
pub struct Attempt {
    pub body: Value,
    pub headers: KeptHeaders,
}

/// A refusal that has all of `words` calls for it.
#[derive(Clone, Copy)]
pub struct Remedy {
    protocol: Protocol,
    words: &'static [&'static str],
    change: fn(&mut Value),
    manner: &'static str,
}

fn remove(body: &mut Value, field: &str) {
    body.as_object_mut().map(|fields| fields.shift_remove(field));
}

/// The first that fits is made.
const ALL: [Remedy; 10] = [
    Remedy {
        protocol: Protocol::Chat,
        words: &["thought_signature"],
        change: chat::excuse_unsigned_calls,
        manner: "with a placeholder for the thought signature of calls that Gemini did not make",
    },
    Remedy {
        protocol: Protocol::Chat,
        words: &["stream_options"],
        change: |body| remove(body, "stream_options"),
        manner: "without stream_options",
    },
    Remedy {
        protocol: Protocol::Chat,
        words: &["reasoning_effort"],
        change: |body| body["reasoning_effort"] = "none".into(),
        manner: "with reasoning_effort set to none",
    },
    Remedy {
        protocol: Protocol::Chat,
        words: &["reasoning"],
        change: chat::leave_out_reasoning,
        manner: "without the earlier reasoning",
    },
    Remedy {
        protocol: Protocol::Responses,
        words: &["invalid_encrypted_content"],
        change: responses::leave_out_reasoning,
        manner: "without the earlier reasoning",
    },
    Remedy {
        protocol: Protocol::Responses,
        words: &["include"],
        change: |body| remove(body, "include"),
        manner: "without asking for encrypted reasoning",
    },
    Remedy {
        protocol: Protocol::Messages,
        words: &["signature", "block_binding"],
        change: messages::let_server_drop_thinking,
        manner: "with leave to drop the thinking that no longer fits",
    },
    without_thinking(&["thinking"]),
    without_thinking(&["block_binding"]),
    without_thinking(&["beta"]),
];

const fn without_thinking(words: &'static [&'static str]) -> Remedy {
    Remedy {
        protocol: Protocol::Messages,
        words,
        change: messages::leave_out_thinking,
        manner: "without the earlier thinking",
    }
}

impl Concession {
    /// One that answers the refusal, and would change what was sent. `recorded` is the body as another
    /// agent wrote it, if one did. Only that loses a field that the server does not know, because in
    /// the user's own settings such a field is a mistake to show.
    pub fn answering(
        failure: &ModelError,
        protocol: Protocol,
        sent: &Attempt,
        recorded: Option<&Value>,
    ) -> Option<Self> {
        if failure.cause != ErrorCause::Final {
            return None;
        }
        let said = &failure.raw;
        let is_recorded = |field: &ExtraField| {
            let mut without = recorded.cloned();
            without.iter_mut().for_each(|body| field.remove_from(body));
            without.as_ref() != recorded
        };
        let fields = ExtraField::named_in(said).into_iter().filter(is_recorded);
        let betas = sent.headers.betas().filter(|beta| said.contains(BETAS) && said.contains(beta));
        let betas = Self::WithoutBetas(betas.map(str::to_owned).collect());
        let known = ALL.into_iter().filter(|remedy| {
            remedy.protocol == protocol && remedy.words.iter().all(|word| said.contains(word))
        });
        let changes = |concession: &Self| {
            let mut changed = sent.clone();
            concession.apply(&mut changed);
            changed != *sent
        };
        fields.map(Self::WithoutField).chain([betas]).chain(known.map(Self::Known)).find(changes)
    }

    pub fn apply(&self, attempt: &mut Attempt) {
        match self {
            Self::Known(remedy) => (remedy.change)(&mut attempt.body),
            Self::WithoutField(field) => field.remove_from(&mut attempt.body),
            Self::WithoutBetas(betas) => {
                attempt.headers.drop_betas(|beta| betas.iter().any(|refused| refused == beta))
            }
        }
    }

    /// After "trying again".
    pub fn manner(&self) -> String {
        match self {
            Self::Known(remedy) => remedy.manner.to_owned(),
            Self::WithoutField(field) => format!("without `{}`", field.describe()),
            Self::WithoutBetas(betas) => format!("without the beta {}", betas.join(", ")),
        }
    }
}
