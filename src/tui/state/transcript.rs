//! What the panes show, built from events alone, so that any stored moment can be drawn again.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::skill::{Envelope, Problem};
use crate::trace::{
    self, CallId, CallRecord, Candidate, Change, Draft, Ending, Event, ExchangeId, Kind, Level,
    ModelRequest, Origin, Question, Routing, TurnSummary,
};
use crate::wire::{Reply, Usage};

pub enum Entry {
    User(String),
    Assistant(Speech),
    Call(usize),
    Notice(Level, String),
    /// Another agent answered without a skill. It may have called plain tools.
    NoSkill {
        used_tools: bool,
    },
    Summary(TurnSummary),
}

#[derive(Default)]
pub struct Speech {
    pub text: String,
    /// Empty where the model thought in a form that only its maker can read.
    pub thinking: Option<String>,
    pub is_finished: bool,
}

pub enum LogEntry {
    Call(usize),
    /// From an MCP server or the proxy, outside any call.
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
    /// Of another agent's call, which has no result of ours to hold them.
    pub problems: Vec<Problem>,
    /// Why each attempt after the first was made.
    pub retries: Vec<String>,
    pub log: Vec<String>,
    pub state: CallState,
    /// How many calls of its turn have failed with this skill and these arguments, up to this one.
    pub same_failures: usize,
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

pub struct UnbackedClaim {
    pub text: String,
    /// Counted from 1.
    pub turn: usize,
    /// How many calls came before it.
    pub calls_before: usize,
    /// What its turn really changed.
    pub change_line: Option<String>,
}

#[derive(Default)]
pub struct TurnView {
    pub request: String,
    pub routing: Option<Arc<Routing>>,
    /// What the model called, once it has replied.
    pub picked: Option<Vec<String>>,
}

impl TurnView {
    /// Where the agent lists skills apart from its tools, only those count as skills.
    fn missing_skill(&self) -> Option<Entry> {
        let (routing, picked) = (self.routing.as_ref()?, self.picked.as_deref()?);
        let is_skill =
            |name: &String| routing.candidate(name).is_some_and(Candidate::is_listed_skill);
        let has_used_one = match routing.candidates.iter().any(Candidate::is_listed_skill) {
            true => picked.iter().any(is_skill),
            false => !picked.is_empty(),
        };
        let is_missing =
            !has_used_one && routing.by_hand.is_empty() && !routing.candidates.is_empty();
        is_missing.then_some(Entry::NoSkill { used_tools: !picked.is_empty() })
    }
}

pub enum Response {
    Awaited,
    Replied(Arc<Reply>, u64),
    Failed { message: String, raw: String },
}

pub struct Exchange {
    pub request: Arc<ModelRequest>,
    pub response: Response,
    pub turn: Option<usize>,
    /// What its turn had on offer by then.
    pub routing: Option<Arc<Routing>>,
}

#[derive(Default)]
pub struct Transcript {
    pub entries: Vec<Entry>,
    pub log: Vec<LogEntry>,
    pub calls: Vec<CallView>,
    /// The calls that were refused or failed.
    pub faulty: Vec<usize>,
    pub unbacked: Vec<UnbackedClaim>,
    pub last_with_data: Option<usize>,
    pub turns: Vec<TurnView>,
    pub exchanges: Vec<Exchange>,
    pub draft: Draft,
    pub question: Option<(u64, Question)>,
    pub usage: Usage,
    /// The entry that each open exchange is streaming into.
    streaming: HashMap<ExchangeId, usize>,
    /// The exchange that was answered last, whose calls come next.
    answered: Option<usize>,
    held: Option<CallId>,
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
                let news = format!(
                    "Forked from conversation {from}. Nothing is undone: a call that was made there gets the same result, and does not run again."
                );
                self.entries.push(Entry::Notice(Level::Info, news));
            }
            Kind::UserMessage { text } => {
                self.entries.push(Entry::User(text.clone()));
                self.turns.push(TurnView { request: text.clone(), ..TurnView::default() });
            }
            Kind::Routed(routing) => self
                .turns
                .last_mut()
                .into_iter()
                .for_each(|turn| turn.routing = Some(routing.clone())),
            Kind::ModelRequested(request) => self.exchanges.push(Exchange {
                request: request.clone(),
                response: Response::Awaited,
                turn: self.turns.len().checked_sub(1),
                routing: self.turns.last().and_then(|turn| turn.routing.clone()),
            }),
            Kind::TextDelta { exchange, text } => {
                self.stream(*exchange, |speech| speech.text.push_str(text))
            }
            Kind::ReasoningDelta { exchange, text } => self
                .stream(*exchange, |speech| speech.thinking.get_or_insert_default().push_str(text)),
            Kind::ModelReplied { exchange, reply, duration_ms } => {
                // The notice that follows a refused call has what the model wrote.
                let text =
                    if reply.bad_call.is_some() { String::new() } else { reply.text.clone() };
                let thinking = reply.has_thinking().then(|| reply.reasoning.clone());
                self.stream(*exchange, |speech| {
                    *speech = Speech { text, thinking, is_finished: true }
                });
                self.entries
                    .extend(reply.describe_batch().map(|batch| Entry::Notice(Level::Info, batch)));
                self.usage.add(reply.usage);
                self.turns.last_mut().map(|turn| turn.picked.get_or_insert_default());
                self.respond(*exchange, Response::Replied(reply.clone(), *duration_ms));
            }
            Kind::ModelFailed { exchange, message, raw } => self.respond(
                *exchange,
                Response::Failed { message: message.clone(), raw: raw.clone() },
            ),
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
            Kind::CallFaulted { call, problems } => {
                self.change_call(*call, |call| call.problems.clone_from(problems));
                self.faulty.extend(self.calls.iter().rposition(|known| known.id == *call));
            }
            Kind::Forwarded(request) if request.is_aside => {}
            Kind::Forwarded(request) => {
                self.log.push(LogEntry::Line { source: "watch".into(), line: request.describe() })
            }
            Kind::CallAttempted { call, retry_after, .. } => self.change_call(*call, |call| {
                call.state = CallState::Running;
                call.retries.extend(retry_after.clone());
            }),
            Kind::SkillLogged { call: Some(call), line, .. } => {
                self.change_call(*call, |call| call.log.push(line.clone()))
            }
            Kind::SkillLogged { call: None, source, line, .. } => {
                self.log.push(LogEntry::Line { source: source.clone(), line: line.clone() })
            }
            Kind::CallFinished(record) => {
                self.settle_call(record.call, CallState::Finished(record.clone()))
            }
            Kind::Asked(question) => {
                match question {
                    Question::Confirm(proposal)
                    | Question::BeforeCall(proposal)
                    | Question::HeldCall(proposal) => {
                        self.change_call(proposal.call, |call| call.state = CallState::Waiting)
                    }
                    Question::AfterResult { call, result, .. } => {
                        self.settle_call(*call, CallState::Returned(result.clone()))
                    }
                    Question::BeforeModel | Question::HeldReply => {}
                }
                if let Question::HeldCall(proposal) = question {
                    self.held = Some(proposal.call);
                }
                self.question = Some((event.seq, question.clone()));
            }
            Kind::Answered { .. } => {
                self.question = None;
                if let Some(call) = self.held.take() {
                    self.change_call(call, |call| call.state = CallState::Running);
                }
            }
            Kind::Notice { level, text } => self.entries.push(Entry::Notice(*level, text.clone())),
            Kind::ClaimUnbacked { text } => {
                self.entries.push(Entry::Notice(Level::Warning, trace::describe_claim(text)));
                self.unbacked.push(UnbackedClaim {
                    text: text.clone(),
                    turn: self.turns.len(),
                    calls_before: self.calls.len(),
                    change_line: None,
                });
            }
            Kind::TurnFinished(summary) => {
                for claim in
                    self.unbacked.iter_mut().rev().take_while(|claim| claim.change_line.is_none())
                {
                    claim.change_line.clone_from(&summary.change_line);
                }
                self.question = None;
                if summary.is_recorded && summary.ending == Ending::Answered {
                    self.entries.extend(self.turns.last().and_then(TurnView::missing_skill));
                }
                self.entries.push(Entry::Summary(summary.clone()));
            }
            Kind::StepEdited { .. }
            | Kind::StepSkipped { .. }
            | Kind::ClockRead { .. }
            | Kind::Unknown(_) => {}
        }
    }

    /// How much the Validation pane has to show.
    pub fn fault_count(&self) -> usize {
        self.faulty.len() + self.unbacked.len()
    }

    pub fn last_request(&self) -> Option<&str> {
        self.turns.last().map(|turn| turn.request.as_str())
    }

    fn stream(&mut self, exchange: ExchangeId, change: impl FnOnce(&mut Speech)) {
        let at = *self.streaming.entry(exchange).or_insert(self.entries.len());
        if at == self.entries.len() {
            self.entries.push(Entry::Assistant(Speech::default()));
        }
        if let Some(Entry::Assistant(speech)) = self.entries.get_mut(at) {
            change(speech);
        }
    }

    fn respond(&mut self, id: ExchangeId, response: Response) {
        self.streaming.remove(&id);
        self.answered = self.exchanges.iter().rposition(|exchange| exchange.request.exchange == id);
        if let Some(index) = self.answered {
            self.exchanges[index].response = response;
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
            problems: Vec::new(),
            retries: Vec::new(),
            log: Vec::new(),
            state: CallState::Checking,
            same_failures: 0,
            turn: self.turns.len().checked_sub(1),
            exchange: self.answered.filter(|_| by_model),
            chat_at: self.entries.len(),
            log_at: self.log.len(),
        });
        self.entries.push(Entry::Call(self.calls.len() - 1));
        self.log.push(LogEntry::Call(self.calls.len() - 1));
    }

    fn change_call(&mut self, id: CallId, change: impl FnOnce(&mut CallView)) {
        self.calls.iter_mut().rfind(|call| call.id == id).map(change);
    }

    fn failures_like(&self, call: &CallView) -> usize {
        let failed = self.faulty.iter().rev().map(|index| &self.calls[*index]);
        let of_its_turn = failed.take_while(|other| other.turn == call.turn);
        of_its_turn.filter(|other| other.skill == call.skill && other.sent == call.sent).count()
    }

    fn settle_call(&mut self, id: CallId, state: CallState) {
        let Some(index) = self.calls.iter().rposition(|call| call.id == id) else { return };
        self.calls[index].state = state;
        match (
            self.calls[index].result().and_then(Envelope::failure),
            self.faulty.binary_search(&index),
        ) {
            (Some(_), place) => {
                if let Err(at) = place {
                    self.faulty.insert(at, index);
                }
                self.calls[index].same_failures = self.failures_like(&self.calls[index]);
            }
            (None, _) => {
                self.faulty.retain(|faulty| *faulty != index);
                self.last_with_data = Some(index);
            }
        }
    }
}
