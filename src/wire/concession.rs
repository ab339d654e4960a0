//! Changes to a request that a server has refused over one field.

use serde_json::Value;

use super::error::{Cause, ModelError};
use super::protocol::Protocol;
use super::{chat, messages, responses};

/// A refusal that has all of `words` calls for it.
#[derive(Clone, Copy)]
pub struct Concession {
    protocol: Protocol,
    words: &'static [&'static str],
    change: fn(&mut Value),
    /// After "trying again".
    pub manner: &'static str,
}

fn remove(body: &mut Value, field: &str) {
    body.as_object_mut().map(|fields| fields.shift_remove(field));
}

/// The first that fits is made.
const ALL: [Concession; 9] = [
    Concession {
        protocol: Protocol::Chat,
        words: &["stream_options"],
        change: |body| remove(body, "stream_options"),
        manner: "without stream_options",
    },
    Concession {
        protocol: Protocol::Chat,
        words: &["reasoning_effort"],
        change: |body| body["reasoning_effort"] = "none".into(),
        manner: "with reasoning_effort set to none",
    },
    Concession {
        protocol: Protocol::Chat,
        words: &["reasoning"],
        change: chat::leave_out_reasoning,
        manner: "without the earlier reasoning",
    },
    Concession {
        protocol: Protocol::Responses,
        words: &["invalid_encrypted_content"],
        change: responses::leave_out_reasoning,
        manner: "without the earlier reasoning",
    },
    Concession {
        protocol: Protocol::Responses,
        words: &["include"],
        change: |body| remove(body, "include"),
        manner: "without asking for encrypted reasoning",
    },
    Concession {
        protocol: Protocol::Messages,
        words: &["signature", "block_binding"],
        change: messages::let_server_drop_thinking,
        manner: "with leave to drop the thinking that no longer fits",
    },
    without_thinking(&["thinking"]),
    without_thinking(&["block_binding"]),
    without_thinking(&["beta"]),
];

const fn without_thinking(words: &'static [&'static str]) -> Concession {
    Concession {
        protocol: Protocol::Messages,
        words,
        change: messages::leave_out_thinking,
        manner: "without the earlier thinking",
    }
}

impl Concession {
    /// One that answers the refusal, and would change what was sent.
    pub fn answering(failure: &ModelError, protocol: Protocol, sent: &Value) -> Option<Self> {
        let changes = |concession: &Self| {
            let mut changed = sent.clone();
            concession.apply(&mut changed);
            changed != *sent
        };
        ALL.into_iter()
            .filter(|concession| failure.cause == Cause::Final && concession.protocol == protocol)
            .filter(|concession| concession.words.iter().all(|word| failure.raw.contains(word)))
            .find(changes)
    }

    pub fn apply(&self, body: &mut Value) {
        (self.change)(body)
    }
}
