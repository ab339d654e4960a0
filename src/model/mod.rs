//! Who answers: a server, a script, or anything else behind [`Model`].

mod client;
mod endpoint;
mod local;
mod probe;
mod retry;
mod scripted;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

pub use client::{Client, Outgoing};
pub use endpoint::{Endpoint, Preset};
pub use local::LocalServer;
pub use probe::probe;
pub use scripted::Scripted;

use crate::trace::Routing;
use crate::wire::{Delta, ModelError, Prompt, Protocol, Reply};

/// What happens on the way to a reply.
pub enum Activity<'a> {
    Sent { url: Option<&'a str>, protocol: Protocol, body: &'a Value },
    Received(Delta),
    Retrying { failure: &'a ModelError, plan: &'a str },
    ThinkingDropped,
}

pub type Observer<'a> = &'a (dyn Fn(Activity) + Sync);

#[async_trait]
pub trait Model: Send + Sync {
    fn name(&self) -> &str;

    /// The server, if this is a real model.
    fn endpoint(&self) -> Option<&Endpoint> {
        None
    }

    /// The same model, to experiment on, if it is a real one.
    fn client(self: Arc<Self>) -> Option<Arc<Client>> {
        None
    }

    /// The name, and a plain warning where it is no LLM.
    fn label(&self) -> String {
        self.name().to_owned()
    }

    /// `routing` is never sent to a server. The offline model chooses by it.
    async fn reply(
        &self,
        prompt: &Prompt,
        routing: &Routing,
        observer: Observer<'_>,
    ) -> Result<Reply, ModelError>;
}

/// Shows what a server would have been sent, for a model that has none.
pub fn report_unsent(name: &str, prompt: &Prompt, observer: Observer) {
    let protocol = Protocol::Chat;
    observer(Activity::Sent {
        url: None,
        protocol,
        body: &protocol.encode(name, name, prompt).body,
    });
}
