//! Scores cases on the router alone, or on a model's first reply. No skill runs.

use std::time::Instant;

use anyhow::{Result, bail};
use futures::{Stream, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cases::Case;
use super::subject::{Prepared, Subject};
use crate::recording::Pick;
use crate::recording::sight::Seen;
use crate::skill::normalise::normalise;
use crate::skill::{ErrorCode, Problem};
use crate::support::{formats, millis_since, text};
use crate::trace::{Candidate, Routing, Stage, Standing};
use crate::wire::{ErrorCause, ModelError, Sampling, describe_written_call};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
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
    pub outcome: Grade,
    pub expect: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expect_not: Vec<String>,
    /// The ten best-ranked skills.
    pub ranked: Vec<String>,
    pub called: Vec<String>,
    /// The calls, with their arguments.
    pub calls: Vec<Called>,
    /// How the calls fail their schemas.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invalid: Vec<String>,
    /// The parameters of the expected skill's call that are invalid, or not as the case wants them.
    #[serde(skip)]
    pub faulty_parameters: Vec<String>,
    /// What the model said.
    pub text: String,
    pub line: usize,
    /// A digest of the case's history and arguments, where it has any.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context: String,
    pub model: Option<String>,
    pub repeat: usize,
    /// The stage at which the expected skill dropped out, if the case failed.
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
    /// It passed, with a call that could run.
    pub fn is_right(&self) -> bool {
        self.outcome == Grade::Pass && self.invalid.is_empty()
    }

    pub fn expects(&self, name: &str) -> bool {
        self.expect.iter().any(|own| own == name)
    }

    /// Whether this skill was picked, and should not have been.
    pub fn was_taken_by(&self, name: &str) -> bool {
        self.outcome == Grade::Fail
            && !self.expects(name)
            && self.called.iter().any(|own| own == name)
    }

    /// The model's reply on one line.
    pub fn reply(&self) -> String {
        let said = (!self.text.trim().is_empty())
            .then(|| format!("{:?}", text::clip(&text::squeeze(&self.text), 400)));
        let called = (!self.calls.is_empty()).then(|| Called::describe(&self.calls));
        said.into_iter().chain(called).collect::<Vec<_>>().join(" and ")
    }

    /// The pick, as a report names it.
    pub fn picked(&self) -> String {
        names_or_none(&self.called)
    }

    fn fail(&mut self, stage: Stage, detail: String) {
        (self.outcome, self.stage, self.detail) = (Grade::Fail, Some(stage), Some(detail));
    }
}

pub fn names_or_none(names: &[String]) -> String {
    if names.is_empty() { "no skill".to_owned() } else { names.join(", ") }
}

/// How a pick's arguments fail its schema.
pub(super) fn schema_problems(pick: &Pick) -> impl Iterator<Item = &Problem> {
    pick.problems.iter().filter(|problem| problem.code != ErrorCode::UnknownSkill)
}

pub(super) fn describe_problem(problem: &Problem) -> String {
    format!("{}: {} (expected {})", problem.field, problem.message, problem.expected)
}

/// The parameter that a problem lies in, however deep.
pub(super) fn parameter_of(problem: &Problem) -> String {
    problem.field.split(['.', '[']).next().unwrap_or_default().to_owned()
}

impl Subject {
    /// Asks each case once for each of `samples`. Results come in the order of the cases.
    pub async fn run<'a>(
        &'a self,
        cases: &'a [Case],
        samples: std::ops::Range<usize>,
        concurrency: usize,
    ) -> impl Stream<Item = CaseResult> + 'a {
        self.expect_cases(cases).await;
        let repeats = if self.sampler.is_some() { samples.len() } else { 1 };
        futures::stream::iter(0..cases.len() * repeats)
            .map(move |at| self.score(&cases[at / repeats], samples.start + at % repeats))
            .buffered(concurrency)
    }

    async fn score(&self, case: &Case, repeat: usize) -> CaseResult {
        let started = Instant::now();
        let mut result = CaseResult {
            query: case.query.clone(),
            expect: case.expected().to_vec(),
            expect_not: case.expect_not.clone(),
            line: case.line,
            context: case.context(),
            model: self.sampler.as_ref().map(|sampler| sampler.answerer.name().to_owned()),
            repeat,
            outcome: Grade::Pass,
            ..CaseResult::default()
        };
        if let Err(error) = self.grade(case, &mut result).await {
            let cause = error.downcast_ref::<ModelError>().map(|error| &error.cause);
            result.is_unusable = cause == Some(&ErrorCause::Unusable);
            (result.outcome, result.detail) = (Grade::Error, Some(format!("{error:#}")));
        }
        CaseResult { duration_ms: millis_since(started), ..result }
    }

    async fn grade(&self, case: &Case, result: &mut CaseResult) -> Result<()> {
        let Prepared { request, routing } = self.prepare(case).await?;
        result.notes.clone_from(&routing.notes);
        if !routing.is_recorded {
            result.ranked = routing.ranked().take(10).map(|found| found.name.to_string()).collect();
        }
        let is_expected =
            |found: &&Candidate| case.expected().iter().any(|name| *name == found.name);
        let expected = routing.candidates.iter().filter(is_expected).take(case.expected().len());
        let furthest = Vec::from_iter(expected).into_iter().rev().max_by_key(|found| found.stage());
        let (Some(sampler), Some(request)) = (&self.sampler, request) else {
            grade_ranking(case, &routing, furthest, result);
            return Ok(());
        };
        let expected: Vec<_> = case.expected().iter().flat_map(|name| self.find(name)).collect();
        if let Some(unknown) = expected.iter().find(|own| own.sighting.seen == Seen::Unknown) {
            bail!(unknown.hidden().unwrap_or_default());
        }
        let sample = sampler.sample(&request, Sampling::Streamed, result.repeat).await?;
        let (reply, picks) = (&sample.reply, self.picks(&request, &sample.reply));
        result.notes.extend(request.written_call(reply).map(describe_written_call));
        result.notes.extend(reply.cut_short().map(|cut| match reply.calls.is_empty() {
            true => format!("{cut} It counts as calling nothing."),
            false => format!("{cut} It was repeating a call. That counts as its pick, though in a conversation nothing would run."),
        }));
        (result.cached, result.tokens) = (sample.is_cached, reply.usage.total());
        result.text.clone_from(&reply.text);
        for pick in &picks {
            result.called.push(pick.name.clone());
            result
                .calls
                .push(Called { name: pick.name.clone(), arguments: pick.arguments.clone() });
            result.invalid.extend(schema_problems(pick).map(describe_problem));
        }

        if let Some(refusal) = &reply.bad_call {
            result.fail(Stage::Model, format!("{refusal} The model wrote: {}", reply.text));
        } else if case.accepts(&result.called) {
            self.grade_arguments(case, &picks, result);
        } else if let Some(name) = result.called.iter().find(|name| case.expect_not.contains(name))
        {
            result.fail(Stage::Model, format!("it called {name}, which it must not"));
        } else if let Some(lost) = furthest.filter(|found| !found.offered) {
            result.fail(lost.stage(), routing.fate(&lost.name, None));
        } else if let Some(own) =
            expected.first().filter(|_| !expected.iter().any(|own| own.is_offered()))
        {
            result.fail(Stage::Rule, own.hidden().unwrap_or_default());
        } else {
            let (expected, picked) = (names_or_none(case.expected()), result.picked());
            let outcome = if picks.is_empty() {
                "nothing was called".into()
            } else {
                format!("it picked {picked}")
            };
            result.fail(Stage::Model, format!("expected {expected}, but {outcome}"));
        }
        Ok(())
    }

    /// Both sides are normalised first, as the call path would.
    fn grade_arguments(&self, case: &Case, picks: &[Pick], result: &mut CaseResult) {
        let own = || picks.iter().filter(|pick| case.expected().contains(&pick.name));
        result.faulty_parameters = own().flat_map(schema_problems).map(parameter_of).collect();
        let Some(wanted) = &case.arguments else { return };
        let differing = |pick: &Pick| -> Vec<String> {
            let schema = self.get(&pick.name).map_or(&Value::Null, |own| &own.skill.parameters);
            let [actual, expected] = [&pick.arguments, &wanted.clone().into()]
                .map(|arguments| normalise(schema, arguments, &self.clock));
            let differs = |name: &&String| !formats::contains_json(&actual[name], &expected[name]);
            wanted.keys().filter(differs).cloned().collect()
        };
        if let Some(names) = own().map(differing).min_by_key(Vec::len).filter(|all| !all.is_empty())
        {
            let sent: Vec<_> = own().map(|pick| pick.arguments.to_string()).collect();
            result.faulty_parameters.extend(names);
            result.fail(
                Stage::Model,
                format!("the right skill with other arguments: {}", sent.join(" ")),
            );
        }
    }
}

/// Grades the router alone. `furthest` is the expected skill that got furthest.
fn grade_ranking(
    case: &Case,
    routing: &Routing,
    furthest: Option<&Candidate>,
    result: &mut CaseResult,
) {
    match furthest {
        Some(lost) if !lost.offered => result.fail(lost.stage(), routing.fate(&lost.name, None)),
        Some(offered) => {
            if let Some(detail) = not_first(routing, &offered.name) {
                result.fail(Stage::Recall, detail);
            }
        }
        None if case.expect.is_some() => result.outcome = Grade::Unscored,
        None => {
            let would_pass = |name: &&String| {
                routing.candidate(name).is_some_and(|found| found.offered)
                    && not_first(routing, name).is_none()
            };
            if let Some(name) = case.expect_not.iter().find(would_pass) {
                result.fail(Stage::Recall, format!("the router chose {name}, which it must not"));
            }
        }
    }
}

/// If every skill is offered, being offered proves nothing. The skill must then rank first, without
/// a tie.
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
