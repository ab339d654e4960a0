//! A conversation as its model requests.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::request::Recorded;
use crate::support::text;
use crate::trace::{Event, Kind, ModelRequest};
use crate::wire::Reply;

pub struct Recording {
    pub id: String,
    pub steps: Vec<Step>,
    /// The `N` of `RECORDING:N`.
    pub chosen: Option<usize>,
    /// What was left out or rebuilt while a file was read.
    pub notes: Vec<String>,
}

pub struct Step {
    /// From 1.
    pub number: usize,
    pub seq: u64,
    pub turn: u64,
    /// What the person last typed.
    pub query: String,
    pub request: Arc<ModelRequest>,
    pub reply: Option<Arc<Reply>>,
    pub started: Timestamp,
    pub ended: Timestamp,
}

impl Step {
    pub fn recorded(&self) -> Recorded {
        Recorded::new(self.request.protocol, self.request.body.to_value(), &self.query)
    }
}

impl Recording {
    pub fn of(id: &str, events: &[Arc<Event>]) -> Self {
        let (mut steps, mut turn, mut query) = (Vec::<Step>::new(), 0, "");
        for event in events {
            match &event.kind {
                Kind::UserMessage { text } => (turn, query) = (turn + 1, text),
                Kind::ModelRequested(request) => steps.push(Step {
                    number: steps.len() + 1,
                    seq: event.seq,
                    turn,
                    query: query.to_owned(),
                    request: request.clone(),
                    reply: None,
                    started: event.time,
                    ended: event.time,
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
        Self { id: id.to_owned(), steps, chosen: None, notes: Vec::new() }
    }

    /// The request that first carried a turn's message.
    fn first_of_turn(&self, turn: u64) -> Option<&Step> {
        self.steps.iter().find(|step| step.turn == turn)
    }

    /// The one that was named, or else the first of the last turn.
    pub fn step(&self) -> Result<&Step> {
        let last =
            self.steps.last().with_context(|| format!("{} has no model request", self.id))?;
        let Some(number) = self.chosen else {
            return Ok(self.first_of_turn(last.turn).unwrap_or(last));
        };
        self.steps.get(number.wrapping_sub(1)).with_context(|| {
            let count = text::count(last.number, "request");
            format!("there is no request {number}: {} has {count}, counted from 1", self.id)
        })
    }
}
