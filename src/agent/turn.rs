//! One turn, as a state machine.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use super::history::{self, Trimmed};
use super::{Agent, context};
use crate::model::{Cause, ModelError, Progress, Prompt};
use crate::router::{self, Purpose};
use crate::runtime::{Caller, Request};
use crate::support::{millis_since, random_id, text};
use crate::trace::{
    Answer, CallRecord, Ending, Journal, Kind, Level, Origin, Question, Reply, Routing, Standing,
    ToolCall, TurnSummary, Usage, Wrote,
};

enum State {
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
    model_calls: usize,
    made: Vec<(ToolCall, Arc<CallRecord>)>,
    summary: TurnSummary,
}

fn stopped() -> State {
    State::Ended(Ending::Stopped, "Stopped.".into())
}

impl<'a> Turn<'a> {
    pub fn new(agent: &'a Agent, caller: Caller) -> Self {
        Self {
            agent,
            journal: &agent.runtime.journal,
            caller,
            routing: Arc::default(),
            model_calls: 0,
            made: Vec::new(),
            summary: TurnSummary::default(),
        }
    }

    pub async fn run(mut self) -> TurnSummary {
        let mut state = State::Routing;
        loop {
            state = match state {
                State::Ended(ending, text) => return TurnSummary { ending, text, ..self.summary },
                _ if self.caller.cancel.is_cancelled() => stopped(),
                State::Routing => self.route().await,
                State::Asking => self.ask().await,
                State::Calling(calls) => self.call(calls).await,
            };
        }
    }

    async fn route(&mut self) -> State {
        let request = self.journal.memory(|memory| {
            memory.events.iter().rev().find_map(|event| {
                if let Kind::UserMessage { text } = &event.kind { Some(text.clone()) } else { None }
            })
        });
        let query = self.agent.query(
            &request.unwrap_or_default(),
            self.caller.turn.unwrap_or_default(),
            Purpose::Request,
        );
        let library = self.agent.runtime.library();
        let Some(routing) =
            self.caller.cancel.run_until_cancelled(self.agent.router.route(&library, &query)).await
        else {
            return stopped();
        };
        self.summary.routing_ms = routing.duration_ms;
        self.routing = Arc::new(routing);
        self.journal.emit(Kind::Routed(self.routing.clone()));
        State::Calling(self.journal.memory(|memory| history::outstanding_calls(&memory.events)))
    }

    async fn ask(&mut self) -> State {
        let limit = self.agent.options.max_model_calls;
        if self.model_calls >= limit {
            return State::Ended(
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
        let outcome = self.caller.cancel.run_until_cancelled(self.reply_that_fits()).await;
        self.summary.model_ms += millis_since(started);
        let reply = match outcome {
            None => return stopped(),
            Some(Err(failure)) => return State::Ended(Ending::Failed, failure.message),
            Some(Ok(reply)) => Arc::new(self.with_distinct_ids(reply)),
        };
        self.summary.usage.add(reply.usage);
        self.journal
            .emit(Kind::ModelReplied { reply: reply.clone(), duration_ms: millis_since(started) });
        if reply.finish_reason.as_deref() == Some("length") {
            self.journal
                .notice(Level::Warning, "The reply was cut off at the server's length limit.");
        }
        if reply.calls.is_empty() {
            State::Ended(Ending::Answered, reply.text.clone())
        } else {
            State::Calling(reply.calls.clone())
        }
    }

    fn prompt(&self) -> Prompt {
        let runtime = &self.agent.runtime;
        Prompt {
            system: self.agent.options.system_prompt(&runtime.services.clock),
            messages: self
                .journal
                .memory(|memory| history::messages(&memory.events, &Trimmed::of(&memory.events))),
            tools: [router::offered(&runtime.library(), &self.routing), runtime.own_tools()]
                .concat(),
            routing: self.routing.clone(),
            ..Prompt::default()
        }
    }

    /// Asks the model, dropping old results for as long as the request does not fit.
    async fn reply_that_fits(&self) -> Result<Reply, ModelError> {
        let make_room = |tokens| {
            self.journal
                .memory(|memory| context::trim(memory, tokens))
                .map(|event| self.journal.emit(event))
                .is_some()
        };
        loop {
            let prompt = self.prompt();
            let size = prompt.estimated_tokens();
            // An eighth is left for the reply.
            let excess = self
                .agent
                .options
                .context_tokens
                .map_or(0, |context| size.saturating_sub(context - context / 8));
            if excess > 0 && make_room(excess) {
                continue;
            }
            match self.agent.model.reply(&prompt, &|progress| self.report(progress)).await {
                Ok(reply) if reply.usage.total() > 0 || self.agent.model.endpoint().is_none() => {
                    return Ok(reply);
                }
                Ok(reply) => {
                    let completion_tokens =
                        crate::model::Message::Assistant(Arc::new(reply.clone()))
                            .estimated_tokens();
                    return Ok(Reply {
                        usage: Usage { prompt_tokens: size, completion_tokens, estimated: true },
                        ..reply
                    });
                }
                Err(failure) => {
                    self.journal.emit(Kind::ModelFailed {
                        message: failure.message.clone(),
                        raw: failure.raw.clone(),
                    });
                    if failure.cause != Cause::ContextOverflow || !make_room(size / 4) {
                        return Err(failure);
                    }
                }
            }
        }
    }

    fn report(&self, progress: Progress) {
        self.journal.emit(match progress {
            Progress::Sent { url, body } => Kind::ModelRequested {
                model: self.agent.model.label(),
                url: url.map(str::to_owned),
                body: Arc::new(body),
            },
            Progress::Text(text) => Kind::TextDelta { text: text.to_owned() },
            Progress::Reasoning(text) => Kind::ReasoningDelta { text: text.to_owned() },
            Progress::Retrying { failure, plan } => {
                self.journal.emit(Kind::ModelFailed {
                    message: failure.message.clone(),
                    raw: failure.raw.clone(),
                });
                Kind::Notice {
                    level: Level::Warning,
                    text: format!("{} ({plan})", failure.message),
                }
            }
        });
    }

    /// Servers leave ids out, or reuse them. Ours take the form that the strictest one accepts.
    fn with_distinct_ids(&self, mut reply: Reply) -> Reply {
        let mut used: HashSet<String> = self.journal.memory(|memory| {
            let replies = memory.events.iter().filter_map(|event| {
                if let Kind::ModelReplied { reply, .. } = &event.kind { Some(reply) } else { None }
            });
            replies.flat_map(|reply| &reply.calls).map(|call| call.id.clone()).collect()
        });
        for call in &mut reply.calls {
            if call.id.trim().is_empty() || !used.insert(call.id.clone()) {
                call.id = random_id(9);
            }
        }
        reply
    }

    /// Reads that stand together run side by side. A write waits for all before it.
    async fn call(&mut self, calls: Vec<ToolCall>) -> State {
        let runtime = &self.agent.runtime;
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
                return State::Ended(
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
                Request {
                    barred,
                    ..Request::new(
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
        State::Asking
    }

    /// Something has changed if another call wrote since, or if this one's results differ.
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
