//! `skills …`

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::Exit;
use super::output::{self, done, say, say_json, table, titles};
use crate::app::{App, Flags, Setup};
use crate::eval::report::percent;
use crate::skill::lint::{self, Severity};
use crate::skill::validate::expectation;
use crate::skill::{Library, Skill, Withheld, scaffold};
use crate::support::text::{self, Language};

#[derive(clap::Subcommand)]
pub enum SkillsCommand {
    /// List the skills, and any files that did not load
    List,
    /// Show one skill's description, parameters and instructions
    Show { name: String },
    /// Check names, descriptions and schemas
    Lint(LintArgs),
    /// Have a model write example messages that help the router rank each skill
    Examples(super::writing::WriteExamplesArgs),
    /// Create a working skill to start from
    New {
        /// NAME or DOMAIN/NAME
        name: String,
    },
    /// Show each skill's calls, success rate and timings
    Stats { name: Option<String> },
    /// Show a skill's earlier versions, and what changed in each
    History { name: String },
    /// Undo Skilldeck's last edit, or restore an earlier version. The history keeps both
    Rollback {
        name: String,
        /// A number from `skills history` [default: the version before]
        #[arg(long, value_name = "N")]
        to: Option<usize>,
    },
    /// Offer a skill again
    Enable { name: String },
    /// Stop offering a skill
    Disable { name: String },
}

#[derive(clap::Args)]
pub struct LintArgs {
    /// Check only these skills
    names: Vec<String>,
    /// The language of the findings [default: from the locale]
    #[arg(long)]
    lang: Option<Language>,
    /// Switch a rule off. Repeatable
    #[arg(long, value_name = "RULE", value_parser = clap::builder::PossibleValuesParser::new(lint::rule_ids()))]
    off: Vec<String>,
    /// Also check against the Agent Skills specification
    #[arg(long)]
    portable: bool,
}

impl SkillsCommand {
    pub async fn execute(&self, setup: Setup, flags: &Flags) -> Result<Exit> {
        if let Self::New { name } = self {
            return create(name, &setup, flags);
        }
        let app = App::start(setup, output::reporters()).await?;
        app.catalog.keep_versions().await?;
        let library = app.library();
        output::warn(&library.warnings);
        match self {
            Self::New { .. } => {}
            Self::List => list(&app, &library, flags),
            Self::Show { name } => show(&library, library.find(name)?, flags),
            Self::Examples(examples) => return examples.execute(&app, flags).await,
            Self::Lint(lint) => return lint.execute(&app, flags),
            Self::Stats { name } => stats(&app, name.as_deref(), flags)?,
            Self::History { name } => history(&app, &*versioned(&app, name)?, flags)?,
            Self::Rollback { name, to } => {
                let restored = app.catalog.history.roll_back(&*versioned(&app, name)?, *to)?;
                let report = json!({"skill": name, "restored": restored.revision()});
                done(flags, report, restored.describe(name));
            }
            Self::Enable { name } | Self::Disable { name } => {
                let enabled = matches!(self, Self::Enable { .. });
                app.set_enabled(name, enabled)?;
                done(
                    flags,
                    json!({"skill": name, "enabled": enabled}),
                    format!("{name} is {}.", if enabled { "enabled" } else { "disabled" }),
                );
            }
        }
        Ok(Exit::Success)
    }
}

/// Creates a skill in the user's first folder of skills, and says what will be loaded now.
fn create(name: &str, setup: &Setup, flags: &Flags) -> Result<Exit> {
    let own_folder = setup.own_folder();
    let root = own_folder.unwrap_or(Path::new("skills"));
    let mut next = format!(
        "It counts words for now: edit those files to make it your own.\nTry it: skilldeck test {}",
        text::quoted(&root.to_string_lossy())
    );
    if setup.has_default_skills() {
        next += &format!("\n\nIn this folder, {}", scaffold::REPLACES_BUNDLED);
    } else if own_folder.is_none() {
        next += "\n\nYour flags or settings name other skills, so this one is not loaded. Add `skills` to --skills, or to the `skills` setting.";
    }
    output::written(flags, &scaffold::new_skill(root, name)?, &next);
    Ok(Exit::Success)
}

fn to_json(library: &Library, skill: &Skill) -> Value {
    json!({
        "name": skill.name, "description": skill.own_description(), "path": skill.path.display().to_string(),
        "wire_name": skill.wire_name, "kind": skill.run.kind(), "effect": skill.effect, "sensitive": skill.sensitive,
        "enabled": library.withheld(skill).is_none(), "version": skill.version, "owner": skill.owner,
        "domain": skill.domain, "tags": skill.tags, "tokens": skill.token_cost(),
        "when_to_use": skill.when_to_use, "withheld": library.withheld(skill).map(ToString::to_string),
    })
}

fn list(app: &App, library: &Library, flags: &Flags) {
    let is_wanted = |skill: &Skill| {
        !matches!(library.withheld(skill), Some(Withheld::OutsideProfile(_) | Withheld::ShutOut(_)))
    };
    let shown =
        library.skills.iter().filter(|skill| is_wanted(skill) && app.router.has_wanted_tag(skill));
    if flags.json {
        let skipped: Vec<_> = library.skipped.iter().map(|skipped| json!({"path": skipped.path.display().to_string(), "reason": skipped.reason})).collect();
        return say_json(
            &json!({"skills": shown.map(|skill| to_json(library, skill)).collect::<Vec<_>>(), "skipped": skipped, "warnings": library.warnings}),
        );
    }
    let row = |skill: &Arc<Skill>| {
        let state = library
            .withheld(skill)
            .map_or_else(|| text::plain(&json!(skill.effect)), ToString::to_string);
        vec![
            skill.name.clone(),
            skill.run.kind().into(),
            state,
            skill.token_cost().to_string(),
            text::clip(&text::squeeze(&skill.description), 60),
        ]
    };
    table(
        [titles(&["name", "runs", "effect", "tokens", "description"])]
            .into_iter()
            .chain(shown.map(row)),
    );
    library
        .skipped
        .iter()
        .for_each(|skipped| say(format!("skipped {}: {}", skipped.path.display(), skipped.reason)));
}

fn show(library: &Library, skill: &Skill, flags: &Flags) {
    if flags.json {
        let mut shown = to_json(library, skill);
        let more = json!({"parameters": skill.parameters, "returns": skill.returns, "requires": skill.requires, "examples": skill.examples, "body": skill.body, "may_touch": skill.confinement.starts_a_program.then(|| skill.confinement.stated().describe()), "tool": crate::wire::chat_tool(&skill.tool())});
        more.as_object().into_iter().flatten().for_each(|(key, value)| shown[key] = value.clone());
        return say_json(&shown);
    }
    say(format!("{}\n\n{}\n", skill.name, skill.description));
    table(skill.facts(library).into_iter().map(|(label, value)| vec![label.to_owned(), value]));
    say("");
    table(skill.properties().map(|(name, schema)| {
        let name = if skill.is_required(name) { name.clone() } else { format!("{name}?") };
        vec![
            name,
            expectation(schema),
            schema["description"].as_str().unwrap_or_default().to_owned(),
        ]
    }));
    say(format!("\n{}", skill.body).trim_end());
}

impl LintArgs {
    fn execute(&self, app: &App, flags: &Flags) -> Result<Exit> {
        let library = app.library();
        let chosen: Vec<_> =
            self.names.iter().map(|name| library.find(name)).collect::<Result<_>>()?;
        let is_on = |rule: &str| {
            (self.portable || rule != lint::PORTABILITY)
                && !self.off.iter().chain(&app.setup.settings.lint.off).any(|off| off == rule)
        };
        let changed =
            |skill: &Skill| app.catalog.history.has_unversioned_change(skill).unwrap_or_default();
        let mut findings =
            lint::lint(&library, self.lang.unwrap_or_else(Language::of_locale), is_on, changed);
        findings.retain(|finding| {
            chosen.is_empty() || chosen.iter().any(|skill| skill.name == finding.skill)
        });
        let skills = if chosen.is_empty() { library.skills.iter().collect() } else { chosen };
        let by_skill: HashMap<_, _> =
            findings.chunk_by(|a, b| a.skill == b.skill).map(|own| (&own[0].skill, own)).collect();
        let score = |name| lint::score(by_skill.get(name).copied().unwrap_or_default());
        let scores: serde_json::Map<_, _> =
            skills.iter().map(|skill| (skill.name.clone(), score(&skill.name).into())).collect();
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        if flags.json {
            say_json(&json!({"findings": findings, "scores": scores}));
            return Ok(Exit::success_if(errors == 0));
        }
        for group in findings.chunk_by(|a, b| a.skill == b.skill) {
            let score = scores
                .get(&group[0].skill)
                .map(|score| format!("  {score}/100  {}", group[0].path));
            say(format!("{}{}", text::visible_line(&group[0].skill), score.unwrap_or_default()));
            for finding in group {
                say(format!(
                    "  {} [{}] {}\n      → {}",
                    text::plain(&json!(finding.severity)),
                    finding.rule,
                    finding.message,
                    finding.fix
                ));
            }
        }
        let perfect = scores.values().filter(|score| **score == 100).count();
        say(format!(
            "{}, {}. {perfect} of {} score 100.",
            text::count(errors, "error"),
            text::count(findings.len() - errors, "warning"),
            text::count(scores.len(), "skill")
        ));
        Ok(Exit::success_if(errors == 0))
    }
}

fn stats(app: &App, name: Option<&str>, flags: &Flags) -> Result<()> {
    let (library, mut all) = (app.library(), app.services.stats.by_skill()?);
    let skills = name.map_or(Ok(library.skills.iter().collect()), |name| {
        library.find(name).map(|skill| vec![skill])
    })?;
    let rows = skills.into_iter().map(|skill| (skill, all.remove(&skill.name).unwrap_or_default()));
    if flags.json {
        let entry = |(skill, stats): (&Arc<Skill>, _)| {
            let mut entry = json!(stats);
            (entry["name"], entry["owner"]) = (json!(skill.name), json!(skill.owner));
            entry
        };
        say_json(&json!({"skills": rows.map(entry).collect::<Vec<_>>()}));
        return Ok(());
    }
    let time = |millis: Option<u32>| {
        millis.map_or("–".to_owned(), |millis| text::duration(millis.into()))
    };
    let rows = rows.map(|(skill, stats)| {
        vec![
            skill.name.clone(),
            stats.calls.to_string(),
            percent(stats.success_rate),
            time(stats.median_ms),
            time(stats.p95_ms),
            skill.owner.clone().unwrap_or_default(),
            stats.describe_next(),
        ]
    });
    table(
        [titles(&["name", "calls", "success", "median", "p95", "owner", "next"])]
            .into_iter()
            .chain(rows),
    );
    Ok(())
}

/// Finds a skill that has a file of its own. If that file is broken, the skill is found through its
/// history.
fn versioned(app: &App, name: &str) -> Result<Arc<Skill>> {
    let library = app.library();
    let mut broken = library
        .skipped
        .iter()
        .filter_map(|skipped| app.catalog.history.last_good(&skipped.path).ok()?);
    let skill = library
        .find(name)
        .cloned()
        .or_else(|missing| broken.find(|skill| skill.name == name).map(Arc::new).ok_or(missing))?;
    if !skill.can_be_edited() {
        bail!("{name} comes from an MCP server, so it has no history");
    }
    Ok(skill)
}

fn history(app: &App, skill: &Skill, flags: &Flags) -> Result<()> {
    let revisions = app.catalog.history.revisions(skill)?;
    if flags.json {
        say_json(&json!({"skill": skill.name, "revisions": revisions}));
    } else {
        revisions
            .iter()
            .rev()
            .for_each(|revision| say(format!("{}\n{}", revision.headline(), revision.diff)));
    }
    Ok(())
}
