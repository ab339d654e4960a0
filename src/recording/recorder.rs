//! Turns another agent's requests and replies into conversations of events.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::hosts::RULES;
use super::offer::{self, Offered};
use crate::skill::{ErrorCode, Failure, Outcome, Problem};
use crate::support::clock::Clock;
use crate::trace::{
    CallRecord, Ending, ExchangeId, Journal, Kind, Level, ModelRequest, Origin, Store, TurnSummary,
};
use crate::wire::{Entry, Protocol, Reply};

/// One request, and its reply if that is known.
pub struct Captured {
    pub protocol: Protocol,
    pub body: Value,
    pub reply: Option<Reply>,
    pub time: Option<Timestamp>,
    /// The conversation, where the source knows it better than the history can tell.
    pub conversation: Option<String>,
}

pub struct Recorder<'a> {
    /// With none, nothing is stored.
    store: Option<&'a Store>,
    clock: &'a Clock,
    /// The one that was continued last comes last.
    threads: Vec<Thread>,
    /// Texts in the user's role that the source says nobody typed.
    pub injected: HashSet<String>,
    /// What each conversation should say of itself.
    pub caveat: Option<&'static str>,
    /// Requests for a title.
    pub asides: usize,
}

struct Thread {
    journal: Journal,
    name: Option<String>,
    /// What the person and the model have said, by which a request is known to continue it.
    spine: Vec<String>,
    query: String,
    offer: Vec<Offered>,
    /// The request whose reply is not known yet. The next one's history may have it.
    unanswered: Option<ExchangeId>,
    open_calls: Vec<(CallRecord, Vec<Problem>)>,
}

impl<'a> Recorder<'a> {
    pub fn new(store: Option<&'a Store>, clock: &'a Clock) -> Self {
        Self {
            store,
            clock,
            threads: Vec::new(),
            injected: HashSet::new(),
            caveat: None,
            asides: 0,
        }
    }

    /// What an entry adds to a spine. Hosts rewrite their own texts and old results between requests.
    fn mark(&self, entry: &Entry) -> Option<String> {
        match entry {
            Entry::User(said)
                if !RULES.is_injected(&said.text) && !self.injected.contains(&said.text) =>
            {
                Some(format!("user {}", said.text))
            }
            Entry::Assistant(reply) => Some(mark_of(reply)),
            _ => None,
        }
    }

    pub fn record(&mut self, captured: Captured) {
        let decoded = captured.protocol.decode(&captured.body);
        if decoded.tools.is_empty() && RULES.is_aside(&decoded.system()) {
            self.asides += 1;
            return;
        }
        let marks: Vec<_> = decoded.entries.iter().map(|entry| self.mark(entry)).collect();
        let spine: Vec<_> = marks.iter().flatten().cloned().collect();
        let mut thread = self.take_thread(&spine, captured.conversation);
        thread.journal.backdate(captured.time);
        let offer = offer::offer_in(&decoded);
        let (mut known, mut shown) = (thread.known_part_of(&spine), thread.offer_in_brief());
        if thread.spine.is_empty() {
            thread.offer.clone_from(&offer);
        }
        for (entry, mark) in decoded.entries.into_iter().zip(marks) {
            match (entry, mark) {
                (Entry::Result { id, text, failed }, _) => thread.finish_call(&id, text, failed),
                (_, Some(_)) if known > 0 => known -= 1,
                (Entry::Assistant(reply), _) => thread.take_reply(*reply, self.clock),
                (Entry::User(said), Some(mark)) => {
                    thread.close_calls();
                    thread.journal.emit(Kind::UserMessage { text: said.text.clone() });
                    thread.spine.push(mark);
                    (thread.query, shown) = (said.text, Vec::new());
                }
                _ => {}
            }
        }
        thread.offer = offer;
        if shown != thread.offer_in_brief() {
            thread
                .journal
                .emit(Kind::Routed(Arc::new(offer::routing_of(&thread.offer, &thread.query))));
        }
        let model = captured.body["model"].as_str().unwrap_or("unknown").to_owned();
        let request = ModelRequest {
            model,
            protocol: captured.protocol,
            is_recorded: true,
            ..ModelRequest::default()
        };
        thread.unanswered = Some(thread.journal.emit_request(request, &captured.body));
        if let Some(reply) = captured.reply {
            thread.take_reply(reply, self.clock);
        }
        self.threads.push(thread);
    }

    /// The conversation whose history a request continues, or else a new one.
    fn take_thread(&mut self, spine: &[String], name: Option<String>) -> Thread {
        let continued = self.threads.iter().enumerate().filter(|(_, thread)| {
            thread.name == name && (name.is_some() || spine.starts_with(&thread.spine))
        });
        if let Some((at, _)) = continued.max_by_key(|(_, thread)| thread.spine.len()) {
            return self.threads.remove(at);
        }
        let nobody = Arc::new(|_: &_| {});
        let journal = match self.store {
            Some(store) => store.begin(nobody),
            None => Journal::unstored(nobody),
        };
        self.caveat.inspect(|caveat| journal.notice(Level::Info, *caveat));
        let (spine, query, offer, unanswered, open_calls) = Default::default();
        Thread { journal, name, spine, query, offer, unanswered, open_calls }
    }

    pub fn finish(self) -> Vec<Journal> {
        let close = |mut thread: Thread| {
            thread.close_calls();
            if thread.unanswered.is_some() {
                let text = "The recording ends before the reply.".into();
                let summary = TurnSummary {
                    ending: Ending::Stopped,
                    text,
                    is_recorded: true,
                    ..TurnSummary::default()
                };
                thread.journal.emit(Kind::TurnFinished(summary));
            }
            thread.journal
        };
        self.threads.into_iter().map(close).collect()
    }
}

fn mark_of(reply: &Reply) -> String {
    let ids: Vec<_> = reply.calls.iter().map(|call| call.id.as_str()).collect();
    format!(
        "assistant {}",
        if ids.is_empty() { reply.text.trim().to_owned() } else { ids.join(" ") }
    )
}

impl Thread {
    /// How many of a request's marks have been recorded. In a history that was rewritten, only a
    /// last message of the person's can be told to be new.
    fn known_part_of(&self, spine: &[String]) -> usize {
        if spine.starts_with(&self.spine) {
            return self.spine.len();
        }
        spine.len()
            - usize::from(
                !spine.is_empty()
                    && spine.last() != self.spine.last()
                    && self.open_calls.is_empty(),
            )
    }

    fn offer_in_brief(&self) -> Vec<(String, u64)> {
        self.offer.iter().map(|item| (item.name.clone(), item.tokens)).collect()
    }

    fn take_reply(&mut self, reply: Reply, clock: &Clock) {
        self.spine.push(mark_of(&reply));
        // One that no recorded request led to is only history.
        let (exchange, reply) = (self.unanswered.take().unwrap_or_default(), Arc::new(reply));
        self.journal.emit(Kind::ModelReplied { exchange, reply: reply.clone(), duration_ms: 0 });
        for call in &reply.calls {
            for pick in offer::picks_of(call, &self.offer, clock) {
                let (id, turn) = self.journal.memory(|memory| (memory.next_call(), memory.turn));
                let origin = Origin::Model { tool_call_id: call.id.clone() };
                let (skill, arguments) = (pick.name, call.arguments_value());
                let record = CallRecord::new(
                    self.journal.id(),
                    id,
                    Some(turn),
                    origin.clone(),
                    &skill,
                    arguments.clone(),
                );
                self.journal.emit(Kind::CallStarted { call: id, skill, arguments, origin });
                if let Some(tool) = pick.through {
                    let how = if pick.inferred {
                        "inferred: its file is named in a call of"
                    } else {
                        "picked through"
                    };
                    self.journal.emit(Kind::logged(
                        Some(id),
                        "recording",
                        &format!("{how} {tool}"),
                    ));
                }
                self.open_calls.push((record, pick.problems));
            }
        }
        if reply.calls.is_empty() {
            let summary = TurnSummary {
                text: reply.text.clone(),
                is_recorded: true,
                ..TurnSummary::default()
            };
            self.journal.emit(Kind::TurnFinished(summary));
        }
    }

    /// The agent's own words stand as what the model was told, also where we find faults.
    fn finish_call(&mut self, id: &str, text: String, failed: bool) {
        let is_answered = |(call, _): &mut (CallRecord, _)| matches!(&call.origin, Origin::Model { tool_call_id } if tool_call_id == id);
        for (call, problems) in self.open_calls.extract_if(.., is_answered) {
            let code = problems.iter().map(|problem| problem.code).min();
            let result = match code.or(failed.then_some(ErrorCode::ApiError)) {
                Some(code) => Failure { problems, ..Failure::new(code, &text) }.into(),
                None => {
                    Outcome::Success { data: text.parse().unwrap_or_else(|_| text.as_str().into()) }
                        .into()
                }
            };
            self.journal.emit(Kind::CallFinished(Arc::new(CallRecord { result, ..call })));
        }
    }

    fn close_calls(&mut self) {
        for (call, problems) in self.open_calls.drain(..) {
            let unknown =
                Failure::new(ErrorCode::ApiError, "The recording has no result for this call.");
            let result = Failure { problems, ..unknown.uncertain() }.into();
            self.journal.emit(Kind::CallFinished(Arc::new(CallRecord { result, ..call })));
        }
    }
}
