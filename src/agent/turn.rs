//! One turn, as a state machine.

use std::sync::Arc;
use std::time::Instant;

use super::asking::Asking;
use super::{Agent, history};
use crate::router::{self, Offer, Purpose};
use crate::runtime::{CallRequest, Caller};
use crate::skill::Library;
use crate::support::{millis_since, text};
use crate::trace::{
    Answer, CallRecord, Ending, Event, Journal, Kind, Level, Origin, Question, Routing, Standing,
    TurnSummary, Wrote,
};
use crate::wire::ToolCall;

enum TurnState {
    Routing,
    Asking,
    Calling(Vec<ToolCall>),
    Ended(Ending, String),
}

pub struct Turn<'a> {
    agent: &'a Agent,
    journal: &'a Journal,
    caller: Caller,
    routing: Arc<Routing>,
    /// The library as it was when the request was last routed.
    library: Arc<Library>,
    /// The prompt stays the same for the whole turn, although the time in it goes out of date.
    system_prompt: String,
    model_calls: usize,
    made: Vec<(ToolCall, Arc<CallRecord>)>,
    summary: TurnSummary,
}

fn stopped() -> TurnState {
    TurnState::Ended(Ending::Stopped, "Stopped.".into())
}

impl<'a> Turn<'a> {
    pub fn new(agent: &'a Agent, caller: Caller) -> Self {
        let (journal, system_prompt) = (&agent.runtime.journal, &agent.options.system_prompt);
        Self {
            agent,
            journal,
            system_prompt: match agent.needs_fixed_prefix() {
                true => system_prompt.fixed(journal),
                false => system_prompt.now(),
            },
            caller,
            routing: Arc::default(),
            library: agent.runtime.library(),
            model_calls: 0,
            made: Vec::new(),
            summary: TurnSummary::default(),
        }
    }

    pub async fn run(mut self) -> TurnSummary {
        let mut state = TurnState::Routing;
        loop {
            state = match state {
                TurnState::Ended(ending, text) => {
                    return TurnSummary { ending, text, ..self.summary };
                }
                _ if self.caller.cancel.is_cancelled() => stopped(),
                TurnState::Routing => self.route().await,
                TurnState::Asking => self.ask().await,
                TurnState::Calling(calls) => self.call(calls).await,
            };
        }
    }

    async fn route(&mut self) -> TurnState {
        let request = self.journal.memory(|memory| {
            memory.events.iter().rev().find_map(|event| {
                if let Kind::UserMessage { text } = &event.kind { Some(text.clone()) } else { None }
            })
        });
        let mut query = self.agent.query(
            &request.unwrap_or_default(),
            self.caller.turn.unwrap_or_default(),
            Purpose::Request,
        );
        let library = self.agent.runtime.library();
        // Offer the tools that a server added during this turn, and keep those already on offer.
        let added = library.skills.iter().filter(|skill| self.library.get(&skill.name).is_none());
        query.in_play.extend(added.map(|skill| skill.name.clone()));
        query.in_play.extend(self.routing.offered().map(|candidate| candidate.name.to_string()));
        let Some(routing) =
            self.caller.cancel.run_until_cancelled(self.agent.router.route(&library, &query)).await
        else {
            return stopped();
        };
        self.summary.routing_ms += routing.duration_ms;
        self.routing = Arc::new(routing);
        self.journal.emit(Kind::Routed(self.routing.clone()));
        self.mention_instructions(&library);
        self.library = library;
        TurnState::Calling(self.journal.memory(|memory| history::outstanding_calls(&memory.events)))
    }

    /// Tells the user, once in a conversation, that a server's instructions are in the system
    /// prompt. They can change which skill the model picks.
    fn mention_instructions(&self, library: &Library) {
        for (server, said) in Offer::server_instructions(&router::offered(library, &self.routing)) {
            let said = text::clip(&text::squeeze(said), 160);
            let mention = format!(
                "The system prompt has the instructions of the MCP server {server}: {said}"
            );
            let is_it = |event: &Arc<Event>| matches!(&event.kind, Kind::Notice { text, .. } if *text == mention);
            if !self.journal.memory(|memory| memory.events.iter().any(is_it)) {
                self.journal.notice(Level::Info, mention);
            }
        }
    }

    /// A call may have made its server add or remove tools.
    async fn after_calls(&self) -> TurnState {
        let runtime = &self.agent.runtime;
        let caught_up = self.caller.cancel.run_until_cancelled(runtime.services.sources.catch_up());
        if let Some(Err(error)) = caught_up.await {
            self.journal.notice(Level::Warning, format!("Cannot list the tools again: {error:#}"));
        }
        let names = |library: &Library| -> Vec<_> {
            library.skills.iter().map(|skill| skill.name.clone()).collect()
        };
        let library = runtime.library();
        let is_same =
            Arc::ptr_eq(&library, &self.library) || names(&library) == names(&self.library);
        if is_same { TurnState::Asking } else { TurnState::Routing }
    }

    async fn ask(&mut self) -> TurnState {
        let limit = self.agent.options.max_model_calls;
        if self.model_calls >= limit {
            return TurnState::Ended(
                Ending::Guarded,
                format!("Stopped after {limit} model calls without an answer (max_model_calls)."),
            );
        }
        let runtime = &self.agent.runtime;
        let stepping = runtime.services.debugger.controls().stepping;
        if stepping
            && matches!(runtime.ask(Question::BeforeModel, &self.caller).await, Answer::Deny { .. })
        {
            return stopped();
        }
        self.model_calls += 1;
        let started = Instant::now();
        let asking = Asking::new(self.agent, &self.system_prompt, &self.routing);
        let outcome = self.caller.cancel.run_until_cancelled(asking.reply()).await;
        self.summary.model_ms += millis_since(started);
        let reply = match outcome {
            None => return stopped(),
            Some(Err(failure)) => return TurnState::Ended(Ending::Failed, failure.message),
            Some(Ok(reply)) => reply,
        };
        self.summary.usage.add(reply.usage);
        match &reply.calls[..] {
            [] if reply.bad_call.is_some() => TurnState::Asking,
            [] => TurnState::Ended(Ending::Answered, reply.text.clone()),
            calls => TurnState::Calling(calls.to_vec()),
        }
    }

    /// Consecutive reads run concurrently. A write waits for every call before it.
    async fn call(&mut self, calls: Vec<ToolCall>) -> TurnState {
        let runtime = &self.agent.runtime;
        let calls: Vec<_> =
            calls.iter().map(|call| self.agent.options.offer.resolve(call)).collect();
        let library = runtime.library();
        let is_read =
            |call: &ToolCall| library.get(&call.name).is_none_or(|skill| !skill.is_write());
        let stepping = runtime.services.debugger.controls().stepping;
        for batch in calls.chunk_by(|a, b| !stepping && is_read(a) && is_read(b)) {
            if self.caller.cancel.is_cancelled() {
                return stopped();
            }
            if let Some(call) = batch.iter().find(|call| self.is_going_in_circles(call)) {
                let (name, times) = (text::clip(&call.name, 80), self.agent.options.max_same_calls);
                return TurnState::Ended(
                    Ending::Guarded,
                    format!(
                        "Stopped: the model made the same call to {name} {times} times with nothing changed (max_same_calls)."
                    ),
                );
            }
            let request = |call: &ToolCall| {
                let candidate =
                    library.get(&call.name).and_then(|skill| self.routing.candidate(&skill.name));
                let barred = candidate.and_then(|candidate| {
                    if let Standing::RuledOut(rule) = &candidate.standing {
                        Some(rule.clone())
                    } else {
                        None
                    }
                });
                CallRequest {
                    barred,
                    ..CallRequest::new(
                        &call.name,
                        call.arguments_value(),
                        Origin::Model { tool_call_id: call.id.clone() },
                    )
                }
            };
            let records = futures::future::join_all(
                batch.iter().map(|call| runtime.call(request(call), &self.caller)),
            )
            .await;
            self.summary.skills_ms +=
                records.iter().map(|record| record.duration_ms).max().unwrap_or_default();
            self.made.extend(batch.iter().cloned().zip(records));
        }
        self.after_calls().await
    }

    /// Whether the model keeps repeating this call. A repeat does not count if another call wrote
    /// in between, or if the results differ.
    fn is_going_in_circles(&self, call: &ToolCall) -> bool {
        let arguments = call.arguments_value();
        let is_same = |earlier: &ToolCall| {
            earlier.name == call.name && earlier.arguments_value() == arguments
        };
        let unchanged = self.made.iter().rev().take_while(|(earlier, record)| {
            is_same(earlier) || record.wrote == Wrote::Nothing && record.step.is_none()
        });
        let results: Vec<_> = unchanged
            .filter(|(earlier, _)| is_same(earlier))
            .map(|(_, record)| (record.result.verdict(), record.raw_data()))
            .collect();
        results.iter().take_while(|result| **result == results[0]).count() + 1
            >= self.agent.options.max_same_calls.max(2)
    }
}
