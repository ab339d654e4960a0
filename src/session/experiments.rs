//! What can be done with one model request of the conversation: ask why, pin it, or send it again.

use anyhow::{Context, Result};

use super::Session;
use super::command::StepNumber;
use super::update::Update;
use crate::app::ModelChoice;
use crate::eval::Subject;
use crate::eval::casebook::Casebook;
use crate::eval::cases::Case;
use crate::eval::why::{Inquiry, WhyReport};
use crate::recording::{Pick, RecordedStep, Recording};
use crate::skill::{Edit, Field};
use crate::support::text;
use crate::trace::{self, Level};
use crate::wire::Sampling;

impl Session {
    pub(super) fn recording(&self) -> Recording {
        Recording::of(self.journal().id(), &self.events())
    }

    pub(super) fn step(&self, number: Option<StepNumber>) -> Result<RecordedStep> {
        let found = self.recording().steps.into_iter().find(|step| Some(step.number) == number);
        found.context("No request has been made yet.")
    }

    /// Whether another agent sent the conversation's last request.
    pub fn is_watched(&self) -> bool {
        let last =
            self.journal().memory(|memory| trace::requests(&memory.events).next_back().cloned());
        last.map_or(self.watching.is_some(), |request| request.is_recorded)
    }

    /// A request with the descriptions as the user has them now, and the model to put it to.
    pub(super) fn subject(&self, step: &RecordedStep) -> Result<Subject> {
        // Another agent's request goes to that agent's model, unless the user has named one for this session.
        let model = self.model().endpoint().filter(|_| self.has_named_model || !self.is_watched());
        let choice = model.map(|endpoint| ModelChoice {
            name: Some(self.model().name()),
            provider: self.provider.as_deref(),
            protocol: Some(endpoint.protocol),
        });
        let subject =
            self.app.subject_of_step(&self.recording(), step, choice.unwrap_or_default())?;
        let trial = |(name, description): (&String, &String)| {
            let bound = subject.find(name).ok().filter(|bound| bound.hidden().is_none())?;
            Some(Edit::of(&bound.skill, Field::Description, description))
        };
        subject.with_edits(&Vec::from_iter(self.trials().iter().filter_map(trial)))
    }

    /// The request's own pick, as a case that expects this skill, or `none`.
    pub(super) fn question(subject: &Subject, expected: &str) -> Result<Case> {
        let own = subject.own_case().context("No request has been made yet.")?;
        Ok(Case { expect: Some(subject.expectation(expected)?), ..own })
    }

    /// What the conversation's events call the skill that the user means.
    pub fn name_in_request(&self, number: StepNumber, meant: &str) -> Result<String> {
        let found = self.subject(&self.step(Some(number))?)?.find(meant).ok();
        let entry = found.as_ref().and_then(|bound| bound.entry()).filter(|_| self.is_watched());
        Ok(entry.or(found.as_ref().map(|bound| bound.name())).unwrap_or(meant).to_owned())
    }

    /// Sets up the experiments on a request's pick. `None` where there is no real model to ask.
    pub fn inquiry(&self, number: StepNumber, expected: &str) -> Result<Option<Inquiry>> {
        let mut subject = self.subject(&self.step(Some(number))?)?;
        let case = Self::question(&subject, expected)?;
        if subject.sampler.is_none() {
            return Ok(None);
        }
        subject.ask_afresh();
        let mut inquiry = Inquiry::new(subject, case, Inquiry::SAMPLES)?;
        inquiry.explanation.request = Some(number);
        Ok(Some(inquiry))
    }

    pub(super) fn explain(&mut self, inquiry: Inquiry) -> Result<()> {
        let (reports, model) = (self.reports.clone(), inquiry.explanation.model.clone());
        let report =
            move |so_far: &WhyReport| reports.update(Update::Explained(Box::new(so_far.clone())));
        let job = self.start(|_, caller| async move {
            report(&inquiry.explanation);
            report(&inquiry.run(&caller.cancel, &report).await);
        })?;
        job.asking = Some(model);
        Ok(())
    }

    /// A step with all that came before it, to be kept.
    pub(super) fn case_of(step: &RecordedStep, expect: Vec<String>) -> Result<Case> {
        let case = Case::at_end_of(&step.recorded().conversation(), &step.query, expect);
        case.messages().context("This step cannot be made a case")?;
        Ok(case)
    }

    pub(super) fn pin(&self, number: StepNumber, skill: Option<&str>) -> Result<()> {
        let step = self.step(Some(number))?;
        let expect = skill.map(|name| self.subject(&step)?.expectation(name)).transpose()?;
        let path = self.cases_file()?;
        Casebook::open(&path)?.pin(&Self::case_of(&step, expect.unwrap_or_default())?)?;
        let mut news =
            format!("Pinned as a case for {}, in {}.", skill.unwrap_or("no skill"), path.display());
        if self.is_watched() {
            news += &format!(" `eval` runs it with --from {}:1.", self.journal().id());
        }
        self.notice(
            Level::Info,
            news + " Only you can read that file, since it holds the conversation.",
        );
        Ok(())
    }

    /// Another agent's request, with the edits. Nothing runs, and the agent hears nothing of it.
    pub(super) fn send_again(&mut self, step: Option<StepNumber>) -> Result<()> {
        let (step, reports) = (self.step(step)?, self.reports.clone());
        let mut subject = self.subject(&step)?;
        subject.ask_afresh();
        let (sampler, case) = (subject.sampler()?.clone(), subject.own_case().unwrap_or_default());
        let model = sampler.answerer.name().to_owned();
        let before = subject.recorded_picks(&case).map_or("no reply".into(), describe);
        let ask = async move {
            let request = subject.prepare(&case).await?.request.context("There is no request.")?;
            let reply = sampler.sample(&request, Sampling::Streamed, 0).await?.reply;
            let (name, now) = (sampler.answerer.name(), describe(subject.picks(&request, &reply)));
            let news = format!(
                "Request {}, sent again with your edits: {name} picks {now}\nRecorded: {before}",
                step.number
            );
            anyhow::Ok([sampler.warnings(), vec![news], subject.notes].concat().join("\n"))
        };
        let job = self.start(|_, caller| async move {
            match caller.cancel.run_until_cancelled(ask).await {
                Some(Ok(news)) => reports.notice(Level::Info, news),
                Some(Err(error)) => reports.notice(Level::Error, format!("{error:#}")),
                None => reports.notice(Level::Warning, "Stopped."),
            }
        })?;
        job.asking = Some(model);
        Ok(())
    }
}

fn describe(picks: Vec<Pick>) -> String {
    let call =
        |pick: &Pick| format!("{} {}", pick.name, text::clip(&text::pairs(&pick.arguments), 200));
    let calls = picks.iter().map(|pick| call(pick).trim_end().to_owned());
    calls.reduce(|a, b| format!("{a}; {b}")).unwrap_or("nothing".into())
}
