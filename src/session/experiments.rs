//! What can be done with one model request of the conversation: ask why, pin it, or send it again.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::command::StepNumber;
use super::update::Update;
use super::{Session, scoring};
use crate::agent::history::{self, Trimmed};
use crate::eval::casebook::Casebook;
use crate::eval::cases::Case;
use crate::eval::why::{Explanation, Inquiry};
use crate::model::{Client, Model};
use crate::recording::{Pick, Recorded, Recording, Step};
use crate::router::Offer;
use crate::skill::Skill;
use crate::support::text;
use crate::trace::{self, Kind, Level};
use crate::wire::{Prompt, Sampling};

const SAMPLES: usize = 3;

impl Session {
    pub(super) fn step(&self, number: Option<StepNumber>) -> Result<Step> {
        let found = Recording::of("", &self.events())
            .steps
            .into_iter()
            .find(|step| Some(step.number) == number);
        found.context("No request has been made yet.")
    }

    /// Whether the conversation is another agent's, as far as its last request.
    pub fn is_recorded(&self) -> bool {
        let last =
            self.journal().memory(|memory| trace::requests(&memory.events).next_back().cloned());
        last.map_or(self.watching.is_some(), |request| request.is_recorded)
    }

    /// The model in use or, for another agent's request, else that agent's; never at its address.
    pub(super) fn model_for(&self, step: &Step) -> Result<Option<Arc<Client>>> {
        let (named, protocol) = (self.agent.model.clone().client(), step.request.protocol);
        if !step.request.is_recorded
            || named.as_ref().is_some_and(|model| model.endpoint.protocol == protocol)
        {
            return Ok(named);
        }
        let name = named.as_ref().map_or(step.request.model.as_str(), |model| model.name());
        Ok(Some(Arc::new(Client::new(name, self.endpoint_for(protocol)?))))
    }

    /// The request with the descriptions as the user has them now.
    pub(super) fn edited(&self, step: &Step) -> Recorded {
        let (library, trials) = (self.library(), self.trials());
        let is_theirs = self.app.setup.names_skills() || !step.request.is_recorded;
        let saved = |name: &str| library.get(name).filter(|_| is_theirs);
        step.recorded().with_descriptions(|item| {
            let tried = trials.get(&item.name).map(String::as_str);
            tried.or_else(|| Some(item.wording_of(saved(&item.name)?)))
        })
    }

    /// Sets up the experiments on a request's pick. `None` where there is no real model to ask.
    pub fn inquiry(&self, number: StepNumber, expected: &str) -> Result<Option<Inquiry>> {
        let (step, library) = (self.step(Some(number))?, self.library());
        let model = self.model_for(&step)?;
        if step.request.is_recorded {
            let request = self.edited(&step);
            let local = library.get(expected).filter(|_| self.app.setup.names_skills());
            if local.is_none() {
                request.library().find(expected).context("The request did not offer it")?;
            }
            return Ok(model.map(|model| {
                Inquiry::on_request(model, request, Some(expected), SAMPLES, self.clock())
                    .knowing(local)
            }));
        }
        library.find(expected)?;
        let mut events = self.events();
        events.retain(|event| event.seq < step.seq);
        let routing = events.iter().rev().find_map(|event| match &event.kind {
            Kind::Routed(routing) => Some(routing.clone()),
            _ => None,
        });
        let options = &self.agent.options;
        let build = |model: &Client, skills: &[Arc<Skill>]| {
            let sent = self.edited(&step);
            let unsent: Vec<_> =
                skills.iter().filter(|skill| sent.find(&skill.wire_name).is_none()).collect();
            if step.request.url.is_some()
                && sent.protocol == model.endpoint.protocol
                && (unsent.is_empty() || options.offer == Offer::Tools)
            {
                return unsent
                    .into_iter()
                    .fold(sent, |request, skill| request.with_tool(skill.tool()));
            }
            // No request that this model could read went out.
            let messages = history::messages(&events, &Trimmed::of(&events));
            let mut prompt =
                Prompt { system: options.system_prompt.now(), messages, tools: Vec::new() };
            options.offer.put(skills, &mut prompt);
            Recorded::own(model, &prompt, &step.query)
        };
        let (routing, sampling) = (routing.unwrap_or_default(), (SAMPLES, self.clock()));
        Ok(model.map(|model| {
            Inquiry::on_own(model, &routing, build, &library, Some(expected), sampling)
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

    pub(super) fn case_of(&self, step: &Step, skill: Option<&str>) -> Result<Case> {
        let request = step.recorded();
        let library =
            if step.request.is_recorded { Arc::new(request.library()) } else { self.library() };
        let expect = skill.map(|name| library.find(name).map(|skill| skill.name.clone()));
        let case = Case::at_end_of(
            &request.conversation(),
            &step.query,
            Vec::from_iter(expect.transpose()?),
        );
        case.messages().context("This step cannot be made a case")?;
        Ok(case)
    }

    pub(super) fn pin(&self, number: StepNumber, skill: Option<&str>) -> Result<()> {
        let step = self.step(Some(number))?;
        let case = self.case_of(&step, skill)?;
        let (path, skill) = (
            scoring::cases_file(&self.app, step.request.is_recorded)?,
            skill.unwrap_or("no skill"),
        );
        let mut book = Casebook::open(&path)?;
        book.pin(&case);
        book.save()?;
        let mut news = format!("Pinned as a case for {skill}, in {}.", path.display());
        if step.request.is_recorded {
            news += &format!(" `eval` runs it with --from {}:1.", self.journal().id());
        }
        self.notice(Level::Info, news);
        Ok(())
    }

    /// Another agent's request, with the edits. Nothing runs, and the agent hears nothing of it.
    pub(super) fn send_again(&mut self, step: Option<StepNumber>) -> Result<()> {
        let (step, clock, reports) = (self.step(step)?, self.clock().clone(), self.reports.clone());
        let (request, model) =
            (self.edited(&step), self.model_for(&step)?.context("Name a model with /model.")?);
        let words = |picks: Vec<Pick>| {
            let calls = picks.iter().map(|pick| {
                format!("{} {}", pick.name, text::clip(&text::pairs(&pick.arguments), 200))
            });
            calls
                .map(|call| call.trim_end().to_owned())
                .reduce(|a, b| format!("{a}; {b}"))
                .unwrap_or("nothing".into())
        };
        let before = step
            .reply
            .as_ref()
            .map_or("no reply".into(), |reply| words(request.picks(reply, &clock)));
        self.start(|_, caller| async move {
            let outgoing = request.outgoing(&model, Sampling::Streamed);
            match caller.cancel.run_until_cancelled(model.sample(&outgoing)).await {
                Some(Ok(reply)) => {
                    let (name, now) = (model.name(), words(request.picks(&reply, &clock)));
                    let news = format!("Request {}, sent again with your edits: {name} picks {now}\nRecorded: {before}", step.number);
                    reports.notice(Level::Info, news)
                }
                Some(Err(error)) => reports.notice(Level::Error, error.message),
                None => reports.notice(Level::Warning, "Stopped."),
            }
        })?;
        Ok(())
    }
}
