//! What an edit fixed and broke: by the router at once, and by the real model on request.

use anyhow::{Result, ensure};
use futures::StreamExt;

use crate::app::{App, Reload};
use crate::eval::cases::{self, Case};
use crate::eval::{CaseResult, Comparison, Evaluation, Verdict};
use crate::model::{Client, Model};
use crate::recording::Recorded;
use crate::skill::{Home, bundled};
use crate::support::text;
use crate::trace::Level;

const CASES_LISTED: usize = 3;
/// How many of the edited skill's cases, and of its rivals', are always put to the model.
const CASES_SAMPLED: usize = 4;

#[derive(Clone)]
pub struct Scorecard {
    before: Evaluation,
    after: Evaluation,
    /// Those worth putting to the real model.
    pub telling: Vec<Case>,
    pub report: String,
}

pub fn cases_file(app: &App, is_recorded: bool) -> Result<std::path::PathBuf> {
    // Another agent's cases have no place among the bundled skills'.
    if is_recorded && !app.setup.names_skills() {
        return Ok(app.setup.settings.cases.clone().unwrap_or("cases.jsonl".into()));
    }
    for source in
        app.setup.sources.iter().take(1).filter(|source| matches!(source.home, Home::Bundled(_)))
    {
        bundled::unpack(&source.path)?;
    }
    Ok(app.setup.cases_file())
}

async fn score(evaluation: &Evaluation, cases: &[Case], model: Option<&Client>) -> Vec<CaseResult> {
    evaluation.run(cases, model, 1, 2).await.collect().await
}

pub async fn rescore(
    app: &App,
    Reload { before, after }: Reload,
    edited: &str,
    asked: Option<&str>,
) -> Result<Option<Scorecard>> {
    let path = cases_file(app, false)?;
    if !path.exists() {
        return Ok(None);
    }
    let cases = cases::load(&path, &after)?;
    let [before, after] = [before, after].map(|library| app.evaluation(library, true));
    let mut results = score(&after, &cases, None).await;
    let comparison = Comparison::between(&score(&before, &cases, None).await, &results);
    // A model heeds what retrieval does not, so it is also asked about cases that did not change.
    results.sort_by_key(|result| {
        result.ranked.iter().position(|name| name == edited).unwrap_or(usize::MAX)
    });
    let (own, rivals): (Vec<_>, Vec<_>) =
        results.iter().partition(|result| result.expect.iter().any(|name| name == edited));
    let sampled =
        [own, rivals].into_iter().flat_map(|results| results.into_iter().take(CASES_SAMPLED));
    let chosen: Vec<_> = sampled.chain(&comparison.fixed).chain(&comparison.broken).collect();
    let is_telling = |case: &&Case| {
        Some(case.query.as_str()) == asked || chosen.iter().any(|result| result.line == case.line)
    };
    let telling = cases.iter().filter(is_telling).cloned().collect();
    let count = text::count(cases.len(), "case");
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
    /// For the cases that a recorded request can answer, since it offers what they expect.
    pub fn of_recording(app: &App, before: Recorded, after: Recorded) -> Result<Self> {
        let path = cases_file(app, true)?;
        let mut telling = if path.exists() { cases::read(&path)? } else { Vec::new() };
        telling.retain(|case| case.named().all(|name| before.find(name).is_some()));
        ensure!(
            !telling.is_empty(),
            "{} has no case for what this request offers. Pin one first.",
            path.display()
        );
        let [before, after] = [before, after].map(|request| app.evaluation_on(request, true));
        Ok(Self { before, after, telling, report: String::new() })
    }

    /// Asks the model about the telling cases, before and after the edit.
    pub async fn verify(&self, model: &Client) -> (Level, String) {
        let before = score(&self.before, &self.telling, Some(model)).await;
        let after = score(&self.after, &self.telling, Some(model)).await;
        let comparison = Comparison::between(&before, &after);
        let passing = after.iter().filter(|result| result.outcome == Verdict::Pass).count();
        let report = format!(
            "{} on {} ({passing} of {} pass now){}\n{}",
            comparison.headline(),
            model.name(),
            after.len(),
            listing(&comparison),
            self.report.lines().next().unwrap_or_default()
        )
        .trim_end()
        .to_owned();
        let errors: Vec<_> =
            before.iter().chain(&after).filter(|result| result.outcome == Verdict::Error).collect();
        let Some(first) = errors.first() else { return (Level::Info, report) };
        let (failed, cause) = (text::count(errors.len(), "request"), first.detail.as_deref());
        (Level::Warning, format!("{report}\n{failed} failed: {}", cause.unwrap_or_default()))
    }
}
