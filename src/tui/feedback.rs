//! The debugging loop: pin a case, edit a description, see what that fixed and broke, ask why.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures::StreamExt;

use super::bench::Bench;
use super::keys::{Action, key_of};
use super::session::Update;
use super::transcript::Entry;
use crate::agent::history::{self, Trimmed};
use crate::app::{App, Reload};
use crate::eval::cases::{self, Case, Said};
use crate::eval::report::Comparison;
use crate::eval::why::Inquiry;
use crate::eval::{CaseResult, Verdict};
use crate::model::{Model, Prompt};
use crate::skill::{Home, Library, Run, Skill, bundled, manifest, toolfile};
use crate::support::{files, text};
use crate::trace::Level;

const CASES_LISTED: usize = 3;
/// How many of the edited skill's cases, and of its rivals', are always put to the model.
const CASES_SAMPLED: usize = 4;

pub struct Scorecard {
    before: Arc<Library>,
    after: Arc<Library>,
    /// Those worth putting to the real model.
    telling: Vec<Case>,
    report: String,
}

fn cases_file(app: &App) -> Result<std::path::PathBuf> {
    for source in
        app.setup.sources.iter().take(1).filter(|source| matches!(source.home, Home::Bundled(_)))
    {
        bundled::unpack(&source.path)?;
    }
    Ok(app.setup.cases_file())
}

pub fn reloaded(bench: &mut Bench, reload: Reload) {
    for fault in reload.new_faults() {
        let kept = if reload.after.skills.iter().any(|skill| skill.path == fault.path) {
            " The last good version stays in use."
        } else {
            ""
        };
        bench.notice(
            Level::Error,
            format!("{}: {}.{kept}", fault.path.display(), fault.reason.trim_end_matches('.')),
        );
    }
    reload.news().into_iter().for_each(|news| bench.notice(Level::Info, news));
    let Some((before, _)) = reload.edits().last() else { return };
    let edited = bench.before_last_edit.insert(before.clone()).name.clone();
    let (app, updates) = (bench.app.clone(), bench.session.updates.clone());
    let asked = bench.live.turns.last().map(|turn| turn.text.clone());
    tokio::spawn(async move {
        match rescore(&app, reload, &edited, asked.as_deref()).await {
            Ok(Some(scorecard)) => updates.send(Update::Scored(Box::new(scorecard))),
            Ok(None) => {}
            Err(error) => updates.send(Update::Notice(
                Level::Warning,
                format!("The cases cannot be scored: {error:#}"),
            )),
        }
    });
}

async fn score(
    app: &App,
    library: &Arc<Library>,
    cases: &[Case],
    model: Option<&dyn Model>,
) -> Vec<CaseResult> {
    app.evaluation(library.clone(), true).run(cases, model, 1, 2).await.collect().await
}

async fn rescore(
    app: &App,
    Reload { before, after }: Reload,
    edited: &str,
    asked: Option<&str>,
) -> Result<Option<Scorecard>> {
    let path = cases_file(app)?;
    if !path.exists() {
        return Ok(None);
    }
    let cases = cases::load(&path, &after)?;
    let mut results = score(app, &after, &cases, None).await;
    let comparison = Comparison::between(&score(app, &before, &cases, None).await, &results);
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
    let keys = [
        (Action::Verify, "ask the model"),
        (Action::Retry, "retry"),
        (Action::Rollback, "roll back"),
    ]
    .map(|(action, what)| format!("{} {what}", key_of(action)));
    let report = format!(
        "{} (retrieval only, {}){}\n{}",
        comparison.headline(),
        text::count(cases.len(), "case"),
        listing(&comparison),
        keys.join(" · ")
    );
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
    list("fixed: ", &comparison.fixed) + &list("broken:", &comparison.broken)
}

pub fn scored(bench: &mut Bench, scorecard: Scorecard) {
    bench.notice(Level::Info, &scorecard.report);
    bench.scorecard = Some(scorecard);
}

fn real_model(bench: &Bench) -> Option<Arc<dyn Model>> {
    Some(bench.session.agent.model.clone()).filter(|model| model.endpoint().is_some())
}

pub fn verify(bench: &mut Bench) -> Result<()> {
    let model = real_model(bench).context("That needs a real model. Name one with /model.")?;
    let scorecard = bench.scorecard.as_ref().context("Pin a case and edit a description first.")?;
    let (before, after, cases) =
        (scorecard.before.clone(), scorecard.after.clone(), scorecard.telling.clone());
    let (app, updates, count) = (bench.app.clone(), bench.session.updates.clone(), cases.len());
    bench.session.start(|_, caller| async move {
        let ask = async {
            (
                score(&app, &before, &cases, Some(&*model)).await,
                score(&app, &after, &cases, Some(&*model)).await,
            )
        };
        let Some((before, after)) = caller.cancel.run_until_cancelled(ask).await else {
            return updates.send(Update::Notice(Level::Warning, "Stopped.".into()));
        };
        let comparison = Comparison::between(&before, &after);
        let passing = after.iter().filter(|result| result.outcome == Verdict::Pass).count();
        let mut report = format!(
            "{} on {} ({passing} of {count} pass now){}",
            comparison.headline(),
            model.name(),
            listing(&comparison)
        );
        let errors: Vec<_> =
            before.iter().chain(&after).filter(|result| result.outcome == Verdict::Error).collect();
        if let Some(first) = errors.first() {
            report += &format!(
                "\n{} failed: {}",
                text::count(errors.len(), "request"),
                first.detail.as_deref().unwrap_or_default()
            );
        }
        updates.send(Update::Notice(
            if errors.is_empty() { Level::Info } else { Level::Warning },
            report,
        ));
    })?;
    bench.notice(
        Level::Info,
        format!(
            "Asking the model about {}, before and after the edit: at most {} requests. Esc stops.",
            text::count(count, "case"),
            count * 2
        ),
    );
    Ok(())
}

/// `None` pins the turn as one that needs no skill.
pub fn pin(bench: &mut Bench, skill: Option<&str>) -> Result<()> {
    let expect = skill
        .map(|name| bench.app.library().find(name).map(|skill| skill.name.clone()))
        .transpose()?;
    let mut case = Case::new(&bench.turn()?.text, Vec::from_iter(expect));
    let mut turns = 0;
    for entry in &bench.shown().entries {
        turns += usize::from(matches!(entry, Entry::User(_)));
        match entry {
            _ if Some(turns) > bench.turn_index() => break,
            Entry::User(said) => case.history.push(Said::User(said.clone())),
            Entry::Assistant { text, .. } if !text.trim().is_empty() => {
                case.history.push(Said::Assistant(text.clone()))
            }
            _ => {}
        }
    }
    let path = cases_file(&bench.app)?;
    cases::pin(&path, &case)?;
    bench.notice(
        Level::Info,
        format!("Pinned as a case for {}, in {}.", skill.unwrap_or("no skill"), path.display()),
    );
    Ok(())
}

pub fn require_editable(skill: &Skill) -> Result<()> {
    match &skill.run {
        Run::Mcp { server, .. } => bail!(
            "{} comes from the MCP server `{server}`. Edit it there, then /reload.",
            skill.name
        ),
        _ => Ok(()),
    }
}

pub fn describe(bench: &mut Bench, name: &str, description: &str) -> Result<()> {
    if description.trim().is_empty() {
        bail!("A description cannot be empty.");
    }
    write_description(bench, bench.app.library().find(name)?, description)
}

/// Edits the file, which may hold newer changes than the loaded skill.
fn write_description(bench: &Bench, skill: &Skill, description: &str) -> Result<()> {
    let (history, path) = (&bench.app.catalog.history, &skill.path);
    require_editable(skill)?;
    if skill.manifest_text().is_some() {
        history.start(skill)?;
        let edited = files::load(path, |source| manifest::with_description(source, description))?;
        history.save(skill, &edited)?;
    } else {
        let name = skill.declared_name.as_ref().unwrap_or(&skill.name);
        let edited =
            files::load(path, |source| toolfile::with_description(source, name, description))?;
        files::replace(path, edited)?;
    }
    bench.session.reload();
    Ok(())
}

pub fn roll_back(bench: &mut Bench, name: &str) -> Result<()> {
    // A tool definition has no history beyond the edit just made.
    let is_definition = |before: &Skill| before.name == name && before.manifest_text().is_none();
    if let Some(before) = bench.before_last_edit.clone().filter(is_definition) {
        write_description(bench, &before, &before.description)?;
        bench.notice(Level::Info, format!("{name} has its earlier description again."));
        return Ok(());
    }
    let revision = bench.app.catalog.history.roll_back(bench.app.library().find(name)?, None)?;
    bench.notice(
        Level::Info,
        format!("Rolled {name} back to revision {revision}. What it replaced is in the history."),
    );
    bench.session.reload();
    Ok(())
}

/// Sets up the experiments on this turn's first pick. `None` where there is no real model to ask.
pub fn inquiry(bench: &Bench, expected: Option<&str>) -> Result<Option<Inquiry>> {
    let (turn, library) = (bench.turn()?, bench.app.library());
    expected.map(|name| library.find(name)).transpose()?;
    let routing = turn.routing.clone().context("That turn was stopped before it was routed.")?;
    let mut events = bench.session.events();
    events.retain(|event| event.seq <= turn.seq);
    let prompt = Prompt {
        system: bench.session.agent.options.system_prompt(&bench.app.setup.clock),
        messages: history::messages(&events, &Trimmed::of(&events)),
        tools: crate::router::offered(&library, &routing),
        routing,
        ..Prompt::default()
    };
    Ok(real_model(bench).map(|model| Inquiry::new(model, prompt, &library, expected, 3)))
}

pub fn start_inquiry(bench: &mut Bench, inquiry: Inquiry) -> Result<()> {
    let (updates, plan) = (bench.session.updates.clone(), inquiry.explanation.clone());
    bench.session.start(|_, caller| async move {
        let report = |so_far: &crate::eval::why::Explanation| {
            updates.send(Update::Explained(Box::new(so_far.clone())))
        };
        report(&inquiry.run(&caller.cancel, report).await);
    })?;
    bench.explanation = Some(plan);
    Ok(())
}
