//! The one piece of work that a session runs at a time: a turn, a call, a commit or an experiment.

use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, bail};
use async_trait::async_trait;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::Session;
use super::update::Update;
use crate::agent::Agent;
use crate::runtime::{Caller, Operator};
use crate::support::lock;
use crate::trace::{Answer, Question};

pub const STILL_RUNNING: &str = "Something is still running. Esc stops it.";

pub struct Job {
    pub started: Instant,
    /// A commit writes for real, though dry run stays on.
    pub is_commit: bool,
    /// The model that an experiment asks, which may not be the chat's.
    pub asking: Option<String>,
    pub(super) cancel: CancellationToken,
}

/// Holds the engine's open question until the user answers it.
#[derive(Default)]
pub struct Mailbox(Mutex<Option<oneshot::Sender<Answer>>>);

impl Mailbox {
    pub fn deliver(&self, answer: Answer) {
        lock(&self.0).take().map(|sender| sender.send(answer));
    }
}

#[async_trait]
impl Operator for Mailbox {
    async fn answer(&self, _question: &Question) -> Answer {
        let (sender, answer) = oneshot::channel();
        *lock(&self.0) = Some(sender);
        answer.await.unwrap_or(Answer::Unattended)
    }
}

impl Session {
    pub fn job(&self) -> Option<&Job> {
        self.job.as_ref()
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_some()
    }

    pub fn is_awaiting_answer(&self) -> bool {
        self.is_holding()
            || lock(&self.mailbox.0).as_ref().is_some_and(|sender| !sender.is_closed())
    }

    pub fn require_idle(&self) -> Result<()> {
        if self.is_busy() {
            bail!(STILL_RUNNING);
        }
        Ok(())
    }

    pub(super) fn start<F: Future + Send + 'static>(
        &mut self,
        work: impl FnOnce(Agent, Caller) -> F,
    ) -> Result<&mut Job> {
        self.require_idle()?;
        let cancel = CancellationToken::new();
        let caller = Caller {
            operator: self.mailbox.clone(),
            cancel: cancel.clone(),
            dry_run: self.dry_run,
            turn: None,
        };
        let (work, reports) = (work(self.agent.clone(), caller), self.reports.clone());
        tokio::spawn(async move {
            work.await;
            reports.update(Update::JobDone);
        });
        Ok(self.job.insert(Job { started: Instant::now(), is_commit: false, asking: None, cancel }))
    }
}
