//! From a wrong pick to a proven edit, and the review of the cases that prove it.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::command::StepNumber;
use super::queries::Lookup;
use super::update::{Report, Update};
use super::{Session, scoring};
use crate::eval::casebook::{self, Casebook, Review};
use crate::eval::cases::{self, Case};
use crate::fix::{FixPlan, Proposal};
use crate::recording::Recording;
use crate::support::text;
use crate::trace::Level;

impl Session {
    /// For the expected skill, and the one that was picked in its place.
    pub fn plan_fix(&self, number: StepNumber, expected: &str) -> Result<FixPlan> {
        let step = self.step(Some(number))?;
        let model =
            self.model_for(&step)?.context("That needs a real model. Name one with /model.")?;
        let (request, wrong_pick) = (self.edited(&step), self.case_of(&step, Some(expected))?);
        let picked = step.reply.iter().flat_map(|reply| request.picks(reply, self.clock())).next();
        let evaluation = match step.request.is_recorded {
            true => self.app.evaluation_on(request, true),
            false => self.app.evaluation(self.library(), true),
        };
        let path = scoring::cases_file(&self.app, step.request.is_recorded)?;
        let cases = if path.exists() { cases::read(&path)? } else { Vec::new() };
        let writer = Arc::new(self.app.writer(None, &model));
        Ok(FixPlan::new(
            evaluation,
            (model, writer),
            wrong_pick,
            picked.map(|pick| pick.name),
            cases,
        ))
    }

    pub(super) fn fix(&mut self, plan: FixPlan) -> Result<()> {
        let (reports, meter, budget) = (self.reports.clone(), self.reports.clone(), plan.budget);
        let progress = move |doing: &str, sent: usize| {
            meter.update(Update::Progress(Some((
                text::clip(doing, 40),
                (sent * 100 / budget) as u64,
            ))))
        };
        self.start(|_, caller| async move {
            reports.send(Report::Proposed(
                plan.run(&caller.cancel, Arc::new(progress)).await.map(Box::new),
            ))
        })?;
        self.proposal = None;
        Ok(())
    }

    /// What the last search found, or why it could not run.
    pub fn proposal(&self) -> Option<&Result<Box<Proposal>>> {
        self.proposal.as_ref()
    }

    pub(super) fn accept_fix(&mut self) -> Result<()> {
        let proven = self
            .proposal
            .take_if(|found| found.as_ref().is_ok_and(|found| !found.outcome.edits.is_empty()));
        let Proposal { outcome, new_cases } =
            *proven.context("There is no proven edit to accept.")??;
        outcome.edits.iter().try_for_each(|edit| self.describe(&edit.skill, &edit.after))?;
        let path = scoring::cases_file(&self.app, self.is_recorded())?;
        let mut book = Casebook::open(&path)?;
        new_cases.iter().for_each(|case| book.pin(case));
        book.save()?;
        let cases = text::count(new_cases.len(), "case");
        self.notice(
            Level::Info,
            format!(
                "{} Added {cases} to {}; /cases reviews the drafted ones.",
                outcome.headline(),
                path.display()
            ),
        );
        Ok(())
    }

    /// The model-labelled cases that nobody has looked at, and then this conversation's turns.
    pub fn unreviewed(&self) -> Lookup<Result<Vec<Case>>> {
        let (app, is_recorded, events) = (self.app.clone(), self.is_recorded(), self.events());
        self.look_up(move || {
            let book = Casebook::open(&scoring::cases_file(&app, is_recorded)?)?;
            let turns =
                casebook::turns_of(&Recording::of("", &events), &app.library(), &app.setup.clock);
            let drafted = book.cases().filter(|case| case.is_unreviewed());
            Ok(drafted.chain(turns.into_iter().filter(|turn| !book.has(turn))).collect())
        })
    }

    pub(super) fn review(&self, case: &Case, review: &Review) -> Result<()> {
        let mut book = Casebook::open(&scoring::cases_file(&self.app, self.is_recorded())?)?;
        book.review(case, review);
        book.save()
    }
}
