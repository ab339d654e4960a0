//! `doctor`: checks each part of the set-up, and says how to fix what fails.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::Exit;
use super::output::{self, say, say_json};
use crate::app::{App, Flags, Setup, SkillSource};
use crate::audit;
use crate::executor::cell;
use crate::model::probe;
use crate::runtime::Ledger;
use crate::skill::lint::{self, Severity};
use crate::skill::{Home, Run, Sandbox, SkippedPart, scaffold};
use crate::support::text::Language;
use crate::support::{files, text};

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
    fix: Option<&'static str>,
}

struct Checks {
    all: Vec<Check>,
    quiet: bool,
}

impl Checks {
    fn add(&mut self, name: &'static str, outcome: Result<String>, fix: &'static str) {
        let (ok, detail) = (outcome.is_ok(), outcome.unwrap_or_else(|error| format!("{error:#}")));
        if !self.quiet {
            say(if ok {
                format!("✓ {name}: {detail}")
            } else {
                format!("✗ {name}: {detail}\n  fix: {fix}")
            });
        }
        self.all.push(Check { name, ok, detail, fix: (!ok).then_some(fix) });
    }
}

pub async fn examine(setup: Result<Setup>, flags: &Flags) -> Result<Exit> {
    let mut checks = Checks { all: Vec::new(), quiet: flags.json };
    let describe = |setup: &Setup| match setup
        .settings_files
        .iter()
        .map(|path| path.display().to_string())
        .collect::<Vec<_>>()
    {
        paths if paths.is_empty() => "no file, so the defaults apply".to_owned(),
        paths => paths.join(", then "),
    };
    match setup {
        Err(error) => checks.add(
            "settings",
            Err(error),
            "Fix the flag or setting named above; docs/settings.md lists every setting.",
        ),
        Ok(setup) => {
            checks.add("settings", Ok(describe(&setup)), "");
            if let Some(found) = audit::describe_signs() {
                let offer = format!(
                    "{found} `skilldeck audit` finds the wrong picks in its past sessions."
                );
                checks.add("your agent", Ok(offer), "");
            }
            match App::start(setup, output::reporters()).await {
                Ok(app) => examine_app(&app, &mut checks).await,
                Err(error) => checks.add(
                    "skills",
                    Err(error),
                    "Fix the file named above, or point --skills elsewhere.",
                ),
            }
        }
    }
    if flags.json {
        say_json(&json!({"checks": checks.all}));
    }
    Ok(Exit::success_if(checks.all.iter().all(|check| check.ok)))
}

async fn examine_app(app: &App, checks: &mut Checks) {
    let library = app.library();
    checks.add("data folder", data_folder(app), "Make it writable and free some space, or choose another with --data-dir. Data from a newer Skilldeck needs that version.");
    checks.add(
        "office",
        app.meetings
            .office()
            .map(|office| format!("{} rooms, {} people", office.rooms.len(), office.people.len())),
        "Fix that line, or delete the file to get the bundled office back.",
    );
    let loaded = match library.skills.len() {
        0 => Err(anyhow::anyhow!("none was found")),
        count => {
            Ok(format!("{count} loaded, {} on offer, {}", app.skill_count(), origin(&app.setup)))
        }
    };
    checks.add(
        "skills",
        loaded,
        "Point --skills at a folder with SKILL.md files, or run `skilldeck init`.",
    );
    for skipped in &library.skipped {
        let (name, fix) = match skipped.part {
            SkippedPart::File => ("skill", "Fix the file so that it loads."),
            SkippedPart::Server => (
                "MCP server",
                "Run its command by hand to see why it fails. A slow one needs a higher mcp_start_seconds.",
            ),
        };
        checks.add(
            name,
            Err(anyhow::anyhow!("{}: {}", skipped.path.display(), skipped.reason)),
            fix,
        );
    }
    for finding in
        lint::lint(&library, Language::English, |rule| rule != lint::UNREADABLE, |_| false)
    {
        if finding.severity == Severity::Error {
            let fault = anyhow::anyhow!("{}: {}", finding.skill, finding.message);
            checks.add("skill", Err(fault), finding.fix);
        }
    }
    let mut servers = BTreeMap::<&str, usize>::new();
    for skill in library.available() {
        match &skill.run {
            Run::Mcp { server, .. } => *servers.entry(server).or_default() += 1,
            Run::Command { argv, .. }
                if which::which_in(&argv[0], std::env::var_os("PATH"), skill.folder()).is_err() =>
            {
                checks.add(
                    "skill",
                    Err(anyhow::anyhow!("{} runs `{}`, which was not found", skill.name, argv[0])),
                    "Install that program, or fix `run.command`.",
                );
            }
            _ => {}
        }
    }
    servers.into_iter().for_each(|(name, tools)| {
        checks.add("MCP server", Ok(format!("{name} lists {}", text::count(tools, "tool"))), "")
    });
    confinement(app, checks);
    for warning in &library.warnings {
        checks.add("warning", Ok(warning.clone()), "");
    }
    match app.real_model() {
        None => checks.add("model", Ok("none is named, so the rule-based offline model answers".into()), ""),
        Some(model) => match probe(&model).await {
            Err(error) => checks.add("model", Err(error), "Unless that says what to do, check --base-url, --protocol, the API key and the model's name."),
            Ok(called) => checks.add("model", called, "Use a model that supports tool calls, and switch them on in the server (llama.cpp: --jinja; vLLM: --enable-auto-tool-choice)."),
        },
    }
}

/// Says where the skills came from, and why if the bundled ones are not among them.
fn origin(setup: &Setup) -> String {
    let name = |source: &SkillSource| match source.home {
        Home::Bundled(_) => "the bundled skills".to_owned(),
        _ => source.path.display().to_string(),
    };
    let names = Vec::from_iter(setup.sources.iter().map(name)).join(", ");
    if setup.has_replaced_bundled_skills() {
        return format!("from {names}\n  {}", scaffold::REPLACES_BUNDLED.replace('\n', "\n  "));
    }
    format!("from {names}")
}

/// Reports what each program may touch, and whether this system can enforce that.
fn confinement(app: &App, checks: &mut Checks) {
    let (library, mut by_reach) = (app.library(), BTreeMap::<_, BTreeSet<_>>::new());
    let mut is_needed = false;
    for skill in library.available().filter(|skill| skill.confinement.starts_a_program) {
        let sandbox = app.services.sandbox_of(skill).ok().flatten();
        is_needed |= matches!(&sandbox, Some(Sandbox::Confined(grants)) if !grants.optional);
        let reach =
            sandbox.map_or("nothing until you trust it".into(), |sandbox| sandbox.describe());
        let name = if matches!(skill.run, Run::Mcp { .. }) { &skill.domain } else { &skill.name };
        by_reach.entry(reach).or_default().insert(name.as_str());
    }
    let system = match cell::check() {
        Ok(()) => Ok("this system can confine programs".into()),
        Err(error) if is_needed => Err(error.context("this system cannot confine programs")),
        Err(error) => {
            Ok(format!("this system cannot confine programs, so none is sandboxed: {error:#}"))
        }
    };
    checks.add(
        "sandbox",
        system,
        "Use Linux 6.2 or later with Landlock, or set `sandbox = false` under `overrides`.",
    );
    for (reach, names) in by_reach {
        let names = text::clip(&Vec::from_iter(names).join(", "), 200);
        checks.add("sandbox", Ok(format!("{names} may touch {reach}")), "");
    }
}

fn data_folder(app: &App) -> Result<String> {
    let folder = &app.setup.data_dir;
    files::replace(&folder.join("doctor.tmp"), "writable")?;
    std::fs::remove_file(folder.join("doctor.tmp"))?;
    app.meetings
        .read(&[], |_| ())
        .or_else(|error| if app.meetings.office().is_err() { Ok(()) } else { Err(error) })?;
    Ledger::new(folder).verify()?;
    app.reminders.waiting()?;
    app.services.stats.by_skill()?;
    app.catalog.history.last_good(folder)?;
    Ok(folder.display().to_string())
}
