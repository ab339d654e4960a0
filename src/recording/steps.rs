//! A conversation as its model requests.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use super::request::Recorded;
use super::transcript::AgentTranscript;
use crate::support::{secrets, text};
use crate::trace::{Event, Kind, ModelRequest, Routing};
use crate::wire::{Reply, without_credentials};

pub struct Recording {
    pub id: String,
    /// Of one conversation, over its compactions too.
    pub steps: Vec<RecordedStep>,
    /// The `N` of `RECORDING:N`.
    pub chosen: Option<usize>,
    /// What was left out or rebuilt while a file was read.
    pub notes: Vec<String>,
    /// How many requests the whole file has.
    pub total: usize,
}

#[derive(Clone)]
pub struct RecordedStep {
    /// From 1, across all the conversations of a file.
    pub number: usize,
    pub turn: u64,
    /// What the person last typed.
    pub query: String,
    /// The skills that they started by name with it. Only a turn's first request has them.
    pub by_hand: Vec<String>,
    /// What our own router decided for it.
    pub routing: Option<Arc<Routing>>,
    /// Read its body with [`Self::body`].
    pub request: Arc<ModelRequest>,
    pub reply: Option<Arc<Reply>>,
    pub started: Timestamp,
    pub ended: Timestamp,
    /// What its body is rebuilt from, where the request does not hold it.
    transcript: Option<Arc<AgentTranscript>>,
}

/// How a request differs from the one before it.
pub(super) enum BodyChange {
    /// It has these entries more in its history, and is otherwise the same.
    Added(Vec<Value>),
    Whole(Value),
}

/// What was read from a transcript has passed through no journal, which would have done this.
fn without_secrets(body: Value) -> Value {
    secrets::redact_value(without_credentials(&body).unwrap_or(body))
}

impl RecordedStep {
    /// It costs as much as the request is long. For all the steps, see [`Recording::offers`].
    pub fn body(&self) -> Value {
        match &self.transcript {
            Some(transcript) => {
                without_secrets(transcript.body(&transcript.outline.requests[self.number - 1]))
            }
            None => self.request.body.to_value(),
        }
    }

    pub fn recorded(&self) -> Recorded {
        self.recorded_as(self.body())
    }

    pub(super) fn recorded_as(&self, body: Value) -> Recorded {
        let headers = self.request.headers.clone();
        Recorded { headers, ..Recorded::new(self.request.protocol, body, &self.query) }
    }

    pub(super) fn change_since(&self, earlier: Option<&Self>) -> BodyChange {
        let field = self.request.protocol.history_field();
        let added = earlier.and_then(|earlier| match &self.transcript {
            Some(transcript) => {
                let request = |step: &Self| &transcript.outline.requests[step.number - 1];
                let added = transcript.added(request(earlier), request(self))?;
                let mut clean = without_secrets(Value::from_iter([(field, added)]));
                clean[field].as_array_mut().map(std::mem::take)
            }
            None => self.request.body.added_since(&earlier.request.body, field),
        });
        added.map_or_else(|| BodyChange::Whole(self.body()), BodyChange::Added)
    }

    /// The request at this place of a transcript's outline.
    fn rebuilt(transcript: &Arc<AgentTranscript>, place: usize) -> Self {
        let outline = &transcript.outline;
        let (request, context) = (&outline.requests[place], outline.requests[place].context);
        let turn = context.turn.map(|turn| &outline.turns[turn]);
        let begun = turn.filter(|turn| turn.before.request == context.request);
        let model = if request.model.is_empty() { "unknown" } else { &request.model }.to_owned();
        let protocol = transcript.writer.protocol();
        let ended = request.time.unwrap_or_else(Timestamp::now);
        Self {
            number: place + 1,
            turn: context.turn.map_or(0, |turn| turn as u64 + 1),
            query: turn.map(|turn| secrets::redact(&turn.text).into_owned()).unwrap_or_default(),
            routing: None,
            by_hand: begun.map(|turn| turn.by_hand.clone()).unwrap_or_default(),
            request: Arc::new(ModelRequest {
                model,
                protocol,
                is_recorded: true,
                ..Default::default()
            }),
            reply: secrets::redact_within(transcript.reply(request)).map(Arc::new),
            started: context.time.unwrap_or(ended),
            ended,
            transcript: Some(transcript.clone()),
        }
    }
}

impl Recording {
    pub fn of(id: &str, events: &[Arc<Event>]) -> Self {
        let (mut steps, mut turn, mut query) = (Vec::<RecordedStep>::new(), 0, "");
        let (mut by_hand, mut routed) = (Vec::new(), None);
        for event in events {
            match &event.kind {
                Kind::UserMessage { text } => (turn, query) = (turn + 1, text),
                Kind::Routed(routing) => {
                    (by_hand, routed) = (routing.by_hand.clone(), Some(routing))
                }
                Kind::ModelRequested(request) => steps.push(RecordedStep {
                    number: steps.len() + 1,
                    turn,
                    query: query.to_owned(),
                    by_hand: std::mem::take(&mut by_hand),
                    routing: routed.filter(|_| !request.is_recorded).cloned(),
                    request: request.clone(),
                    reply: None,
                    started: event.time,
                    ended: event.time,
                    transcript: None,
                }),
                Kind::ModelReplied { exchange, reply, .. } => {
                    let asked = steps.iter_mut().rfind(|step| step.request.exchange == *exchange);
                    if let Some(step) = asked.filter(|step| step.reply.is_none()) {
                        (step.reply, step.ended) = (Some(reply.clone()), event.time);
                    }
                }
                _ => {}
            }
        }
        Self { id: id.to_owned(), total: steps.len(), steps, chosen: None, notes: Vec::new() }
    }

    /// One of a transcript's conversations.
    pub(super) fn rebuilt(
        id: &str,
        transcript: &Arc<AgentTranscript>,
        conversation: usize,
    ) -> Self {
        let requests = &transcript.outline.requests;
        let own =
            (0..requests.len()).filter(|at| requests[*at].context.conversation == conversation);
        let steps = own.map(|place| RecordedStep::rebuilt(transcript, place)).collect();
        Self { id: id.to_owned(), steps, chosen: None, notes: Vec::new(), total: requests.len() }
    }

    /// The request that first carried a turn's message.
    fn first_of_turn(&self, turn: u64) -> Option<&RecordedStep> {
        self.steps.iter().find(|step| step.turn == turn)
    }

    /// The one that was named, or else the first of the last turn.
    pub fn step(&self) -> Result<&RecordedStep> {
        let last =
            self.steps.last().with_context(|| format!("{} has no model request", self.id))?;
        let Some(number) = self.chosen else {
            return Ok(self.first_of_turn(last.turn).unwrap_or(last));
        };
        self.steps.iter().find(|step| step.number == number).with_context(|| {
            let count = text::count(self.total, "request");
            format!("there is no request {number}: {} has {count}, counted from 1", self.id)
        })
    }
}
