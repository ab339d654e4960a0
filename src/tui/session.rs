//! The screen's side of the engine: commands go in here, and come back as [`Update`]s.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, bail};
use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::feedback::Scorecard;
use crate::agent::Agent;
use crate::app::{App, Reload};
use crate::eval::why::Explanation;
use crate::plan::commit::{Extent, commit};
use crate::runtime::{Caller, Operator};
use crate::support::lock;
use crate::trace::{Answer, Event, Header, Journal, Level, Listener, Question, Routing};

pub enum Update {
    Event(Arc<Event>),
    JobDone,
    Progress(Option<String>),
    ServerLog { source: String, line: String },
    Reloaded(Result<Reload>),
    Preview(Routing),
    Explained(Box<Explanation>),
    Scored(Box<Scorecard>),
    Models(Vec<String>),
    Notice(Level, String),
}

#[derive(Clone)]
pub struct Updates(mpsc::UnboundedSender<Update>);

impl Updates {
    pub fn channel() -> (Self, mpsc::UnboundedReceiver<Update>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    /// Once the screen has closed, nobody is listening, and that is fine.
    pub fn send(&self, update: Update) {
        let _ = self.0.send(update);
    }

    fn listener(&self) -> Listener {
        let updates = self.clone();
        Arc::new(move |event| updates.send(Update::Event(event.clone())))
    }
}

/// Holds the engine's open question until the user answers it.
#[derive(Default)]
struct Mailbox(Mutex<Option<oneshot::Sender<Answer>>>);

#[async_trait]
impl Operator for Mailbox {
    async fn answer(&self, _question: &Question) -> Answer {
        let (sender, answer) = oneshot::channel();
        *lock(&self.0) = Some(sender);
        answer.await.unwrap_or(Answer::Unattended)
    }
}

pub struct Job {
    pub started: Instant,
    /// A commit writes for real, though dry run stays on.
    pub is_commit: bool,
    cancel: CancellationToken,
}

pub struct Session {
    pub app: Arc<App>,
    pub agent: Agent,
    pub updates: Updates,
    pub dry_run: bool,
    /// One at a time: a turn, a call, a commit or an experiment.
    pub job: Option<Job>,
    mailbox: Arc<Mailbox>,
}

impl Session {
    pub fn new(app: Arc<App>, updates: Updates, resume: Option<&str>) -> Result<Self> {
        let journal = match resume {
            Some(id) => app.store.resume(id, updates.listener())?,
            None => app.store.begin(updates.listener()),
        };
        Ok(Self {
            agent: app.agent(journal),
            app,
            updates,
            dry_run: false,
            job: None,
            mailbox: Arc::default(),
        })
    }

    pub fn journal(&self) -> &Journal {
        &self.agent.runtime.journal
    }

    pub fn events(&self) -> Vec<Arc<Event>> {
        self.journal().memory(|memory| memory.events.clone())
    }

    pub fn require_idle(&self) -> Result<()> {
        if self.job.is_some() {
            bail!("Something is still running. Esc stops it.");
        }
        Ok(())
    }

    pub fn start<F: Future + Send + 'static>(
        &mut self,
        work: impl FnOnce(Agent, Caller) -> F,
    ) -> Result<()> {
        self.require_idle()?;
        let cancel = CancellationToken::new();
        let work = work(
            self.agent.clone(),
            Caller {
                operator: self.mailbox.clone(),
                cancel: cancel.clone(),
                dry_run: self.dry_run,
                turn: None,
            },
        );
        let updates = self.updates.clone();
        tokio::spawn(async move {
            work.await;
            updates.send(Update::JobDone);
        });
        self.job = Some(Job { started: Instant::now(), is_commit: false, cancel });
        Ok(())
    }

    pub fn send(&mut self, text: String) -> Result<()> {
        self.start(|agent, caller| async move { agent.turn(&text, caller).await })
    }

    pub fn go_on(&mut self) -> Result<()> {
        if !self.agent.can_go_on() {
            bail!("There is no unfinished turn to go on with.");
        }
        self.start(|agent, caller| async move { agent.go_on(caller).await })
    }

    pub fn commit(&mut self, extent: Extent) -> Result<()> {
        self.start(|agent, caller| async move { commit(&agent.runtime, caller, extent).await })?;
        self.job.iter_mut().for_each(|job| job.is_commit = true);
        Ok(())
    }

    /// Says whether there was anything to stop.
    pub fn stop(&self) -> bool {
        self.job.as_ref().inspect(|job| job.cancel.cancel()).is_some()
    }

    pub fn is_awaiting_answer(&self) -> bool {
        lock(&self.mailbox.0).as_ref().is_some_and(|sender| !sender.is_closed())
    }

    pub fn answer(&self, answer: Answer) {
        lock(&self.mailbox.0).take().map(|sender| sender.send(answer));
    }

    fn switch(&mut self, open: impl FnOnce(&App, Listener) -> Result<Journal>) -> Result<()> {
        self.require_idle()?;
        self.agent = Agent {
            model: self.agent.model.clone(),
            ..self.app.agent(open(&self.app, self.updates.listener())?)
        };
        Ok(())
    }

    pub fn begin(&mut self) -> Result<()> {
        self.switch(|app, listener| Ok(app.store.begin(listener)))
    }

    pub fn resume(&mut self, id: &str) -> Result<()> {
        self.switch(|app, listener| app.store.resume(id, listener))
    }

    pub fn fork(&mut self, before_seq: u64) -> Result<()> {
        let (parent, events): (Header, _) = (self.journal().header.clone(), self.events());
        self.switch(|app, listener| app.store.fork(&parent, &events, before_seq, listener))
    }

    pub fn reload(&self) {
        let (app, updates) = (self.app.clone(), self.updates.clone());
        tokio::spawn(async move { updates.send(Update::Reloaded(app.catalog.reload().await)) });
    }
}
