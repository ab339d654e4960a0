//! An open workbench, without its screen: [`Command`]s go in, and [`Update`]s come out.

mod auditing;
mod background;
mod command;
mod editing;
mod experiments;
mod fixing;
mod job;
mod models;
mod planning;
mod queries;
mod saving;
mod scoring;
mod steering;
mod update;
mod watching;

use std::sync::Arc;

use anyhow::Result;
use tokio::task::{AbortHandle, JoinSet};

pub use command::{Artefact, Breakpoint, Command, FixPlan, StepNumber};
pub use job::STILL_RUNNING;
pub use models::{Access, Provider};
pub use queries::{Lookup, Rehearsal};
pub use update::{Inbox, Report, Update};
pub use watching::Watching;

use self::job::{Job, Mailbox};
use self::scoring::Scorecard;
use self::update::{FixResult, Reports};
use crate::agent::Agent;
use crate::app::{App, Setup};
use crate::trace::{Journal, Kind, Level};

pub struct Session {
    app: Arc<App>,
    agent: Agent,
    reports: Reports,
    /// The preset that was chosen here, in place of the flags' server.
    provider: Option<String>,
    /// The model was named by a flag or in this session, and is not merely the default.
    has_named_model: bool,
    dry_run: bool,
    job: Option<Job>,
    mailbox: Arc<Mailbox>,
    scorecard: Option<Scorecard>,
    /// The model that the user last tested an edit on. Later edits are tested on it without asking.
    verifier: Option<String>,
    last_edited: Option<String>,
    /// The next change to a skill is a rollback, which `/rollback` must not take for an edit to undo.
    is_rolling_back: bool,
    /// What the last search for a fix found, until it is accepted.
    last_fix: Option<Box<FixResult>>,
    watching: Option<Watching>,
    /// The conversation in view is a finding's, which is not stored.
    shows_past_session: bool,
    signs_of_agent: Option<String>,
    previewing: Option<AbortHandle>,
    background: JoinSet<()>,
}

impl Session {
    pub async fn open(setup: Setup, resume: Option<&str>, dry_run: bool) -> Result<(Self, Inbox)> {
        let (reports, inbox) = Reports::channel();
        let app = Arc::new(App::start(setup, background::reporters(&reports)).await?);
        let live = resume.and_then(|id| app.store.being_watched(id));
        let journal = match resume.filter(|_| live.is_none()) {
            Some(id) => app.store.resume(id, reports.listener())?,
            None => app.store.begin(reports.listener()),
        };
        let mut session = Self {
            agent: app.agent(journal),
            has_named_model: app.setup.has_model_flag(),
            app,
            reports,
            provider: None,
            dry_run,
            job: None,
            mailbox: Arc::default(),
            scorecard: None,
            verifier: None,
            last_fix: None,
            last_edited: None,
            is_rolling_back: false,
            watching: None,
            shows_past_session: false,
            signs_of_agent: crate::audit::describe_signs(),
            previewing: None,
            background: JoinSet::new(),
        };
        if live.is_some() {
            session.follow(live)?;
        }
        Ok((session, inbox))
    }

    /// Reports the skills that were skipped, and any warnings. Call it once the conversation in view is chosen.
    pub fn introduce(&self) {
        for skipped in self.library().skipped.iter().take(10) {
            self.notice(
                Level::Error,
                format!("Skipped {}: {}", skipped.path.display(), skipped.reason),
            );
        }
        for warning in self.library().warnings.iter().take(10) {
            self.notice(Level::Warning, warning.clone());
        }
    }

    /// Carries a command out, or starts to. It may return a short message, which is not stored.
    pub fn apply(&mut self, command: Command) -> Result<Option<String>> {
        if matches!(
            command,
            Command::Send(_)
                | Command::GoOn
                | Command::Call { .. }
                | Command::Begin
                | Command::Fork { .. }
                | Command::SwitchDryRun
                | Command::Inject { .. }
                | Command::OpenPlan { .. }
                | Command::Commit(_)
        ) {
            self.require_own_loop()?;
        }
        if self.shows_past_session
            && matches!(command, Command::Send(_) | Command::GoOn | Command::Call { .. })
        {
            anyhow::bail!(
                "This is a past session of your agent's. /new starts a conversation here."
            );
        }
        match command {
            Command::Send(text) => self.send(text)?,
            Command::GoOn => self.go_on()?,
            Command::Retry(step) if self.is_watched() => self.send_again(step)?,
            Command::Retry(_) => self.retry()?,
            Command::Call { skill, arguments } => {
                self.start(
                    |agent, caller| async move { agent.call(&skill, arguments, &caller).await },
                )?;
            }
            Command::Answer(answer) if self.watching.is_some() => self.release(answer),
            Command::Answer(answer) => self.mailbox.deliver(answer),
            Command::Stop => self.job.iter().for_each(|job| job.cancel.cancel()),

            Command::Begin => self.switch(|app, listener| Ok(app.store.begin(listener)))?,
            Command::Resume(id) if self.watching.is_some() => self.mirror(&id, true)?,
            Command::Attend(id) => self.mirror(&id, false)?,
            Command::Resume(id) => self.switch(|app, listener| app.store.resume(&id, listener))?,
            Command::Fork { before_seq } => self.fork(before_seq)?,
            Command::Save(artefact, path) => return self.save(artefact, &path).map(Some),

            Command::UseModel { name, protocol } => self.use_model(&name, protocol)?,
            Command::ChooseModel(model, protocol) => self.choose_model(model, protocol)?,
            Command::SwitchDryRun => return self.switch_dry_run().map(Some),
            Command::SwitchStepMode => return self.switch_step_mode().map(Some),
            Command::SwitchBreakpoint(target) => return self.switch_breakpoint(target).map(Some),
            Command::Inject { skill, fault } => self.inject(&skill, fault)?,

            Command::OpenPlan { file, inputs } => self.open_plan(&file, &inputs)?,
            Command::Commit(extent) => self.commit(extent)?,
            Command::SwitchSkip { step } => self.switch_skip(step)?,
            Command::EditStep { step, arguments } => self.edit_step(step, &arguments)?,

            Command::Pin { step, expect } => {
                self.pin(step, expect.as_deref())?;
                return Ok(Some(format!(
                    "Pinned for {}.",
                    expect.as_deref().unwrap_or("no skill")
                )));
            }
            Command::OpenFinding { finding, asks_why } => self.open_finding(*finding, asks_why)?,
            Command::KeepFinding(finding) => return self.keep_finding(&finding).map(Some),
            Command::Explain(inquiry) => self.explain(*inquiry)?,
            Command::Describe { skill, description } => self.describe(&skill, &description)?,
            Command::Fix(plan) => self.fix(*plan)?,
            Command::AcceptFix => self.accept_fix()?,
            Command::Review(case, review) => self.review(&case, &review)?,
            Command::Verify(step) => self.verify(step)?,
            Command::RollBack(skill) => self.roll_back(skill)?,
            Command::BeginEdit(skill) => {
                self.app.catalog.history.start(self.library().find(&skill)?)?
            }
            Command::SwitchSkill(skill) => self.switch_skill(&skill)?,
            Command::NewSkill(name) => self.new_skill(&name)?,
            Command::Reload => {
                self.require_idle()?;
                self.app.catalog.stop_servers();
                self.reload();
                return Ok(Some(
                    "Reading the skills again, and restarting their MCP servers.".into(),
                ));
            }
        }
        Ok(None)
    }

    /// Acts on a report from the inbox, and says what there is to show of it.
    pub fn receive(&mut self, report: Report) -> Option<Update> {
        match report {
            Report::Update(update) => {
                self.job.take_if(|_| matches!(update, Update::JobDone));
                return Some(update);
            }
            Report::Reloaded(Ok(reload)) => {
                self.reloaded(reload);
                return Some(Update::LibraryChanged);
            }
            Report::Scored(scorecard) => {
                self.scorecard = Some(*scorecard);
                return self.report_scores();
            }
            Report::Reloaded(Err(error)) => {
                self.notice(Level::Error, format!("The skills cannot be reloaded: {error:#}"))
            }
            Report::ServerLog { source, line } => {
                self.journal().emit(Kind::logged(None, &source, &line));
            }
            Report::Proposed(found) => self.last_fix = Some(found),
            Report::Watched(conversation, event) => self.take_watched(conversation, &event),
            Report::Opened(opened) => self.show_finding(*opened),
            Report::Notice(level, text) => self.notice(level, text),
        }
        None
    }

    fn journal(&self) -> &Journal {
        &self.agent.runtime.journal
    }

    /// Puts a line in the conversation, for the user alone.
    pub fn notice(&self, level: Level, text: impl Into<String>) {
        self.journal().notice(level, text);
    }
}
