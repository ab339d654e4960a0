//! One conversation of another agent's: its requests and replies, turned into events.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::Value;

use super::asides;
use super::offer::{self, Offered};
use super::typed::{self, TypedMessage};
use crate::skill::{Envelope, ErrorCode, Failure, Outcome, Problem};
use crate::support::clock::Clock;
use crate::support::foreign;
use crate::trace::{
    CallRecord, Ending, Event, ExchangeId, Journal, Kind, Level, ModelRequest, Origin, Routing,
    TurnSummary,
};
use crate::wire::{
    Amended, Amendment, Decoded, HistoryEntry, KeptHeaders, Protocol, Reply, ToolCall,
    describe_written_call,
};

/// A digest of something that the person or the model said.
type Mark = u64;

/// What is known of a request's conversation, beyond what its history tells.
#[derive(Clone, PartialEq)]
pub enum Belonging {
    Unknown,
    /// The source names exactly one.
    Conversation(String),
    /// The agent's headers name it, but its sub-agents may send the same.
    Session(String),
}

/// A request, with what tells its conversation from others.
pub struct Sent {
    protocol: Protocol,
    body: Value,
    decoded: Decoded,
    typed: Vec<TypedMessage>,
    /// For each entry. Hosts rewrite their own texts and old results, so those have none.
    marks: Vec<Option<Mark>>,
    spine: Vec<Mark>,
    role: Mark,
}

pub struct Thread {
    pub journal: Journal,
    pub(super) belonging: Belonging,
    /// A reply is on its way, so no other request can be this conversation's next.
    pub is_busy: bool,
    /// An agent wrote its prompts, not the person.
    pub(super) is_delegated: bool,
    /// Its source gives its times.
    pub(super) is_dated: bool,
    /// It is a sub-agent's, or has offered nothing so far.
    pub is_minor: bool,
    /// Of its requests, among all that their source has.
    numbers: Vec<usize>,
    clock: Clock,
    /// What the person and the model have said, by which a request is known to continue it.
    spine: Vec<Mark>,
    /// Of the main system prompt, which tells an agent from its sub-agents.
    role: Mark,
    /// What the server keeps of it, by the ids that a request can build on.
    kept: [Option<String>; 2],
    query: String,
    /// The skills that the query started by name, until its first request.
    by_hand: Vec<String>,
    offer: Vec<Offered>,
    /// Of the offer that was last recorded in this turn.
    shown: Option<Mark>,
    /// The request whose reply is not known yet. The next one's history may have it.
    unanswered: Option<ExchangeId>,
    /// As the agent got it, or will.
    last_reply: Option<Arc<Reply>>,
    pub open_calls: Vec<OpenCall>,
}

/// A conversation to which nothing more will be added.
pub struct FinishedConversation {
    pub journal: Journal,
    /// Of its requests, among all that their source has.
    pub numbers: Vec<usize>,
    /// It is a sub-agent's, or offered nothing, so it is probably not what the person came to see.
    pub is_minor: bool,
    pub is_dated: bool,
}

/// A pick whose result the agent has yet to send back.
pub struct OpenCall {
    pub record: CallRecord,
    pub problems: Vec<Problem>,
    /// Of its call, in the reply.
    pub place: usize,
}

fn mark(said: impl Hash) -> Mark {
    let mut hasher = DefaultHasher::new();
    said.hash(&mut hasher);
    hasher.finish()
}

fn mark_of(reply: &Reply) -> Mark {
    let ids: Vec<_> = reply.calls.iter().map(|call| &call.id).collect();
    mark((ids.is_empty().then(|| reply.text.trim()), ids))
}

impl Sent {
    pub(super) fn new(protocol: Protocol, body: Value, decoded: Decoded) -> Self {
        let mark_entry = |entry: &HistoryEntry| match entry {
            HistoryEntry::Assistant(reply) => Some(mark_of(reply)),
            _ => None,
        };
        let mut marks: Vec<_> = decoded.entries.iter().map(mark_entry).collect();
        let typed = typed::messages_in(&decoded.entries);
        for message in &typed {
            marks[message.entry] = Some(mark(&message.words.text));
        }
        let role = mark(decoded.leading_system().max_by_key(|text| text.len()));
        let spine = marks.iter().flatten().copied().collect();
        Self { protocol, body, decoded, typed, marks, spine, role }
    }

    pub(super) fn is_delegated(&self) -> bool {
        asides::is_delegated(&self.body, &self.decoded)
    }
}

impl FinishedConversation {
    pub fn events(&self) -> Vec<Arc<Event>> {
        self.journal.memory(|memory| memory.events.clone())
    }
}

impl OpenCall {
    fn has_id(&self, id: &str) -> bool {
        matches!(&self.record.origin, Origin::Model { tool_call_id } if tool_call_id == id)
    }
}

impl Thread {
    pub(super) fn new(journal: Journal, belonging: Belonging, clock: &Clock) -> Self {
        Self {
            journal,
            belonging,
            is_busy: false,
            is_delegated: false,
            is_dated: false,
            is_minor: true,
            numbers: Vec::new(),
            clock: clock.clone(),
            spine: Vec::new(),
            role: 0,
            kept: [None, None],
            query: String::new(),
            by_hand: Vec::new(),
            offer: Vec::new(),
            shown: None,
            unanswered: None,
            last_reply: None,
            open_calls: Vec::new(),
        }
    }

    pub(super) fn length(&self) -> usize {
        self.spine.len()
    }

    /// Whether the model has replied since the person last spoke.
    pub fn is_mid_turn(&self) -> bool {
        self.spine.last() != Some(&mark(&self.query))
    }

    pub(super) fn awaits_results(&self) -> bool {
        !self.open_calls.is_empty()
    }

    pub(super) fn is_continued_by(&self, sent: &Sent) -> bool {
        match &sent.decoded.builds_on {
            Some(_) => self.kept.contains(&sent.decoded.builds_on),
            None if self.spine.is_empty() => self.role == sent.role,
            None => sent.spine.starts_with(&self.spine),
        }
    }

    /// As after compaction. A sub-agent has another role, or starts while its parent waits for it.
    pub(super) fn could_be_rewritten_as(&self, sent: &Sent) -> bool {
        let answers_a_call = |entry: &HistoryEntry| matches!(entry, HistoryEntry::Result { id, .. } if self.open_calls.iter().any(|call| call.has_id(id)));
        match self.awaits_results() {
            true => sent.decoded.entries.iter().any(answers_a_call),
            false => self.role == sent.role,
        }
    }

    /// How many of a request's marks have been recorded. In a history that was rewritten, only the
    /// last can be told to be new.
    fn known_part_of(&self, sent: &Sent) -> usize {
        let spine = &sent.spine;
        match sent.decoded.builds_on {
            Some(_) => 0,
            None if spine.starts_with(&self.spine) => self.spine.len(),
            None => spine.len().saturating_sub(usize::from(spine.last() != self.spine.last())),
        }
    }

    pub(super) fn take_request(&mut self, sent: Sent, headers: KeptHeaders, number: usize) {
        let mut known = self.known_part_of(&sent);
        let Sent { protocol, body, decoded, typed, marks, spine, role } = sent;
        let offer = offer::offer_in(&decoded);
        // The replies in the history of a first request have no other offer to be checked against.
        if self.spine.is_empty() && spine.len() > 1 {
            self.offer.clone_from(&offer);
        }
        let mut typed = typed.into_iter().peekable();
        for (at, (entry, mark)) in decoded.entries.into_iter().zip(marks).enumerate() {
            match (entry, typed.next_if(|message| message.entry == at)) {
                (HistoryEntry::Result { id, text, failed }, _) => {
                    self.finish_call(&id, text, failed)
                }
                _ if mark.is_some() && known > 0 => known -= 1,
                (HistoryEntry::Assistant(reply), _) => {
                    self.take_reply(*reply, 0);
                    self.pass_on();
                }
                (_, Some(message)) => self.take_message(message.words.text, message.by_hand),
                _ => {}
            }
        }
        if decoded.builds_on.is_none() {
            self.spine = spine;
        }
        (self.role, self.kept) = (role, [decoded.builds_on, None]);
        self.take_offer(offer);
        let model = body["model"].as_str().unwrap_or("unknown").to_owned();
        let request =
            ModelRequest { model, protocol, headers, is_recorded: true, ..Default::default() };
        self.await_reply(self.journal.emit_request(request, &body), number);
    }

    /// Begins a turn.
    pub(super) fn take_message(&mut self, text: String, by_hand: Vec<String>) {
        self.close_calls();
        self.journal.emit(Kind::UserMessage { text: text.clone() });
        self.spine.push(mark(&text));
        (self.query, self.by_hand, self.shown) = (text, by_hand, None);
    }

    /// Records an offer once in each turn, and again if it changes.
    pub(super) fn take_offer(&mut self, offer: Vec<Offered>) {
        let brief = mark(Vec::from_iter(offer.iter().map(|item| (&item.name, &item.description))));
        self.offer = offer;
        if self.shown.replace(brief) == Some(brief) {
            return;
        }
        let by_hand = std::mem::take(&mut self.by_hand);
        let notes = by_hand.iter().map(|name| typed::describe_by_hand(name)).collect();
        let plain = offer::routing_of(&self.offer, &self.query);
        let routing = Routing { by_hand, notes, is_delegated: self.is_delegated, ..plain };
        self.is_minor &= routing.is_minor();
        self.journal.emit(Kind::Routed(Arc::new(routing)));
    }

    pub(super) fn await_reply(&mut self, exchange: ExchangeId, number: usize) {
        self.unanswered = Some(exchange);
        self.numbers.push(number);
    }

    /// The request that the next reply answers. With none, the reply is only history.
    pub fn exchange(&self) -> ExchangeId {
        self.unanswered.unwrap_or_default()
    }

    /// Records what the model said. [`Self::pass_on`] follows, once the agent may have it.
    pub fn take_reply(&mut self, reply: Reply, duration_ms: u64) -> Arc<Reply> {
        let (exchange, reply) = (self.unanswered.take().unwrap_or_default(), Arc::new(reply));
        self.journal.emit(Kind::ModelReplied { exchange, reply: reply.clone(), duration_ms });
        if let Some(name) = reply.written_call(self.offer.iter().map(|item| item.name.as_str())) {
            self.journal.notice(Level::Warning, describe_written_call(name));
        }
        for (place, call) in reply.calls.iter().enumerate() {
            for pick in offer::picks_of(call, &self.offer, &self.clock) {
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
                    let how = match pick.inferred {
                        true => "inferred: its file is named in a call of",
                        false => "picked through",
                    };
                    self.journal.emit(Kind::logged(
                        Some(id),
                        "recording",
                        &format!("{how} {tool}"),
                    ));
                }
                if !pick.problems.is_empty() {
                    self.journal
                        .emit(Kind::CallFaulted { call: id, problems: pick.problems.clone() });
                }
                self.open_calls.push(OpenCall { record, problems: pick.problems, place });
            }
        }
        self.kept[1].clone_from(&reply.id);
        self.last_reply.insert(reply).clone()
    }

    /// Records what a person changed in the last reply, before the agent gets it.
    pub fn amend(&mut self, amended: &Amended) {
        for (place, amendment) in &amended.calls {
            let Some(call) = amended.reply.calls.get(*place) else { continue };
            let is_its = |open: &OpenCall| open.place == *place && open.has_id(&call.id);
            match amendment {
                Amendment::Arguments(arguments) => {
                    let edited = ToolCall { arguments: arguments.clone(), ..call.clone() };
                    let picks = offer::picks_of(&edited, &self.offer, &self.clock);
                    for open in self.open_calls.iter_mut().filter(|open| is_its(open)) {
                        let (record, arguments) = (&mut open.record, edited.arguments_value());
                        let before = std::mem::replace(&mut record.arguments, arguments.clone());
                        let call = record.call;
                        record.proposed = Some(before);
                        open.problems =
                            picks.first().map(|pick| pick.problems.clone()).unwrap_or_default();
                        self.journal.emit(Kind::CallChecked {
                            call,
                            arguments,
                            changes: Vec::new(),
                        });
                    }
                    let news = format!(
                        "You changed the reply: the agent gets {} with {arguments}",
                        call.name
                    );
                    self.journal.notice(Level::Warning, news);
                }
                Amendment::Message(text) => {
                    let replaced = Failure::new(
                        ErrorCode::Denied,
                        "You replaced this call, so the agent never got it.",
                    );
                    for OpenCall { record, .. } in
                        self.open_calls.extract_if(.., |open| is_its(open))
                    {
                        let result = replaced.clone().into();
                        self.journal
                            .emit(Kind::CallFinished(Arc::new(CallRecord { result, ..record })));
                    }
                    let news = format!(
                        "You changed the reply: in place of {}, the agent gets: {text}",
                        call.name
                    );
                    self.journal.notice(Level::Warning, news);
                }
            }
        }
        self.last_reply = Some(Arc::new(amended.outcome()));
    }

    /// The agent has the last reply, which its next request will repeat.
    pub fn pass_on(&mut self) {
        let Some(reply) = self.last_reply.take() else { return };
        self.spine.push(mark_of(&reply));
        if reply.calls.is_empty() {
            self.end_turn(Ending::Answered, &reply.text);
        }
    }

    /// The agent never got the last reply, and may ask again.
    pub fn withhold(&mut self) {
        self.last_reply = None;
        self.close_calls();
    }

    fn end_turn(&self, ending: Ending, text: &str) {
        let summary =
            TurnSummary { ending, text: text.to_owned(), is_recorded: true, ..Default::default() };
        self.journal.emit(Kind::TurnFinished(summary));
    }

    /// The agent's own words stand as what the model was told, also where we find faults.
    pub(super) fn finish_call(&mut self, id: &str, text: String, failed: bool) {
        for OpenCall { record, problems, .. } in
            self.open_calls.extract_if(.., |call| call.has_id(id))
        {
            let code = problems.iter().map(|problem| problem.code).min();
            let mut result: Envelope = match code.or(failed.then_some(ErrorCode::ApiError)) {
                Some(code) => Failure { problems, ..Failure::new(code, &text) }.into(),
                None => Outcome::Success {
                    data: foreign::json(&text).unwrap_or_else(|_| text.as_str().into()),
                }
                .into(),
            };
            result.marks.edited_arguments =
                record.proposed.as_ref().map(|_| record.arguments.clone());
            self.journal.emit(Kind::CallFinished(Arc::new(CallRecord { result, ..record })));
        }
    }

    fn close_calls(&mut self) {
        for OpenCall { record, problems, .. } in self.open_calls.drain(..) {
            let unknown =
                Failure::new(ErrorCode::ApiError, "The recording has no result for this call.");
            let result = Failure { problems, ..unknown.uncertain() }.into();
            self.journal.emit(Kind::CallFinished(Arc::new(CallRecord { result, ..record })));
        }
    }

    pub(super) fn close(mut self) -> FinishedConversation {
        let missing = if self.unanswered.is_some() { "the reply" } else { "the turn does" };
        if self.unanswered.is_some() || self.awaits_results() {
            self.close_calls();
            self.end_turn(Ending::Stopped, &format!("The recording ends before {missing}."));
        }
        let Self { journal, numbers, is_minor, is_dated, .. } = self;
        FinishedConversation { journal, numbers, is_minor, is_dated }
    }
}
