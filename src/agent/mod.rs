//! A turn: route the request, ask the model, run its calls, and ask again until it answers.

mod context;
pub mod export;
pub mod history;
mod turn;

use std::sync::Arc;

use serde_json::Value;

use crate::model::Model;
use crate::router::{LastTurn, Purpose, Query, Router};
use crate::runtime::{Caller, Request, Runtime};
use crate::skill::fill;
use crate::support::clock::Clock;
use crate::trace::{CallRecord, Kind, Origin, TurnSummary};

const SYSTEM_PROMPT: &str = "You are an assistant that works through the tools on offer. \
Today is {weekday}, {date}. The time zone is {timezone}.
- If the request is unclear, or lacks something that a tool needs, ask. Do not guess.
- If a tool returns an error, read its message, mend the arguments and call it again.
- If a list is long, show the first few entries and offer to narrow it.";

#[derive(Clone)]
pub struct Options {
    pub system_prompt: Option<String>,
    pub max_model_calls: usize,
    /// The same call stops the turn when it comes this many times with nothing changed.
    pub max_same_calls: usize,
    /// The model's context, if known. Otherwise the server's refusal says when it is full.
    pub context_tokens: Option<u64>,
}

impl Options {
    /// The time of day is left out, so that a server's prompt cache lasts the day.
    pub fn system_prompt(&self, clock: &Clock) -> String {
        fill(self.system_prompt.as_deref().unwrap_or(SYSTEM_PROMPT), |name| match name {
            "date" => Some(clock.now().date().to_string()),
            "weekday" => Some(clock.now().strftime("%A").to_string()),
            "time" => Some(clock.now().strftime("%H:%M").to_string()),
            "timezone" => Some(clock.zone_name()),
            _ => None,
        })
    }
}

#[derive(Clone)]
pub struct Agent {
    pub runtime: Arc<Runtime>,
    pub model: Arc<dyn Model>,
    pub router: Arc<Router>,
    pub options: Options,
}

impl Agent {
    pub async fn turn(&self, text: &str, caller: Caller) -> TurnSummary {
        self.runtime.journal.emit(Kind::UserMessage { text: text.to_owned() });
        self.go_on(caller).await
    }

    /// Takes up the last turn where it stands: after a fork, a stop or a failure.
    pub async fn go_on(&self, caller: Caller) -> TurnSummary {
        let number = self.runtime.journal.memory(|memory| memory.turn);
        self.runtime.services.debugger.begin_turn();
        let summary = turn::Turn::new(self, Caller { turn: Some(number), ..caller }).run().await;
        match &self.runtime.journal.emit(Kind::TurnFinished(summary.clone())).kind {
            Kind::TurnFinished(redacted) => redacted.clone(),
            _ => summary,
        }
    }

    /// Whether the last turn is still owed an answer.
    pub fn can_go_on(&self) -> bool {
        self.runtime.journal.memory(|memory| history::is_unanswered(&memory.events))
    }

    /// A call that the user makes by hand. The model hears of it with the next message.
    pub async fn call(&self, skill: &str, arguments: Value, caller: &Caller) -> Arc<CallRecord> {
        self.runtime.services.debugger.begin_turn();
        self.runtime.call(Request::new(skill, arguments, Origin::User), caller).await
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
