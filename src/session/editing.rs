//! Edits a description, says what that fixes and breaks, verifies it, or rolls it back.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Session;
use super::command::StepNumber;
use super::scoring::{self, Scorecard};
use super::update::{Report, Update};
use crate::agent::history;
use crate::app::Reload;
use crate::eval::BoundSkill;
use crate::model::Model;
use crate::skill::{Descriptions, Edit, Field, Skill, Withheld, scaffold};
use crate::support::text;
use crate::trace::Level;

impl Session {
    /// The skill of this name in the latest of another agent's requests that knows it.
    fn watched_skill(&self, name: &str) -> Option<BoundSkill> {
        let steps = self.recording().steps;
        steps.iter().rev().find_map(|step| self.subject(step).ok()?.find(name).ok())
    }

    /// Returns the skill whose file an edit goes to. Without one, the edit lasts only for this session.
    fn saved_skill(&self, name: &str) -> Option<Skill> {
        if self.is_watched()
            && let Some(bound) = self.watched_skill(name)
        {
            return bound.file().cloned();
        }
        let skill = self
            .library()
            .get(name)
            .filter(|_| self.has_users_skills())
            .map(|skill| Skill::clone(skill));
        skill.filter(Skill::can_be_edited)
    }

    /// In another agent's conversation, only skills that `--skills` names count as the user's.
    pub(super) fn has_users_skills(&self) -> bool {
        self.app.setup.names_skills() || !self.is_watched()
    }

    /// The descriptions as the model saw them in another agent's request. A bare name has none.
    pub fn seen_descriptions(&self, number: usize) -> Result<Descriptions> {
        let offer = self.step(Some(number))?.recorded().offer;
        // Of two with one name, the first counts.
        Ok(offer
            .into_iter()
            .rev()
            .filter_map(|item| Some((item.name, item.description?)))
            .collect())
    }

    /// The description to start an edit from, and whether the edit can be saved.
    pub fn editable_description(&self, name: &str) -> Result<(String, bool)> {
        if let Some(skill) = self.saved_skill(name) {
            return Ok((skill.own_description().to_owned(), true));
        }
        let present = match self.trials().remove(name) {
            Some(tried) => tried,
            None if self.is_watched() => {
                let bound = self
                    .watched_skill(name)
                    .with_context(|| format!("No request offered {name}."))?;
                bound.skill.description.clone()
            }
            None => self.library().find(name)?.description.clone(),
        };
        Ok((present, false))
    }

    pub(super) fn describe(&mut self, name: &str, description: &str) -> Result<()> {
        if description.trim().is_empty() {
            bail!("A description cannot be empty.");
        }
        if let Some(skill) = self.saved_skill(name) {
            let edit = Edit::of(&skill, Field::Description, skill.without_when_to_use(description));
            self.app.catalog.history.save(&skill, &[edit])?;
            self.reload();
            return Ok(());
        }
        self.editable_description(name)?;
        self.app.catalog.trials().insert(name.to_owned(), description.to_owned());
        let news = format!(
            "{name} has no file, so its new description lasts only until you quit. /trials copies it."
        );
        self.notice(Level::Info, news);
        self.last_edited = Some(name.to_owned());
        if self.is_watched() {
            self.report_edit_of_recording(name)
        } else {
            self.reload()
        }
        Ok(())
    }

    /// No router chose a recording's offer, so there is nothing to score without the model.
    fn report_edit_of_recording(&self, name: &str) {
        self.reports.update(Update::Scored(
            match self.watched_skill(name).map(|bound| bound.hidden()) {
                None => {
                    format!("The agent did not offer {name}, so this edit cannot reach the model.")
                }
                Some(Some(reason)) => format!("This edit cannot reach the model: {reason}"),
                Some(None) => "Experiments on this recording now have the edit.".to_owned(),
            },
        ));
    }

    pub fn has_edit_to_roll_back(&self) -> bool {
        self.last_edited.is_some()
    }

    pub(super) fn roll_back(&mut self, name: Option<String>) -> Result<()> {
        let name = name.or(self.last_edited.clone());
        let name = name.context(
            "There is no edit to undo. /rollback SKILL restores that skill's version before.",
        )?;
        let news = match self.saved_skill(&name) {
            Some(skill) => self.app.catalog.history.roll_back(&skill, None)?.describe(&name),
            None => {
                let tried = self.app.catalog.trials().remove(&name);
                tried.with_context(|| format!("{name} has no edit to roll back."))?;
                format!("{name} has its own description again.")
            }
        };
        self.notice(Level::Info, news);
        (self.last_edited, self.is_rolling_back) = (None, true);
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

    pub(super) fn new_skill(&self, name: &str) -> Result<()> {
        let loaded = self.setup().own_folder();
        let files = scaffold::new_skill(loaded.unwrap_or(Path::new("skills")), name)?;
        let folder =
            files.first().and_then(|file| file.parent()).unwrap_or(Path::new("")).display();
        let next = match loaded {
            Some(_) => "Your changes load at once.".to_owned(),
            None => {
                let present = Some(self.setup().skills_flags()).filter(|flags| !flags.is_empty());
                let present = present.as_deref().unwrap_or(" --skills builtin");
                format!("To load it too, start again with: skilldeck --skills skills{present}")
            }
        };
        self.notice(
            Level::Info,
            format!("Wrote {folder}. It counts words until you edit it. {next}"),
        );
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
        for warning in
            reload.after.warnings.iter().filter(|new| !reload.before.warnings.contains(new))
        {
            self.notice(Level::Warning, warning.clone());
        }
        reload.news().into_iter().for_each(|news| self.notice(Level::Info, news));
        let is_rollback = std::mem::take(&mut self.is_rolling_back);
        let Some((before, _)) = reload.edits().last() else { return };
        let edited = before.name.clone();
        self.last_edited = (!is_rollback).then(|| edited.clone());
        if self.is_watched() {
            return self.report_edit_of_recording(&edited);
        }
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

    /// The router's score says little about a model's pick, so it comes second where there is a model.
    pub(super) fn report_scores(&mut self) -> Option<Update> {
        let Scorecard { report, telling, .. } = self.scorecard.clone()?;
        let Some(model) = self.agent.model.clone().client() else {
            return Some(Update::Scored(report));
        };
        if self.verifier.as_deref() == Some(model.name()) && self.verify(None).is_ok() {
            return None;
        }
        let (name, cases, requests) =
            (model.name(), text::count(telling.len(), "case"), telling.len() * 2);
        Some(Update::Scored(format!(
            "To see what this edit does to {name}, ask it: {cases}, at most {requests} requests. After that, each edit is tested on it at once.\n{report}"
        )))
    }

    pub(super) fn verify(&mut self, step: Option<StepNumber>) -> Result<()> {
        let (sampler, scorecard) = if self.is_watched() {
            let subject = self.subject(&self.step(step)?)?;
            let telling = self.cases_for(&subject)?;
            let path = self.cases_file()?;
            ensure!(
                !telling.is_empty(),
                "{} has no case for what this request offers. Pin one first.",
                path.display()
            );
            (subject.sampler.clone(), Some(Scorecard::new(subject.unedited(), subject, telling)))
        } else {
            let model = self.agent.model.clone().client();
            (model.map(|model| self.app.sampler(&model)), self.scorecard.clone())
        };
        let sampler = sampler.context("That needs a real model. Name one with /model.")?;
        let scorecard = scorecard.context("Pin a case and edit a description first.")?;
        self.verifier = Some(sampler.answerer.name().to_owned());
        let (reports, count, model) =
            (self.reports.clone(), scorecard.telling.len(), self.verifier.clone());
        let job = self.start(|_, caller| async move {
            let verdict = caller.cancel.run_until_cancelled(scorecard.verify(sampler)).await;
            let (level, report) = verdict.unwrap_or((Level::Warning, "Stopped.".into()));
            reports.notice(level, report);
        })?;
        job.asking = model;
        let (cases, requests) = (text::count(count, "case"), count * 2);
        self.notice(
            Level::Info,
            format!("Asking the model about {cases}, before and after the edit: at most {requests} requests. Esc stops."),
        );
        Ok(())
    }
}
