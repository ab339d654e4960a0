//! The model that answers when none is named. It is a set of rules, not an LLM: it reads facts from
//! the request, takes its skill from the router's ranking, and answers from the results.

mod facts;
mod mood;
mod policy;
mod when;
mod wording;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::facts::Facts;
use self::policy::{Move, PastCall, Policy};
use super::Meetings;
use crate::model::{Activity, Model, Observer, report_unsent};
use crate::router;
use crate::skill::LiveLibrary;
use crate::trace::Routing;
use crate::wire::{Cause, Delta, Message, ModelError, Prompt, Reply, ToolCall};

/// What it understood so far rides on its own replies, as a provider's reasoning would.
const NOTES: &str = "facts";

pub struct Offline {
    pub meetings: Arc<Meetings>,
    pub library: LiveLibrary,
}

impl Offline {
    pub const NAME: &str = "offline";
}

#[async_trait]
impl Model for Offline {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn label(&self) -> String {
        "offline (rule-based, not an LLM)".to_owned()
    }

    async fn reply(
        &self,
        prompt: &Prompt,
        routing: &Routing,
        observer: Observer<'_>,
    ) -> Result<Reply, ModelError> {
        report_unsent(Self::NAME, prompt, observer);
        let office = self
            .meetings
            .office()
            .map_err(|error| ModelError::new(Cause::Final, format!("{error:#}")))?;
        let asked_at = prompt
            .messages
            .iter()
            .rposition(|message| matches!(message, Message::User(_)))
            .unwrap_or_default();
        let (before, this_turn) = prompt.messages.split_at(asked_at);
        let said =
            if let Some(Message::User(text)) = this_turn.first() { text.as_str() } else { "" };
        let earlier = before.iter().rev().find_map(|message| {
            if let Message::Assistant(reply) = message { Some(reply.echo.get(NOTES)) } else { None }
        });
        let earlier: Facts = earlier
            .flatten()
            .and_then(|notes| serde_json::from_value(notes.clone()).ok())
            .unwrap_or_default();

        let today = self.meetings.clock.now().date();
        let facts = Facts::read(said, &office, today, earlier.date);
        let library = self.library.borrow().clone();
        let offered = router::offered(&library, routing);
        let mut policy = Policy::new(
            facts,
            earlier,
            offered.iter().map(Arc::as_ref).collect(),
            routing,
            past_calls(this_turn),
            today,
        );
        let mut reply = Reply { provider: Self::NAME.into(), ..Reply::default() };
        match policy.next_move() {
            Move::Call(skill, arguments) => reply.calls.push(ToolCall::new(&skill, &arguments)),
            Move::Say(text) => {
                observer(Activity::Received(Delta::Text(text.clone())));
                reply.text = text;
                reply.echo.insert(NOTES.into(), json!(policy.facts));
            }
        }
        Ok(reply)
    }
}

/// Each call of a turn, with its envelope.
fn past_calls(messages: &[Message]) -> Vec<PastCall> {
    let past_call = |pair: &[Message]| match pair {
        [Message::Assistant(reply), Message::Tool { result: envelope, .. }] => {
            reply.calls.first().map(|call| PastCall {
                skill: call.name.clone(),
                arguments: envelope
                    .get("edited_arguments")
                    .cloned()
                    .unwrap_or_else(|| call.arguments_value()),
                envelope: Value::clone(envelope),
            })
        }
        _ => None,
    };
    messages.windows(2).filter_map(past_call).collect()
}
