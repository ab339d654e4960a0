//! What the panes show, built from events alone, so that any stored moment can be drawn again.

use std::sync::Arc;

use serde_json::Value;

use crate::skill::Envelope;
use crate::trace::{
    self, CallId, CallRecord, Change, Draft, Event, Kind, Level, Origin, Question, Reply, Routing,
    TurnSummary, Usage,
};

pub enum Entry {
    User(String),
    Assistant { text: String, reasoning: String },
    Call(usize),
    Notice(Level, String),
    Summary(TurnSummary),
}

pub enum LogEntry {
    Call(usize),
    /// From an MCP server, outside any call.
    Line {
        source: String,
        line: String,
    },
}

pub enum CallState {
    Checking,
    Waiting,
    Running,
    /// Paused on a result that is not yet recorded.
    Returned(Box<Envelope>),
    Finished(Arc<CallRecord>),
    /// The conversation was forked in the middle of it.
    Abandoned,
}

pub struct CallView {
    pub id: CallId,
    pub skill: String,
    pub origin: Origin,
    pub sent: Value,
    pub arguments: Option<Value>,
    pub changes: Vec<Change>,
    /// Why each attempt after the first was made.
    pub retries: Vec<String>,
    pub log: Vec<String>,
    pub state: CallState,
    pub turn: Option<usize>,
    /// The model call that asked for it.
    pub exchange: Option<usize>,
    pub chat_at: usize,
    pub log_at: usize,
}

impl CallView {
    pub fn record(&self) -> Option<&CallRecord> {
        if let CallState::Finished(record) = &self.state { Some(record) } else { None }
    }

    pub fn result(&self) -> Option<&Envelope> {
        if let CallState::Returned(result) = &self.state {
            Some(result)
        } else {
            self.record().map(|record| &record.result)
        }
    }
}

#[derive(Default)]
pub struct TurnView {
    pub seq: u64,
    pub text: String,
    pub routing: Option<Arc<Routing>>,
    /// What the model called, once it has replied.
    pub picked: Option<Vec<String>>,
}

pub enum Response {
    Awaited,
    Replied(Arc<Reply>, u64),
    Failed { message: String, raw: String },
}

pub struct Exchange {
    pub model: String,
    pub url: Option<String>,
    pub body: Arc<Value>,
    pub response: Response,
}

#[derive(Default)]
pub struct Transcript {
    pub entries: Vec<Entry>,
    pub log: Vec<LogEntry>,
    pub calls: Vec<CallView>,
    /// The calls that were refused or failed.
    pub faulty: Vec<usize>,
    pub last_with_data: Option<usize>,
    pub turns: Vec<TurnView>,
    pub exchanges: Vec<Exchange>,
    pub draft: Draft,
    pub question: Option<(u64, Question)>,
    pub usage: Usage,
    /// The entry that text is streaming into.
    streaming: Option<usize>,
}

impl Transcript {
    pub fn of(events: &[Arc<Event>]) -> Self {
        let mut transcript = Self::default();
        events.iter().for_each(|event| transcript.apply(event));
        transcript
    }

    pub fn apply(&mut self, event: &Event) {
        self.draft.apply(&event.kind);
        match &event.kind {
            Kind::ConversationStarted(_) => *self = Self::default(),
            Kind::Forked { from } => {
                self.question = None;
                self.calls
                    .iter_mut()
                    .filter(|call| call.record().is_none())
                    .for_each(|call| call.state = CallState::Abandoned);
                self.entries.push(Entry::Notice(
                    Level::Info,
                    format!(
                        "Forked from {from}. Nothing is undone; calls made there are replayed."
                    ),
                ));
            }
            Kind::UserMessage { text } => {
                self.entries.push(Entry::User(text.clone()));
                self.turns.push(TurnView {
                    seq: event.seq,
                    text: text.clone(),
                    ..TurnView::default()
                });
            }
            Kind::Routed(routing) => self
                .turns
                .last_mut()
                .into_iter()
                .for_each(|turn| turn.routing = Some(routing.clone())),
            Kind::ModelRequested { model, url, body } => {
                self.exchanges.push(Exchange {
                    model: model.clone(),
                    url: url.clone(),
                    body: body.clone(),
                    response: Response::Awaited,
                });
            }
            Kind::TextDelta { text: more } => self.stream(|text, _| text.push_str(more)),
            Kind::ReasoningDelta { text: more } => {
                self.stream(|_, reasoning| reasoning.push_str(more))
            }
            Kind::ModelReplied { reply, duration_ms } => {
                self.stream(|text, reasoning| {
                    (*text, *reasoning) = (reply.text.clone(), reply.reasoning.clone())
                });
                self.usage.add(reply.usage);
                self.turns.last_mut().map(|turn| turn.picked.get_or_insert_default());
                self.respond(Response::Replied(reply.clone(), *duration_ms));
            }
            Kind::ModelFailed { message, raw } => {
                self.respond(Response::Failed { message: message.clone(), raw: raw.clone() })
            }
            Kind::ContextTrimmed { results, before_turn } => self
                .entries
                .push(Entry::Notice(Level::Warning, trace::describe_trim(results, *before_turn))),
            Kind::CallStarted { call, skill, arguments, origin } => {
                self.start_call(*call, skill, arguments, origin)
            }
            Kind::CallChecked { call, arguments, changes } => self.change_call(*call, |call| {
                call.arguments = Some(arguments.clone());
                call.changes.extend(changes.iter().cloned());
            }),
            Kind::CallAttempted { call, retry_after, .. } => self.change_call(*call, |call| {
                call.state = CallState::Running;
                call.retries.extend(retry_after.clone());
            }),
            Kind::SkillLogged { call: Some(call), line, .. } => {
                self.change_call(*call, |call| call.log.push(line.clone()))
            }
            Kind::SkillLogged { call: None, source, line } => {
                self.log.push(LogEntry::Line { source: source.clone(), line: line.clone() })
            }
            Kind::CallFinished(record) => {
                self.settle_call(record.call, CallState::Finished(record.clone()))
            }
            Kind::Asked(question) => {
                match question {
                    Question::Confirm(proposal) | Question::BeforeCall(proposal) => {
                        self.change_call(proposal.call, |call| call.state = CallState::Waiting)
                    }
                    Question::AfterResult { call, result, .. } => {
                        self.settle_call(*call, CallState::Returned(result.clone()))
                    }
                    Question::BeforeModel => {}
                }
                self.question = Some((event.seq, question.clone()));
            }
            Kind::Answered { .. } => self.question = None,
            Kind::Notice { level, text } => self.entries.push(Entry::Notice(*level, text.clone())),
            Kind::TurnFinished(summary) => {
                (self.streaming, self.question) = (None, None);
                self.entries.push(Entry::Summary(summary.clone()));
            }
            Kind::StepEdited { .. } | Kind::StepSkipped { .. } => {}
        }
    }

    fn stream(&mut self, change: impl FnOnce(&mut String, &mut String)) {
        let at = *self.streaming.get_or_insert(self.entries.len());
        if at == self.entries.len() {
            self.entries.push(Entry::Assistant { text: String::new(), reasoning: String::new() });
        }
        if let Some(Entry::Assistant { text, reasoning }) = self.entries.get_mut(at) {
            change(text, reasoning);
        }
    }

    fn respond(&mut self, response: Response) {
        self.streaming = None;
        if let Some(exchange) = self.exchanges.last_mut() {
            exchange.response = response;
        }
    }

    fn start_call(&mut self, id: CallId, skill: &str, sent: &Value, origin: &Origin) {
        let by_model = matches!(origin, Origin::Model { .. });
        if let Some(turn) = self.turns.last_mut().filter(|_| by_model) {
            turn.picked.get_or_insert_default().push(skill.to_owned());
        }
        self.calls.push(CallView {
            id,
            skill: skill.to_owned(),
            origin: origin.clone(),
            sent: sent.clone(),
            arguments: None,
            changes: Vec::new(),
            retries: Vec::new(),
            log: Vec::new(),
            state: CallState::Checking,
            turn: self.turns.len().checked_sub(1),
            exchange: self.exchanges.len().checked_sub(1).filter(|_| by_model),
            chat_at: self.entries.len(),
            log_at: self.log.len(),
        });
        self.entries.push(Entry::Call(self.calls.len() - 1));
        self.log.push(LogEntry::Call(self.calls.len() - 1));
    }

    fn change_call(&mut self, id: CallId, change: impl FnOnce(&mut CallView)) {
        self.calls.iter_mut().rfind(|call| call.id == id).map(change);
    }

    fn settle_call(&mut self, id: CallId, state: CallState) {
        let Some(index) = self.calls.iter().rposition(|call| call.id == id) else { return };
        self.calls[index].state = state;
        match (
            self.calls[index].result().and_then(Envelope::failure),
            self.faulty.binary_search(&index),
        ) {
            (Some(_), Err(at)) => self.faulty.insert(at, index),
            (Some(_), Ok(_)) => {}
            (None, _) => {
                self.faulty.retain(|faulty| *faulty != index);
                self.last_with_data = Some(index);
            }
        }
    }
}
