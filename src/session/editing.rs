//! The debugging loop: ask why, pin a case, edit a description, verify the edit, or roll it back.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::update::{Report, Update};
use super::{Session, scoring};
use crate::agent::history::{self, Trimmed};
use crate::app::Reload;
use crate::eval::cases::{self, Case, Said};
use crate::eval::why::{Explanation, Inquiry};
use crate::model::Client;
use crate::recording::Recording;
use crate::skill::{Run, Skill, Withheld, manifest, toolfile};
use crate::support::{files, text};
use crate::trace::{Kind, Level};
use crate::wire::Prompt;

const SAMPLES: usize = 3;

impl Session {
    /// Sets up the experiments on a turn's first pick. `None` where there is no real model to ask.
    pub fn inquiry(&self, turn: u64, expected: &str) -> Result<Option<Inquiry>> {
        let (mut events, library) = (self.events(), self.library());
        let recording = Recording::of("", &events);
        if let Some(step) = recording.first_of_turn(turn).filter(|step| step.request.is_recorded) {
            let request = step.recorded();
            let Some(name) = self.model().endpoint().map(|_| self.model().name()) else {
                return Ok(None);
            };
            let model = Arc::new(Client::new(name, self.app.setup.endpoint_for(request.protocol)?));
            return Ok(Some(Inquiry::on_request(
                model,
                request,
                Some(expected),
                SAMPLES,
                self.clock(),
            )));
        }
        library.find(expected)?;
        let own = history::turn_events(&events, turn).context("Send a request first.")?;
        let routing = own.iter().rev().find_map(|event| match &event.kind {
            Kind::Routed(routing) => Some(routing.clone()),
            _ => None,
        });
        let routing = routing.context("That turn was stopped before it was routed.")?;
        let asked_at = own[0].seq;
        events.retain(|event| event.seq <= asked_at);
        let prompt = Prompt {
            system: self.agent.options.system_prompt.now(),
            messages: history::messages(&events, &Trimmed::of(&events)),
            tools: Vec::new(),
        };
        let model = self.agent.model.clone().client();
        Ok(model.map(|model| {
            Inquiry::on_prompt(
                model,
                (prompt, &routing),
                &library,
                Some(expected),
                SAMPLES,
                self.clock(),
            )
        }))
    }

    pub(super) fn explain(&mut self, inquiry: Inquiry) -> Result<()> {
        let reports = self.reports.clone();
        let report =
            move |so_far: &Explanation| reports.update(Update::Explained(Box::new(so_far.clone())));
        self.start(|_, caller| async move {
            report(&inquiry.explanation);
            report(&inquiry.run(&caller.cancel, &report).await);
        })?;
        Ok(())
    }

    pub(super) fn pin(&self, turn: u64, skill: Option<&str>) -> Result<()> {
        let (events, library) = (self.events(), self.library());
        let expect = skill.map(|name| library.find(name).map(|skill| skill.name.clone()));
        let asked = history::requests_of_user(&events).nth(turn.saturating_sub(1) as usize);
        let (seq, query) = asked.context("Send a request first.")?;
        let mut case = Case::new(query, Vec::from_iter(expect.transpose()?));
        let earlier = events.iter().take_while(|event| event.seq < seq);
        case.history.extend(earlier.filter_map(|event| match &event.kind {
            Kind::UserMessage { text } => Some(Said::User(text.clone())),
            Kind::ModelReplied { reply, .. } if !reply.text.trim().is_empty() => {
                Some(Said::Assistant(reply.text.clone()))
            }
            _ => None,
        }));
        let (path, skill) = (scoring::cases_file(&self.app)?, skill.unwrap_or("no skill"));
        cases::pin(&path, &case)?;
        self.notice(Level::Info, format!("Pinned as a case for {skill}, in {}.", path.display()));
        Ok(())
    }

    /// The description to start an edit from.
    pub fn editable_description(&self, name: &str) -> Result<String> {
        let library = self.library();
        let skill = library.find(name)?;
        if let Run::Mcp { server, .. } = &skill.run {
            bail!("{name} comes from the MCP server `{server}`. Edit it there, then /reload.");
        }
        Ok(skill.description.clone())
    }

    pub(super) fn describe(&self, name: &str, description: &str) -> Result<()> {
        if description.trim().is_empty() {
            bail!("A description cannot be empty.");
        }
        self.write_description(self.library().find(name)?, description)
    }

    /// Edits the file, which may hold newer changes than the loaded skill.
    fn write_description(&self, skill: &Skill, description: &str) -> Result<()> {
        let (history, path) = (&self.app.catalog.history, &skill.path);
        self.editable_description(&skill.name)?;
        if skill.manifest_text().is_some() {
            history.start(skill)?;
            let edited =
                files::load(path, |source| manifest::with_description(source, description))?;
            history.save(skill, &edited)?;
        } else {
            let name = skill.declared_name.as_ref().unwrap_or(&skill.name);
            let edited =
                files::load(path, |source| toolfile::with_description(source, name, description))?;
            files::replace(path, edited)?;
        }
        self.reload();
        Ok(())
    }

    pub(super) fn roll_back(&self, name: Option<String>) -> Result<()> {
        let last = self.before_last_edit.as_ref();
        let name = name.or(last.map(|skill| skill.name.clone()));
        let name = name.context("Nothing was edited here yet. Name the skill: /rollback SKILL")?;
        // A tool definition has no history beyond the edit just made.
        if let Some(before) =
            last.filter(|last| last.name == name && last.manifest_text().is_none())
        {
            self.write_description(before, &before.description)?;
            self.notice(Level::Info, format!("{name} has its earlier description again."));
            return Ok(());
        }
        let revision = self.app.catalog.history.roll_back(self.library().find(&name)?, None)?;
        self.notice(
            Level::Info,
            format!(
                "Rolled {name} back to revision {revision}. What it replaced is in the history."
            ),
        );
        self.reload();
        Ok(())
    }

    pub(super) fn switch_skill(&self, name: &str) -> Result<()> {
        let library = self.library();
        let is_off = library.withheld(library.find(name)?) == Some(&Withheld::Disabled);
        self.app.set_enabled(name, is_off)?;
        self.reload();
        Ok(())
    }

    pub(super) fn reload(&self) {
        let (app, reports) = (self.app.clone(), self.reports.clone());
        tokio::spawn(async move { reports.send(Report::Reloaded(app.catalog.reload().await)) });
    }

    /// Says what changed, and scores an edit.
    pub(super) fn reloaded(&mut self, reload: Reload) {
        for fault in reload.new_faults() {
            let is_kept = reload.after.skills.iter().any(|skill| skill.path == fault.path);
            let kept = if is_kept { " The last good version stays in use." } else { "" };
            let reason = fault.reason.trim_end_matches('.');
            self.notice(Level::Error, format!("{}: {reason}.{kept}", fault.path.display()));
        }
        reload.news().into_iter().for_each(|news| self.notice(Level::Info, news));
        let Some((before, _)) = reload.edits().last() else { return };
        let edited = self.before_last_edit.insert(before.clone()).name.clone();
        let (app, reports, events) = (self.app.clone(), self.reports.clone(), self.events());
        tokio::spawn(async move {
            let asked = history::requests_of_user(&events).next_back().map(|(_, text)| text);
            match scoring::rescore(&app, reload, &edited, asked).await {
                Ok(Some(scorecard)) => reports.send(Report::Scored(Box::new(scorecard))),
                Ok(None) => {}
                Err(error) => {
                    reports.notice(Level::Warning, format!("The cases cannot be scored: {error:#}"))
                }
            }
        });
    }

    pub(super) fn verify(&mut self) -> Result<()> {
        let model = self.agent.model.clone().client();
        let model = model.context("That needs a real model. Name one with /model.")?;
        let scorecard =
            self.scorecard.clone().context("Pin a case and edit a description first.")?;
        let (app, reports, count) =
            (self.app.clone(), self.reports.clone(), scorecard.telling.len());
        self.start(|_, caller| async move {
            let verdict = caller.cancel.run_until_cancelled(scorecard.verify(&app, &model)).await;
            let (level, report) = verdict.unwrap_or((Level::Warning, "Stopped.".into()));
            reports.notice(level, report);
        })?;
        let (cases, requests) = (text::count(count, "case"), count * 2);
        self.notice(
            Level::Info,
            format!("Asking the model about {cases}, before and after the edit: at most {requests} requests. Esc stops."),
        );
        Ok(())
    }
}
