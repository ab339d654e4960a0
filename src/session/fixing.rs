//! From a wrong pick to a proven edit, and the review of the cases that prove it.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::Session;
use super::command::{FixPlan, StepNumber};
use super::queries::Lookup;
use super::update::{FixResult, Report, Update};
use crate::eval::casebook::{self, Casebook, Review};
use crate::eval::cases::Case;
use crate::fix::proposal::FixProposal;
use crate::fix::{Fix, FixGoal, FixReport};
use crate::skill::Field;
use crate::support::text;
use crate::trace::Level;

impl Session {
    /// Prepares a search for a fix to this request's wrong pick. Nothing is sent yet.
    pub fn plan_fix(&self, number: StepNumber, expected: &str) -> Result<FixPlan> {
        let step = self.step(Some(number))?;
        let subject = self.subject(&step)?;
        let target = Self::question(&subject, expected)?;
        let kept = Self::case_of(&step, target.expected().to_vec())?;
        let mut cases = self.cases_for(&subject)?;
        cases.retain(|case| !case.repeats(&kept));
        let writer = subject.sampler()?.writer(None);
        let question =
            FixGoal { target: Some(target), cases, may_draft: true, ..FixGoal::default() };
        Ok(FixPlan { search: Fix::new(subject, writer, question, None)?, wrong_pick: kept })
    }

    pub(super) fn fix(&mut self, FixPlan { search, wrong_pick }: FixPlan) -> Result<()> {
        let (reports, meter, usual) =
            (self.reports.clone(), self.reports.clone(), search.usual_requests());
        let progress = move |doing: &str, made: usize| {
            meter.update(Update::Progress(Some((
                text::clip(doing, 40),
                (made * 100 / usual).min(99) as u64,
            ))))
        };
        let (subject, model) =
            (search.subject().clone(), search.sampler().answerer.name().to_owned());
        let job = self.start(|_, caller| async move {
            let outcome = search.run(&caller.cancel, Arc::new(progress)).await;
            reports.update(Update::Progress(None));
            reports.send(Report::Proposed(Box::new(FixResult { outcome, subject, wrong_pick })));
        })?;
        job.asking = Some(model);
        self.last_fix = None;
        Ok(())
    }

    /// What the last search found, until it is accepted.
    pub fn last_fix(&self) -> Option<&FixReport> {
        self.last_fix.as_ref().map(|found| &found.outcome)
    }

    pub(super) fn accept_fix(&mut self) -> Result<()> {
        let found = self.last_fix.clone().filter(|found| !found.outcome.proposed().is_empty());
        let FixResult { outcome, subject, wrong_pick } =
            *found.context("There is no edit to accept.")?;
        let saved = FixProposal::of(outcome.proposed(), &subject)?.save(&self.app.catalog.history);
        if !saved.written.is_empty() {
            self.reload();
        }
        if let Some(error) = saved.error {
            let names =
                Vec::from_iter(saved.written.iter().map(|skill| skill.name.as_str())).join(" and ");
            return Err(error.context(if names.is_empty() {
                "Nothing was written".into()
            } else {
                format!("Only {names} was written")
            }));
        }
        self.last_fix = None;
        for edit in saved.homeless {
            match edit.field {
                Field::Description => self.describe(&edit.skill, &edit.after)?,
                Field::Parameter(_) => self.notice(
                    Level::Info,
                    format!("Paste this where {} is described: {}", edit.title(), edit.after),
                ),
            }
        }
        // YAML, CSV and JSON lists are read, but adding to one would rewrite it.
        let own = self.cases_file()?;
        let path =
            if Casebook::open(&own).is_ok() { own } else { own.with_extension("more.jsonl") };
        let keep = |book: Casebook| book.pin(&wrong_pick).and_then(|()| book.add(&outcome.drafts));
        let (level, cases) = match Casebook::open(&path).and_then(keep) {
            Ok(drafts) => {
                let count = text::count(drafts + 1, "case");
                (
                    Level::Info,
                    format!(
                        "Added {count} to {}; /cases reviews the drafted ones.",
                        path.display()
                    ),
                )
            }
            Err(error) => {
                (Level::Warning, format!("The edits are saved, but not the cases: {error:#}"))
            }
        };
        self.notice(level, format!("{} {cases}", outcome.headline()));
        Ok(())
    }

    /// The model-labelled cases that nobody has looked at, and then this conversation's turns.
    pub fn unreviewed(&self) -> Lookup<Result<Vec<Case>>> {
        let (app, path, recording) = (self.app.clone(), self.cases_file(), self.recording());
        self.look_up(move || {
            let known = Casebook::open(&path?)?.cases()?;
            let turns = casebook::turns_of(&recording, &app.library(), &app.setup.clock);
            let is_new = |turn: &Case| !known.iter().any(|case| case.repeats(turn));
            let drafted = known.iter().filter(|case| case.is_unreviewed()).cloned();
            Ok(drafted.chain(turns.into_iter().filter(is_new)).collect())
        })
    }

    pub(super) fn review(&self, case: &Case, review: &Review) -> Result<()> {
        Casebook::open(&self.cases_file()?)?.review(case, review)
    }
}
