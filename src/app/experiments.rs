//! Settles what an experiment works on, in one way for the command line and the workbench.

use std::sync::Arc;

use anyhow::Result;

use super::App;
use crate::eval::{Answerer, OwnChat, Owner, ReplyCache, Sampler, SentRequest, Subject};
use crate::host::{Program, Snapshot};
use crate::model::Client;
use crate::recording::{Recorded, RecordedStep, Recording, sight};
use crate::skill::{Home, Library, Loaded, Run, discover};
use crate::support::text;
use crate::wire::Protocol;

/// The model that the user named for an experiment. Anything left out is taken from the request.
#[derive(Clone, Copy, Default)]
pub struct ModelChoice<'a> {
    pub name: Option<&'a str>,
    /// A preset that takes the place of the flags' server.
    pub provider: Option<&'a str>,
    pub protocol: Option<Protocol>,
}

impl App {
    pub fn sampler(&self, model: &Client) -> Sampler {
        let cache = ReplyCache::new(&self.setup.cache_dir);
        Sampler::new(Answerer::of(model), cache, self.setup.local_model().map(str::to_owned))
    }

    /// Returns a hint if we would offer these skills as tools, while real agents would list them in
    /// a prompt.
    pub fn advice_on_offer(&self) -> Option<&'static str> {
        let library = self.library();
        let instructions =
            library.available().filter(|skill| matches!(skill.run, Run::Instructions));
        (self.setup.settings.offer.is_none() && instructions.count() * 2 > library.available().count()).then_some(
            "These are mostly instruction skills, which agents list in a prompt and do not make tools of. --offer catalog does as they do, and `watch` records the real thing.",
        )
    }

    /// Makes the subject for the requests that our own chat would send. With no `model`, only the
    /// router can be scored.
    pub fn subject_of_chat(&self, library: Arc<Library>, model: Option<&Client>) -> Subject {
        let chat = OwnChat { library, router: self.router.clone(), options: self.agent_options() };
        let mut subject =
            Subject::of_chat(chat, model.map(|model| self.sampler(model)), &self.setup.clock);
        subject.notes.extend(model.and(self.advice_on_offer()).map(str::to_owned));
        subject
    }

    /// Makes the subject for a recorded request. It goes to the recorded model unless the user
    /// names another. The address and the key never come from the recording.
    pub fn subject_of_step(
        &self,
        recording: &Recording,
        step: &RecordedStep,
        choice: ModelChoice,
    ) -> Result<Subject> {
        let (mut request, is_ours) = (recording.request_of(step), !step.request.is_recorded);
        let was_sent = !is_ours || step.request.url.is_some();
        let protocol = match choice.protocol {
            Some(chosen) if is_ours => chosen,
            _ if was_sent => request.protocol,
            _ => self.setup.endpoint.protocol,
        };
        let endpoint = match choice.provider {
            Some(provider) => self.setup.endpoint_of(provider, Some(protocol))?,
            None => self.setup.endpoint_for(protocol)?,
        };
        let asked_then =
            if was_sent { request.model() } else { self.setup.settings.model.as_deref() };
        let model = self.model_at(choice.name.or(asked_then), endpoint).client();
        if let Some(model) = model.as_ref().filter(|_| !was_sent || protocol != request.protocol) {
            request = request.rebuilt_for(model);
        }
        // A conversation of ours may have had other skills than those that are loaded now.
        let library = self.library();
        let has_its_skills =
            is_ours && request.offer.iter().any(|item| library.get(&item.name).is_some());
        let is_named = self.setup.names_skills() || has_its_skills;
        let found =
            if is_named || is_ours { LocalSkills::default() } else { LocalSkills::here(&request) };
        let users = if is_named { &*library } else { &found.library };
        let last = recording.steps.last().filter(|last| last.number != step.number);
        let sent = SentRequest {
            conversation: last
                .map_or_else(|| request.conversation(), |last| last.recorded().conversation()),
            request,
            reply: step.reply.clone(),
            routing: step.routing.clone(),
        };
        let sampler = model.map(|model| self.sampler(&model));
        let mut subject = Subject::of_sent(sent, users, sampler, &self.setup.clock);
        found.explain(&mut subject);
        Ok(subject)
    }

    /// Makes the subject for the request that the agent would send now. The agent itself answers
    /// it. Only the user's message and the model are taken from a recorded `step`.
    pub fn subject_of_agent(
        &self,
        agent: &Arc<Snapshot>,
        step: Option<&RecordedStep>,
        model: Option<&str>,
    ) -> Result<Subject> {
        let (mut request, recorded) = (agent.recorded(), step.map(RecordedStep::recorded));
        if let Some(step) = step {
            request = request.with_query(&step.query)?;
        }
        let its_own =
            recorded.as_ref().filter(|then| then.program() == Some(agent.program.command()));
        let answerer = Answerer::of_agent(agent, model.or(its_own.and_then(Recorded::model)));
        let sampler = Sampler::new(answerer, ReplyCache::new(&self.setup.cache_dir), None);
        let reply = step.and_then(|step| step.reply.clone());
        let sent =
            SentRequest { conversation: request.conversation(), request, reply, routing: None };
        let users = if self.setup.names_skills() { self.library() } else { Arc::default() };
        let mut subject = Subject::of_sent(sent, &users, Some(sampler), &self.setup.clock);
        if recorded.is_some_and(|then| then.conversation().len() > 1) {
            subject.notes.push("--via cannot give the agent a history, so the message is sent without what came before it.".into());
        }
        Ok(subject)
    }
}

/// The skill files that a recording's agent reads in this folder, which are used when --skills is
/// not given. They show what the recording lacks and where an edit goes, but they never change the
/// request.
#[derive(Default)]
struct LocalSkills {
    library: Library,
    /// The entries whose files have changed since, and are left out for that reason.
    changed: Vec<String>,
}

impl LocalSkills {
    fn here(request: &Recorded) -> Self {
        let mut loaded = Loaded::default();
        for folder in
            request.program().and_then(Program::named).iter().flat_map(|it| it.skill_folders())
        {
            loaded.extend(discover::load(&folder, &Home::Found(folder.clone())));
        }
        let (all, mut changed) = (Library::new(loaded.clone(), |_| None), Vec::new());
        for (skill, sighting) in all.skills.iter().zip(sight::bind(&all, request)) {
            let entry = sighting.entry.as_deref().and_then(|entry| request.find(entry));
            if let Some(entry) = entry.filter(|entry| !entry.shows(skill)) {
                changed.push(entry.name.clone());
                loaded.skills.retain(|other| {
                    other.declared_name != skill.declared_name
                        || other.folder().file_name() != skill.folder().file_name()
                });
            }
        }
        Self { library: Library::new(loaded, |_| None), changed }
    }

    fn explain(&self, subject: &mut Subject) {
        if !self.changed.is_empty() {
            subject.notes.push(format!(
                "Your {} changed after this recording, whose text is used. --skills tries your own.",
                text::clip(&self.changed.join(", "), 200)
            ));
        }
        if self.library.skills.is_empty() {
            return;
        }
        // Plugins and servers are not looked for, so their entries may still be the user's.
        for bound in subject.skills.iter_mut().filter(|bound| bound.owner == Owner::Host) {
            let name = bound.name();
            if name.contains(':')
                || name.starts_with("mcp__")
                || self.changed.iter().any(|it| it == name)
            {
                bound.owner = Owner::Unknown;
            }
        }
    }
}
