//! Scores cases on the router alone, or on a model's first reply. No skill runs.

use std::sync::Arc;
use std::time::Instant;

use futures::{Stream, StreamExt};
use serde::{Deserialize, Serialize};

use super::ReplyCache;
use super::cases::{Case, Said};
use crate::model::{Client, Model, Outgoing};
use crate::recording::Recorded;
use crate::router::{self, LastTurn, Purpose, Query, Router};
use crate::runtime::normalise;
use crate::skill::Library;
use crate::support::clock::Clock;
use crate::support::{formats, millis_since};
use crate::trace::{Routing, Stage, Standing};
use crate::wire::{Prompt, Reply, Sampling, ToolCall};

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

    /// What the workbench would send for this case.
    pub async fn prompt(&self, case: &Case) -> (Prompt, Routing) {
        let mut routing: Option<Routing> = None;
        let mut answer = "";
        for said in case.history.iter().chain([&Said::User(case.query.clone())]).collect::<Vec<_>>()
        {
            match said {
                Said::Assistant(text) => answer = text,
                Said::User(text) => {
                    let mut query = Query::new(text, Purpose::Trial);
                    if let Some(routing) = &routing {
                        query = query.after(LastTurn { routing, called: Vec::new(), answer });
                    }
                    routing = Some(self.router.route(&self.library, &query).await);
                }
            }
        }
        let routing = routing.unwrap_or_default();
        let offered = router::offered(&self.library, &routing);
        let tools = offered.iter().map(|skill| skill.tool()).collect();
        (Prompt { system: self.system_prompt.clone(), messages: case.messages(), tools }, routing)
    }

    /// The request for a case, if there is a model to take it, and what that offers.
    async fn request(&self, case: &Case, model: Option<&Client>) -> (Option<Outgoing>, Routing) {
        if let Some(recorded) = &self.recorded {
            let request = recorded.with_query(&case.query).ok().zip(model);
            let outgoing =
                request.map(|(request, model)| request.outgoing(model, Sampling::Streamed));
            return (outgoing, recorded.routing());
        }
        let (prompt, routing) = self.prompt(case).await;
        (model.map(|model| model.prepare(&prompt, Sampling::Streamed)), routing)
    }

    /// The reply with a call of each skill that it picked, though it may have called a host's tool.
    fn as_picks(&self, reply: Reply) -> Reply {
        let Some(recorded) = &self.recorded else { return reply };
        let picks = recorded.picks(&reply, &self.clock);
        Reply {
            calls: picks.iter().map(|pick| ToolCall::new(&pick.name, &pick.arguments)).collect(),
            ..reply
        }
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
            Some((model, request)) => Some(match &self.cache {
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
