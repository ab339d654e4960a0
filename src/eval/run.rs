//! Scores cases on the router alone, or on a model's first reply. No skill runs.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use futures::{Stream, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ReplyCache;
use super::cases::Case;
use crate::model::{Client, Model, Outgoing};
use crate::recording::Recorded;
use crate::router::{self, LastTurn, Offer, Purpose, Query, Router};
use crate::skill::normalise::normalise;
use crate::skill::{Descriptions, Library};
use crate::support::clock::Clock;
use crate::support::{formats, millis_since, text};
use crate::trace::{Candidate, Routing, Stage, Standing};
use crate::wire::{
    Cause, Message, ModelError, Prompt, Reply, Sampling, ToolCall, describe_written_call,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Error,
    #[default]
    Unscored,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CaseResult {
    pub query: String,
    pub outcome: Verdict,
    pub expect: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect_not: Vec<String>,
    /// The top ten.
    pub ranked: Vec<String>,
    pub called: Vec<String>,
    /// The same, with their arguments.
    pub calls: Vec<Called>,
    /// What the model said.
    pub text: String,
    pub line: usize,
    /// A digest of the case's history and arguments, where it has any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context: String,
    pub model: Option<String>,
    pub repeat: usize,
    /// Where a failure lost the expected skill.
    pub stage: Option<Stage>,
    pub detail: Option<String>,
    /// The error lies in what the model wrote, so the next request may well work.
    #[serde(skip)]
    pub is_unusable: bool,
    /// Remarks, such as that the router had no embeddings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub tokens: u64,
    pub cached: bool,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Called {
    pub name: String,
    pub arguments: Value,
}

impl Called {
    pub fn describe(calls: &[Self]) -> String {
        let each: Vec<_> =
            calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect();
        text::clip(&each.join("; "), 400)
    }
}

impl CaseResult {
    /// The model's reply on one line.
    pub fn reply(&self) -> String {
        let said = (!self.text.trim().is_empty())
            .then(|| format!("{:?}", text::clip(&text::squeeze(&self.text), 400)));
        let called = (!self.calls.is_empty()).then(|| Called::describe(&self.calls));
        said.into_iter().chain(called).collect::<Vec<_>>().join(" and ")
    }
}

#[derive(Clone)]
pub struct Evaluation {
    pub library: Arc<Library>,
    pub router: Arc<Router>,
    pub system_prompt: String,
    pub offer: Offer,
    pub clock: Clock,
    pub cache: Option<Arc<ReplyCache>>,
    /// Each case's query goes into this, in place of a request of our own.
    pub recorded: Option<Arc<Recorded>>,
}

impl Evaluation {
    pub fn with_descriptions(&self, descriptions: &Descriptions) -> Self {
        let edit = |request: &Arc<Recorded>| {
            request.with_descriptions(|item| descriptions.get(&item.name).map(String::as_str))
        };
        let recorded = self.recorded.as_ref().map(edit).map(Arc::new);
        Self {
            library: Arc::new(self.library.with_descriptions(descriptions)),
            recorded,
            ..self.clone()
        }
    }

    /// Results come in the order of the cases. With no `model`, the router alone is scored.
    pub async fn run<'a>(
        &'a self,
        cases: &'a [Case],
        model: Option<&'a Client>,
        repeats: usize,
        concurrency: usize,
    ) -> impl Stream<Item = CaseResult> + 'a {
        if self.recorded.is_none() {
            let queries = cases.iter().map(|case| case.query.clone()).collect();
            self.router.prepare(&self.library, queries).await;
        }
        let repeats = if model.is_some() { repeats } else { 1 };
        futures::stream::iter(0..cases.len() * repeats)
            .map(move |at| self.score(&cases[at / repeats], model, at % repeats))
            .buffered(concurrency)
    }

    /// What the workbench would send for this case, before the skills that it would offer are put in.
    pub async fn prompt(&self, case: &Case) -> (Prompt, Routing) {
        let mut messages = case.messages().unwrap_or_default();
        let (mut routing, mut answer, mut called) = (None::<Routing>, "", Vec::new());
        for message in &messages {
            match message {
                Message::Assistant(reply) => {
                    answer = &reply.text;
                    called.extend(self.called(&self.as_picks(Reply::clone(reply))));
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
        let own = messages.iter().map_while(|message| match message {
            Message::System(text) => Some(text.clone()),
            _ => None,
        });
        let own: Vec<_> = own.collect();
        messages.drain(..own.len());
        let system = if own.is_empty() { self.system_prompt.clone() } else { own.join("\n\n") };
        (Prompt { system, messages, tools: Vec::new() }, routing.unwrap_or_default())
    }

    /// The request for a case, if there is a model to take it, and what that offers.
    async fn request(
        &self,
        case: &Case,
        model: Option<&Client>,
    ) -> (Option<Result<Outgoing>>, Routing) {
        if let Some(recorded) = &self.recorded {
            let request = |model| {
                Ok(recorded
                    .with_conversation(&case.messages()?)?
                    .outgoing(model, Sampling::Streamed))
            };
            return (model.map(request), recorded.routing());
        }
        let (mut prompt, routing) = self.prompt(case).await;
        let request = model.map(|model| {
            self.offer.put(&router::offered(&self.library, &routing), &mut prompt);
            Ok(model.prepare(&prompt, Sampling::Streamed))
        });
        (request, routing)
    }

    /// The reply with a call of each skill that it picked, though it may have called a host's tool.
    fn as_picks(&self, reply: Reply) -> Reply {
        let calls = match &self.recorded {
            Some(recorded) => {
                let picks = recorded.picks(&reply, &self.clock);
                picks.iter().map(|pick| ToolCall::new(&pick.name, &pick.arguments)).collect()
            }
            None => reply.calls.iter().map(|call| self.offer.resolve(call)).collect(),
        };
        Reply { calls, ..reply }
    }

    fn called(&self, reply: &Reply) -> Vec<String> {
        let name = |call: &ToolCall| {
            self.library.get(&call.name).map_or(&call.name, |skill| &skill.name).clone()
        };
        reply.calls.iter().map(name).collect()
    }

    pub async fn score(&self, case: &Case, model: Option<&Client>, repeat: usize) -> CaseResult {
        let started = Instant::now();
        let (request, routing) = &self.request(case, model).await;
        let ranked = routing.ranked().take(if routing.is_recorded { 0 } else { 10 });
        let mut result = CaseResult {
            query: case.query.clone(),
            expect: case.expected().to_vec(),
            expect_not: case.expect_not.clone(),
            ranked: ranked.map(|candidate| candidate.name.to_string()).collect(),
            line: case.line,
            context: case.context(),
            model: model.map(|model| model.name().to_owned()),
            repeat,
            notes: routing.notes.clone(),
            ..CaseResult::default()
        };
        let is_expected =
            |candidate: &&Candidate| case.expected().iter().any(|name| *name == candidate.name);
        let expected: Vec<_> =
            routing.candidates.iter().filter(is_expected).take(case.expected().len()).collect();
        let furthest = expected.into_iter().rev().max_by_key(|candidate| candidate.stage());
        let fault = match (model.zip(request.as_ref()), furthest) {
            (None, None) if case.expect.is_none() => {
                let would_pass = |name: &&String| {
                    routing.candidate(name).is_some_and(|found| found.offered)
                        && not_first(routing, name).is_none()
                };
                let found = case.expect_not.iter().find(would_pass);
                found.map(|name| {
                    (Stage::Recall, format!("the router chose {name}, which it must not"))
                })
            }
            (None, None) => return CaseResult { duration_ms: millis_since(started), ..result },
            (None, Some(best)) if !best.offered => {
                Some((best.stage(), routing.fate(&best.name, None)))
            }
            (None, Some(best)) => {
                not_first(routing, &best.name).map(|detail| (Stage::Recall, detail))
            }
            (Some((model, request)), best) => {
                match self.ask(model, request, repeat, &mut result).await {
                    Ok(reply) => self.fault_in(&reply, case, &result.called, best, routing),
                    Err(error) => {
                        let (outcome, detail) = (Verdict::Error, Some(format!("{error:#}")));
                        let cause = error.downcast_ref::<ModelError>().map(|error| &error.cause);
                        return CaseResult {
                            outcome,
                            detail,
                            is_unusable: cause == Some(&Cause::Unusable),
                            duration_ms: millis_since(started),
                            ..result
                        };
                    }
                }
            }
        };
        let (stage, detail) = fault.unzip();
        let outcome = if stage.is_some() { Verdict::Fail } else { Verdict::Pass };
        CaseResult { outcome, stage, detail, duration_ms: millis_since(started), ..result }
    }

    /// Gives the reply as picks, and puts all of it in `result`.
    async fn ask(
        &self,
        model: &Client,
        request: &Result<Outgoing>,
        repeat: usize,
        result: &mut CaseResult,
    ) -> Result<Reply> {
        let request = request.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let (reply, cached) = match &self.cache {
            Some(cache) => cache.reply(model, request, repeat).await?,
            None => (model.sample(request).await?, false),
        };
        let written = reply.written_call(request.tools.iter().map(|tool| tool.name.as_str()));
        result.notes.extend(written.map(describe_written_call));
        result.notes.extend(reply.cut_short().map(|cut| match reply.calls.is_empty() {
            true => format!("{cut} It counts as calling nothing."),
            false => format!("{cut} It was repeating a call. That counts as its pick, though in a conversation nothing would run."),
        }));
        let reply = self.as_picks(reply);
        (result.called, result.cached, result.tokens) =
            (self.called(&reply), cached, reply.usage.total());
        let called = |(name, call): (&String, &ToolCall)| Called {
            name: name.clone(),
            arguments: call.arguments_value(),
        };
        result.calls = result.called.iter().zip(&reply.calls).map(called).collect();
        result.text.clone_from(&reply.text);
        Ok(reply)
    }

    /// `best` is the expected skill that got furthest.
    fn fault_in(
        &self,
        reply: &Reply,
        case: &Case,
        called: &[String],
        best: Option<&Candidate>,
        routing: &Routing,
    ) -> Option<(Stage, String)> {
        let at_model = |detail: String| Some((Stage::Model, detail));
        if let Some(refusal) = &reply.bad_call {
            return at_model(format!("{refusal} The model wrote: {}", reply.text));
        }
        if let Some(forbidden) = called.iter().find(|name| case.expect_not.contains(name)) {
            return at_model(format!("it called {forbidden}, which it must not"));
        }
        match best {
            None if case.expect.is_none() || called.is_empty() => None,
            None => at_model(format!("no skill was expected, but it called {}", called.join(", "))),
            Some(best) if !called.iter().any(|name| case.expected().contains(name)) => {
                Some((best.stage(), routing.fate(&best.name, Some(called))))
            }
            Some(_) => self.wrong_arguments(case, reply).and_then(at_model),
        }
    }

    /// Both sides are normalised first, as the call path would.
    fn wrong_arguments(&self, case: &Case, reply: &Reply) -> Option<String> {
        let wanted = case.arguments.as_ref()?;
        let mut sent = Vec::new();
        for call in &reply.calls {
            let Some(skill) =
                self.library.get(&call.name).filter(|skill| case.expected().contains(&skill.name))
            else {
                continue;
            };
            let [actual, expected] = [call.arguments_value(), wanted.clone().into()]
                .map(|arguments| normalise(&skill.parameters, &arguments, &self.clock));
            if wanted.keys().all(|name| formats::contains_json(&actual[name], &expected[name])) {
                return None;
            }
            sent.push(call.arguments.as_str());
        }
        Some(format!("the right skill with other arguments: {}", sent.join(" ")))
    }
}

/// Where recall cuts nothing, being offered proves nothing: the skill must rank first, and not by a tie.
fn not_first(routing: &Routing, name: &str) -> Option<String> {
    if routing.candidates.iter().any(|candidate| candidate.standing == Standing::BelowCutOff) {
        return None;
    }
    let mut ranked = routing.ranked();
    match (ranked.next()?, ranked.next()) {
        (first, Some(_)) if first.score <= 0.0 => Some("no skill matches the request".to_owned()),
        (first, _) => (first.name != name).then(|| {
            format!(
                "{name} ranks {}, behind {}",
                routing.rank_of(name).unwrap_or_default(),
                first.name
            )
        }),
    }
}
