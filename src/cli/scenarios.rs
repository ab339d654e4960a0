//! `test`

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::Exit;
use super::output::{self, say, say_json};
use crate::app::{App, Flags, Setup, SkillSource};
use crate::eval::scenario::Scenario;
use crate::eval::{Grade, junit};
use crate::skill::{Home, bundled, discover};
use crate::support::clock::Clock;
use crate::support::{files, millis_since};
use crate::trace::Journal;

#[derive(clap::Args)]
pub struct TestArgs {
    /// Scenario files, or folders of scenarios or skills [default: every skill's own tests]
    paths: Vec<PathBuf>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// YAML files, except those inside a skill that are not in its `tests/`.
fn scenario_files(root: &Path) -> Result<Vec<PathBuf>> {
    root.metadata().with_context(|| root.display().to_string())?;
    if root.is_file() {
        return Ok(vec![root.to_owned()]);
    }
    let all: Vec<_> = discover::walk(root).flatten().collect();
    let skills: Vec<_> = all
        .iter()
        .filter(|file| discover::is_manifest(file))
        .map(|file| files::folder_of(file))
        .collect();
    let is_yaml = |file: &Path| {
        file.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
    };
    let is_test = |file: &Path| {
        skills.iter().all(|skill| !file.starts_with(skill))
            || skills.iter().any(|skill| file.starts_with(skill.join("tests")))
    };
    Ok(all.iter().filter(|file| is_yaml(file) && is_test(file)).cloned().collect())
}

impl TestArgs {
    pub async fn execute(&self, mut setup: Setup, flags: &Flags) -> Result<Exit> {
        let paths = self.adopt_skills(&mut setup, flags)?;
        let found =
            paths.iter().map(|path| scenario_files(path)).collect::<Result<Vec<_>>>()?.concat();
        // Every file is read before any runs.
        let scenarios: Vec<_> =
            found.iter().map(|path| Ok((path, Scenario::load(path)?))).collect::<Result<_>>()?;
        if scenarios.is_empty() {
            bail!(
                "no scenario was found: they are YAML files, in a folder of their own or in a skill's tests/"
            );
        }
        let mut entries = Vec::new();
        for (path, scenario) in &scenarios {
            let started = Instant::now();
            let faults = play(scenario, path, &setup, flags)
                .await
                .with_context(|| path.display().to_string())?;
            let name = scenario.name.as_ref().map_or_else(
                || path.display().to_string(),
                |name| format!("{name} ({})", path.display()),
            );
            if !flags.json {
                say(if faults.is_empty() {
                    format!("✓ {name}")
                } else {
                    format!("✗ {name}\n    {}", faults.join("\n    "))
                });
            }
            let outcome = if faults.is_empty() { Grade::Pass } else { Grade::Fail };
            entries.push(junit::JunitEntry {
                name,
                outcome,
                detail: faults.join("\n"),
                duration_ms: millis_since(started),
            });
        }
        let failed = entries.iter().filter(|entry| entry.outcome == Grade::Fail).count();
        if flags.json {
            let results: Vec<_> = entries.iter().map(|entry| json!({"name": entry.name, "outcome": entry.outcome, "detail": entry.detail})).collect();
            say_json(
                &json!({"summary": {"passed": entries.len() - failed, "failed": failed}, "scenarios": results}),
            );
        } else {
            say(format!("{} passed, {failed} failed", entries.len() - failed));
        }
        if let Some(path) = &self.junit {
            junit::write(path, "scenarios", entries.into_iter())?;
        }
        Ok(Exit::success_if(failed == 0))
    }

    /// Loads each folder of skills that is to be tested, and trusts it for this run, as --skills
    /// would.
    fn adopt_skills(&self, setup: &mut Setup, flags: &Flags) -> Result<Vec<PathBuf>> {
        for path in
            self.paths.iter().filter(|path| flags.skills.is_empty() && discover::holds_skills(path))
        {
            let whole = path.canonicalize()?;
            let overlaps = |source: &&mut SkillSource| {
                source
                    .path
                    .canonicalize()
                    .is_ok_and(|root| whole.starts_with(&root) || root.starts_with(&whole))
            };
            match setup.sources.iter_mut().find(overlaps) {
                Some(SkillSource { home: home @ Home::Found(_), .. }) => *home = Home::Named,
                Some(_) => {}
                None => {
                    setup.sources.retain(|source| source.home == Home::Named);
                    setup.sources.push(SkillSource { path: path.clone(), home: Home::Named });
                }
            }
        }
        if !self.paths.is_empty() {
            return Ok(self.paths.clone());
        }
        for source in setup.sources.iter().filter(|source| matches!(source.home, Home::Bundled(_)))
        {
            bundled::unpack(&source.path)?;
        }
        Ok(setup
            .sources
            .iter()
            .map(|source| source.path.clone())
            .filter(|path| path.is_dir())
            .collect())
    }
}

async fn play(
    scenario: &Scenario,
    path: &Path,
    setup: &Setup,
    flags: &Flags,
) -> Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    let mut setup = setup.sandboxed(folder.path());
    // Only the flag brings in a real model: settings must not make tests cost money.
    setup.settings.model = flags.model.last().cloned();
    setup.clock = Clock::new(
        scenario.now.as_deref().or(flags.now.as_deref()),
        scenario.timezone.as_deref().or(setup.settings.timezone.as_deref()),
    )?;
    setup.working_dir = std::path::absolute(files::folder_of(path))?;
    let app = App::start(setup, output::reporters()).await?;
    Ok(scenario.play(&app.agent(Journal::unstored(Arc::new(|_| {}))), flags.model.is_empty()).await)
}
