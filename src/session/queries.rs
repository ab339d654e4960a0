//! What a front end can read. Whatever it would read while drawing or on each key is a [`Lookup`].

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::civil::Date;
use serde_json::Value;

use super::Session;
use super::update::Update;
use crate::app::Setup;
use crate::meeting::Day;
use crate::model::{Endpoint, Model};
use crate::plan::commit;
use crate::recording::{Recorded, sight};
use crate::router::Purpose;
use crate::runtime::stats::SkillStats;
use crate::runtime::{Controls, Runtime};
use crate::skill::history::Revision;
use crate::skill::{Descriptions, Failure, Library, Skill};
use crate::support::clock::Clock;
use crate::trace::{Event, Header, Listing, ModelRequest, Routing, Trace};

/// Ranking waits this long, so that it does not run for every key of a fast typist.
const PREVIEW_DELAY: Duration = Duration::from_millis(80);

/// An answer that is being fetched off the caller's thread. [`Update::Found`] says that it has come.
pub struct Lookup<T>(Arc<OnceLock<T>>);

impl<T> Clone for Lookup<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Lookup<T> {
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }
}

/// A call to check without running it.
pub struct Rehearsal {
    pub skill: String,
    pub arguments: Value,
    /// The plan step that it would replace, if any.
    pub step: Option<usize>,
}

impl Rehearsal {
    /// Its effect in words, or why it would be refused.
    fn outcome(&self, runtime: &Runtime, dry_run: bool) -> Result<String, Failure> {
        let planned = || runtime.journal.memory(|memory| memory.draft.pending(None));
        let planned = if dry_run { planned() } else { Vec::new() };
        let rehearsed = match self.step {
            Some(step) => commit::rehearse(runtime, step, &self.arguments),
            None => runtime.rehearse(&self.skill, &self.arguments, &planned),
        };
        rehearsed.map(|(_, effect)| effect)
    }
}

impl Session {
    pub fn setup(&self) -> &Setup {
        &self.app.setup
    }

    pub fn clock(&self) -> &Clock {
        &self.app.setup.clock
    }

    pub fn library(&self) -> Arc<Library> {
        self.app.library()
    }

    pub fn skill_count(&self) -> usize {
        self.app.skill_count()
    }

    pub fn model(&self) -> &dyn Model {
        &*self.agent.model
    }

    /// The server in use or, under the offline model, the one that was configured.
    pub(super) fn endpoint(&self) -> &Endpoint {
        self.model().endpoint().unwrap_or(&self.app.setup.endpoint)
    }

    pub fn trials(&self) -> Descriptions {
        self.app.catalog.trials().clone()
    }

    pub fn advice_on_offer(&self) -> Option<&'static str> {
        self.app.advice_on_offer()
    }

    /// What another agent's request offered, with how much it showed of each of the user's skills.
    pub fn sightings(&self, request: Arc<ModelRequest>) -> Lookup<Routing> {
        let library = self.library();
        self.look_up(move || {
            sight::beside(&library, &Recorded::new(request.protocol, request.body.to_value(), ""))
        })
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run
    }

    pub fn controls(&self) -> Controls {
        self.app.services.debugger.controls().clone()
    }

    pub fn header(&self) -> &Header {
        &self.journal().header
    }

    pub fn events(&self) -> Vec<Arc<Event>> {
        self.journal().memory(|memory| memory.events.clone())
    }

    pub fn stored_conversation(&self, id: &str) -> Result<Trace> {
        self.app.store.open(id)
    }

    pub fn revisions(&self, skill: &Skill) -> Result<Vec<Revision>> {
        self.app.catalog.history.revisions(skill)
    }

    pub fn curl(&self, request: &ModelRequest) -> Result<String> {
        let endpoint = self.endpoint_for(request.protocol)?;
        let own_server = request.is_recorded.then(|| endpoint.url(request.protocol.path()));
        let url = request
            .url
            .as_ref()
            .or(own_server.as_ref())
            .context("The offline model makes no request.")?;
        endpoint.curl(url, &request.body.to_value(), &request.headers)
    }

    /// Ranks what is being typed, as an [`Update::Preview`]. A newer text replaces the waiting one.
    pub fn preview(&mut self, text: Option<String>) {
        self.previewing.take().inspect(|waiting| waiting.abort());
        let Some(text) = text.filter(|_| self.watching.is_none()) else { return };
        let (agent, reports) = (self.agent.clone(), self.reports.clone());
        let task = tokio::spawn(async move {
            tokio::time::sleep(PREVIEW_DELAY).await;
            let turn = agent.runtime.journal.memory(|memory| memory.turn) + 1;
            let query = agent.query(&text, turn, Purpose::Preview);
            reports.update(Update::Preview(
                agent.router.route(&agent.runtime.library(), &query).await,
            ));
        });
        self.previewing = Some(task.abort_handle());
    }

    pub(super) fn awaiting<T: Send + Sync + 'static>(
        &self,
        work: impl Future<Output = Option<T>> + Send + 'static,
    ) -> Lookup<T> {
        let (answer, reports) = (Arc::new(OnceLock::new()), self.reports.clone());
        let lookup = Lookup(answer.clone());
        tokio::spawn(async move {
            work.await.map(|found| answer.set(found));
            reports.update(Update::Found);
        });
        lookup
    }

    pub fn look_up<T: Send + Sync + 'static>(
        &self,
        read: impl FnOnce() -> T + Send + 'static,
    ) -> Lookup<T> {
        self.awaiting(async { tokio::task::spawn_blocking(read).await.ok() })
    }

    /// The other stored conversations, most recently used first.
    pub fn conversations(&self) -> Lookup<Vec<Listing>> {
        let (store, own) = (self.app.store.clone(), self.journal().id().to_owned());
        self.look_up(move || {
            store.list().into_iter().flatten().filter(|other| other.id != own).collect()
        })
    }

    /// Lists the models of the server in use. Some servers cannot, and then no answer comes.
    pub fn model_names(&self) -> Lookup<Vec<String>> {
        let endpoint = self.model().endpoint().cloned();
        self.awaiting(async { endpoint?.model_names().await.ok() })
    }

    pub fn statistics(&self) -> Lookup<BTreeMap<String, SkillStats>> {
        let app = self.app.clone();
        self.look_up(move || app.services.stats.by_skill().unwrap_or_default())
    }

    pub fn meeting_examples(&self) -> &[String] {
        self.app.meetings.examples()
    }

    /// Reads a day's calendar, including the meetings that a dry run has only planned.
    pub fn calendar(&self, date: Date) -> Lookup<Result<Day>> {
        let planned = self.journal().memory(|memory| memory.draft.pending(None));
        let app = self.app.clone();
        self.look_up(move || app.meetings.day(&planned, date))
    }

    pub fn rehearse(&self, call: Rehearsal) -> Lookup<Result<String, Failure>> {
        let (runtime, dry_run) = (self.agent.runtime.clone(), self.dry_run);
        self.look_up(move || call.outcome(&runtime, dry_run))
    }

    pub fn would_run(&self, call: Rehearsal) -> bool {
        call.outcome(&self.agent.runtime, self.dry_run).is_ok()
    }
}
