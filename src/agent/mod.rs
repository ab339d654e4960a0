//! A turn: route the request, ask the model, run its calls, and ask again until it answers.

mod asking;
mod changes;
mod claims;
mod context;
pub mod export;
pub mod history;
mod system_prompt;
mod turn;

use std::sync::Arc;

use serde_json::Value;

pub use system_prompt::SystemPrompt;

use crate::model::Model;
use crate::router::{LastTurn, Offer, Purpose, Query, Router};
use crate::runtime::{CallRequest, Caller, Runtime};
use crate::skill::Skill;
use crate::trace::{CallRecord, Kind, Origin, TurnSummary};
use crate::wire::{Message, Prompt};

#[derive(Clone)]
pub struct TurnOptions {
    pub system_prompt: SystemPrompt,
    pub offer: Offer,
    pub max_model_calls: usize,
    /// The same call stops the turn when it comes this many times with nothing changed.
    pub max_same_calls: usize,
    /// The model's context, if known. Otherwise the server's refusal says when it is full.
    pub context_tokens: Option<u64>,
}

impl TurnOptions {
    /// Experiments build their requests here too, so they measure what the chat sends.
    pub fn prompt(&self, system: String, messages: Vec<Message>, skills: &[Arc<Skill>]) -> Prompt {
        let mut prompt = Prompt { system, messages, tools: Vec::new() };
        self.offer.put(skills, &mut prompt);
        prompt
    }
}

#[derive(Clone)]
pub struct Agent {
    pub runtime: Arc<Runtime>,
    pub model: Arc<dyn Model>,
    pub router: Arc<Router>,
    pub options: TurnOptions,
}

impl Agent {
    pub async fn turn(&self, text: &str, caller: Caller) -> TurnSummary {
        self.runtime.journal.emit(Kind::UserMessage { text: text.to_owned() });
        self.go_on(caller).await
    }

    /// Whether the model's thinking is lost when the system prompt or the tools change.
    fn needs_fixed_prefix(&self) -> bool {
        self.model.endpoint().is_some_and(|endpoint| endpoint.protocol.binds_prefix())
    }

    /// Continues the last turn after a fork, a stop or a failure.
    pub async fn go_on(&self, caller: Caller) -> TurnSummary {
        let number = self.runtime.journal.memory(|memory| memory.turn);
        self.runtime.services.debugger.begin_turn();
        let mut summary =
            turn::Turn::new(self, Caller { turn: Some(number), ..caller }).run().await;
        changes::account_for(&mut summary, number, &self.runtime);
        match &self.runtime.journal.emit(Kind::TurnFinished(summary.clone())).kind {
            Kind::TurnFinished(redacted) => redacted.clone(),
            _ => summary,
        }
    }

    /// Whether the last turn has no answer yet.
    pub fn can_go_on(&self) -> bool {
        self.runtime.journal.memory(|memory| history::is_unanswered(&memory.events))
    }

    /// A call that the user makes by hand. The model hears of it with the next message.
    pub async fn call(&self, skill: &str, arguments: Value, caller: &Caller) -> Arc<CallRecord> {
        self.runtime.services.debugger.begin_turn();
        self.runtime.call(CallRequest::new(skill, arguments, Origin::User), caller).await
    }

    /// The routing query for `text` as the message of turn number `turn`.
    pub fn query(&self, text: &str, turn: u64, purpose: Purpose) -> Query {
        let query = Query::new(text, purpose);
        self.runtime.journal.memory(|memory| {
            let Some(last) = history::turn_events(&memory.events, turn.saturating_sub(1)) else {
                return query;
            };
            let routing = last.iter().rev().find_map(|event| {
                if let Kind::Routed(routing) = &event.kind { Some(routing) } else { None }
            });
            let answer = last.iter().rev().find_map(|event| {
                if let Kind::ModelReplied { reply, .. } = &event.kind {
                    Some(reply.text.as_str())
                } else {
                    None
                }
            });
            let called =
                crate::trace::finished_calls(last).map(|call| call.skill.clone()).collect();
            match routing {
                Some(routing) => {
                    query.after(LastTurn { routing, called, answer: answer.unwrap_or_default() })
                }
                None => query,
            }
        })
    }
}
