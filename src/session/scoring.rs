//! What an edit fixed and broke: by the router at once, and by the real model on request.

use std::path::PathBuf;

use anyhow::Result;
use futures::StreamExt;

use super::Session;
use crate::app::{App, Reload};
use crate::eval::cases::{self, Case};
use crate::eval::{BoundSkill, CaseResult, Comparison, Grade, Sampler, Subject};
use crate::skill::{Home, bundled};
use crate::support::text;
use crate::trace::Level;

const CASES_LISTED: usize = 3;
/// How many of the edited skill's cases, and of other skills' cases, are always tested on the model.
const CASES_SAMPLED: usize = 4;

#[derive(Clone)]
pub struct Scorecard {
    before: Subject,
    after: Subject,
    /// The cases that are worth testing on the real model.
    pub telling: Vec<Case>,
    pub report: String,
}

impl Session {
    /// Where a new case goes.
    pub(super) fn cases_file(&self) -> Result<PathBuf> {
        Ok(self.cases_files()?.into_iter().next().unwrap_or_default())
    }

    fn cases_files(&self) -> Result<Vec<PathBuf>> {
        // Another agent's cases have no place among the bundled skills'.
        match self.has_users_skills() {
            true => own_cases_files(&self.app),
            false => Ok(vec![self.app.setup.agents_cases_file()]),
        }
    }

    /// The pinned cases that this request can answer, since it offers what they expect.
    pub(super) fn cases_for(&self, subject: &Subject) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for path in self.cases_files()?.iter().filter(|path| path.exists()) {
            cases.extend(cases::read(path, None)?);
        }
        let is_offered = |name: &String| subject.get(name).is_some_and(BoundSkill::is_offered);
        cases.retain_mut(|case| {
            subject.adopt(case).is_ok() && case.expected().iter().all(is_offered)
        });
        Ok(cases)
    }
}

fn own_cases_files(app: &App) -> Result<Vec<PathBuf>> {
    for source in app.setup.sources.iter().filter(|source| matches!(source.home, Home::Bundled(_)))
    {
        bundled::unpack(&source.path)?;
    }
    Ok(app.setup.cases_files())
}

async fn score(subject: &Subject, cases: &[Case]) -> Vec<CaseResult> {
    subject.run(cases, 0..1, 2).await.collect().await
}

pub async fn rescore(
    app: &App,
    Reload { before, after, .. }: Reload,
    edited: &str,
    asked: Option<&str>,
) -> Result<Option<Scorecard>> {
    let mut paths = own_cases_files(app)?;
    paths.retain(|path| path.exists());
    if paths.is_empty() {
        return Ok(None);
    }
    let [before, after] = [before, after].map(|library| app.subject_of_chat(library, None));
    let mut cases = Vec::new();
    for path in &paths {
        cases.extend(after.load_cases(path)?);
    }
    let mut results = score(&after, &cases).await;
    let comparison = Comparison::between(&score(&before, &cases).await, &results);
    // A model may notice what the router does not, so it also gets some cases whose ranking did not change.
    results.sort_by_key(|result| {
        result.ranked.iter().position(|name| name == edited).unwrap_or(usize::MAX)
    });
    let (own, rivals): (Vec<_>, Vec<_>) =
        results.iter().partition(|result| result.expect.iter().any(|name| name == edited));
    let sampled =
        [own, rivals].into_iter().flat_map(|results| results.into_iter().take(CASES_SAMPLED));
    let chosen: Vec<_> = sampled.chain(&comparison.fixed).chain(&comparison.broken).collect();
    let is_telling = |case: &&Case| {
        Some(case.query.as_str()) == asked
            || chosen.iter().any(|result| result.line == case.line && result.query == case.query)
    };
    let telling = cases.iter().filter(is_telling).cloned().collect();
    let mut count = text::count(cases.len(), "case");
    if paths.len() > 1 {
        count += &format!(" in {} files", paths.len());
    }
    let report =
        format!("{} (retrieval only, {count}){}", comparison.headline(), listing(&comparison));
    Ok(Some(Scorecard { before, after, telling, report }))
}

fn listing(comparison: &Comparison) -> String {
    let list = |label: &str, results: &[CaseResult]| {
        let more = (results.len() > CASES_LISTED)
            .then(|| format!("\n{label} and {} more", results.len() - CASES_LISTED));
        results
            .iter()
            .rev()
            .take(CASES_LISTED)
            .map(|result| format!("\n{label} {}", text::clip(&text::squeeze(&result.query), 70)))
            .chain(more)
            .collect::<String>()
    };
    let changed = comparison
        .changed
        .iter()
        .take(CASES_LISTED)
        .map(|change| format!("\nother arguments: {}", change.describe()));
    list("fixed: ", &comparison.fixed)
        + &list("broken:", &comparison.broken)
        + &changed.collect::<String>()
}

impl Scorecard {
    pub fn new(before: Subject, after: Subject, telling: Vec<Case>) -> Self {
        Self { before, after, telling, report: String::new() }
    }

    /// Asks the model about the telling cases, before and after the edit.
    pub async fn verify(mut self, sampler: Sampler) -> (Level, String) {
        (self.before.sampler, self.after.sampler) = (Some(sampler.clone()), Some(sampler.clone()));
        let before = score(&self.before, &self.telling).await;
        let after = score(&self.after, &self.telling).await;
        let comparison = Comparison::between(&before, &after);
        let passing = after.iter().filter(|result| result.outcome == Grade::Pass).count();
        let report = format!(
            "{} on {} ({passing} of {} pass now){}\n{}",
            comparison.headline(),
            sampler.answerer.name(),
            after.len(),
            listing(&comparison),
            self.report.lines().next().unwrap_or_default()
        )
        .trim_end()
        .to_owned();
        let report = [sampler.warnings(), vec![report]].concat().join("\n");
        let errors: Vec<_> =
            before.iter().chain(&after).filter(|result| result.outcome == Grade::Error).collect();
        let Some(first) = errors.first() else { return (Level::Info, report) };
        let (failed, cause) = (text::count(errors.len(), "request"), first.detail.as_deref());
        (Level::Warning, format!("{report}\n{failed} failed: {}", cause.unwrap_or_default()))
    }
}
