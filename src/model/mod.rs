//! Who answers: an OpenAI-compatible server, a script, or anything else behind [`Model`].

mod client;
mod endpoint;
mod error;
pub mod request;
mod scripted;
mod stream;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

pub use client::Client;
pub use endpoint::{Endpoint, Preset};
pub use error::{Cause, ModelError};
pub use scripted::Scripted;

use crate::skill::Skill;
use crate::support::text;
use crate::trace::{Reply, Routing};

#[derive(Clone)]
pub enum Message {
    User(String),
    Assistant(Arc<Reply>),
    Tool { id: String, envelope: Value },
}

impl Message {
    pub fn said(text: impl Into<String>) -> Self {
        Self::Assistant(Arc::new(Reply { text: text.into(), ..Reply::default() }))
    }

    pub fn estimated_tokens(&self) -> u64 {
        match self {
            Self::User(said) => text::estimate_tokens(said),
            Self::Assistant(reply) => reply
                .calls
                .iter()
                .map(|call| &call.arguments)
                .chain([&reply.text])
                .map(|part| text::estimate_tokens(part))
                .sum(),
            Self::Tool { envelope, .. } => text::estimate_tokens(&envelope.to_string()),
        }
    }
}

#[derive(Clone, Default)]
pub struct Prompt {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<Arc<Skill>>,
    /// Never sent to a server. The offline model chooses by it.
    pub routing: Arc<Routing>,
    pub sampling: Sampling,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sampling {
    #[default]
    Streamed,
    /// Streamed, and dropped once the first call has its name: a slow model need not write out
    /// arguments that nobody will read. Such a reply must never run.
    UntilFirstName,
    /// In one piece, with the log-probabilities of its tokens. Servers refuse these in a stream.
    WithLogprobs,
}

impl Prompt {
    pub fn estimated_tokens(&self) -> u64 {
        let tools: u64 = self.tools.iter().map(|tool| tool.token_cost()).sum();
        tools
            + text::estimate_tokens(&self.system)
            + self.messages.iter().map(Message::estimated_tokens).sum::<u64>()
    }
}

/// What happens on the way to a reply.
pub enum Progress<'a> {
    Sent { url: Option<&'a str>, body: Value },
    Text(&'a str),
    Reasoning(&'a str),
    Retrying { failure: &'a ModelError, plan: &'a str },
}

pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

#[async_trait]
pub trait Model: Send + Sync {
    fn name(&self) -> &str;

    /// The server, if this is a real model.
    fn endpoint(&self) -> Option<&Endpoint> {
        None
    }

    /// The name, and a plain warning where it is no LLM.
    fn label(&self) -> String {
        self.name().to_owned()
    }

    async fn reply(&self, prompt: &Prompt, observer: Observer<'_>) -> Result<Reply, ModelError>;
}
