//! What every experiment works on: a request, the skills in it, and who answers.
//!
//! Nothing above this file asks whether the request is ours or a recorded one.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::answerer::{Answerer, Sampler};
use super::binding::{self, BoundSkill, Owner};
use super::cases::{self, Case};
use super::inert::make_inert;
use crate::agent;
use crate::host::Unable;
use crate::recording::sight::{self, Seen};
use crate::recording::{Pick, Recorded};
use crate::router::{self, LastTurn, Purpose, Query, Router};
use crate::runtime;
use crate::skill::{Edit, Field, Library, Skill};
use crate::support::clock::Clock;
use crate::support::text;
use crate::trace::Routing;
use crate::wire::{Message, Reply, result_text};

/// Our own chat, which routes each case and builds a request for it.
#[derive(Clone)]
pub struct OwnChat {
    pub library: Arc<Library>,
    pub router: Arc<Router>,
    pub options: agent::TurnOptions,
}

/// A recorded request, into which each case is put.
#[derive(Clone)]
pub struct SentRequest {
    pub request: Recorded,
    pub reply: Option<Arc<Reply>>,
    /// What our router decided for it, if our chat made it.
    pub routing: Option<Arc<Routing>>,
    /// The whole conversation that it is a part of.
    pub conversation: Vec<Message>,
}

#[derive(Clone)]
enum RequestSource {
    Chat(OwnChat),
    Sent(Arc<SentRequest>),
}

#[derive(Clone)]
pub struct Subject {
    source: RequestSource,
    /// The source as it was before any description was edited.
    unedited: RequestSource,
    pub skills: Vec<BoundSkill>,
    /// The model to ask. Without one, only the router can be scored.
    pub sampler: Option<Sampler>,
    pub clock: Clock,
    /// How the experiments differ from the real thing.
    pub notes: Vec<String>,
}

/// A case's request, if there is a model to take it, and how its offer was chosen.
pub struct Prepared {
    pub request: Option<Recorded>,
    pub routing: Routing,
}

impl Subject {
    pub fn of_chat(chat: OwnChat, sampler: Option<Sampler>, clock: &Clock) -> Self {
        let bind = |skill: &Arc<Skill>| {
            let is_offerable =
                chat.library.withheld(skill).is_none() && chat.router.has_wanted_tag(skill);
            BoundSkill::own(skill, is_offerable)
        };
        let skills = chat.library.skills.iter().map(bind).collect();
        let source = RequestSource::Chat(chat);
        Self {
            unedited: source.clone(),
            source,
            skills,
            sampler,
            clock: clock.clone(),
            notes: Vec::new(),
        }
    }

    /// Makes the subject for a recorded request. The descriptions in `users` replace the recorded
    /// ones.
    pub fn of_sent(
        mut sent: SentRequest,
        users: &Library,
        sampler: Option<Sampler>,
        clock: &Clock,
    ) -> Self {
        let (protocol, mut left_out) = (sent.request.protocol, Vec::new());
        let request = sent.request.patched(|body| {
            left_out.extend(
                body.as_object_mut().into_iter().flat_map(|fields| make_inert(protocol, fields)),
            );
        });
        let loader = request.missing_loader();
        let request = loader.clone().map_or(request.clone(), |tool| request.with_tool(tool));
        let mut skills = binding::bind(users, &request);
        let mut notes = Vec::from_iter((!left_out.is_empty()).then(|| {
            let list = left_out.join(", ");
            format!(
                "These are left out, so that the provider does not run or store anything: {list}."
            )
        }));
        notes.extend(loader.map(|tool| {
            format!("This recording keeps none of the agent's tools, so the experiments offer only a plain `{}` to load a skill with. `watch` records them all.", tool.name)
        }));
        for bound in skills.iter_mut().filter(|bound| !bound.is_offered()) {
            if let Some(routing) = &sent.routing {
                bound.sighting.seen = Seen::NotAtAll;
                bound.sighting.advice = Some(format!("{}.", routing.fate(&bound.skill.name, None)));
            }
        }
        let own = || skills.iter().filter(|bound| bound.owner == Owner::User);
        if sent.routing.is_none() {
            notes.extend(sight::shortfalls(&Vec::from_iter(own().map(|own| own.sighting.clone()))));
        }
        // A description that the host cut still starts as the user's does, so it stays as it was sent.
        let shown = own().filter(|own| own.sighting.seen == Seen::Whole);
        let unedited =
            RequestSource::Sent(Arc::new(SentRequest { request: request.clone(), ..sent.clone() }));
        sent.request = with_texts(&request, &Vec::from_iter(shown));
        Self {
            source: RequestSource::Sent(Arc::new(sent)),
            unedited,
            skills,
            sampler,
            clock: clock.clone(),
            notes,
        }
    }

    pub fn sampler(&self) -> Result<&Sampler> {
        self.sampler.as_ref().context(
            "this needs a real model: name one with --model, or with /model in the workbench",
        )
    }

    /// From now on, no reply comes from the cache.
    pub fn ask_afresh(&mut self) {
        if let Some(sampler) = &mut self.sampler {
            sampler.cache = None;
        }
    }

    pub fn unedited(&self) -> Self {
        Self { source: self.unedited.clone(), ..self.clone() }
    }

    /// Returns the skills that `--expect` names. `none` means no skill, unless a skill has that
    /// name.
    pub fn expectation(&self, name: &str) -> Result<Vec<String>> {
        if name.eq_ignore_ascii_case("none") && self.get(name).is_none() {
            return Ok(Vec::new());
        }
        Ok(vec![self.find(name)?.name().to_owned()])
    }

    /// Reads a file of cases, and refuses one that names a skill that is unknown here.
    pub fn load_cases(&self, path: &Path) -> Result<Vec<Case>> {
        let own: Vec<_> = self.skills.iter().filter(|bound| bound.owner != Owner::Host).collect();
        let only_skill = own.first().filter(|_| own.len() == 1);
        let mut cases = cases::read(path, only_skill.map(|only| only.name().to_owned()))?;
        if let Some(sampler) = &self.sampler {
            let count = cases.len();
            cases.retain(|case| {
                let what = format!("line {}, {:?}", case.line, text::clip(&case.query, 60));
                self.objection_to(case).map(|unable| sampler.leave_out(&what, unable)).is_none()
            });
            if cases.is_empty() && count > 0 {
                bail!("no case of {} can be run. {}", path.display(), sampler.warnings().join(" "));
            }
        }
        for case in &mut cases {
            let line = case.line;
            self.adopt(case).with_context(|| format!("{}: line {line}", path.display()))?;
        }
        Ok(cases)
    }

    /// Gives a case the names that its skills have here, and refuses one that cannot go into the request.
    pub fn adopt(&self, case: &mut Case) -> Result<()> {
        for name in case.expect.iter_mut().flatten().chain(&mut case.expect_not) {
            *name = self.find(name.trim())?.name().to_owned();
        }
        self.check(case)
    }

    pub fn get(&self, name: &str) -> Option<&BoundSkill> {
        self.skills.iter().find(|bound| bound.name() == name)
    }

    /// The skill that a person means, by its own name or by the one that a host gives it.
    pub fn find(&self, name: &str) -> Result<BoundSkill> {
        let of_entry = |entry: &str| self.skills.iter().find(|bound| bound.entry() == Some(entry));
        let named = self.skills.iter().find(|bound| bound.skill.is_named(name));
        // Cases that were written for one host carry its prefixes.
        let prefixed = || self.skills.iter().find(|bound| is_a_hosts_name_for(name, bound));
        if let Some(found) = named.or_else(|| of_entry(name)).or_else(prefixed) {
            return Ok(found.clone());
        }
        let sent = match &self.source {
            RequestSource::Chat(chat) => bail!(chat.library.explain_missing(name)),
            RequestSource::Sent(sent) => sent,
        };
        let sighting = sight::named(name, &sent.request)?;
        match sighting.entry.as_deref().and_then(of_entry) {
            Some(found) => Ok(found.clone()),
            None if sighting.seen != Seen::NotAtAll || sight::was_dropped(name, &sent.request) => {
                Ok(BoundSkill::without_file(sighting, None, Owner::Unknown))
            }
            None => {
                let nearest = text::nearest(name, self.skills.iter().map(BoundSkill::name));
                let hint =
                    nearest.map(|near| format!("; the nearest is `{near}`")).unwrap_or_default();
                bail!("the recorded request did not offer it: there is no skill `{name}`{hint}")
            }
        }
    }

    /// Returns the skills that `cases write` and `fix` cover by default.
    pub fn users_skills(&self) -> impl Iterator<Item = &BoundSkill> {
        self.skills.iter().filter(|bound| bound.owner != Owner::Host && bound.is_offered())
    }

    /// Returns the subject as it would be after these edits. An edit that cannot reach the model is
    /// an error.
    pub fn with_edits(&self, edits: &[Edit]) -> Result<Self> {
        let mut edited = self.clone();
        for Edit { skill, field, after, .. } in edits {
            let bound = edited.skills.iter_mut().find(|bound| bound.name() == skill);
            let bound = bound.with_context(|| format!("there is no skill `{skill}`"))?;
            if let Some(reason) = bound.hidden() {
                bail!("This edit cannot reach the model: {reason}");
            }
            bound.skill = Arc::new(Skill::clone(&bound.skill).with_text(field, after));
        }
        let is_edited = |bound: &&BoundSkill| edits.iter().any(|edit| edit.skill == bound.name());
        let changed: Vec<_> = edited.skills.iter().filter(is_edited).collect();
        match &mut edited.source {
            RequestSource::Chat(chat) => chat.library = Arc::new(chat.library.with_edits(edits)),
            RequestSource::Sent(sent) => {
                let request = with_texts(&sent.request, &changed);
                Arc::make_mut(sent).request = request;
            }
        }
        Ok(edited)
    }

    /// The request itself as a case. Given an `expect`, it is the wrong pick that the user came with.
    pub fn own_case(&self) -> Option<Case> {
        let RequestSource::Sent(sent) = &self.source else { return None };
        Some(Case { query: sent.request.query.clone(), ..Case::default() })
    }

    /// What was picked when this case was really asked, if it was.
    pub fn recorded_picks(&self, case: &Case) -> Option<Vec<Pick>> {
        let RequestSource::Sent(sent) = &self.source else { return None };
        let reply = sent.reply.as_ref().filter(|_| case.query == sent.request.query)?;
        Some(self.picks(&sent.request, reply))
    }

    /// What the request shows of a skill's description, where the agent cut it.
    pub fn cut_description(&self, bound: &BoundSkill) -> Option<&str> {
        let RequestSource::Sent(sent) = &self.source else { return None };
        let entry = bound.entry().filter(|_| bound.sighting.seen == Seen::Cut)?;
        sent.request.find(entry)?.description.as_deref()
    }

    /// What a skill returned in the recorded conversation.
    pub fn results_of(&self, bound: &BoundSkill) -> Vec<String> {
        let RequestSource::Sent(sent) = &self.source else { return Vec::new() };
        let (mut ids, mut results) = (Vec::new(), Vec::new());
        for message in &sent.conversation {
            match message {
                Message::Assistant(reply) => {
                    let own = reply.calls.iter().filter(|call| bound.entry() == Some(&call.name));
                    ids.extend(own.map(|call| &call.id));
                }
                Message::Tool { id, result, .. } if ids.contains(&id) => {
                    results.push(result_text(result))
                }
                _ => {}
            }
        }
        results
    }

    /// The picks of a reply, each under the name that cases use.
    pub fn picks(&self, request: &Recorded, reply: &Reply) -> Vec<Pick> {
        let named = |pick: Pick| Pick { name: self.name_of(&pick.name).to_owned(), ..pick };
        request.picks(reply, &self.clock).into_iter().map(named).collect()
    }

    pub fn name_of<'a>(&'a self, entry: &'a str) -> &'a str {
        let bound = self.skills.iter().find(|bound| bound.entry() == Some(entry));
        bound.map_or(entry, BoundSkill::name)
    }

    /// Refuses a case that cannot go into the request, before any is sent.
    pub fn check(&self, case: &Case) -> Result<()> {
        if let Some(Unable(reason)) = self.objection_to(case) {
            bail!(reason);
        }
        if let RequestSource::Sent(sent) = &self.source {
            sent.request.with_conversation(&case.messages()?)?;
        }
        Ok(())
    }

    fn objection_to(&self, case: &Case) -> Option<Unable> {
        let Answerer::Agent(_) = self.sampler.as_ref()?.answerer else { return None };
        let has_history = !case.history.is_empty() || !case.after_query.is_empty();
        Unable::to_send(&case.query, has_history)
    }

    /// About how many tokens a short case takes, with its reply.
    pub fn tokens_per_request(&self) -> u64 {
        const REPLY: u64 = 60;
        let request = match &self.source {
            RequestSource::Sent(sent) => sent.request.estimated_tokens(),
            RequestSource::Chat(chat) => {
                let costs = Vec::from_iter(self.users_skills().map(|own| own.skill.token_cost()));
                let offered =
                    chat.router.top_k(&chat.library).unwrap_or(usize::MAX).min(costs.len()) as u64;
                let tools = costs.iter().sum::<u64>() * offered / costs.len().max(1) as u64;
                tools + text::estimate_tokens(&chat.options.system_prompt.for_today())
            }
        };
        request + REPLY
    }

    /// Embeds the queries together, which is quicker than one by one.
    pub async fn expect_cases(&self, cases: &[Case]) {
        if let RequestSource::Chat(chat) = &self.source {
            let queries = cases.iter().map(|case| case.query.clone()).collect();
            chat.router.prepare(&chat.library, queries).await;
        }
    }

    pub async fn prepare(&self, case: &Case) -> Result<Prepared> {
        let answerer = self.sampler.as_ref().map(|sampler| &sampler.answerer);
        let messages = case.messages()?;
        Ok(match &self.source {
            RequestSource::Sent(sent) => Prepared {
                request: Some(sent.request.with_conversation(&messages)?),
                routing: sent.request.routing(),
            },
            RequestSource::Chat(chat) => {
                let routing = chat.route(&messages).await;
                let request = answerer.map(|answerer| chat.request(answerer, messages, &routing));
                Prepared { request, routing }
            }
        })
    }

    /// What our router made of a case, if the request is our own chat's.
    pub fn our_routing<'a>(&'a self, prepared: &'a Prepared) -> Option<&'a Routing> {
        match &self.source {
            RequestSource::Chat(_) => Some(&prepared.routing),
            RequestSource::Sent(sent) => sent.routing.as_deref(),
        }
    }
}

impl OwnChat {
    /// Routes each of the person's messages in turn, as the chat would have.
    async fn route(&self, messages: &[Message]) -> Routing {
        let (mut routing, mut answer, mut called) = (None::<Routing>, "", Vec::new());
        for message in messages {
            match message {
                Message::Assistant(reply) => {
                    answer = &reply.text;
                    let calls = reply.calls.iter().map(|call| self.options.offer.resolve(call));
                    called.extend(
                        calls.filter_map(|call| Some(self.library.get(&call.name)?.name.clone())),
                    );
                }
                Message::User(text) => {
                    let (mut query, called) =
                        (Query::new(text, Purpose::Trial), std::mem::take(&mut called));
                    if let Some(routing) = &routing {
                        query = query.after(LastTurn { routing, called, answer });
                    }
                    routing = Some(self.router.route(&self.library, &query).await);
                }
                Message::System(_) | Message::Tool { .. } => {}
            }
        }
        routing.unwrap_or_default()
    }

    /// System messages at the start of a case replace the system prompt.
    fn request(
        &self,
        answerer: &Answerer,
        mut messages: Vec<Message>,
        routing: &Routing,
    ) -> Recorded {
        let mut own = Vec::new();
        while let Some(Message::System(text)) = messages.first() {
            own.push(text.clone());
            messages.remove(0);
        }
        let system =
            if own.is_empty() { self.options.system_prompt.for_today() } else { own.join("\n\n") };
        let mut skills = router::offered(&self.library, routing);
        if answerer.protocol().binds_prefix() {
            skills.extend(runtime::foreseeable_tools(&self.library));
        }
        answerer.encode(&self.options.prompt(system, messages, &skills), &routing.query)
    }
}

/// The request with the descriptions that these skills have now.
fn with_texts(request: &Recorded, skills: &[&BoundSkill]) -> Recorded {
    let skill_of =
        |entry: &str| Some(&*skills.iter().find(|own| own.entry() == Some(entry))?.skill);
    request
        .with_descriptions(|item| Some(item.wording_of(skill_of(&item.name)?)))
        .with_parameter_descriptions(|item, name| {
            let own = skill_of(&item.name)?.text_of(&Field::Parameter(name.to_owned()));
            Some(own).filter(|own| !own.is_empty())
        })
}

/// Whether an agent would give the skill this name. For example, `get_order` of the server `shop`
/// may be `mcp__shop__get_order` or `shop_get_order`.
fn is_a_hosts_name_for(name: &str, bound: &BoundSkill) -> bool {
    let Skill { domain, name: own, .. } = &*bound.skill;
    let in_another_form = name.strip_prefix("mcp__").map(|rest| rest.replacen("__", "_", 1));
    let joined = in_another_form.as_deref().unwrap_or(name);
    let is_plugins = name.split_once(':').is_some_and(|(_, bare)| bare == own);
    // An entry with another prefix is another plugin's.
    bound.entry() == Some(joined)
        || bound.owner == Owner::User && joined == format!("{domain}_{own}")
        || is_plugins && bound.entry().is_none_or(|entry| !entry.contains(':'))
}
