//! Scores cases on the router alone, or on a model's first reply. No skill runs.

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use futures::{Stream, StreamExt};
use serde::{Deserialize, Serialize};

use super::ReplyCache;
use super::cases::Case;
use crate::model::{Client, Model, Outgoing};
use crate::recording::Recorded;
use crate::router::{self, LastTurn, Offer, Purpose, Query, Router};
use crate::runtime::normalise;
use crate::skill::Library;
use crate::support::clock::Clock;
use crate::support::{formats, millis_since};
use crate::trace::{Routing, Stage, Standing};
use crate::wire::{Cause, Message, ModelError, Prompt, Reply, Sampling, ToolCall};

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
    /// The top ten.
    pub ranked: Vec<String>,
    pub called: Vec<String>,
    pub line: usize,
    /// A digest of the case's history and arguments, where it has any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context: String,
    pub model: Option<String>,
    pub repeat: usize,
    /// Where a failure lost the expected skill.
    pub stage: Option<Stage>,
    pub detail: Option<String>,
    /// Remarks, such as that the router had no embeddings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub tokens: u64,
    pub cached: bool,
    pub duration_ms: u64,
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

    async fn score(&self, case: &Case, model: Option<&Client>, repeat: usize) -> CaseResult {
        let started = Instant::now();
        let (request, routing) = &self.request(case, model).await;
        let ranked = routing.ranked().take(if routing.is_recorded { 0 } else { 10 });
        let ranked = ranked.map(|candidate| candidate.name.to_string()).collect();
        let model_name = model.map(|model| model.name().to_owned());
        let mut result = CaseResult {
            query: case.query.clone(),
            expect: case.expect.clone(),
            ranked,
            line: case.line,
            context: case.context(),
            model: model_name,
            repeat,
            notes: routing.notes.clone(),
            ..CaseResult::default()
        };
        let expected: Vec<_> = routing
            .candidates
            .iter()
            .filter(|candidate| case.expect.iter().any(|name| *name == candidate.name))
            .take(case.expect.len())
            .collect();
        let furthest = expected.into_iter().rev().max_by_key(|candidate| candidate.stage());
        let asked = match model.zip(request.as_ref()) {
            Some((_, Err(error))) => Some(Err(ModelError::new(Cause::Final, format!("{error:#}")))),
            Some((model, Ok(request))) => Some(match &self.cache {
                Some(cache) => cache.reply(model, request, repeat).await,
                None => model.sample(request).await.map(|reply| (reply, false)),
            }),
            None => None,
        };
        let fault = match (asked, furthest) {
            (None, None) => return CaseResult { duration_ms: millis_since(started), ..result },
            (Some(Err(error)), _) => {
                return CaseResult {
                    outcome: Verdict::Error,
                    detail: Some(error.message),
                    duration_ms: millis_since(started),
                    ..result
                };
            }
            (None, Some(best)) if !best.offered => {
                Some((best.stage(), routing.fate(&best.name, None)))
            }
            (None, Some(best)) => {
                not_first(routing, &best.name).map(|detail| (Stage::Recall, detail))
            }
            (Some(Ok((reply, cached))), best) => {
                result.notes.extend(
                    reply.cut_short().map(|cut| format!("{cut} It counts as calling nothing.")),
                );
                let reply = self.as_picks(reply);
                (result.called, result.cached, result.tokens) =
                    (self.called(&reply), cached, reply.usage.total());
                match best {
                    _ if reply.bad_call.is_some() => reply.bad_call.as_ref().map(|refusal| {
                        (Stage::Model, format!("{refusal} The model wrote: {}", reply.text))
                    }),
                    None => (!reply.calls.is_empty()).then(|| {
                        (
                            Stage::Model,
                            format!(
                                "no skill was expected, but it called {}",
                                result.called.join(", ")
                            ),
                        )
                    }),
                    Some(best) if !result.called.iter().any(|name| case.expect.contains(name)) => {
                        Some((best.stage(), routing.fate(&best.name, Some(&result.called))))
                    }
                    Some(_) => {
                        self.wrong_arguments(case, &reply).map(|detail| (Stage::Model, detail))
                    }
                }
            }
        };
        let (stage, detail) = fault.unzip();
        CaseResult {
            outcome: if stage.is_some() { Verdict::Fail } else { Verdict::Pass },
            stage,
            detail,
            duration_ms: millis_since(started),
            ..result
        }
    }

    /// Both sides are normalised first, as the call path would.
    fn wrong_arguments(&self, case: &Case, reply: &Reply) -> Option<String> {
        let wanted = case.arguments.as_ref()?;
        let mut sent = Vec::new();
        for call in &reply.calls {
            let Some(skill) =
                self.library.get(&call.name).filter(|skill| case.expect.contains(&skill.name))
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
