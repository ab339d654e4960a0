//! One step of a turn: asks the model, and records all that happens on the way to its reply.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::history::{self, Trimmed};
use super::{Agent, context};
use crate::model::Activity;
use crate::router::{self, Offer};
use crate::support::{millis_since, random_id, text};
use crate::trace::{ExchangeId, Journal, Kind, Level, ModelRequest, Routing};
use crate::wire::{Delta, ErrorCause, ModelError, Prompt, Reply, Usage, describe_written_call};

pub struct Asking<'a> {
    agent: &'a Agent,
    journal: &'a Journal,
    system_prompt: &'a str,
    routing: &'a Routing,
    /// The number of the latest request to the model.
    exchange: AtomicU64,
}

impl<'a> Asking<'a> {
    pub fn new(agent: &'a Agent, system_prompt: &'a str, routing: &'a Routing) -> Self {
        let journal = &agent.runtime.journal;
        Self { agent, journal, system_prompt, routing, exchange: AtomicU64::new(0) }
    }

    pub async fn reply(&self) -> Result<Arc<Reply>, ModelError> {
        let started = Instant::now();
        let reply = Arc::new(self.with_distinct_ids(self.reply_that_fits().await?));
        self.journal.emit(Kind::ModelReplied {
            exchange: self.exchange(),
            reply: reply.clone(),
            duration_ms: millis_since(started),
        });
        let library = self.agent.runtime.library();
        let offered = router::offered(&library, self.routing);
        let names = offered.iter().map(|skill| skill.wire_name.as_str()).chain([Offer::ACTIVATE]);
        warnings(&reply, reply.written_call(names))
            .into_iter()
            .for_each(|text| self.journal.notice(Level::Warning, text));
        Ok(reply)
    }

    fn exchange(&self) -> ExchangeId {
        self.exchange.load(Ordering::Relaxed)
    }

    fn prompt(&self) -> Prompt {
        let runtime = &self.agent.runtime;
        let own = match self.agent.needs_fixed_prefix() {
            true => crate::runtime::foreseeable_tools(&runtime.library()),
            false => runtime.own_tools(),
        };
        let offered = router::offered(&runtime.library(), self.routing);
        let messages = self
            .journal
            .memory(|memory| history::messages(&memory.events, &Trimmed::of(&memory.events)));
        self.agent.options.prompt(self.system_prompt.to_owned(), messages, &[offered, own].concat())
    }

    /// Drops old results for as long as the request does not fit.
    async fn reply_that_fits(&self) -> Result<Reply, ModelError> {
        let make_room = |tokens| {
            let trim = self.journal.memory(|memory| context::trim(memory, tokens));
            trim.map(|event| self.journal.emit(event)).is_some()
        };
        let model = &self.agent.model;
        loop {
            let prompt = self.prompt();
            let size = prompt.estimated_tokens();
            // An eighth is left for the reply.
            let room = self.agent.options.context_tokens.map(|context| context - context / 8);
            if room.is_some_and(|room| size > room && make_room(size - room)) {
                continue;
            }
            match model.reply(&prompt, self.routing, &|activity| self.record(activity)).await {
                Ok(reply) if reply.usage.total() > 0 || model.endpoint().is_none() => {
                    return Ok(reply);
                }
                Ok(reply) => {
                    let usage = Usage {
                        prompt_tokens: size,
                        completion_tokens: reply.estimated_tokens(),
                        cached_tokens: 0,
                        estimated: true,
                    };
                    return Ok(Reply { usage, ..reply });
                }
                Err(failure) => {
                    self.record_failure(&failure);
                    if failure.cause != ErrorCause::ContextOverflow || !make_room(size / 4) {
                        return Err(failure);
                    }
                }
            }
        }
    }

    fn record(&self, activity: Activity) {
        let (journal, exchange) = (self.journal, self.exchange());
        match activity {
            Activity::Sent { url, protocol, body } => {
                let (model, url) = (self.agent.model.label(), url.map(str::to_owned));
                let request = ModelRequest { model, url, protocol, ..ModelRequest::default() };
                self.exchange.store(journal.emit_request(request, body), Ordering::Relaxed);
            }
            Activity::Received(Delta::Text(text)) => {
                journal.emit(Kind::TextDelta { exchange, text });
            }
            Activity::Received(Delta::Reasoning(text)) => {
                journal.emit(Kind::ReasoningDelta { exchange, text });
            }
            Activity::Retrying { failure, plan } => {
                self.record_failure(failure);
                journal.notice(Level::Warning, format!("{} ({plan})", failure.message));
            }
            Activity::ThinkingDropped => journal.notice(
                Level::Info,
                "The tools, the system prompt or an earlier message changed, so the thinking that was signed for them is dropped.",
            ),
        }
    }

    fn record_failure(&self, failure: &ModelError) {
        let (message, raw) = (failure.message.clone(), failure.raw.clone());
        self.journal.emit(Kind::ModelFailed { exchange: self.exchange(), message, raw });
    }

    /// Servers leave call ids out, or reuse them. The ids that we make have the form that the
    /// strictest server accepts.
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
}

/// Warnings about a reply that has flaws but is still used.
fn warnings(reply: &Reply, written_call: Option<&str>) -> Vec<String> {
    if let Some(refusal) = &reply.bad_call {
        return vec![format!("{refusal}\nThe model wrote: {}", text::clip(&reply.text, 2000))];
    }
    let recovered = reply.calls.iter().filter(|call| call.from_text).map(|call| {
        format!("The call to {} came as text, and was read as a call: the server's tool-call parser may not fit this model.", call.name)
    });
    let unread = reply.has_call_as_text().then(|| {
        "The reply has a call written as text that is broken or names no offered tool. It did not run.".to_owned()
    });
    let unread = unread.or(written_call.map(describe_written_call));
    reply.cut_short().into_iter().chain(recovered).chain(unread).collect()
}
