//! Other agents' conversations as they happen. One is in view, as a mirror; nothing can be added to it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::Session;
use super::update::Report;
use crate::agent::Agent;
use crate::trace::{Answer, Event, Journal, Kind};
use crate::watch::follow::Follower;
use crate::watch::{Audience, Upstream, Watch};

/// This is more conversations than the proxy keeps open. Older ones can be read from the disk.
const MOST_KEPT: usize = 100;
/// How long a conversation keeps the view in the middle of a turn, once it has gone quiet.
const QUIET: Duration = Duration::from_secs(3);

pub struct Watching {
    source: EventSource,
    /// Oldest first.
    conversations: Vec<Conversation>,
    /// The user chose the one in view, so only a held reply takes the view from it.
    is_chosen: bool,
}

enum EventSource {
    Proxy { watch: Watch, address: String, upstream: Upstream },
    Disk { _follower: Follower },
}

struct Conversation {
    id: String,
    events: Vec<Arc<Event>>,
    activity: ConversationState,
    since: Instant,
    /// It is a sub-agent's, or has offered nothing so far.
    is_minor: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum ConversationState {
    AtRest,
    InTurn,
    AwaitingReply,
    Held,
}

impl Watching {
    /// The proxy's address and its upstream, unless another process has the proxy.
    pub fn proxy(&self) -> Option<(&str, &Upstream)> {
        match &self.source {
            EventSource::Proxy { address, upstream, .. } => Some((address, upstream)),
            EventSource::Disk { .. } => None,
        }
    }

    pub fn conversations(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.conversations.iter().map(|conversation| conversation.id.as_str())
    }

    fn get(&self, id: &str) -> Option<&Conversation> {
        self.conversations.iter().find(|conversation| conversation.id == id)
    }

    /// Returns the latest conversation, preferring the person's own to a sub-agent's.
    fn latest(&self) -> Option<&Conversation> {
        self.conversations.iter().max_by_key(|known| (!known.is_minor, known.since))
    }

    fn take(&mut self, id: &str, event: &Arc<Event>) {
        if matches!(event.kind, Kind::ConversationStarted(_)) {
            self.conversations.retain(|known| known.id != id);
            let quietest =
                (0..self.conversations.len()).min_by_key(|at| self.conversations[*at].since);
            quietest
                .filter(|_| self.conversations.len() >= MOST_KEPT)
                .map(|at| self.conversations.remove(at));
            let (id, activity, since) = (id.to_owned(), ConversationState::AtRest, Instant::now());
            self.conversations.push(Conversation {
                id,
                events: Vec::new(),
                activity,
                since,
                is_minor: true,
            });
        }
        let can_answer = self.proxy().is_some();
        let Some(conversation) = self.conversations.iter_mut().rfind(|known| known.id == id) else {
            return;
        };
        conversation.activity = match &event.kind {
            Kind::TextDelta { .. } | Kind::ReasoningDelta { .. } => return,
            Kind::ModelRequested(_) => ConversationState::AwaitingReply,
            Kind::Asked(_) if can_answer => ConversationState::Held,
            Kind::ModelReplied { .. } | Kind::Answered { .. } => ConversationState::InTurn,
            Kind::ModelFailed { .. } | Kind::TurnFinished(_) => ConversationState::AtRest,
            _ => conversation.activity,
        };
        if let Kind::Routed(routing) = &event.kind {
            conversation.is_minor &= routing.is_minor();
        }
        conversation.since = Instant::now();
        conversation.events.push(event.clone());
    }
}

impl Session {
    fn audience(&self) -> Audience {
        let reports = self.reports.clone();
        Arc::new(move |conversation, event| {
            reports.send(Report::Watched(conversation.map(str::to_owned), event.clone()))
        })
    }

    fn begin_watching(&mut self, source: EventSource) {
        self.watching = Some(Watching { source, conversations: Vec::new(), is_chosen: false });
        self.show(Journal::unstored(self.reports.listener()));
    }

    pub async fn watch(&mut self, upstream: Upstream, port: u16) -> Result<()> {
        let (store, debugger) = (self.app.store.clone(), self.app.services.debugger.clone());
        let mut watch = Watch::start(store, self.clock(), debugger, self.audience())?;
        let address = watch.listen(port, upstream.clone()).await?;
        self.begin_watching(EventSource::Proxy { watch, address, upstream });
        Ok(())
    }

    /// Follows what another process watches, from one conversation's file or from all that are open.
    pub fn follow(&mut self, first: Option<PathBuf>) -> Result<()> {
        let _follower = Follower::start(&self.app.store, first, self.audience())?;
        self.begin_watching(EventSource::Disk { _follower });
        Ok(())
    }

    /// Stores what has passed, before the process ends.
    pub async fn stop_watching(&mut self) {
        if let Some(Watching { source: EventSource::Proxy { watch, .. }, .. }) =
            self.watching.take()
        {
            watch.finish().await;
        }
    }

    pub fn watching(&self) -> Option<&Watching> {
        self.watching.as_ref()
    }

    pub(super) fn require_own_loop(&self) -> Result<()> {
        if self.watching.is_some() {
            bail!("This workbench only watches: talk to your agent in its own terminal.");
        }
        Ok(())
    }

    pub(super) fn show(&mut self, journal: Journal) {
        self.shows_past_session = false;
        self.agent = Agent { model: self.agent.model.clone(), ..self.app.agent(journal) };
    }

    pub(super) fn take_watched(&mut self, conversation: Option<String>, event: &Arc<Event>) {
        let Some(id) = conversation else { return drop(self.journal().emit(event.kind.clone())) };
        self.watching.iter_mut().for_each(|watching| watching.take(&id, event));
        if id == self.journal().id() {
            self.journal().repeat(event);
        }
    }

    /// Brings a live or a stored conversation into view.
    pub(super) fn mirror(&mut self, id: &str, is_chosen: bool) -> Result<()> {
        let live = self.watching.as_ref().and_then(|watching| watching.get(id));
        let events = match live {
            Some(live) => live.events.clone(),
            None => self.app.store.open(id)?.events,
        };
        if let Some(watching) = &mut self.watching {
            watching.is_chosen =
                is_chosen && watching.latest().is_none_or(|latest| latest.id != id);
        }
        if let Some(Kind::ConversationStarted(header)) =
            events.first().map(|first| first.kind.clone())
        {
            self.show(Journal::mirror(header, events, self.reports.listener()));
        }
        Ok(())
    }

    /// Whether the conversation in view has a reply that waits for the user.
    pub fn is_holding(&self) -> bool {
        let shown = self.watching.as_ref().and_then(|watching| watching.get(self.journal().id()));
        shown.is_some_and(|shown| shown.activity == ConversationState::Held)
    }

    pub(super) fn release(&mut self, answer: Answer) {
        let id = self.journal().id().to_owned();
        let Some(Watching { source: EventSource::Proxy { watch, .. }, conversations, .. }) =
            &mut self.watching
        else {
            return;
        };
        // The state changes at once, so that a second key cannot answer the next question unseen.
        if let Some(held) = conversations
            .iter_mut()
            .find(|known| known.id == id && known.activity == ConversationState::Held)
        {
            held.activity = ConversationState::InTurn;
            watch.answer(&id, answer);
        }
    }

    /// The conversation that has a better claim to the view than the one in it. One with a held
    /// reply always has; the latest has only if the user is `at_leisure`.
    pub fn calling(&self, at_leisure: bool) -> Option<String> {
        let watching = self.watching.as_ref().filter(|_| !self.is_holding())?;
        let shown = watching.get(self.journal().id());
        let may_leave = shown.is_none_or(|shown| {
            at_leisure
                && (shown.activity == ConversationState::AtRest
                    || shown.activity == ConversationState::InTurn && shown.since.elapsed() > QUIET)
        });
        let held =
            watching.conversations.iter().find(|other| other.activity == ConversationState::Held);
        let latest =
            watching.latest().filter(|_| may_leave && !watching.is_chosen && !self.is_busy());
        held.or(latest).map(|other| other.id.clone()).filter(|id| id != self.journal().id())
    }
}
