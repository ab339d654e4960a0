//! One conversation's events as they happen: numbered, stripped of secrets, stored, then shown.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use serde_json::Value;

use super::body::Pool;
use super::file::TraceFile;
use super::format;
use super::{CallId, CallRecord, Draft, Event, ExchangeId, Header, Kind, Level, ModelRequest, log};
use crate::support::{lock, random_id, secrets};

pub type Listener = Arc<dyn Fn(&Arc<Event>) + Send + Sync>;

pub struct Journal {
    pub header: Header,
    listener: Listener,
    state: Mutex<JournalState>,
}

/// The state that the conversation's events add up to so far.
#[derive(Default)]
pub struct Memory {
    pub events: Vec<Arc<Event>>,
    pub calls: Vec<Arc<CallRecord>>,
    /// The indices in `calls`, by a digest of the skill and the arguments, both as proposed and as
    /// run.
    places: HashMap<u64, Vec<usize>>,
    pub draft: Draft,
    pub turn: u64,
    /// Calls of other branches that have not been replayed in this one.
    pub abandoned: Vec<Arc<CallRecord>>,
    /// How many of `calls` this branch was forked with.
    pub calls_before_fork: usize,
    last_seq: u64,
    last_call: CallId,
    last_step: usize,
    last_exchange: ExchangeId,
}

pub(super) enum Disk {
    /// The conversation is not stored.
    None,
    /// A conversation gets a file once something happens in it.
    Waiting(PathBuf),
    Open(TraceFile),
    Failed(String),
}

struct JournalState {
    memory: Memory,
    disk: Disk,
    bodies: Pool,
    /// When the next events happened, if that is not now.
    past: Option<Timestamp>,
    /// Events are not kept in memory once they are stored, so that a long watch does not grow.
    forgets: bool,
}

fn digest(skill: &str, arguments: &Value) -> u64 {
    rustc_hash::FxBuildHasher.hash_one((skill, arguments))
}

impl Memory {
    fn apply(&mut self, event: Arc<Event>) {
        self.draft.apply(&event.kind);
        self.last_seq = event.seq;
        match &event.kind {
            Kind::TextDelta { .. } | Kind::ReasoningDelta { .. } => return,
            Kind::UserMessage { .. } => self.turn += 1,
            Kind::Forked { .. } => self.calls_before_fork = self.calls.len(),
            Kind::ModelRequested(request) => self.last_exchange = request.exchange,
            Kind::CallStarted { call, .. } => self.last_call = self.last_call.max(*call),
            Kind::CallFinished(record) => {
                self.last_step = self.last_step.max(record.step.unwrap_or_default());
                let replayed = |old: &Arc<CallRecord>| {
                    old.key == record.key && old.matches(&record.skill, &record.arguments)
                };
                if let Some(index) = self
                    .abandoned
                    .iter()
                    .position(replayed)
                    .filter(|_| record.result.marks.replayed)
                {
                    self.abandoned.remove(index);
                }
                for arguments in [&record.arguments].into_iter().chain(&record.proposed) {
                    self.places
                        .entry(digest(&record.skill, arguments))
                        .or_default()
                        .push(self.calls.len());
                }
                self.calls.push(record.clone());
            }
            _ => {}
        }
        self.events.push(event);
    }

    /// The calls that match, latest first, each with those that came after it.
    pub fn calls_like<'a>(
        &'a self,
        call: &'a CallRecord,
    ) -> impl Iterator<Item = (&'a Arc<CallRecord>, &'a [Arc<CallRecord>])> {
        let places =
            self.places.get(&digest(&call.skill, &call.arguments)).into_iter().flatten().rev();
        let found = places.filter_map(|at| self.calls.get(*at..)?.split_first());
        found.filter(|(earlier, _)| earlier.matches(&call.skill, &call.arguments))
    }

    pub fn next_call(&mut self) -> CallId {
        self.last_call += 1;
        self.last_call
    }

    pub fn next_step(&mut self) -> usize {
        self.last_step += 1;
        self.last_step
    }
}

impl Header {
    pub(super) fn new(parent: Option<&Self>) -> Self {
        let conversation = format!(
            "{}-{}",
            Timestamp::now().strftime("%Y%m%d-%H%M%S"),
            random_id(4).to_lowercase()
        );
        Self {
            version: format::WHOLE_BODIES,
            family: parent.map_or(&conversation, |parent| &parent.family).clone(),
            parent: parent.map(|parent| parent.conversation.clone()),
            conversation,
            is_watched: false,
            watch: None,
        }
    }
}

impl Journal {
    /// Starts a journal for calls outside a conversation. They are logged, but no trace is stored.
    pub fn unstored(listener: Listener) -> Self {
        Self::begin(Header::new(None), Disk::None, listener)
    }

    /// Starts a journal for events that belong to no conversation and are not kept.
    pub fn passing(listener: Listener) -> Self {
        Self::begin(Header { is_watched: true, ..Header::new(None) }, Disk::None, listener)
    }

    pub(super) fn begin(header: Header, disk: Disk, listener: Listener) -> Self {
        let first = Event {
            seq: 1,
            time: Timestamp::now(),
            kind: Kind::ConversationStarted(header.clone()),
        };
        let journal = Self::restore(header, vec![Arc::new(first)], Vec::new(), disk, listener);
        lock(&journal.state).forgets = journal.header.is_watched;
        journal
    }

    /// A copy of a conversation that someone else is writing. Nothing that is added to it is stored.
    pub fn mirror(header: Header, events: Vec<Arc<Event>>, listener: Listener) -> Self {
        Self::restore(header, events, Vec::new(), Disk::None, listener)
    }

    /// Takes the next event of the conversation that this one mirrors.
    pub fn repeat(&self, event: &Arc<Event>) {
        lock(&self.state).memory.apply(event.clone());
        (self.listener)(event);
    }

    pub(super) fn restore(
        header: Header,
        events: Vec<Arc<Event>>,
        abandoned: Vec<Arc<CallRecord>>,
        disk: Disk,
        listener: Listener,
    ) -> Self {
        let mut memory = Memory { abandoned, ..Memory::default() };
        for event in events {
            listener(&event);
            memory.apply(event);
        }
        let last_request = super::requests(&memory.events).next_back();
        let stored = last_request.filter(|_| !matches!(disk, Disk::None));
        let bodies = stored.map(|request| request.body.pool_so_far()).unwrap_or_default();
        let state = JournalState { memory, disk, bodies, past: None, forgets: false };
        Self { header, listener, state: Mutex::new(state) }
    }

    pub fn id(&self) -> &str {
        &self.header.conversation
    }

    pub fn memory<T>(&self, read: impl FnOnce(&mut Memory) -> T) -> T {
        read(&mut lock(&self.state).memory)
    }

    /// Why events are no longer reaching the disk, if they are not.
    pub fn storage_fault(&self) -> Option<String> {
        match &lock(&self.state).disk {
            Disk::Failed(cause) => Some(cause.clone()),
            _ => None,
        }
    }

    /// Dates the events from here on, for a conversation that is being imported.
    pub fn backdate(&self, time: Option<Timestamp>) {
        lock(&self.state).past = time;
    }

    pub fn notice(&self, level: Level, text: impl Into<String>) {
        self.emit(Kind::Notice { level, text: text.into() });
    }

    /// Records that `body` was sent, and returns the number that its reply must carry.
    pub fn emit_request(&self, request: ModelRequest, body: &Value) -> ExchangeId {
        let (request, body) =
            (secrets::redact_within(request).unwrap_or_default(), secrets::redact_json(body));
        let mut exchange = 0;
        self.record(|state| {
            exchange = state.memory.last_exchange + 1;
            let body = state.bodies.add(&body);
            if state.forgets && body.is_dwarfed_by_its_pool() {
                state.bodies = state.bodies.emptied();
            }
            Kind::ModelRequested(Arc::new(ModelRequest { exchange, body, ..request }))
        });
        exchange
    }

    /// Records a request that is the last one plus the history entries in `added`, which must hold
    /// no secret. The cost depends only on those entries.
    pub fn emit_longer_request(&self, request: ModelRequest, added: &[Value]) -> ExchangeId {
        let mut exchange = 0;
        self.record(|state| {
            exchange = state.memory.last_exchange + 1;
            let last = super::requests(&state.memory.events).next_back();
            let list = request.protocol.history_field();
            let body = last.map(|last| state.bodies.add_longer(&last.body, list, added));
            let body = body.unwrap_or_default();
            Kind::ModelRequested(Arc::new(ModelRequest { exchange, body, ..request }))
        });
        exchange
    }

    pub fn emit(&self, kind: Kind) -> Arc<Event> {
        let kind = secrets::redact_within(kind).unwrap_or_else(|| Kind::Notice {
            level: Level::Error,
            text: "An event was left out, because a secret could not be taken out of it.".into(),
        });
        self.record(|_| kind)
    }

    fn record(&self, kind: impl FnOnce(&mut JournalState) -> Kind) -> Arc<Event> {
        let mut state = lock(&self.state);
        let kind = kind(&mut state);
        let time = state.past.unwrap_or_else(Timestamp::now);
        let event = Arc::new(Event { seq: state.memory.last_seq + 1, time, kind });
        let stored = state.store(&event);
        state.memory.apply(event.clone());
        if state.forgets && !matches!(state.disk, Disk::Waiting(_)) {
            (state.memory.events, state.memory.calls, state.memory.places) = Default::default();
        }
        log::record(self.id(), &event.kind);
        (self.listener)(&event);
        if let Err(error) = stored {
            state.disk = Disk::Failed(error.to_string());
            drop(state);
            let upshot = if self.header.is_watched { "" } else { ", so no write will run" };
            self.notice(
                Level::Error,
                format!("This conversation cannot be saved in the data folder{upshot}: {error}"),
            );
        }
        event
    }
}

impl JournalState {
    fn store(&mut self, event: &Event) -> std::io::Result<()> {
        if matches!(event.kind, Kind::TextDelta { .. } | Kind::ReasoningDelta { .. }) {
            return Ok(());
        }
        if let Disk::Waiting(path) = &self.disk
            && !matches!(event.kind, Kind::Notice { .. } | Kind::SkillLogged { .. })
        {
            let mut file = TraceFile::open(path)?;
            for earlier in &self.memory.events {
                file.append(&format::line(earlier)?)?;
            }
            self.disk = Disk::Open(file);
        }
        match &mut self.disk {
            Disk::Open(file) => file.append(&format::line(event)?),
            _ => Ok(()),
        }
    }
}
